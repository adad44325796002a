//! The receiving end.

use rt_task::loom::Arc;
use rt_task::loom::atomic::Ordering;

use super::chan::{Chan, NOTHING, Ref, Version};
use super::error::RecvError;
use crate::fmt_macros::opaque_debug;
use crate::wait_list::Waiter;

/// Follows the value of a watch [`channel`](super::channel). A clone has seen what this has.
pub struct Receiver<T> {
    chan: Arc<Chan<T>>,
    seen: Version,
}

opaque_debug!(Receiver<T>);

impl<T> Receiver<T> {
    pub(super) fn new(chan: Arc<Chan<T>>, seen: Version) -> Self {
        chan.receivers.fetch_add(1, Ordering::Relaxed);
        Self { chan, seen }
    }

    /// Borrows the latest value, and does not mark it as seen.
    ///
    /// In a loop with [`changed`](Self::changed), use
    /// [`borrow_and_update`](Self::borrow_and_update), or a value that is sent between the two
    /// calls is handled twice.
    #[inline]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.chan.borrow(&mut { self.seen })
    }

    /// Borrows the latest value, and marks it as seen.
    #[inline]
    pub fn borrow_and_update(&mut self) -> Ref<'_, T> {
        self.chan.borrow(&mut self.seen)
    }

    /// Whether the latest value is unseen. Fails, seen or not, if every sender is gone.
    #[inline]
    pub fn has_changed(&self) -> Result<bool, RecvError> {
        let changed = self.chan.version() != self.seen;
        if self.is_closed() { Err(RecvError(())) } else { Ok(changed) }
    }

    /// Whether every sender is gone.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.chan.senders.are_gone()
    }

    /// Marks the latest value as unseen.
    pub fn mark_changed(&mut self) {
        self.seen = NOTHING;
    }

    /// Marks the latest value as seen.
    pub fn mark_unchanged(&mut self) {
        self.seen = self.chan.version();
    }

    /// Waits until the latest value is unseen, and marks it as seen. Fails if every sender is gone
    /// and their last value has been seen.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe: a value is marked only in the poll that returns.
    #[inline]
    pub async fn changed(&mut self) -> Result<(), RecvError> {
        // A send may also wake a receiver that has already seen its value.
        loop {
            Waiter::new(&*self.chan, self.seen).await;
            // In this order: the version that follows the last sender's drop is the last.
            let (closed, version) = (self.is_closed(), self.chan.version());
            if std::mem::replace(&mut self.seen, version) != version {
                return Ok(());
            } else if closed {
                return Err(RecvError(()));
            }
        }
    }

    /// Waits for a value that `f` accepts, marks it as seen, and borrows it.
    ///
    /// `f` is shown the current value, seen or not, and then the latest after each change. This
    /// fails only after every sender is gone and `f` has refused their last value. `f` runs under
    /// the same lock as a [`Ref`] holds.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe: until it returns, it marks as seen only values that `f` refused.
    pub async fn wait_for(
        &mut self,
        mut f: impl FnMut(&T) -> bool,
    ) -> Result<Ref<'_, T>, RecvError> {
        let mut refused = NOTHING;
        loop {
            Waiter::new(&*self.chan, refused).await;
            let closed = self.chan.senders.are_gone();
            let value = self.chan.borrow(&mut self.seen);
            if self.seen != refused && f(&value) {
                return Ok(value);
            } else if closed {
                return Err(RecvError(()));
            }
            refused = self.seen;
        }
    }

    /// Whether both receive from the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.chan, &other.chan)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.chan), self.seen)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        // A sender that sees the channel closed sees all that the receivers did.
        if self.chan.receivers.fetch_sub(1, Ordering::Release) == 1 {
            self.chan.on_close.notify_waiters();
        }
    }
}
