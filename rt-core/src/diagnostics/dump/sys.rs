//! Telling a `static` from the heap and the stacks.

/// Whether `address` lies in the image of the program or of a shared library.
#[cfg(unix)]
pub(super) fn is_static(address: usize) -> bool {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: it only compares the address, and `info` has room for what it writes.
    unsafe { libc::dladdr(std::ptr::without_provenance(address), info.as_mut_ptr()) != 0 }
}

/// This system is not asked.
#[cfg(not(unix))]
pub(super) fn is_static(_address: usize) -> bool {
    false
}
