//! The sending handles of a channel, strong and weak, and their counts.
//!
//! All of a channel's [`Strong`] handles together own one reference of its `Arc`. So cloning or
//! dropping a sender changes one count, not two.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;

use rt_task::coop;
use rt_task::loom::Arc;
use rt_task::loom::atomic::{AtomicUsize, Ordering};

use crate::notify::Notify;

/// The shared part of a channel.
pub(crate) trait Channel {
    /// Always the same counts, which nothing but this channel's handles use.
    fn senders(&self) -> &Senders;

    /// Called once, after the strong count has reached zero, where it stays.
    fn disconnect(&self);
}

pub(crate) struct Senders {
    strong: AtomicUsize,
    weak: AtomicUsize,
}

impl Senders {
    /// Counts the one handle that [`Strong::new`] returns.
    pub(crate) fn new() -> Self {
        Self { strong: AtomicUsize::new(1), weak: AtomicUsize::new(0) }
    }

    pub(crate) fn strong(&self) -> usize {
        self.strong.load(Ordering::Relaxed)
    }

    pub(crate) fn weak(&self) -> usize {
        self.weak.load(Ordering::Relaxed)
    }

    /// Whether no sender is left. If so, the caller sees all that they did.
    #[inline]
    pub(crate) fn are_gone(&self) -> bool {
        self.strong.load(Ordering::Acquire) == 0
    }
}

/// A handle that keeps its channel open.
pub(crate) struct Strong<C: Channel>(ManuallyDrop<Arc<C>>);

impl<C: Channel> Strong<C> {
    pub(crate) fn new(channel: C) -> Self {
        Self(ManuallyDrop::new(Arc::new(channel)))
    }

    /// Makes the handle for which the caller has just raised the strong count from `before`.
    #[inline]
    fn counted(channel: &Arc<C>, before: usize) -> Self {
        if before > usize::MAX / 2 {
            // Only forgotten handles get here, and a count that wrapped would free the channel.
            std::process::abort();
        }
        // SAFETY: the copy is dropped only if it turns out to be the last strong handle, and then
        // it stands for the reference that they share.
        Self(ManuallyDrop::new(unsafe { ptr::read(channel) }))
    }

    /// A reference that keeps the channel's memory, and does not count as a sender.
    pub(crate) fn share(&self) -> Arc<C> {
        Arc::clone(&self.0)
    }

    pub(crate) fn downgrade(&self) -> Weak<C> {
        Weak::new(self.share())
    }

    pub(crate) fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[cold]
    fn drop_last(&mut self) {
        // SAFETY: the count never rises from zero, so one handle takes the shared reference, once.
        let channel = unsafe { ManuallyDrop::take(&mut self.0) };
        channel.disconnect();
    }
}

impl<C: Channel> Clone for Strong<C> {
    #[inline]
    fn clone(&self) -> Self {
        Self::counted(&self.0, self.senders().strong.fetch_add(1, Ordering::Relaxed))
    }
}

impl<C: Channel> Deref for Strong<C> {
    type Target = C;

    #[inline]
    fn deref(&self) -> &C {
        &self.0
    }
}

impl<C: Channel> Drop for Strong<C> {
    #[inline]
    fn drop(&mut self) {
        // Every use of another handle comes before the last one gives up the reference.
        if self.senders().strong.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.drop_last();
        }
    }
}

/// A handle that can become a [`Strong`] one while another exists.
pub(crate) struct Weak<C: Channel>(Arc<C>);

impl<C: Channel> Weak<C> {
    fn new(channel: Arc<C>) -> Self {
        channel.senders().weak.fetch_add(1, Ordering::Relaxed);
        Self(channel)
    }

    pub(crate) fn senders(&self) -> &Senders {
        self.0.senders()
    }

    pub(crate) fn upgrade(&self) -> Option<Strong<C>> {
        let raise = |count| (count != 0).then(|| count + 1);
        let before =
            self.senders().strong.fetch_update(Ordering::Relaxed, Ordering::Relaxed, raise).ok()?;
        Some(Strong::counted(&self.0, before))
    }
}

impl<C: Channel> Clone for Weak<C> {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.0))
    }
}

impl<C: Channel> Drop for Weak<C> {
    fn drop(&mut self) {
        self.senders().weak.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A sender's `closed`: waits until `is_closed`. Whoever makes that true must then notify
/// `on_close`. It spends at least one unit of budget.
pub(crate) async fn wait_closed(on_close: &Notify, is_closed: impl Fn() -> bool) {
    let mut charged = false;
    loop {
        let notified = on_close.notified();
        if is_closed() {
            break;
        }
        notified.await;
        charged = true;
    }
    if !charged {
        coop::consume_budget().await;
    }
}

/// Gives `$sender<T>`, whose field `chan` is a `Strong<$chan<T>>`, its weak twin `$weak<T>` and the
/// methods that count and compare handles.
macro_rules! weak_sender {
    ($sender:ident, $weak:ident, $chan:ident) => {
        #[doc = concat!("A [`", stringify!($sender), "`] that does not keep its channel open.")]
        ///
        /// It must be [upgraded](Self::upgrade) to send.
        pub struct $weak<T> {
            chan: $crate::senders::Weak<$chan<T>>,
        }

        impl<T> $sender<T> {
            /// Makes a handle that does not keep the channel open.
            #[must_use = "this makes a weak sender, and leaves `self` as it is"]
            pub fn downgrade(&self) -> $weak<T> {
                $weak { chan: self.chan.downgrade() }
            }

            /// Whether both send to the same channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.chan.same_channel(&other.chan)
            }
        }

        impl<T> $weak<T> {
            /// Makes a sender, unless the last one has been dropped.
            pub fn upgrade(&self) -> Option<$sender<T>> {
                self.chan.upgrade().map(|chan| $sender { chan })
            }
        }

        $crate::senders::weak_sender!(@each $sender);
        $crate::senders::weak_sender!(@each $weak);
    };
    (@each $handle:ident) => {
        impl<T> $handle<T> {
            /// The number of senders, weak ones aside.
            pub fn strong_count(&self) -> usize {
                self.chan.senders().strong()
            }

            /// The number of weak senders.
            pub fn weak_count(&self) -> usize {
                self.chan.senders().weak()
            }
        }

        impl<T> Clone for $handle<T> {
            #[inline]
            fn clone(&self) -> Self {
                Self { chan: self.chan.clone() }
            }
        }

        $crate::fmt_macros::opaque_debug!($handle<T>);
    };
}

pub(crate) use weak_sender;
