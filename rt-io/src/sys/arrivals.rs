//! The count of one signal's arrivals, and the tasks that wait for the next.
//!
//! No wake-up is lost. A listener makes its `Notified` and then reads the count, while the notifying
//! thread reads the count and then calls `notify_waiters`. If that call comes after the `Notified` was
//! made, it wakes the listener. If it comes before, `Notify` orders the two, and the listener sees the
//! new count. The count's `Release` and `Acquire` also let a listener see what a thread did before it
//! raised the signal.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rt_sync::Notify;
use rt_sync::futures::Notified;
use rt_task::budget::{self, Wait};
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};

#[derive(Default)]
pub(crate) struct ArrivalCounter {
    arrivals: AtomicUsize,
    /// The count up to which the listeners have been woken. One thread at a time writes it.
    notified: AtomicUsize,
    listeners: Notify,
}

impl ArrivalCounter {
    /// Counts an arrival. A signal handler may call it.
    pub(crate) fn record(&self) {
        self.arrivals.fetch_add(1, Release);
    }

    /// Wakes the listeners, if anything has arrived since it last did.
    pub(crate) fn notify(&self) {
        let mut count = self.notified.load(Relaxed);
        if self.refresh(&mut count) {
            rt_task::contain(|| budget::waking_as(Wait::Io, || self.listeners.notify_waiters()));
            self.notified.store(count, Release);
        }
    }

    /// Waits until the arrivals so far have had their listeners woken, and returns their count.
    #[cfg(unix)]
    pub(crate) fn wait_until_notified(&self) -> usize {
        let count = self.arrivals.load(Relaxed);
        // Acquire: the caller goes on to look for the tasks that were woken.
        let is_notified = || count.wrapping_sub(self.notified.load(Acquire)).cast_signed() <= 0;
        if !is_notified() {
            rt_task::spin::wait_until(is_notified);
        }
        count
    }

    /// A listener for arrivals from now on.
    pub(crate) fn listen(&self) -> ArrivalListener<'_> {
        let next = Box::pin(self.listeners.notified());
        ArrivalListener { counter: self, next, seen: self.arrivals.load(Relaxed) }
    }

    /// Sets `seen` to the current count, and returns whether that changed it.
    fn refresh(&self, seen: &mut usize) -> bool {
        let now = self.arrivals.load(Acquire);
        std::mem::replace(seen, now) != now
    }
}

pub(crate) struct ArrivalListener<'a> {
    counter: &'a ArrivalCounter,
    next: Pin<Box<Notified<'a>>>,
    seen: usize,
}

impl ArrivalListener<'_> {
    #[cfg(unix)]
    pub(crate) fn counter(&self) -> &ArrivalCounter {
        self.counter
    }

    /// Ready if the signal has arrived since this was last ready.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        budget::poll_op(cx, Wait::Io, |cx| {
            while !self.counter.refresh(&mut self.seen) {
                ready!(budget::suspend(|| self.next.as_mut().poll(cx)));
                self.next.set(self.counter.listeners.notified());
            }
            // This gives up the waker, if the count was seen before `notify` ran.
            self.next.set(self.counter.listeners.notified());
            Poll::Ready(())
        })
    }
}
