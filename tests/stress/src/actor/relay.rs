//! The strictest executor that the contract of `Future` allows.
//!
//! Each poll has a new waker, and there is no next poll until that very waker is used. So neither a
//! stale waker nor a wake-up that was meant for something else can make up for a lost one.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Wake};

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::task::AtomicWaker;

use crate::stage::Outsider;

struct Relay {
    woken: AtomicBool,
    task: AtomicWaker,
    /// The thread that passes the wake-up on, if the waking one does not.
    detour: Option<Outsider>,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Release);
        match self.detour.clone() {
            Some(outsider) => outsider.ask(move || self.task.wake()),
            None => self.task.wake(),
        }
    }
}

pub fn relayed<T>(mut part: BoxFuture<T>, detour: Option<Outsider>) -> impl Future<Output = T> {
    let mut latest: Option<Arc<Relay>> = None;
    poll_fn(move |cx| {
        if let Some(relay) = &latest {
            relay.task.register(cx.waker());
            if !relay.woken.load(Acquire) {
                return Poll::Pending;
            }
        }
        let relay = Relay { woken: false.into(), task: AtomicWaker::new(), detour: detour.clone() };
        relay.task.register(cx.waker());
        let waker = latest.insert(Arc::new(relay)).clone().into();
        part.poll_unpin(&mut Context::from_waker(&waker))
    })
}
