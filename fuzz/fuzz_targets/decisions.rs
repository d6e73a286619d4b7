#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| handraise_runtime::fuzzing::decisions(
    &String::from_utf8_lossy(data)
));
