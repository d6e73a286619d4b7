#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| handraise_xmpp::fuzzing::styling(
    &String::from_utf8_lossy(data)
));
