//! Stories on a made-up clock. Real stanzas go into the engine and a real store, and what people
//! would receive comes out; the test plays the model.

mod access;
mod acting;
mod addressing;
mod approving;
mod asking;
mod chains;
mod chance;
mod clients;
mod colleagues;
mod consoles;
mod correcting;
mod deciding;
mod documents;
mod extreme_input;
mod faults;
mod forgetting;
mod gaps;
mod gateway;
mod images;
mod matching;
mod measures;
mod on_call;
mod pressure;
mod programs;
mod quarantine;
mod reaching;
mod remembering;
mod routing;
mod saved;
mod simulation;
mod story;
mod talking;
mod visitors;
mod words;
mod workflows;
