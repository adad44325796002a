//! A timer that ends a poller's wait, and that any thread can set without waking the sleeper, and
//! a clock that is cheap to read.

#[cfg(target_os = "linux")]
pub(super) use linux::{Timer, rough_millis};
#[cfg(not(target_os = "linux"))]
pub(super) use portable::{Timer, rough_millis};

/// A timerfd: precise to microseconds, where mio rounds a timeout up to a millisecond.
#[cfg(target_os = "linux")]
mod linux {
    use std::io;
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
    use std::time::{Duration, Instant};

    use mio::unix::SourceFd;
    use mio::{Interest, Registry, Token};

    /// The time of the kernel's last tick.
    pub(crate) fn rough_millis() -> u64 {
        // SAFETY: all zeroes is a valid `timespec`, and the call only writes it.
        let time = unsafe {
            let mut time: libc::timespec = std::mem::zeroed();
            libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time);
            time
        };
        time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
    }

    pub(crate) struct Timer(OwnedFd);

    impl Timer {
        pub(crate) fn new(registry: &Registry, token: Token) -> io::Result<Self> {
            let flags = libc::TFD_NONBLOCK | libc::TFD_CLOEXEC;
            // SAFETY: the call takes no pointers.
            let fd = unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, flags) };
            if fd < 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: the descriptor is new, and so is ours.
            let timer = Self(unsafe { OwnedFd::from_raw_fd(fd) });
            // Each expiry is an edge, and setting the timer clears the last, so it is never read.
            registry.register(&mut SourceFd(&fd), token, Interest::READABLE)?;
            Ok(timer)
        }

        /// Returns whether a sleeper must be woken to learn of the change.
        pub(crate) fn set(&self, deadline: Option<Instant>) -> bool {
            // Zero would disarm the timer.
            let left = |at: Instant| (at - Instant::now()).max(Duration::from_nanos(1));
            let after = deadline.map_or(Duration::ZERO, left);
            // SAFETY: all zeroes is a valid `itimerspec`, and the call only reads it.
            let result = unsafe {
                let mut setting: libc::itimerspec = std::mem::zeroed();
                setting.it_value.tv_sec = after.as_secs().min(i32::MAX as u64) as _;
                setting.it_value.tv_nsec = after.subsec_nanos() as _;
                libc::timerfd_settime(self.0.as_raw_fd(), 0, &setting, std::ptr::null_mut())
            };
            assert!(result == 0, "could not set a timerfd: {}", io::Error::last_os_error());
            false
        }

        /// The timeout that the poller's wait needs, to end at `deadline`.
        pub(crate) fn timeout(&self, _deadline: Option<Instant>) -> Option<Duration> {
            None
        }
    }
}

/// The poller's own timeout, at the cost of a wake-up for each change.
#[cfg(not(target_os = "linux"))]
mod portable {
    use std::io;
    use std::time::{Duration, Instant};

    use mio::{Registry, Token};

    pub(crate) fn rough_millis() -> u64 {
        static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
        START.elapsed().as_millis() as u64
    }

    pub(crate) struct Timer;

    impl Timer {
        pub(crate) fn new(_: &Registry, _: Token) -> io::Result<Self> {
            Ok(Self)
        }

        pub(crate) fn set(&self, deadline: Option<Instant>) -> bool {
            deadline.is_some()
        }

        pub(crate) fn timeout(&self, deadline: Option<Instant>) -> Option<Duration> {
            deadline.map(|at| at - Instant::now())
        }
    }
}
