//! The sending end.

#![forbid(unsafe_code)]

use super::Receiver;
use super::chan::Chan;
use super::error::SendError;
use crate::senders::{Channel, Strong, wait_closed, weak_sender};

/// A sending end of a broadcast [`channel`](super::channel). Clone it for more.
pub struct Sender<T> {
    chan: Strong<Chan<T>>,
}

weak_sender!(Sender, WeakSender, Chan);

impl<T> Sender<T> {
    /// Makes a [`channel`](super::channel) that has no receiver yet.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero or above `usize::MAX / 2`.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(capacity > 0, "broadcast channel capacity cannot be zero: pass at least 1");
        assert!(
            capacity <= usize::MAX / 2,
            "broadcast channel capacity exceeded `usize::MAX / 2`: pass at most that"
        );
        Self { chan: Strong::new(Chan::new(capacity.next_power_of_two())) }
    }

    /// Sends `value` to the present receivers, and returns their number. With none, hands it back.
    ///
    /// If the channel is full, its oldest message is dropped to make room.
    #[inline]
    pub fn send(&self, value: T) -> Result<usize, SendError<T>> {
        self.chan.send(value).map_err(SendError)
    }

    /// Makes a receiver of the messages that are sent from now on.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(self.chan.share())
    }

    /// The number of messages that the channel holds because some receiver has not had them.
    pub fn len(&self) -> usize {
        self.chan.lock().log.count_held(self.chan.window())
    }

    /// Whether the channel holds no message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of receivers.
    pub fn receiver_count(&self) -> usize {
        self.chan.lock().receivers
    }

    /// Waits until there is no receiver. It may miss a gap that [`subscribe`](Self::subscribe) ends
    /// before this is polled.
    ///
    /// # Cancel safety
    ///
    /// Cancel-safe: it changes nothing.
    pub async fn closed(&self) {
        wait_closed(&self.chan.on_close, || self.receiver_count() == 0).await;
    }
}
