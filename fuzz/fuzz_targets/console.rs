#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| handraise_expert_web::fuzzing::console(
    &String::from_utf8_lossy(data)
));
