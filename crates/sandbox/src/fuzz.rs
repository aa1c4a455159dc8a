//! Damaged copies of good input.

use std::env;

use fastrand::Rng;

use crate::error::must;

/// Pieces that turn JSON into other JSON, and that binary formats read as lengths.
const PIECES: [&[u8]; 14] = [
    b"null",
    b"-1",
    b"0",
    b"1e99",
    b"99999",
    b"\"\"",
    b"[]",
    b"{}",
    b",",
    b"\"",
    b"%",
    b"\\u0000",
    b"\xff\xff\xff\xff",
    b"\xc3\xa9",
];

/// Copies of `samples`, each damaged in up to three places. `PLIMSOLL_SEED` chooses which, and
/// `PLIMSOLL_CASES` replaces `cases`. A failing test shows the seed.
pub fn damaged(samples: &[Vec<u8>], cases: u64) -> impl Iterator<Item = Vec<u8>> {
    let setting = |name, default| env::var(name).map_or(default, |text| must(text.parse::<u64>()));
    let seed = setting("PLIMSOLL_SEED", 1);
    eprintln!("PLIMSOLL_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    (0..setting("PLIMSOLL_CASES", cases)).map(move |_| {
        let mut bytes = samples[random.usize(..samples.len())].clone();
        for _ in 0..random.usize(1..=3) {
            let start = random.usize(..=bytes.len());
            let end = (start + random.usize(..8)).min(bytes.len());
            let piece = match random.u8(..10) {
                0 => {
                    bytes.truncate(start);
                    continue;
                }
                1 => Vec::new(),
                2 => bytes[start..end].repeat(2),
                3..=5 => (start..end).map(|_| random.u8(..)).collect(),
                _ => PIECES[random.usize(..PIECES.len())].into(),
            };
            bytes.splice(start..end, piece);
        }
        bytes
    })
}
