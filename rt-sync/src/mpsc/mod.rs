//! Queues with any number of senders and one receiver.
//!
//! A [bounded channel](channel) makes its senders wait while it is full, which slows them to the
//! receiver's pace. An [unbounded one](unbounded_channel) never does, and grows instead. Both work
//! on any executor, and from plain threads through the `blocking_*` methods.
//!
//! The receiver gets `None` once every sender is gone and it has taken every message. When the
//! receiver is dropped, so are the messages, and sends fail. To stop without losing any,
//! [`close`](Receiver::close) the channel and receive until `None`.
//!
//! ```
//! use rt_sync::mpsc;
//!
//! let (tx, mut rx) = mpsc::channel(2);
//! let producer = std::thread::spawn(move || (1..=10).try_for_each(|n| tx.blocking_send(n)));
//!
//! futures::executor::block_on(async {
//!     let mut sum = 0;
//!     while let Some(n) = rx.recv().await {
//!         sum += n;
//!     }
//!     assert_eq!(sum, 55);
//! });
//! assert!(producer.join().unwrap().is_ok());
//! ```

mod chan;
mod consumer;
pub mod error;
mod free_slots;
mod permit;
mod queue;
mod receiver;
mod sender;
#[cfg(feature = "time")]
mod timeout;

pub use permit::{OwnedPermit, Permit, PermitIterator};
pub use receiver::{Receiver, UnboundedReceiver};
pub use sender::{Sender, UnboundedSender, WeakSender, WeakUnboundedSender};

use crate::senders::Strong;
use chan::Chan;
use consumer::Consumer;

const MAX_CAPACITY: usize = usize::MAX >> 3;

/// Makes a channel that holds at most `buffer` messages, permits included.
///
/// Memory is allocated as messages arrive, so a large capacity costs nothing until it is used.
///
/// # Panics
///
/// If `buffer` is zero or above `usize::MAX >> 3`.
#[track_caller]
pub fn channel<T>(buffer: usize) -> (Sender<T>, Receiver<T>) {
    assert!(buffer > 0, "mpsc bounded channel requires buffer > 0: pass a capacity of at least 1");
    assert!(
        buffer <= MAX_CAPACITY,
        "a channel's capacity is at most {MAX_CAPACITY}: use `unbounded_channel` for no limit"
    );
    let chan = Strong::new(Chan::new(buffer));
    let consumer = Consumer::new(chan.share());
    (Sender { chan }, Receiver { consumer })
}

/// Makes a channel whose senders never wait.
///
/// Nothing but memory limits the backlog of a receiver that falls behind.
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let chan = Strong::new(Chan::new(MAX_CAPACITY));
    let consumer = Consumer::new(chan.share());
    (UnboundedSender { chan }, UnboundedReceiver { consumer })
}
