#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| talaria::fuzz::replies(text));
