#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    talaria::fuzz::patches(input);
});
