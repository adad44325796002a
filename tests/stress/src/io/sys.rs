//! The system calls that `std` lacks.

#![expect(unsafe_code)]

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The handler has run on this thread by the time that this returns.
pub fn raise(signal: i32) {
    // SAFETY: it takes no pointer.
    assert_eq!(unsafe { libc::raise(signal) }, 0);
}

/// Sends a signal to this process, for any of its threads to handle.
pub fn signal_process(signal: i32) {
    // SAFETY: neither takes a pointer.
    assert_eq!(unsafe { libc::kill(libc::getpid(), signal) }, 0);
}

pub fn make_fifo(path: &Path) {
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the string ends with a zero, and outlives the call.
    assert_eq!(unsafe { libc::mkfifo(path.as_ptr(), 0o600) }, 0);
}
