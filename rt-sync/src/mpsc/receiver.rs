//! The two receivers, which have the same methods but for those about capacity.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::task::{Context, Poll};

use rt_task::park;

use super::consumer::Consumer;
use super::error::TryRecvError;
use crate::fmt_macros::opaque_debug;

/// The receiving end of a bounded [`channel`](super::channel).
///
/// Dropping it closes the channel and drops the messages in it.
pub struct Receiver<T> {
    pub(super) consumer: Consumer<T, true>,
}

/// The receiving end of an [`unbounded_channel`](super::unbounded_channel).
///
/// Dropping it closes the channel and drops the messages in it.
pub struct UnboundedReceiver<T> {
    pub(super) consumer: Consumer<T, false>,
}

impl<T> Receiver<T> {
    /// How many more messages could be sent now. Messages and permits each use one slot.
    pub fn capacity(&self) -> usize {
        self.consumer.chan.available()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.consumer.chan.capacity
    }
}

macro_rules! receiver_methods {
    ($receiver:ident) => {
        impl<T> $receiver<T> {
            /// Waits for the next message.
            ///
            /// Gives `None` when the channel is empty and nothing can arrive: every sender is gone,
            /// or the channel was [closed](Self::close) and no permit is left.
            ///
            /// # Cancel safety
            ///
            /// Cancel-safe: a message leaves the channel only in the poll that returns it.
            #[inline]
            pub async fn recv(&mut self) -> Option<T> {
                // In two steps, which saves copies of a large message.
                poll_fn(|cx| self.consumer.poll_next(cx)).await;
                self.consumer.pop()
            }

            /// Waits for a message, then appends all that are there to `buffer`, up to `limit`.
            ///
            /// Returns how many it appended. That is zero only if `limit` is, or where
            /// [`recv`](Self::recv) would give `None`.
            ///
            /// # Cancel safety
            ///
            /// Cancel-safe: `buffer` and the channel change only in the poll that returns.
            pub async fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                poll_fn(|cx| self.consumer.poll_recv_many(cx, buffer, limit)).await
            }

            /// Takes the next message if there is one. It sees every send that has returned.
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                self.consumer.try_recv()
            }

            /// [`recv`](Self::recv) for a thread that may block.
            ///
            /// # Panics
            ///
            /// If called from async code that the runtime is running.
            #[track_caller]
            pub fn blocking_recv(&mut self) -> Option<T> {
                park::assert_may_block();
                self.consumer.try_recv_from_stream().or_else(|| park::block_on(self.recv()))
            }

            /// [`recv_many`](Self::recv_many) for a thread that may block.
            ///
            /// # Panics
            ///
            /// If called from async code that the runtime is running.
            #[track_caller]
            pub fn blocking_recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                park::block_on(self.recv_many(buffer, limit))
            }

            /// One poll of [`recv`](Self::recv). Only the latest poll's waker is woken.
            #[inline]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                std::task::ready!(self.consumer.poll_next(cx));
                Poll::Ready(self.consumer.pop())
            }

            /// One poll of [`recv_many`](Self::recv_many). Only the latest poll's waker is woken.
            pub fn poll_recv_many(
                &mut self,
                cx: &mut Context<'_>,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> Poll<usize> {
                self.consumer.poll_recv_many(cx, buffer, limit)
            }

            /// Makes sends fail from now on, those that are waiting included, and discards nothing.
            ///
            /// A permit that was already given out can still be used. Receive until `None` to get
            /// every message that was accepted.
            pub fn close(&mut self) {
                self.consumer.close();
            }

            /// Whether the channel was closed or every sender is gone. It may still hold messages.
            pub fn is_closed(&self) -> bool {
                self.consumer.is_closed()
            }

            /// Whether no message is waiting to be received.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The number of messages waiting to be received.
            pub fn len(&self) -> usize {
                self.consumer.len()
            }

            /// The number of senders, weak ones aside.
            pub fn sender_strong_count(&self) -> usize {
                self.consumer.chan.senders.strong()
            }

            /// The number of weak senders.
            pub fn sender_weak_count(&self) -> usize {
                self.consumer.chan.senders.weak()
            }
        }

        opaque_debug!($receiver<T>);
    };
}

receiver_methods!(Receiver);
receiver_methods!(UnboundedReceiver);
