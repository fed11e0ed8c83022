//! No stored record, whatever its bytes, panics its decoder.
#![no_main]

use wordtide::source::tail::check_record;
use wordtide::store::{BlockReader, Coverage, HeldWords, Manifest};
use wordtide::token::LONGEST_TOKEN;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut reader = BlockReader::default();
    while reader.advance(bytes).is_ok_and(|more| more) {
        assert!(reader.word.len() <= LONGEST_TOKEN);
        let _ = reader.text();
    }
    let _ = postcard::from_bytes::<Manifest>(bytes);
    let _ = postcard::from_bytes::<Coverage>(bytes);
    let _ = postcard::from_bytes::<HeldWords>(bytes);
    let _ = [0, 1].map(|key| check_record(key, bytes));
});
