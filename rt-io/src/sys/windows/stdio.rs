//! The standard handles. A console takes UTF-16, and anything else takes bytes.

use std::fs::File;
use std::io::{ErrorKind, Result, Write};
use std::mem::{ManuallyDrop, transmute};
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::ptr::null;
use std::sync::Mutex;

use windows_sys::Win32::Foundation::ERROR_INVALID_HANDLE;
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};
use windows_sys::Win32::System::Console::{
    GetConsoleMode, GetStdHandle, STD_ERROR_HANDLE, STD_HANDLE, STD_INPUT_HANDLE,
    STD_OUTPUT_HANDLE, WriteConsoleW,
};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::core::{s, w};

use super::check;
use crate::mutex::lock;

/// The error of a stream that the process does not have.
pub(crate) const CLOSED: i32 = ERROR_INVALID_HANDLE as i32;

/// The most bytes for one write to a console, which may refuse a long one.
const MAX_CONSOLE_WRITE: usize = 8 << 10;

/// One of the three standard streams.
pub(crate) struct StdStream {
    id: STD_HANDLE,
    /// The first bytes of a character that the last write to a console ended in.
    unfinished: Mutex<Vec<u8>>,
}

pub(crate) static STD_STREAMS: [StdStream; 3] = [
    StdStream::new(STD_INPUT_HANDLE),
    StdStream::new(STD_OUTPUT_HANDLE),
    StdStream::new(STD_ERROR_HANDLE),
];

impl StdStream {
    const fn new(id: STD_HANDLE) -> Self {
        Self { id, unfinished: Mutex::new(Vec::new()) }
    }

    /// The handle, with no buffer or lock. It is looked up each time, as `SetStdHandle` can change it.
    pub(crate) fn raw(&self) -> ManuallyDrop<File> {
        // SAFETY: the standard handles may always be borrowed, and this is never closed. Calls on
        // one that is missing fail with `CLOSED`.
        ManuallyDrop::new(unsafe { File::from_raw_handle(GetStdHandle(self.id)) })
    }

    /// Whether a read is known not to wait. A pipe is not asked, since that would wait for any read
    /// that is in progress.
    pub(crate) fn has_input(&self) -> bool {
        // SAFETY: the call takes any value for a handle.
        unsafe { GetFileType(self.raw().as_raw_handle()) == FILE_TYPE_DISK }
    }

    /// Writes once, with no buffer or lock.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<usize> {
        let mut file = self.raw();
        let handle = file.as_raw_handle();
        // SAFETY: the call writes one `u32`.
        if unsafe { GetConsoleMode(handle, &mut 0) } == 0 {
            return file.write(bytes);
        }
        let bytes = &bytes[..bytes.len().min(MAX_CONSOLE_WRITE)];
        let mut unfinished = lock(&self.unfinished);
        let joined = [&unfinished, bytes].concat();
        let (whole, rest) = split_unfinished(&joined);
        // Bytes that are not UTF-8 can never be shown, and an error would stop every later write.
        let units: Vec<u16> = String::from_utf8_lossy(whole).encode_utf16().collect();
        let mut left = &units[..];
        while !left.is_empty() {
            let (start, len, mut count) = (left.as_ptr().cast(), left.len() as u32, 0);
            // SAFETY: the call reads only within `left`, and writes one `u32`.
            check(unsafe { WriteConsoleW(handle, start, len, &mut count, null()) })?;
            if count == 0 {
                return Err(ErrorKind::WriteZero.into());
            }
            left = &left[count as usize..];
        }
        *unfinished = rest.to_vec();
        Ok(bytes.len())
    }

    /// Calls `work` with the standard library's `lock`, which only a `fork` could lose.
    pub(crate) fn locked<L, R>(
        &self,
        lock: impl FnOnce() -> L,
        work: impl FnOnce(Option<L>) -> R,
    ) -> R {
        work(Some(lock()))
    }
}

/// Whether an exit hook may take locks and start threads. After a return from `main` it may.
/// `ExitProcess` first kills the other threads, with whatever locks they hold.
pub(crate) fn threads_run_at_exit() -> bool {
    type Query = unsafe extern "system" fn() -> u8;
    // SAFETY: ntdll is always loaded, and this function of it takes nothing and gives a `BOOLEAN`.
    unsafe {
        GetProcAddress(GetModuleHandleW(w!("ntdll.dll")), s!("RtlDllShutdownInProgress"))
            .is_some_and(|it| transmute::<unsafe extern "system" fn() -> isize, Query>(it)() == 0)
    }
}

/// Splits off the end of `bytes`, if it is the start of a UTF-8 character.
fn split_unfinished(bytes: &[u8]) -> (&[u8], &[u8]) {
    let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
    bytes.split_at(bytes.len() - if is_unfinished { last.len() } else { 0 })
}

#[cfg(test)]
#[test]
fn only_the_start_of_a_character_is_held_back() {
    let text = "aé€𝄞";
    for end in 0..=text.len() {
        let start = (0..=end).rfind(|&at| text.is_char_boundary(at)).unwrap();
        let bytes = &text.as_bytes()[..end];
        assert_eq!(split_unfinished(bytes), bytes.split_at(start));
    }
    assert_eq!(split_unfinished(b"a\xff"), (&b"a\xff"[..], &b""[..]));
    assert_eq!(split_unfinished(b"\xe2a\xe2"), (&b"\xe2a"[..], &b"\xe2"[..]));
}
