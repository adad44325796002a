//! A blocking read or write of a pipe or a device, which another thread can cancel.
//!
//! It has an `OVERLAPPED` of its own. So it works whether or not the handle was opened with
//! `FILE_FLAG_OVERLAPPED`, as a child's pipe is, and cancelling it touches no other call on the handle.

use std::fs::File;
use std::io::{Error, Result};
use std::mem::MaybeUninit;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};
use std::task::Wake;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_MORE_DATA, ERROR_NOT_FOUND, ERROR_OPERATION_ABORTED, HANDLE,
};
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Threading::CreateEventW;

use super::check;
use crate::mutex::lock;

/// How long a cancellation waits for a call that is about to reach the kernel. That takes long only
/// behind another thread's call on the same synchronous handle, and then the call is left to run.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// Waking it cancels the call in progress, and every later one.
#[derive(Default)]
pub(super) struct Transfer(Mutex<TransferState>);

#[derive(Default)]
struct TransferState {
    is_cancelled: bool,
    /// While it is here, the handle is open and the `OVERLAPPED` is that of one call.
    call: Option<(HANDLE, *const OVERLAPPED)>,
}

// SAFETY: the pointers only name a call to the kernel, which any thread may do.
unsafe impl Send for TransferState {}

impl Transfer {
    /// Fills the start of `room`, which is shorter than 4 GiB, and gives the count.
    pub(super) fn read(&self, file: &File, room: &mut [MaybeUninit<u8>]) -> Result<usize> {
        let (start, len) = (room.as_mut_ptr().cast(), room.len() as u32);
        // SAFETY: the call writes only within `room`, and `run` returns only once it has ended.
        self.run(file, |handle, call| unsafe { ReadFile(handle, start, len, null_mut(), call) })
    }

    pub(super) fn write(&self, file: &File, bytes: &[u8]) -> Result<usize> {
        let (start, len) = (bytes.as_ptr(), bytes.len().try_into().unwrap_or(u32::MAX));
        // SAFETY: the call reads only within `bytes`, and `run` returns only once it has ended.
        self.run(file, |handle, call| unsafe { WriteFile(handle, start, len, null_mut(), call) })
    }

    pub(super) fn is_cancelled(&self) -> bool {
        lock(&self.0).is_cancelled
    }

    fn run(
        &self,
        file: &File,
        start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> i32,
    ) -> Result<usize> {
        let (handle, event) = (file.as_raw_handle(), new_event()?);
        // The low bit keeps the completion from any port that the handle is associated with.
        let tagged_event = event.as_raw_handle().map_addr(|address| address | 1);
        let mut call = OVERLAPPED { hEvent: tagged_event, ..OVERLAPPED::default() };
        let call = &raw mut call;
        let mut state = lock(&self.0);
        if state.is_cancelled {
            return Err(Error::from_raw_os_error(ERROR_OPERATION_ABORTED as i32));
        }
        state.call = Some((handle, call));
        drop(state);
        let mut count = 0;
        // The rest of a message that did not fit is left for the next read.
        let started = ignoring(check(start(handle, call)), &[ERROR_IO_PENDING, ERROR_MORE_DATA]);
        // SAFETY: the call has begun, and nothing but its end sets the event.
        let ended = started
            .and_then(|()| check(unsafe { GetOverlappedResult(handle, call, &mut count, 1) }));
        lock(&self.0).call = None;
        ignoring(ended, &[ERROR_MORE_DATA]).map(|()| count as usize)
    }
}

impl Wake for Transfer {
    fn wake(self: Arc<Self>) {
        let since = Instant::now();
        loop {
            let mut state = lock(&self.0);
            state.is_cancelled = true;
            let Some((handle, call)) = state.call else { return };
            // SAFETY: the lock keeps both valid.
            let result = check(unsafe { CancelIoEx(handle, call) });
            drop(state);
            // `ERROR_NOT_FOUND` means that the call is about to begin, or has just ended.
            let missed = result.is_err_and(|it| it.raw_os_error() == Some(ERROR_NOT_FOUND as i32));
            if !missed || since.elapsed() > CANCEL_TIMEOUT {
                return;
            }
            std::thread::yield_now();
        }
    }
}

fn new_event() -> Result<OwnedHandle> {
    // SAFETY: both pointers may be null, and what the call returns is a new handle that nobody owns.
    unsafe {
        let event = CreateEventW(null(), 1, 0, null());
        if event.is_null() {
            Err(Error::last_os_error())
        } else {
            Ok(OwnedHandle::from_raw_handle(event))
        }
    }
}

fn ignoring(result: Result<()>, harmless: &[u32]) -> Result<()> {
    match result {
        Err(error)
            if error.raw_os_error().is_some_and(|code| harmless.contains(&(code as u32))) =>
        {
            Ok(())
        }
        result => result,
    }
}
