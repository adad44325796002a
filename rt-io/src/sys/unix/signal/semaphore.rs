//! Waking a thread from a signal handler, on Linux. A POSIX semaphore needs no descriptor, which
//! matters because a wait for a child falls back on `SIGCHLD` when there is none to spare.

use std::cell::UnsafeCell;
use std::io;
use std::mem::MaybeUninit;

/// It is reached only through the reference that [`SignalWakeup::leak`] gives, so it is initialized, and is
/// never moved or destroyed.
pub(crate) struct SignalWakeup(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: any number of threads may call on a semaphore at once.
unsafe impl Sync for SignalWakeup {}

impl SignalWakeup {
    pub(crate) fn leak() -> io::Result<&'static Self> {
        let wakeup: &Self = Box::leak(Box::new(Self(UnsafeCell::new(MaybeUninit::uninit()))));
        // SAFETY: the memory is ours, and fits a semaphore.
        match unsafe { libc::sem_init(wakeup.semaphore(), 0, 0) } {
            0 => Ok(wakeup),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Async-signal-safe. It fails only if so many posts are pending that one more adds nothing.
    pub(crate) fn post(&self) {
        // SAFETY: the semaphore is live.
        unsafe { libc::sem_post(self.semaphore()) };
    }

    /// Waits for a `post`, and consumes all that are pending. An interruption ends the wait early.
    pub(crate) fn wait(&self) {
        // SAFETY: the semaphore is live.
        unsafe {
            libc::sem_wait(self.semaphore());
            while libc::sem_trywait(self.semaphore()) == 0 {}
        }
    }

    fn semaphore(&self) -> *mut libc::sem_t {
        self.0.get().cast()
    }
}
