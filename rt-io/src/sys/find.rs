//! Searching for a delimiter.

/// Where `byte` first is in `bytes`. The C library uses the widest vectors that the CPU has.
#[cfg(any(unix, windows))]
#[inline]
pub(crate) fn find(byte: u8, bytes: &[u8]) -> Option<usize> {
    if bytes.is_empty() {
        return None;
    }
    // SAFETY: it reads only within the slice, whose pointer is valid since it is not empty.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), byte.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

/// Where `byte` first is in `bytes`, on a target with no C library.
#[cfg(not(any(unix, windows)))]
#[inline]
pub(crate) fn find(byte: u8, bytes: &[u8]) -> Option<usize> {
    bytes.iter().position(|&other| other == byte)
}
