//! The sending end.

use rt_task::loom::atomic::Ordering;

use super::Receiver;
use super::chan::{Chan, NOTHING, Ref};
use super::error::SendError;
use crate::fmt_macros::opaque_debug;
use crate::senders::{Strong, wait_closed};

/// Changes the value of a watch [`channel`](super::channel). Clone it for more.
///
/// A change waits, blocking its thread, for any [`Ref`] to be dropped.
pub struct Sender<T> {
    chan: Strong<Chan<T>>,
}

opaque_debug!(Sender<T>);

impl<T> Sender<T> {
    /// Makes a channel that holds `init` and has no receiver yet.
    pub fn new(init: T) -> Self {
        Self { chan: Strong::new(Chan::new(init)) }
    }

    /// Replaces the value and tells the receivers.
    ///
    /// With no receiver it hands `value` back and keeps the old one. To store it all the same, use
    /// [`send_replace`](Self::send_replace).
    #[inline]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.send_replace(value);
        Ok(())
    }

    /// Changes the value in place and tells the receivers, if there are any.
    ///
    /// If `modify` panics, nobody is told, and the value stays as it left it.
    #[inline]
    pub fn send_modify<F>(&self, modify: F)
    where
        F: FnOnce(&mut T),
    {
        self.chan.modify(|value| {
            modify(value);
            true
        });
    }

    /// [`send_modify`](Self::send_modify), but tells the receivers only if `modify` returns true.
    /// Returns what it returned.
    #[inline]
    pub fn send_if_modified<F>(&self, modify: F) -> bool
    where
        F: FnOnce(&mut T) -> bool,
    {
        self.chan.modify(modify)
    }

    /// Replaces the value, tells the receivers, if there are any, and returns the old value.
    #[inline]
    pub fn send_replace(&self, mut value: T) -> T {
        self.send_modify(|current| std::mem::swap(current, &mut value));
        value
    }

    /// Borrows the latest value.
    pub fn borrow(&self) -> Ref<'_, T> {
        let mut value = self.chan.borrow(&mut { NOTHING });
        value.has_changed = false;
        value
    }

    /// Whether there is no receiver.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.receiver_count() == 0
    }

    /// Waits until there is no receiver. It may miss a gap that [`subscribe`](Self::subscribe) ends
    /// before this is polled.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe: it changes nothing.
    pub async fn closed(&self) {
        wait_closed(&self.chan.on_close, || self.is_closed()).await;
    }

    /// Makes a receiver that counts the current value as seen. This reopens a closed channel.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(self.chan.share(), self.chan.version())
    }

    /// The number of receivers.
    #[inline]
    pub fn receiver_count(&self) -> usize {
        self.chan.receivers.load(Ordering::Acquire)
    }

    /// The number of senders.
    pub fn sender_count(&self) -> usize {
        self.chan.senders.strong()
    }

    /// Whether both send to the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.chan.same_channel(&other.chan)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self { chan: self.chan.clone() }
    }
}

impl<T: Default> Default for Sender<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}
