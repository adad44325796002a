//! Windows.
//!
//! A stack is committed whole, though its pages take memory only once they are touched. The handler for
//! an overflow runs on the stack that overflowed, so the guard is also the stack's *guarantee*: guard
//! pages that the kernel makes usable as it raises the exception. Only the lowest page never is.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::ptr;
use std::sync::OnceLock;

use corosensei::stack::StackTebFields;
use windows_sys::Win32::Foundation::EXCEPTION_STACK_OVERFLOW;
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExA, GetProcAddress,
};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_GUARD, PAGE_NOACCESS, PAGE_READWRITE,
    VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::Threading::{
    FLS_OUT_OF_INDEXES, FlsAlloc, FlsGetValue, FlsSetValue, GetCurrentThreadStackLimits,
};

use super::GetExceptions;

const PAGE: usize = 4096;

fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

/// # Safety
/// Nothing uses the pages, if `start` names any.
unsafe fn allocate(start: usize, size: usize, how: u32, access: u32) -> io::Result<usize> {
    // SAFETY: the caller's promise.
    match unsafe { VirtualAlloc(pointer(start), size, how, access) }.expose_provenance() {
        0 => Err(io::Error::last_os_error()),
        start => Ok(start),
    }
}

/// Reserves addresses for stacks.
pub(crate) fn map(size: usize) -> io::Result<usize> {
    // SAFETY: the pages are new.
    unsafe { allocate(0, size, MEM_RESERVE, PAGE_NOACCESS) }
}

/// # Safety
/// Here and below: `pages` are from [`map`], and nothing uses them.
pub(crate) unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(pointer(pages.start), 0, MEM_RELEASE) };
}

/// Gives back the memory, and keeps the addresses.
pub(crate) unsafe fn discard(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(pointer(pages.start), pages.len(), MEM_DECOMMIT) };
}

/// Makes a stack of `pages`, in which any access to the first `guard` bytes faults.
pub(crate) unsafe fn prepare(pages: Range<usize>, guard: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        allocate(pages.start + PAGE, guard - PAGE, MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD)?;
        allocate(pages.start + guard, pages.len() - guard, MEM_COMMIT, PAGE_READWRITE).map(drop)
    }
}

/// What the kernel must be told of a stack whose `guard` bytes start at `limit`.
pub(crate) fn describe_stack(limit: usize, guard: usize, base: usize) -> StackTebFields {
    StackTebFields {
        StackBase: base,
        StackLimit: limit + guard,
        DeallocationStack: limit,
        GuaranteedStackBytes: guard - PAGE,
    }
}

/// The function of MinGW's C++ library, if the host has loaded that.
pub(crate) fn find_exceptions() -> Option<GetExceptions> {
    type Found = unsafe extern "system" fn() -> isize;
    static FOUND: OnceLock<Option<GetExceptions>> = OnceLock::new();
    *FOUND.get_or_init(|| {
        // SAFETY: the names end with a NUL, and the last is that of a function of this type.
        [c"libstdc++-6.dll", c"libc++.dll"].into_iter().find_map(|library| unsafe {
            // Pinned, since the address is kept after any `FreeLibrary`.
            let mut module = ptr::null_mut();
            GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, library.as_ptr().cast(), &mut module);
            let found = GetProcAddress(module, c"__cxa_get_globals".as_ptr().cast())?;
            Some(mem::transmute::<Found, GetExceptions>(found))
        })
    })
}

/// Handlers have no stack of their own.
pub(crate) unsafe fn offer_signal_stack(_: Range<usize>) -> bool {
    false
}

pub(crate) fn withdraw_signal_stack(_: usize) {}

static INSPECT: OnceLock<fn(usize)> = OnceLock::new();

/// Shows `inspect` the lowest address of each stack that overflows. If it returns, other handlers run.
pub(crate) fn on_fault(inspect: fn(usize)) {
    unsafe extern "system" fn handle(info: *mut EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system passes a valid record.
        let code = unsafe { (*(*info).ExceptionRecord).ExceptionCode };
        if let Some(inspect) = INSPECT.get().filter(|_| code == EXCEPTION_STACK_OVERFLOW) {
            // This frame need not be in the guard: a large frame's pages are probed before the stack
            // pointer moves. The stack's lower limit always is.
            let (mut low, mut high) = (0, 0);
            // SAFETY: the call writes two numbers.
            unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
            inspect(low);
        }
        EXCEPTION_CONTINUE_SEARCH
    }
    if INSPECT.set(inspect).is_ok() {
        // SAFETY: the library that holds the handler is never unmapped.
        unsafe { AddVectoredExceptionHandler(1, Some(handle)) };
    }
}

/// Writes to stderr with no lock.
pub(crate) fn write_error(text: &[u8]) {
    // SAFETY: this owner is never dropped.
    let mut stderr =
        ManuallyDrop::new(unsafe { File::from_raw_handle(io::stderr().as_raw_handle()) });
    _ = stderr.write_all(text);
}

/// A mark on threads, with a function that each marked thread calls as it ends, unless the process does.
pub(crate) struct ThreadMark {
    index: u32,
    at_end: AtEnd,
}

type AtEnd = extern "C" fn(*mut c_void);

// SAFETY: it only reads a flag of the loader's.
#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

impl ThreadMark {
    pub(crate) fn new(at_end: AtEnd) -> Result<Self, c_int> {
        unsafe extern "system" fn call(at_end: *const c_void) {
            // At an exit the other threads are gone, whatever locks they held.
            if RtlDllShutdownInProgress() == 0 {
                // SAFETY: it is what `set` stored.
                unsafe { mem::transmute::<*const c_void, AtEnd>(at_end)(ptr::null_mut()) };
            }
        }
        // SAFETY: the library that holds `call` is never unmapped.
        match unsafe { FlsAlloc(Some(call)) } {
            FLS_OUT_OF_INDEXES => Err(io::Error::last_os_error().raw_os_error().unwrap_or(0)),
            index => Ok(Self { index, at_end }),
        }
    }

    pub(crate) fn set(&self) -> io::Result<()> {
        // SAFETY: the index is valid.
        match unsafe { FlsSetValue(self.index, self.at_end as *const c_void) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    pub(crate) fn is_set(&self) -> bool {
        // SAFETY: the index is valid.
        !unsafe { FlsGetValue(self.index) }.is_null()
    }
}
