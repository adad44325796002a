//! The place of one message, and of the count of receivers that have yet to read it.
//!
//! A message need not be `Sync`, so one receiver at a time clones it, under the slot's lock. That
//! is the user's code, which may take any time or use the channel. So `Pending` here means that the
//! lock is held, and only a receive that is allowed to block ever waits for it.

#![forbid(unsafe_code)]

use std::task::{Poll, ready};

use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::Relaxed;
use rt_task::loom::spin_loop;
use rt_task::spin::{SpinGuard, SpinLock};

use super::reentry;

/// How often [`LockMode::Spin`] tries the lock, and the spin-loop hints between tries. Together
/// they outlast the clone of a small message. More would waste more time on a slow one.
const TRIES: u32 = if cfg!(rt_loom) { 0 } else { 16 };
const PAUSE: u32 = 16;

/// How long to wait for a slot's lock.
#[derive(Clone, Copy)]
pub(super) enum LockMode {
    Try,
    Spin,
    Block,
}

pub(super) struct LogSlot<T> {
    message: SpinLock<Option<T>>,
    /// The receivers that have yet to read it; zero when there is no message. Written under the
    /// slot's lock.
    unread: AtomicUsize,
}

impl<T> LogSlot<T> {
    pub(super) fn new() -> Self {
        Self { message: SpinLock::new(None), unread: AtomicUsize::new(0) }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.unread.load(Relaxed) == 0
    }

    /// Fills a slot that no receiver knows of yet.
    #[inline]
    pub(super) fn fill(&self, message: T, receivers: usize) {
        let mut place = self.message.lock();
        *place = Some(message);
        self.unread.store(receivers, Relaxed);
    }

    /// Clones the message for one of its receivers, for whom it counts as read even if that panics.
    /// The last of them drops it. `None` if it has been evicted.
    #[inline]
    pub(super) fn read(&self, mode: LockMode) -> Poll<Option<T>>
    where
        T: Clone,
    {
        let mut place = ready!(self.lock(mode));
        let Some(others) = self.unread.load(Relaxed).checked_sub(1) else {
            return Poll::Ready(None);
        };
        self.unread.store(others, Relaxed);
        if others > 0 {
            return Poll::Ready(
                place.as_ref().map(|it| reentry::while_cloning(self, it, || it.clone())),
            );
        }
        let message = place.take();
        drop(place);
        let clone = message.clone();
        // Dropped explicitly: if its destructor panicked as the function returned, the clone would
        // leak.
        drop(message);
        Poll::Ready(clone)
    }

    /// Notes that up to `receivers` will not read the message, and takes it if they were the last.
    #[inline]
    pub(super) fn release(&self, receivers: usize, mode: LockMode) -> Poll<Option<T>> {
        let mut place = ready!(self.lock(mode));
        let others = self.unread.load(Relaxed).saturating_sub(receivers);
        self.unread.store(others, Relaxed);
        Poll::Ready(place.take_if(|_| others == 0))
    }

    #[inline]
    fn lock(&self, mode: LockMode) -> Poll<SpinGuard<'_, Option<T>>> {
        let place = match mode {
            LockMode::Try => self.message.try_lock(),
            LockMode::Spin => self.message.try_lock().or_else(|| self.retry()),
            LockMode::Block => Some(self.message.lock()),
        };
        place.map_or(Poll::Pending, Poll::Ready)
    }

    #[cold]
    fn retry(&self) -> Option<SpinGuard<'_, Option<T>>> {
        std::iter::repeat_n((), TRIES as usize).find_map(|()| {
            (0..PAUSE).for_each(|_| spin_loop());
            self.message.try_lock()
        })
    }
}
