//! The values that other crates keep in a runtime, one of each type.

#![forbid(unsafe_code)]

use std::any::Any;
use std::sync::OnceLock;
use std::time::Instant;

/// What the scheduler asks of a source of deadlines. See [`crate::driver::Deadlines`].
pub(crate) trait Clockwork: Any + Send + Sync {
    fn expire(&self, worker: usize, now: Instant) -> Option<Instant>;
    fn pending(&self) -> usize;
    fn is_paused(&self) -> bool;
    fn skip_ahead(&self) -> bool;
    fn close(&self);
}

#[derive(Default)]
pub(crate) struct Services {
    deadlines: OnceLock<Box<dyn Clockwork>>,
    closed: parking_lot::Mutex<bool>,
    others: OnceLock<Box<Link>>,
}

/// A list that only grows, so that a lookup takes no lock and its result lives as long as the list.
struct Link {
    service: Box<dyn Any + Send + Sync>,
    next: OnceLock<Box<Link>>,
}

impl Services {
    #[inline]
    pub(crate) fn deadlines(&self) -> Option<&dyn Clockwork> {
        self.deadlines.get().map(|source| &**source)
    }

    #[inline]
    pub(crate) fn open_deadlines<D: Clockwork>(&self, open: impl FnOnce() -> D) -> &D {
        let source: &dyn Any =
            self.deadlines().unwrap_or_else(|| self.first_use(|| Box::new(open())));
        source.downcast_ref().expect("a runtime has one source of deadlines, of another type")
    }

    #[cold]
    fn first_use(&self, open: impl FnOnce() -> Box<dyn Clockwork>) -> &dyn Clockwork {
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
