#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| followby_fuzz::rules::run(input));
