#![no_main]

libfuzzer_sys::fuzz_target!(|choices: &[u8]| handraise_runtime::fuzzing::extremes(choices));
