//! What only Windows has, or has in a way of its own. `tests/documented` has what Tokio does too.

mod children;
mod console;
mod pipes;

use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Console::{STD_HANDLE, SetStdHandle};

/// `to` must stay open for as long as the stream is used.
pub fn redirect(standard: STD_HANDLE, to: &impl AsRawHandle) {
    // SAFETY: the process is this test's own.
    assert_ne!(unsafe { SetStdHandle(standard, to.as_raw_handle()) }, 0);
}
