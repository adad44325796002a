//! The streams' state, which each process has one of, and the hooks into `fork` and `exit`.

use std::fs::File;
use std::io::Result;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rt_task::PerProcess;

use super::input::Input;
use super::output::{self, Output};

#[derive(Default)]
pub(super) struct Streams {
    pub(super) input: Input,
    /// By [`Which`](super::output::Which).
    pub(super) outputs: [Output; 2],
}

/// This process's streams. A forked child has new ones: what its parent had read or accepted stays
/// the parent's, with the threads and locks that went with it.
pub(super) fn streams() -> &'static Streams {
    static STREAMS: PerProcess<Streams> = PerProcess::new();
    STREAMS.get_or_init(Streams::default)
}

/// One of the descriptors 0 to 2, and our use of the standard library's lock on it.
pub(super) struct Descriptor {
    fd: RawFd,
    /// How many of our threads hold the lock or wait for it.
    lockers: AtomicUsize,
    /// Whether a fork left the lock with a thread that this process does not have.
    lock_is_lost: AtomicBool,
}

pub(super) static DESCRIPTORS: [Descriptor; 3] =
    [Descriptor::new(0), Descriptor::new(1), Descriptor::new(2)];

impl Descriptor {
    const fn new(fd: RawFd) -> Self {
        Self { fd, lockers: AtomicUsize::new(0), lock_is_lost: AtomicBool::new(false) }
    }

    /// The descriptor, with no buffer or lock.
    pub(super) fn raw(&self) -> ManuallyDrop<File> {
        // SAFETY: the standard descriptors may always be borrowed, and this is never closed.
        ManuallyDrop::new(unsafe { File::from_raw_fd(self.fd) })
    }

    /// Calls `work` with the standard library's `lock`, or with `None` if that would never return.
    pub(super) fn locked<L, R>(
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

/// As in the standard library, a closed stream is empty and takes everything.
pub(super) fn if_closed(result: Result<usize>, count: usize) -> Result<usize> {
    match result {
        Err(error) if error.raw_os_error() == Some(libc::EBADF) => Ok(count),
        result => result,
    }
}

/// Has the process's exit wait for accepted output.
pub(super) fn drain_at_exit() {
    extern "C" fn at_exit() {
        rt_task::contain(output::drain_before_exit);
    }
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Relaxed) {
        // SAFETY: `at_exit` does not unwind, and libc runs it before it unloads this code.
        unsafe { libc::atexit(at_exit) };
    }
}

/// Runs before `main`, or when a shared library is loaded. At first use, it could race with a fork.
#[used]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    rt_task::generation();
    // SAFETY: `in_child` only writes to statics, which a child may do.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

extern "C" fn in_child() {
    for descriptor in &DESCRIPTORS {
        descriptor.lock_is_lost.fetch_or(descriptor.lockers.load(Relaxed) > 0, Relaxed);
    }
}
