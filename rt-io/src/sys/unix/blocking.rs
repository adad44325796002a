//! A thread's waits for a descriptor.

use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

use libc::{POLLIN, POLLOUT};

/// Waits for input, an error or a hang-up.
pub(crate) fn wait_for_input(file: &File) -> Result<()> {
    poll([file.as_fd()], POLLIN, true).map(drop)
}

/// Waits for room to write, an error or a hang-up.
pub(crate) fn wait_for_room(file: &File) -> Result<()> {
    poll([file.as_fd()], POLLOUT, true).map(drop)
}

/// Which of `fds` have `events`, which is `POLLIN` or `POLLOUT`, an error or a hang-up. If it
/// `may_wait`, at least one has.
pub(super) fn poll<const N: usize>(
    fds: [BorrowedFd<'_>; N],
    events: i16,
    may_wait: bool,
) -> Result<[bool; N]> {
    loop {
        match poll_once(fds.map(|fd| fd.as_raw_fd()), events, may_wait) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

#[cfg(not(any(target_vendor = "apple", rt_portable)))]
fn poll_once<const N: usize>(fds: [RawFd; N], events: i16, may_wait: bool) -> Result<[bool; N]> {
    let mut fds = fds.map(|fd| libc::pollfd { fd, events, revents: 0 });
    // SAFETY: `fds` has `N` entries.
    match unsafe { libc::poll(fds.as_mut_ptr(), N as _, if may_wait { -1 } else { 0 }) } {
        ..0 => Err(Error::last_os_error()),
        _ => Ok(fds.map(|fd| fd.revents != 0)),
    }
}

/// On macOS `poll` never reports the end of a FIFO, and does not take a terminal. `select` does both.
#[cfg(any(target_vendor = "apple", rt_portable))]
fn poll_once<const N: usize>(fds: [RawFd; N], events: i16, may_wait: bool) -> Result<[bool; N]> {
    use std::ffi::{c_int, c_ulong};
    use std::ptr::null_mut;

    unsafe extern "C" {
        /// On macOS, only this name takes sets that are larger than an `fd_set`.
        #[cfg_attr(target_vendor = "apple", link_name = "select$DARWIN_EXTSN")]
        fn select(
            count: c_int,
            read: *mut libc::fd_set,
            write: *mut libc::fd_set,
            except: *mut libc::fd_set,
            timeout: *mut libc::timeval,
        ) -> c_int;
    }

    let position =
        |fd: RawFd| (fd as usize / c_ulong::BITS as usize, 1 << (fd as u32 % c_ulong::BITS));
    let last = fds.into_iter().fold(0, RawFd::max);
    let mut words: Vec<c_ulong> = vec![0; position(last).0 + 1];
    fds.map(position).into_iter().for_each(|(word, bit)| words[word] |= bit);
    let (set, none) = (words.as_mut_ptr().cast(), null_mut());
    let (read, write) = if events == POLLIN { (set, none) } else { (none, set) };
    let mut zero = libc::timeval { tv_sec: 0, tv_usec: 0 };
    let timeout = if may_wait { null_mut() } else { &raw mut zero };
    // SAFETY: the set has a bit for each descriptor up to the last, and the rest may be null.
    match unsafe { select(last + 1, read, write, none, timeout) } {
        ..0 => Err(Error::last_os_error()),
        _ => Ok(fds.map(position).map(|(word, bit)| words[word] & bit != 0)),
    }
}

#[cfg(test)]
#[test]
fn only_the_ready_descriptors_are_reported_whatever_their_numbers() {
    use std::io::{Write, pipe};

    let ((quiet, room), (busy, mut writer)) = (pipe().unwrap(), pipe().unwrap());
    // Enough to reach a later word of a set.
    let copies = Vec::from_iter((0..70).map(|_| busy.try_clone().unwrap()));
    let fds = [quiet.as_fd(), copies[69].as_fd()];
    assert_eq!(poll(fds, POLLIN, false).unwrap(), [false, false]);
    writer.write_all(b"!").unwrap();
    assert_eq!(poll(fds, POLLIN, true).unwrap(), [false, true]);
    assert_eq!(poll([room.as_fd()], POLLOUT, true).unwrap(), [true]);
    drop(room);
    assert_eq!(poll([quiet.as_fd()], POLLIN, true).unwrap(), [true]);
}
