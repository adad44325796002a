//! The bell on Linux: a POSIX semaphore, so that a process with no descriptor left can still start to
//! listen. That is just when waiting for a child falls back on `SIGCHLD`.

use std::cell::UnsafeCell;
use std::io;
use std::mem::MaybeUninit;

/// It is reached only through the reference that [`Bell::leak`] gives, so it is initialized, and is
/// never moved or destroyed.
pub(crate) struct Bell(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: any number of threads may call on a semaphore at once.
unsafe impl Sync for Bell {}

impl Bell {
    pub(crate) fn leak() -> io::Result<&'static Self> {
        let bell: &Self = Box::leak(Box::new(Self(UnsafeCell::new(MaybeUninit::uninit()))));
        // SAFETY: the memory is ours, and fits a semaphore.
        match unsafe { libc::sem_init(bell.semaphore(), 0, 0) } {
            0 => Ok(bell),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Async-signal-safe. It fails only if so many rings are unheard that one more adds nothing.
    pub(crate) fn ring(&self) {
        // SAFETY: the semaphore is live.
        unsafe { libc::sem_post(self.semaphore()) };
    }

    /// Waits for a ring, and takes all that there are. An interruption ends the wait early.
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
