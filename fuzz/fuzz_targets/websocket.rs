#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| handraise_xmpp::fuzzing::websocket(
    &String::from_utf8_lossy(data)
));
