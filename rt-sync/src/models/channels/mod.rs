//! Models of the channels. A lost wake-up shows as a deadlock, and a missing ordering as a race on
//! a [`Witness`] or on the channel's own cells.

mod broadcast;
mod mpsc;
mod oneshot;
mod watch;

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use rt_task::loom::UnsafeCell;

/// Plain memory. Loom fails the model unless each touch happens before the next.
#[derive(Clone, Default)]
struct Witness(Arc<Cell>);

#[derive(Default)]
struct Cell(UnsafeCell<()>);

// SAFETY: there is no data in it.
unsafe impl Sync for Cell {}

impl Witness {
    fn pair() -> (Self, Self) {
        let witness = Self::default();
        (witness.clone(), witness)
    }

    fn touch(&self) {
        self.0.0.with_mut(|_| ());
    }
}

impl Wake for Cell {
    fn wake(self: Arc<Self>) {
        self.0.with_mut(|_| ());
    }
}

/// Polls `future` once with a waker that does nothing, and drops it.
fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}
