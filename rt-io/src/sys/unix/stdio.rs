//! The standard descriptors, and the hook into `fork`.

use std::fs::File;
use std::io::{Result, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::blocking::poll;

/// The error of a stream that the process does not have.
pub(crate) const CLOSED: i32 = libc::EBADF;

/// One of the descriptors 0 to 2, and our use of the standard library's lock on it.
pub(crate) struct StdStream {
    fd: RawFd,
    /// How many of our threads hold the lock or wait for it.
    lockers: AtomicUsize,
    /// Whether a fork left the lock with a thread that this process does not have.
    lock_is_lost: AtomicBool,
}

pub(crate) static STD_STREAMS: [StdStream; 3] =
    [StdStream::new(0), StdStream::new(1), StdStream::new(2)];

impl StdStream {
    const fn new(fd: RawFd) -> Self {
        Self { fd, lockers: AtomicUsize::new(0), lock_is_lost: AtomicBool::new(false) }
    }

    /// The descriptor, with no buffer or lock.
    pub(crate) fn raw(&self) -> ManuallyDrop<File> {
        // SAFETY: the standard descriptors may always be borrowed, and this is never closed.
        ManuallyDrop::new(unsafe { File::from_raw_fd(self.fd) })
    }

    /// Whether a read is known not to wait.
    pub(crate) fn has_input(&self) -> bool {
        matches!(poll([self.raw().as_fd()], libc::POLLIN, false), Ok([true]))
    }

    /// Writes once, with no buffer or lock.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<usize> {
        self.raw().write(bytes)
    }

    /// Calls `work` with the standard library's `lock`, or with `None` if that would never return.
    pub(crate) fn locked<L, R>(
        &self,
        lock: impl FnOnce() -> L,
        work: impl FnOnce(Option<L>) -> R,
    ) -> R {
        // Unmodelled: a `fork` that copies the lock as held must copy this too.
        self.lockers.fetch_add(1, Acquire);
        let result = work((!self.lock_is_lost.load(Relaxed)).then(lock));
        // Unmodelled: a `fork` that copies this must copy the lock's release too.
        self.lockers.fetch_sub(1, Release);
        result
    }
}

/// Whether an exit hook may take locks and start threads.
pub(crate) fn threads_run_at_exit() -> bool {
    true
}

/// Runs before `main`, or when a shared library is loaded. At first use, it could race with a fork.
#[used]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    rt_task::generation();
    // SAFETY: `in_child` only writes to statics, which a child may do.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

extern "C" fn in_child() {
    for descriptor in &STD_STREAMS {
        descriptor.lock_is_lost.fetch_or(descriptor.lockers.load(Relaxed) > 0, Relaxed);
    }
}
