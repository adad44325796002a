//! Appending bytes to a caller's `String`, once they are known to be text.

use std::io::{Error, ErrorKind, Result};

pub(super) fn not_utf8() -> Error {
    Error::new(ErrorKind::InvalidData, "stream did not contain valid UTF-8")
}

/// Where to gather bytes for `text`. That is its own allocation only if it is empty, so a read that
/// is cancelled or fails takes nothing from it.
#[inline]
pub(super) fn staging(text: &mut String) -> Vec<u8> {
    if text.is_empty() { std::mem::take(text).into_bytes() } else { Vec::new() }
}

/// Appends `bytes` if they are UTF-8, even after a read that `ended` in an error, and counts them.
#[inline]
pub(super) fn append(text: &mut String, bytes: Vec<u8>, ended: Result<()>) -> Result<usize> {
    let count = bytes.len();
    match String::from_utf8(bytes) {
        Ok(new) if text.is_empty() => *text = new,
        Ok(new) => text.push_str(&new),
        Err(_) => return Err(ended.err().unwrap_or_else(not_utf8)),
    }
    ended.map(|()| count)
}
