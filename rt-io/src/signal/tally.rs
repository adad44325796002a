//! The count of one signal's arrivals, and the tasks that wait for the next.
//!
//! A listener that misses an arrival in the count has made its `Notified` first. The relay calls
//! `notify_waiters` after it has seen that arrival, which either wakes the listener or happened
//! before its `Notified` was made, and then the listener does see the count. `Notify` supplies that
//! ordering, so the count needs none.

#![forbid(unsafe_code)]

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rt_sync::Notify;
use rt_sync::futures::Notified;
use rt_task::budget::{self, Wait};
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::Relaxed;

#[derive(Default)]
pub(super) struct Tally {
    arrivals: AtomicUsize,
    listeners: Notify,
}

impl Tally {
    /// Counts an arrival. A signal handler may call it.
    pub(super) fn record(&self) {
        self.arrivals.fetch_add(1, Relaxed);
    }

    /// Wakes the listeners, if anything has arrived since the count was `announced`.
    pub(super) fn announce(&self, announced: &mut usize) {
        if self.catch_up(announced) {
            self.listeners.notify_waiters();
        }
    }

    /// A listener for arrivals from now on.
    pub(super) fn listen(&self) -> Listener<'_> {
        let next = Box::pin(self.listeners.notified());
        Listener { tally: self, next, seen: self.arrivals.load(Relaxed) }
    }

    fn catch_up(&self, seen: &mut usize) -> bool {
        let now = self.arrivals.load(Relaxed);
        std::mem::replace(seen, now) != now
    }
}

pub(crate) struct Listener<'a> {
    tally: &'a Tally,
    next: Pin<Box<Notified<'a>>>,
    seen: usize,
}

impl Listener<'_> {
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

#[cfg(all(test, rt_loom))]
mod models {
    use std::future::poll_fn;

    use rt_task::loom::{self, Arc, thread};

    use super::Tally;

    #[test]
    fn an_arrival_wakes_a_listener_that_has_just_seen_the_last() {
        loom::model(|| {
            let tally = Arc::new(Tally::default());
            let mut listener = tally.listen();
            let relay = thread::spawn({
                let tally = tally.clone();
                move || {
                    let mut announced = 0;
                    for _ in 0..2 {
                        tally.record();
                        tally.announce(&mut announced);
                    }
                }
            });
            while listener.seen < 2 {
                rt_task::park::block_on(poll_fn(|cx| listener.poll(cx)));
            }
            relay.join().unwrap();
        });
    }
}
