//! A channel in which every receiver gets a clone of every message.
//!
//! Sending never waits. The channel keeps a message until each receiver has had it, but keeps no
//! more than its capacity: beyond that a send discards the oldest, and a receiver that had not got
//! to it is told [how many it missed](error::RecvError::Lagged).
//!
//! A message need not be `Sync`, so its receivers clone it one at a time. While one does, another's
//! `recv` of the same message yields, and its `try_recv` blocks. A `clone` may itself use the
//! channel, even to receive the message that it is cloning, and however long it takes, it holds up
//! no sender.
//!
//! ```
//! use rt_sync::broadcast::{self, error::RecvError};
//!
//! let (tx, mut early) = broadcast::channel(2);
//! tx.send("a").unwrap();
//! let mut late = tx.subscribe();
//! tx.send("b").unwrap();
//! tx.send("c").unwrap();
//!
//! futures::executor::block_on(async {
//!     assert_eq!(early.recv().await, Err(RecvError::Lagged(1)));
//!     assert_eq!(early.recv().await, Ok("b"));
//!     assert_eq!(late.recv().await, Ok("b"));
//! });
//! ```

mod chan;
pub mod error;
mod log;
mod receiver;
mod reentry;
mod sender;
mod slot;

pub use receiver::Receiver;
pub use sender::{Sender, WeakSender};

/// Makes a channel that keeps at most `capacity` messages, rounded up to a power of two.
///
/// Memory is allocated as messages arrive, so a large capacity costs nothing until it is used.
///
/// # Panics
///
/// If `capacity` is zero or above `usize::MAX / 2`.
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(capacity);
    let receiver = sender.subscribe();
    (sender, receiver)
}
