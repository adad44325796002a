//! Telling a `static` from the heap and the stacks.

/// Whether `address` lies in the image of the program or of a shared library.
#[cfg(any(target_os = "linux", target_os = "freebsd"))]
pub(super) fn is_static(address: usize) -> bool {
    // `dladdr` knows nothing of a program that was linked statically, as one with musl is.
    unsafe extern "C" fn has_address(
        image: *mut libc::dl_phdr_info,
        _size: usize,
        address: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader lends an image's description, which has `dlpi_phnum` headers.
        let (base, headers) = unsafe {
            let headers =
                std::slice::from_raw_parts((*image).dlpi_phdr, (*image).dlpi_phnum.into());
            ((*image).dlpi_addr as usize, headers)
        };
        let offset = address.addr().wrapping_sub(base);
        let mut loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        loaded.any(|it| offset.wrapping_sub(it.p_vaddr as usize) < it.p_memsz as usize).into()
    }
    // SAFETY: `has_address` only compares the pointer that it is given.
    unsafe {
        libc::dl_iterate_phdr(Some(has_address), std::ptr::without_provenance_mut(address)) != 0
    }
}

#[cfg(all(unix, not(any(target_os = "linux", target_os = "freebsd"))))]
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
