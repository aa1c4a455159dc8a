//! `versionHash`: 64-bit FNV-1 of the manifests' JSON, as Go would have written it.

use base64::Engine as _;

const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const PRIME: u64 = 0x0100_0000_01b3;

pub(crate) fn version_hash<'a>(manifests: impl Iterator<Item = &'a str>) -> String {
    let mut hash = OFFSET_BASIS;
    let mut add = |bytes: &[u8]| {
        for byte in bytes {
            hash = hash.wrapping_mul(PRIME) ^ u64::from(*byte);
        }
    };
    for json in manifests {
        // Go escapes these for HTML's sake. In JSON they occur only inside strings.
        let escaped = json.match_indices(['<', '>', '&', '\u{2028}', '\u{2029}']);
        let mut done = 0;
        for (at, text) in escaped {
            add(&json.as_bytes()[done..at]);
            for unit in text.encode_utf16() {
                add(format!("\\u{unit:04x}").as_bytes());
            }
            done = at + text.len();
        }
        add(&json.as_bytes()[done..]);
    }
    base64::engine::general_purpose::URL_SAFE.encode(hash.to_be_bytes())
}
