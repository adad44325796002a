//! The values that other crates keep in a runtime, one of each type.

#![forbid(unsafe_code)]

use std::any::Any;
use std::sync::{OnceLock, Weak};
use std::time::Instant;

/// A [`Service`](crate::driver::Service) that keeps deadlines for each worker.
pub trait Deadlines: Any + Send + Sync {
    /// Wakes whatever of `worker`'s is due at `now`, and returns its next deadline.
    ///
    /// The worker calls this every 20 µs or so and before it parks, so it must be cheap
    /// when nothing is due. Another worker may call it at the same time. During shutdown it is called
    /// for every worker until [`close`](Self::close).
    fn expire(&self, worker: usize, now: Instant) -> Option<Instant>;

    /// How many deadlines are being waited for, on all workers. It must not panic.
    fn pending(&self) -> usize;

    /// Whether time stands still, so that [`skip_ahead`](Self::skip_ahead) is worth calling. It
    /// must not panic.
    fn is_paused(&self) -> bool;

    /// On `current_thread`, no task can run and no blocking job is in flight, or else shutdown
    /// is waiting for such jobs. Returns true if a paused clock jumped to its next deadline.
    fn skip_ahead(&self) -> bool;

    /// The runtime has ended, or its shutdown has waited a second for blocking jobs. It may be called
    /// again, and nothing else will fire what is still waiting.
    fn close(&self);
}

#[derive(Default)]
pub(crate) struct Services {
    deadlines: OnceLock<Box<dyn Deadlines>>,
    closed: parking_lot::Mutex<bool>,
    others: OnceLock<Box<Link>>,
    before_jumps: parking_lot::Mutex<Vec<Weak<dyn Fn() + Send + Sync>>>,
}

/// A list that only grows, so that a lookup takes no lock and its result lives as long as the list.
struct Link {
    service: Box<dyn Any + Send + Sync>,
    next: OnceLock<Box<Link>>,
}

impl Services {
    #[inline]
    pub(crate) fn deadlines(&self) -> Option<&dyn Deadlines> {
        self.deadlines.get().map(|source| &**source)
    }

    #[inline]
    pub(crate) fn open_deadlines<D: Deadlines>(&self, open: impl FnOnce() -> D) -> &D {
        let source: &dyn Any =
            self.deadlines().unwrap_or_else(|| self.first_use(|| Box::new(open())));
        source.downcast_ref().expect("a runtime has one source of deadlines, of another type")
    }

    #[cold]
    fn first_use(&self, open: impl FnOnce() -> Box<dyn Deadlines>) -> &dyn Deadlines {
        let closed = self.closed.lock();
        let open = || {
            let source = open();
            if *closed {
                source.close();
            }
            source
        };
        &**self.deadlines.get_or_init(open)
    }

    /// Fires `worker`'s due timers, and returns its next deadline.
    pub(crate) fn expire(&self, worker: usize, now: Instant) -> Option<Instant> {
        let deadlines = self.deadlines()?;
        // If a waker panics, the rest may still be due.
        let mut next = Some(now);
        rt_task::contain(|| next = deadlines.expire(worker, now));
        next
    }

    pub(crate) fn call_before_jumps(&self, deliver: Weak<dyn Fn() + Send + Sync>) {
        let mut all = self.before_jumps.lock();
        if all.len() == all.capacity() {
            all.retain(|deliver| deliver.strong_count() > 0);
            let live = all.len();
            all.reserve(live);
        }
        all.push(deliver);
    }

    /// Wakes the tasks whose events have happened, but are not in a poller.
    pub(crate) fn prepare_to_jump(&self) {
        let all = self.before_jumps.lock().clone();
        for deliver in all {
            rt_task::contain(|| deliver.upgrade().into_iter().for_each(|deliver| deliver()));
        }
    }

    /// Moves a paused clock to its next deadline, and returns whether there was one.
    pub(crate) fn skip_ahead(&self) -> bool {
        let mut skipped = false;
        rt_task::contain(|| skipped = self.deadlines().is_some_and(|it| it.skip_ahead()));
        skipped
    }

    /// Closes the source of deadlines, now or when it is opened.
    pub(crate) fn close(&self) {
        *self.closed.lock() = true;
        if let Some(deadlines) = self.deadlines() {
            rt_task::contain(|| deadlines.close());
        }
    }

    /// `open` runs under the list's last lock, so it must not ask for a service that is not open.
    pub(crate) fn open<S: Any + Send + Sync>(&self, open: impl Fn() -> S) -> &S {
        let mut place = &self.others;
        loop {
            let new = || Box::new(Link { service: Box::new(open()), next: OnceLock::new() });
            let link = place.get_or_init(new);
            match link.service.downcast_ref() {
                Some(service) => return service,
                None => place = &link.next,
            }
        }
    }
}
