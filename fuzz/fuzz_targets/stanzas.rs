#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| handraise_xmpp::fuzzing::stanzas(data));
