//! An open file, as jobs on the blocking pool use it. All of this blocks.

use std::fs::File;
use std::io::{ErrorKind, Result, Seek, SeekFrom, Write};
use std::mem::MaybeUninit;
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use windows_sys::Wdk::Storage::FileSystem::{FileAccessInformation, NtQueryInformationFile};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_BROKEN_PIPE, ERROR_HANDLE_EOF, ERROR_INVALID_PARAMETER,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_APPEND_DATA, FILE_TYPE_DISK, FILE_TYPE_PIPE, FILE_WRITE_DATA, GetFileType, ReadFile,
};
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;
use windows_sys::Win32::System::Pipes::GetNamedPipeInfo;

use super::check;
use super::transfer::Transfer;
use crate::runtime::interrupt::Interrupt;

/// The errors that mean the data itself is invalid. To keep such bytes would only stop every later write.
pub(crate) const REJECTIONS: [i32; 1] = [ERROR_INVALID_PARAMETER as i32];

/// The error of a write to a file that is not open for writing.
pub(crate) const NOT_WRITABLE: i32 = ERROR_ACCESS_DENIED as i32;

#[derive(Clone, Copy, PartialEq)]
enum HandleKind {
    Storage,
    Pipe,
    /// A console, a serial port, a socket or `NUL`.
    Other,
}

pub(crate) struct Device {
    pub(crate) std: File,
    /// Ends a read's wait for input.
    pub(crate) interrupt: Interrupt,
    kind: OnceLock<HandleKind>,
}

impl Device {
    pub(crate) fn new(std: File) -> Self {
        Self { std, interrupt: Interrupt::default(), kind: OnceLock::new() }
    }

    /// Whether it is a file on a disk, or a disk: its bytes have offsets, and no call waits for
    /// another program.
    pub(crate) fn is_storage(&self) -> bool {
        self.kind() == HandleKind::Storage
    }

    fn kind(&self) -> HandleKind {
        let (handle, none) = (self.std.as_raw_handle(), null_mut());
        // SAFETY: the handle is open, and each pointer for an answer may be null.
        *self.kind.get_or_init(|| unsafe {
            match GetFileType(handle) {
                FILE_TYPE_DISK => HandleKind::Storage,
                // A socket has this type too.
                FILE_TYPE_PIPE if GetNamedPipeInfo(handle, none, none, none, none) != 0 => {
                    HandleKind::Pipe
                }
                _ => HandleKind::Other,
            }
        })
    }

    /// Writes once.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<usize> {
        match self.kind() {
            HandleKind::Storage => (&self.std).write(bytes),
            _ => Transfer::default().write(&self.std, bytes),
        }
    }

    /// Writes once at `offset`, and puts the position back, which Windows moves even so.
    pub(crate) fn write_at(&self, bytes: &[u8], offset: u64) -> Result<usize> {
        let position = (&self.std).stream_position()?;
        let result = self.std.seek_write(bytes, offset);
        (&self.std).seek(SeekFrom::Start(position))?;
        result
    }

    /// Moves the position back by `count`, and returns whether those bytes will be read again.
    pub(crate) fn unread(&self, count: usize) -> bool {
        // Windows lets a pipe seek, to no effect.
        self.is_storage() && (&self.std).seek_relative(-(count as i64)).is_ok()
    }

    /// Whether every write goes to the end, as it does if that is all that the handle may do.
    pub(crate) fn appends(&self) -> bool {
        let (handle, mut status, mut access) =
            (self.std.as_raw_handle(), IO_STATUS_BLOCK::default(), 0_u32);
        let answer = (&raw mut access).cast();
        // SAFETY: the answer for this class is one `u32`, and it is given before the call returns.
        // A failure leaves it zero.
        unsafe { NtQueryInformationFile(handle, &mut status, answer, 4, FileAccessInformation) };
        access & (FILE_APPEND_DATA | FILE_WRITE_DATA) == FILE_APPEND_DATA
    }

    /// Reads once, appending at most `limit` bytes to `buf`. It gives `Interrupted` only if
    /// [`Interrupt`] ended its wait for input.
    pub(crate) fn read(&self, buf: &mut Vec<u8>, limit: usize) -> Result<usize> {
        let room = &mut buf.spare_capacity_mut()[..limit.min(i32::MAX as usize)];
        let result = match self.kind() {
            HandleKind::Storage => self.read_storage(room),
            _ => self.read_stream(room),
        };
        let ends = [ERROR_BROKEN_PIPE, ERROR_HANDLE_EOF].map(|code| Some(code as i32));
        let count = match result {
            Err(error) if ends.contains(&error.raw_os_error()) => 0,
            result => result?,
        };
        // SAFETY: the call has filled so much of the spare capacity.
        unsafe { buf.set_len(buf.len() + count) };
        Ok(count)
    }

    fn read_storage(&self, room: &mut [MaybeUninit<u8>]) -> Result<usize> {
        let (handle, start, mut count) = (self.std.as_raw_handle(), room.as_mut_ptr().cast(), 0);
        // SAFETY: the call writes only within `room`, and with no `OVERLAPPED` has ended when it returns.
        check(unsafe { ReadFile(handle, start, room.len() as u32, &mut count, null_mut()) })?;
        Ok(count as usize)
    }

    fn read_stream(&self, room: &mut [MaybeUninit<u8>]) -> Result<usize> {
        let transfer = Arc::new(Transfer::default());
        self.interrupt.during(transfer.clone().into(), || {
            loop {
                match transfer.read(&self.std, room) {
                    // The peer made an empty write. The end of a pipe would be `ERROR_BROKEN_PIPE`.
                    Ok(0) if self.kind() == HandleKind::Pipe && !room.is_empty() => {}
                    Err(_) if transfer.is_cancelled() => return Err(ErrorKind::Interrupted.into()),
                    result => return result,
                }
            }
        })
    }
}

#[cfg(test)]
#[test]
fn a_write_at_an_offset_leaves_the_position_and_only_an_appender_appends() {
    let temp = tempfile::NamedTempFile::new().unwrap();
    let device = Device::new(temp.reopen().unwrap());
    assert_eq!((device.write(b"text").unwrap(), device.write_at(b"n", 0).unwrap()), (4, 1));
    device.write(b"!").unwrap();
    assert_eq!(std::fs::read(&temp).unwrap(), b"next!");
    let appender = Device::new(File::options().append(true).open(&temp).unwrap());
    assert!(appender.appends() && !device.appends() && device.is_storage());
}
