//! The task that stands in for the future of a `run_until`, so that the future takes its turn among
//! the set's tasks. The future is polled with the stand-in's waker, each time that the stand-in has
//! run.

#![forbid(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use rt_task::budget::Ration;
use rt_task::inspect;

#[derive(Default)]
pub(super) struct StandIn {
    waker: OnceCell<Waker>,
    has_run: Cell<bool>,
    pub(super) ration: Ration,
}

impl StandIn {
    /// What the task does. It never ends, and serves one `run_until` after another.
    pub(super) fn future(self: &Rc<Self>) -> impl Future<Output = ()> + use<> {
        let this = Rc::clone(self);
        poll_fn(move |cx| {
            this.waker.get_or_init(|| cx.waker().clone());
            this.has_run.set(true);
            Poll::Pending
        })
    }

    /// A new future is owed its first poll, for which nothing will wake the task.
    pub(super) fn reuse(&self) {
        self.has_run.set(true);
        self.ration.note_wait();
    }

    /// Whether the task has run since the future was last polled.
    pub(super) fn has_run(&self) -> bool {
        self.has_run.get()
    }

    /// `outer` is the waker that the set is being polled with.
    pub(super) fn poll<T>(
        &self,
        outer: &Waker,
        future: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.has_run.set(false);
        let waker = self.waker.get().expect("a stand-in runs as soon as it is made");
        inspect::relay(outer, waker, |waker| {
            self.ration.poll(|| future(&mut Context::from_waker(waker)))
        })
    }
}
