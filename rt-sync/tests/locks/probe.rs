//! Futures that are polled by hand.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// A future with a waker of its own.
pub struct Probe<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    wakes: Arc<Wakes>,
}

impl<'a, T> Probe<'a, T> {
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self { future: Box::pin(future), wakes: Arc::default() }
    }

    /// A future that has been polled once, and must wait.
    #[track_caller]
    pub fn waiting(future: impl Future<Output = T> + 'a) -> Self {
        let mut probe = Self::new(future);
        assert!(probe.poll().is_pending(), "it did not wait");
        probe
    }

    pub fn poll(&mut self) -> Poll<T> {
        self.wakes.0.store(0, SeqCst);
        self.poll_with(&self.wakes.clone().into())
    }

    pub fn poll_with(&mut self, waker: &Waker) -> Poll<T> {
        self.future.as_mut().poll(&mut Context::from_waker(waker))
    }

    /// Whether it was woken since its last poll.
    pub fn is_woken(&self) -> bool {
        self.wakes.0.load(SeqCst) > 0
    }

    #[track_caller]
    pub fn assert_waits(&mut self) {
        assert!(!self.is_woken(), "it was woken for nothing");
        assert!(self.poll().is_pending(), "it stopped waiting");
    }

    /// The output of a future that has been woken.
    #[track_caller]
    pub fn finish(mut self) -> T {
        assert!(self.is_woken(), "it was not woken");
        let Poll::Ready(output) = self.poll() else { panic!("it still waits") };
        output
    }

    /// Drops the future, which must leave no copy of its waker behind.
    #[track_caller]
    pub fn cancel(self) {
        drop(self.future);
        assert_eq!(Arc::strong_count(&self.wakes), 1, "its waker was kept");
    }
}

/// The output of a future that must not wait.
#[track_caller]
pub fn now<T>(future: impl Future<Output = T>) -> T {
    let Poll::Ready(output) = Probe::new(future).poll() else { panic!("it waits") };
    output
}

/// The message with which `run` must panic.
#[track_caller]
pub fn panic_of<T>(run: impl FnOnce() -> T) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(run)) else { panic!("it did not panic") };
    let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
    text.unwrap_or_else(|| *payload.downcast().unwrap())
}
