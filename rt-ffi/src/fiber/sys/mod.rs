//! What fibers ask of the platform: memory with guards, a handler for faults, and a mark on threads.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::c_uint;

pub(super) use self::system::*;

/// The Itanium C++ ABI's `__cxa_eh_globals`: a thread's exceptions that are being handled or thrown.
#[derive(Default, PartialEq)]
#[repr(C)]
pub(crate) struct Exceptions {
    caught: usize,
    uncaught: c_uint,
}

/// Its `__cxa_get_globals`.
type GetExceptions = unsafe extern "C" fn() -> *mut Exceptions;
