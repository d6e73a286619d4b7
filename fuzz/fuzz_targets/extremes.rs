#![no_main]

libfuzzer_sys::fuzz_target!(|choices: &[u8]| handraise_agent::fuzzing::extremes(choices));
