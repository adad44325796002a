//! Appending bytes to a caller's `String`, once they are known to be text.

use std::io::{Error, ErrorKind, Result};

/// Where to gather bytes for `text`. That is its own allocation only if it is empty, so a read that
/// is cancelled or fails takes nothing from it.
#[inline]
pub(super) fn staging(text: &mut String) -> Vec<u8> {
    if text.is_empty() { std::mem::take(text).into_bytes() } else { Vec::new() }
}

/// Appends `bytes` if they are UTF-8, and counts them.
#[inline]
pub(super) fn append(text: &mut String, bytes: Vec<u8>) -> Result<usize> {
    let count = bytes.len();
    match String::from_utf8(bytes) {
        Ok(new) if text.is_empty() => *text = new,
        Ok(new) => text.push_str(&new),
        Err(error) => return Err(not_utf8(text, error.as_bytes())),
    }
    Ok(count)
}

/// The payload's offset counts from the start of `text`, and only a failed check can make one.
#[cold]
fn not_utf8(text: &str, bytes: &[u8]) -> Error {
    let whole = [text.as_bytes(), bytes].concat();
    Error::new(ErrorKind::InvalidData, str::from_utf8(&whole).expect_err("`bytes` is not UTF-8"))
}
