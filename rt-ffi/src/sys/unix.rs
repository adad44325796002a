//! Unix.

use std::ffi::{OsStr, c_int};
use std::fs::File;
use std::io::{Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::{io, ptr};

/// Signals that report a fault of the thread itself. Blocking one would skip the host's handler.
const FAULTS: [libc::c_int; 7] = [
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// The timers of profilers, which signal the thread that is using the processor.
const PROFILERS: [libc::c_int; 2] = [libc::SIGPROF, libc::SIGVTALRM];

/// The signals that a thread blocks. A thread that it starts inherits them.
#[derive(Clone, Copy)]
pub(crate) struct SignalMask(libc::sigset_t);

impl SignalMask {
    pub(crate) fn current() -> Self {
        Self::replace(None)
    }

    /// The mask for a worker. It blocks every signal but the faults, the one by which a dump asks
    /// for a stack trace, and those of a profiler that this mask lets through.
    pub(crate) fn for_workers(&self) -> Self {
        let mut blocked = self.0;
        // SAFETY: both sets are valid.
        unsafe {
            libc::sigfillset(&mut blocked);
            let sampled = PROFILERS.into_iter().filter(|&it| libc::sigismember(&self.0, it) == 0);
            for signal in sampled.chain(FAULTS).chain([rt_core::driver::stack_signal()]) {
                libc::sigdelset(&mut blocked, signal);
            }
        }
        Self(blocked)
    }

    /// Calls `run` with this as the thread's mask.
    pub(crate) fn during<R>(&self, run: impl FnOnce() -> R) -> R {
        struct RestoreMask(SignalMask);
        impl Drop for RestoreMask {
            fn drop(&mut self) {
                SignalMask::replace(Some(&self.0));
            }
        }
        let _restore = RestoreMask(Self::replace(Some(self)));
        run()
    }

    fn replace(new: Option<&Self>) -> Self {
        let (new, mut old) = (new.map_or(ptr::null(), |new| &new.0), MaybeUninit::zeroed());
        // SAFETY: `new` is a valid set or null, and zeroes are a valid set.
        unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, new, old.as_mut_ptr());
            Self(old.assume_init())
        }
    }
}

/// Puts off `pthread_cancel` until it is dropped. It is for running the host's code, which may reach
/// a cancellation point with our frames below it. `packaging/glue.c` covers our own system calls.
pub(crate) struct Uncancellable(libc::c_int);

/// The `libc` crate has neither this nor the function on Linux.
const PTHREAD_CANCEL_DISABLE: libc::c_int = if cfg!(target_vendor = "apple") { 0 } else { 1 };

unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, old: &mut libc::c_int) -> libc::c_int;
}

impl Uncancellable {
    pub(crate) fn new() -> Self {
        let mut old = 0;
        // SAFETY: the state is valid.
        unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut old) };
        Self(old)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: the state is valid. Cancellation is deferred, so this does not act on a request.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

/// Nothing is needed to keep the library mapped after `dlclose`: a linker flag or
/// `packaging/glue.c` does that, and macOS never unloads a library that has thread-locals.
pub(super) fn stay_loaded() {}

#[inline(always)]
pub(crate) fn errno() -> c_int {
    errno::errno().0
}

#[inline(always)]
pub(crate) fn set_errno(code: c_int) {
    errno::set_errno(errno::Errno(code));
}

/// The `errno` of an error, if it came from the system.
pub(crate) fn errno_of(error: &io::Error) -> Option<c_int> {
    error.raw_os_error()
}

/// A path or an argument from C.
pub(crate) fn os_str(bytes: &[u8]) -> Option<&OsStr> {
    Some(OsStr::from_bytes(bytes))
}

/// The descriptor that C is given for `file`.
pub(crate) fn number_of(file: &File) -> c_int {
    file.as_raw_fd()
}

/// The descriptor that an event loop watches to learn when `runtime` needs a tick.
pub(crate) fn descriptor_of(runtime: &rt_core::Runtime) -> io::Result<File> {
    runtime.descriptor().map(File::from)
}

/// The clock that `Instant` reads. Apple's `CLOCK_MONOTONIC` runs on while the machine sleeps.
#[cfg(target_vendor = "apple")]
const CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
#[cfg(not(target_vendor = "apple"))]
const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// The monotonic clock, in nanoseconds.
#[inline]
pub(crate) fn monotonic_nanos() -> i64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: `time` is ours, and zeroes are a valid value.
    let time = unsafe {
        libc::clock_gettime(CLOCK, time.as_mut_ptr());
        time.assume_init()
    };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as i64
}

/// A duplicate of one of the host's descriptors, which `exec` closes.
pub(crate) fn duplicate(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: the call touches no memory, and makes a descriptor that nothing else owns.
    unsafe {
        match libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3) {
            -1 => Err(io::Error::last_os_error()),
            copy => Ok(OwnedFd::from_raw_fd(copy)),
        }
    }
}

/// A descriptor that is readable from a ring until it is cleared, and that never blocks.
pub(crate) struct Doorbell {
    read_end: File,
    /// `None` for an eventfd, which is both ends.
    write_end: Option<File>,
}

impl Doorbell {
    #[cfg(all(target_os = "linux", not(rt_portable)))]
    pub(crate) fn new() -> io::Result<Self> {
        // SAFETY: the call touches no memory, and makes a descriptor that nothing else owns.
        unsafe {
            match libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(Self { read_end: File::from_raw_fd(fd), write_end: None }),
            }
        }
    }

    #[cfg(not(all(target_os = "linux", not(rt_portable))))]
    pub(crate) fn new() -> io::Result<Self> {
        let (read_end, write_end) = std::os::unix::net::UnixDatagram::pair()?;
        read_end.set_nonblocking(true).and(write_end.set_nonblocking(true))?;
        let [read_end, write_end] = [read_end, write_end].map(|end| File::from(OwnedFd::from(end)));
        Ok(Self { read_end, write_end: Some(write_end) })
    }

    /// Only a host that misuses the descriptor can make this fail.
    pub(crate) fn ring(&self) {
        _ = self.write_end.as_ref().unwrap_or(&self.read_end).write(&1_u64.to_ne_bytes());
    }

    /// Returns false if no ring has arrived.
    pub(crate) fn clear(&self) -> bool {
        (&self.read_end).read(&mut [0; 8]).is_ok()
    }

    pub(crate) fn number(&self) -> c_int {
        self.read_end.as_raw_fd()
    }
}
