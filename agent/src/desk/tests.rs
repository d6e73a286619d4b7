//! Stories on a made-up clock. Real stanzas go into the engine and a real store, and what people
//! would receive comes out; the test plays the model.

mod acting;
mod approving;
mod asking;
mod chains;
mod chance;
mod clients;
mod consoles;
mod deciding;
mod faults;
mod matching;
mod measures;
mod remembering;
mod routing;
mod saved;
mod simulation;
mod story;
mod talking;
mod workflows;
