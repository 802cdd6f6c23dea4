//! Any bytes decode without a panic, and what decodes encodes again without finishing more.

#![no_main]

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use penstock_core::checkpoint::{Checkpoint, DEFAULT_MAX_BYTES};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Checkpoint::decode(bytes);
    // A fuzzer cannot guess a checksum, so it is given one.
    let sealed = [bytes, &crc32fast::hash(bytes).to_be_bytes()].concat();
    let Ok(read) = Checkpoint::decode(format!("ps1:{}", STANDARD_NO_PAD.encode(sealed)).as_bytes())
    else {
        return;
    };
    let written = read.encode(DEFAULT_MAX_BYTES);
    assert!(written.len() <= DEFAULT_MAX_BYTES);
    let again = Checkpoint::decode(written.as_bytes()).expect("it reads what it wrote");
    assert!(again.base == read.base && again.high_water <= read.high_water);
    assert!(read.unfinished.iter().all(|entry| !again.is_finished(entry.offset)));
});
