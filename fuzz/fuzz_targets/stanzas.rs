#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| handraise_store::outbox::stanzas(data));
