//! The libFuzzer target. `fuzz/run` builds it, and names a parser in `PARSER`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    crosscheck::fuzzing::parse(&std::env::var("PARSER").expect("PARSER names a parser"), bytes);
});
