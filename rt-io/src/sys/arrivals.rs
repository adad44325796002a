//! The count of one signal's arrivals, and the tasks that wait for the next.
//!
//! A listener that misses an arrival in the count has made its `Notified` first. The relay calls
//! `notify_waiters` after it has seen that arrival, which either wakes the listener or happened
//! before its `Notified` was made, and then the listener does see the count. `Notify` supplies that
//! ordering. The count's own lets a listener see what a thread did before it raised the signal.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rt_sync::Notify;
use rt_sync::futures::Notified;
use rt_task::budget::{self, Wait};
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

#[derive(Default)]
pub(crate) struct Tally {
    arrivals: AtomicUsize,
    /// The count up to which the listeners have been woken. One thread at a time writes it.
    announced: AtomicUsize,
    listeners: Notify,
}

impl Tally {
    /// Counts an arrival. A signal handler may call it.
    pub(crate) fn record(&self) {
        self.arrivals.fetch_add(1, Release);
    }

    /// Wakes the listeners, if anything has arrived since it last did.
    pub(crate) fn announce(&self) {
        let mut count = self.announced.load(Relaxed);
        if self.catch_up(&mut count) {
            rt_task::contain(|| budget::waking_as(Wait::Io, || self.listeners.notify_waiters()));
            self.announced.store(count, Release);
        }
    }

    /// Waits until the arrivals so far have been announced, and returns their count.
    #[cfg(unix)]
    pub(crate) fn wait_until_announced(&self) -> usize {
        let count = self.arrivals.load(Relaxed);
        // Acquire: the caller goes on to look for the tasks that were woken.
        let is_announced = || count.wrapping_sub(self.announced.load(Acquire)).cast_signed() <= 0;
        if !is_announced() {
            rt_task::spin::wait_until(is_announced);
        }
        count
    }

    /// A listener for arrivals from now on.
    pub(crate) fn listen(&self) -> Listener<'_> {
        let next = Box::pin(self.listeners.notified());
        Listener { tally: self, next, seen: self.arrivals.load(Relaxed) }
    }

    fn catch_up(&self, seen: &mut usize) -> bool {
        let now = self.arrivals.load(Acquire);
        std::mem::replace(seen, now) != now
    }
}

pub(crate) struct Listener<'a> {
    tally: &'a Tally,
    next: Pin<Box<Notified<'a>>>,
    seen: usize,
}

impl Listener<'_> {
    #[cfg(unix)]
    pub(crate) fn tally(&self) -> &Tally {
        self.tally
    }

    /// Ready if the signal has arrived since this was last ready.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        budget::poll_op(cx, Wait::Io, |cx| {
            while !self.tally.catch_up(&mut self.seen) {
                ready!(budget::suspend(|| self.next.as_mut().poll(cx)));
                self.next.set(self.tally.listeners.notified());
            }
            // This gives up the waker, if the count was seen ahead of its announcement.
            self.next.set(self.tally.listeners.notified());
            Poll::Ready(())
        })
    }
}
