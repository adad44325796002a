//! An open file, as jobs on the blocking pool use it. All of this blocks.

use std::fs::{File, FileType};
use std::io::{Error, ErrorKind, IsTerminal, PipeReader, PipeWriter, Result, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::sync::{Arc, OnceLock};
use std::task::Wake;

use libc::POLLIN;

use super::blocking::{poll, wait_for_input};
use crate::runtime::interrupt::Interrupt;
use crate::sys::retry::retrying;

/// The errors that mean the data itself is invalid, as for a bad packet or a bad value for a file of the
/// kernel's. To keep such bytes would only stop every later write.
pub(crate) const REJECTIONS: [i32; 4] = [libc::EINVAL, libc::EMSGSIZE, libc::ERANGE, libc::ESRCH];

/// The error of a write to a file that is not open for writing.
pub(crate) const NOT_WRITABLE: i32 = libc::EBADF;

pub(crate) struct Device {
    pub(crate) std: File,
    /// Ends a read's wait for input.
    pub(crate) interrupt: Interrupt,
    kind: OnceLock<Option<FileType>>,
}

impl Device {
    pub(crate) fn new(std: File) -> Self {
        Self { std, interrupt: Interrupt::default(), kind: OnceLock::new() }
    }

    /// Whether it is a regular file or a block device: its bytes have offsets, and no call waits
    /// for another program.
    pub(crate) fn is_storage(&self) -> bool {
        self.kind().is_some_and(|kind| kind.is_file() || kind.is_block_device())
    }

    fn kind(&self) -> Option<FileType> {
        *self.kind.get_or_init(|| self.std.metadata().ok().map(|metadata| metadata.file_type()))
    }

    /// Writes once. On a socket it raises no `SIGPIPE`.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<usize> {
        if !self.kind().is_some_and(|kind| kind.is_socket()) {
            return (&self.std).write(bytes);
        }
        let fd = self.std.as_raw_fd();
        // SAFETY: the call reads at most `bytes.len()` bytes, from `bytes`.
        counted(unsafe { libc::send(fd, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) })
    }

    /// Writes once at `offset`, and leaves the position where it is.
    pub(crate) fn write_at(&self, bytes: &[u8], offset: u64) -> Result<usize> {
        self.std.write_at(bytes, offset)
    }

    /// Moves the position back by `count`, and returns whether those bytes will be read again.
    pub(crate) fn unread(&self, count: usize) -> bool {
        // macOS and FreeBSD let a terminal seek, to no effect.
        (self.is_storage() || !self.std.is_terminal())
            && (&self.std).seek_relative(-(count as i64)).is_ok()
    }

    /// Whether it was opened with `O_APPEND`.
    pub(crate) fn appends(&self) -> bool {
        self.status_flags() & libc::O_APPEND != 0
    }

    /// Reads once, appending at most `limit` bytes to `buf`. It gives `Interrupted` only if
    /// [`Interrupt`] ended its wait for input.
    pub(crate) fn read(&self, buf: &mut Vec<u8>, limit: usize) -> Result<usize> {
        let attempt = || match self.read_would_sleep() {
            // `poll` does not report a read that would fail at once, so it is still tried.
            true => self.read_into_spare(buf, limit, read_without_waiting),
            false => self.read_into_spare(buf, limit, read),
        };
        retrying(attempt, || self.wait_for_input())
    }

    fn wait_for_input(&self) -> Result<()> {
        // With no descriptor to spare, a read that cannot be interrupted is better than none.
        let Ok((reader, writer)) = std::io::pipe() else { return wait_for_input(&self.std) };
        let pipe = Arc::new(WakePipe { reader, writer });
        let wait = || poll([self.std.as_fd(), pipe.reader.as_fd()], POLLIN, true);
        match self.interrupt.during(pipe.clone().into(), wait)? {
            [_, true] => Err(ErrorKind::Interrupted.into()),
            _ => Ok(()),
        }
    }

    /// Zeroing the room first would touch pages that a short read never needs.
    fn read_into_spare(&self, buf: &mut Vec<u8>, limit: usize, read: Read) -> Result<usize> {
        // Some systems refuse a longer read.
        let room = &mut buf.spare_capacity_mut()[..limit.min(i32::MAX as usize)];
        let count = read(&self.std, room)?;
        // SAFETY: the call has filled so much of the spare capacity.
        unsafe { buf.set_len(buf.len() + count) };
        Ok(count)
    }

    /// Whether `read` would sleep until there is input, where nothing could interrupt it.
    fn read_would_sleep(&self) -> bool {
        if self.is_storage() || !matches!(poll([self.std.as_fd()], POLLIN, false), Ok([false])) {
            return false;
        }
        let flags = self.status_flags();
        flags & libc::O_NONBLOCK == 0
            && flags & libc::O_ACCMODE != libc::O_WRONLY
            && !self.is_terminal_with_timeout()
    }

    fn status_flags(&self) -> libc::c_int {
        // SAFETY: this command takes no pointer. It cannot fail on an open descriptor.
        unsafe { libc::fcntl(self.std.as_raw_fd(), libc::F_GETFL) }
    }

    /// A raw terminal whose `VMIN` is zero ends a read by itself, and `poll` does not say when.
    fn is_terminal_with_timeout(&self) -> bool {
        let mut modes = MaybeUninit::<libc::termios>::zeroed();
        // SAFETY: `modes` has room for what the call writes, and all zeros is a valid `termios`.
        let (result, modes) = unsafe {
            (libc::tcgetattr(self.std.as_raw_fd(), modes.as_mut_ptr()), modes.assume_init())
        };
        result == 0 && modes.c_lflag & libc::ICANON == 0 && modes.c_cc[libc::VMIN] == 0
    }
}

/// A system call that fills the start of a buffer, and gives the count.
type Read = fn(&File, &mut [MaybeUninit<u8>]) -> Result<usize>;

fn read(file: &File, room: &mut [MaybeUninit<u8>]) -> Result<usize> {
    // SAFETY: the call writes at most `room.len()` bytes, to `room`.
    counted(unsafe { libc::read(file.as_raw_fd(), room.as_mut_ptr().cast(), room.len()) })
}

/// musl has had a function for the call only since 1.2.5.
#[cfg(all(target_os = "linux", not(rt_portable)))]
fn read_without_waiting(file: &File, room: &mut [MaybeUninit<u8>]) -> Result<usize> {
    let slice = libc::iovec { iov_base: room.as_mut_ptr().cast(), iov_len: room.len() };
    let [fd, one, none, flags] =
        [file.as_raw_fd(), 1, -1, libc::RWF_NOWAIT].map(libc::c_long::from);
    // SAFETY: the call writes only to the one buffer, within its length. The offset is in two halves.
    let count = unsafe { libc::syscall(libc::SYS_preadv2, fd, &slice, one, none, none, flags) };
    counted(count as isize).or_else(|error| match error.raw_os_error() {
        // The descriptor, the kernel or a sandbox does not allow such a read.
        Some(libc::EOPNOTSUPP | libc::ENOSYS | libc::EPERM) => receive_without_waiting(file, room),
        _ => Err(error),
    })
}

#[cfg(not(all(target_os = "linux", not(rt_portable))))]
use receive_without_waiting as read_without_waiting;

/// Gives `WouldBlock` too for anything but a socket, or if a sandbox refuses the call.
fn receive_without_waiting(file: &File, room: &mut [MaybeUninit<u8>]) -> Result<usize> {
    let (fd, start) = (file.as_raw_fd(), room.as_mut_ptr().cast());
    // SAFETY: the call writes at most `room.len()` bytes, to `room`.
    let count = unsafe { libc::recv(fd, start, room.len(), libc::MSG_DONTWAIT) };
    counted(count).map_err(|error| match error.raw_os_error() {
        Some(libc::ENOTSOCK | libc::ENOSYS | libc::EPERM) => ErrorKind::WouldBlock.into(),
        _ => error,
    })
}

fn counted(result: isize) -> Result<usize> {
    usize::try_from(result).map_err(|_| Error::last_os_error())
}

/// A waker that makes a descriptor readable.
struct WakePipe {
    reader: PipeReader,
    writer: PipeWriter,
}

impl Wake for WakePipe {
    fn wake(self: Arc<Self>) {
        // It is woken twice at most and its reader is open, so this neither blocks nor fails.
        let _ = (&self.writer).write_all(&[0]);
    }
}
