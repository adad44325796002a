//! Telling a `static` from the heap and the stacks.

/// Whether `address` lies in the image of the program or of a shared library.
#[cfg(unix)]
pub(super) fn is_static(address: usize) -> bool {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: it only compares the address, and `info` has room for what it writes.
    unsafe { libc::dladdr(std::ptr::without_provenance(address), info.as_mut_ptr()) != 0 }
}

#[cfg(windows)]
pub(super) fn is_static(address: usize) -> bool {
    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS as FROM_ADDRESS,
        GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT as UNCOUNTED, GetModuleHandleExW,
    };
    let (address, mut module) = (std::ptr::without_provenance(address), std::ptr::null_mut());
    // SAFETY: with `FROM_ADDRESS` it only compares the address, and `module` has room for what it writes.
    unsafe { GetModuleHandleExW(FROM_ADDRESS | UNCOUNTED, address, &raw mut module) != 0 }
}

/// WebAssembly has no loader to ask.
#[cfg(not(any(unix, windows)))]
pub(super) fn is_static(_address: usize) -> bool {
    false
}
