//! A channel that keeps only its latest value, for state that many tasks follow.
//!
//! Each [`Receiver`] remembers which value it has seen, and [`changed`](Receiver::changed) waits
//! for a newer one. A receiver that is slower than the senders skips values; it never holds them
//! up, except while it holds a [`Ref`].
//!
//! ```
//! use rt_sync::watch;
//!
//! let (tx, mut rx) = watch::channel("starting");
//! std::thread::spawn(move || tx.send("ready"));
//!
//! futures::executor::block_on(async {
//!     rx.changed().await.unwrap();
//!     assert_eq!(*rx.borrow_and_update(), "ready");
//!     assert!(rx.changed().await.is_err());
//! });
//! ```

#![forbid(unsafe_code)]

mod chan;
pub mod error;
mod receiver;
mod sender;

pub use chan::Ref;
pub use receiver::Receiver;
pub use sender::Sender;

/// Makes a channel that holds `init`, which the receiver counts as seen.
pub fn channel<T>(init: T) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(init);
    let receiver = sender.subscribe();
    (sender, receiver)
}
