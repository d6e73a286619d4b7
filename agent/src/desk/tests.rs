//! Stories on a made-up clock. Real stanzas go into the engine and a real store, and what people
//! would receive comes out; the test plays the model.

mod approving;
mod asking;
mod chance;
mod consoles;
mod deciding;
mod faults;
mod matching;
mod story;
mod workflows;
