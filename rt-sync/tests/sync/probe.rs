//! Futures that are polled by hand, and messages that are counted.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use rt_task::{budget, coop};

/// A waker that remembers a wake.
#[derive(Default)]
pub struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Flag {
    pub fn is_set(&self) -> bool {
        self.0.load(SeqCst)
    }

    /// Clears the flag and polls with it.
    pub fn poll<T>(self: &Arc<Self>, poll: impl FnOnce(&mut Context<'_>) -> T) -> T {
        self.0.store(false, SeqCst);
        poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }
}

pub struct Probe<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    pub flag: Arc<Flag>,
}

impl<'a, T> Probe<'a, T> {
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self { future: Box::pin(future), flag: Arc::default() }
    }

    #[track_caller]
    pub fn waiting(future: impl Future<Output = T> + 'a) -> Self {
        Self::new(future).waits()
    }

    /// Polls it, and checks that it waits. Only the want of budget may wake it meanwhile.
    #[track_caller]
    pub fn waits(mut self) -> Self {
        assert!(self.poll().is_pending(), "it did not wait");
        assert!(!self.is_woken() || !coop::has_budget_remaining(), "it woke itself");
        self
    }

    pub fn poll(&mut self) -> Poll<T> {
        self.flag.poll(|cx| self.future.as_mut().poll(cx))
    }

    pub fn poll_with(&mut self, waker: &Waker) -> Poll<T> {
        self.future.as_mut().poll(&mut Context::from_waker(waker))
    }

    /// Whether it was woken since its last poll.
    pub fn is_woken(&self) -> bool {
        self.flag.is_set()
    }

    #[track_caller]
    pub fn assert_waits(&mut self) {
        assert!(!self.is_woken(), "it was woken for nothing");
        assert!(self.poll().is_pending(), "it stopped waiting");
    }

    /// Drops the future, which must leave no copy of its waker behind.
    #[track_caller]
    pub fn cancel(self) {
        drop(self.future);
        assert_eq!(Arc::strong_count(&self.flag), 1, "its waker was kept");
    }

    /// Checks that it has been woken, and can now finish.
    #[track_caller]
    pub fn finish(mut self) -> T {
        assert!(self.is_woken(), "it was not woken");
        let Poll::Ready(output) = self.poll() else { panic!("it is still waiting") };
        output
    }
}

/// The output of a future that must not wait.
#[track_caller]
pub fn now<T>(future: impl Future<Output = T>) -> T {
    let Poll::Ready(output) = Probe::new(future).poll() else { panic!("it waits") };
    output
}

/// Runs `run` as a task would that has just spent its budget.
pub fn without_budget<R>(run: impl FnOnce() -> R) -> R {
    budget::renew(|| {
        while coop::has_budget_remaining() {
            budget::spend();
        }
        run()
    })
}

/// The message with which `run` must panic.
#[track_caller]
pub fn panic_of<T>(run: impl FnOnce() -> T) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(run)) else { panic!("it did not panic") };
    let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
    text.unwrap_or_else(|| *payload.downcast().unwrap())
}

/// Hands out messages, and counts those that are alive.
#[derive(Default)]
pub struct MessageCounter(Arc<()>);

impl MessageCounter {
    pub fn message(&self) -> Arc<()> {
        self.0.clone()
    }

    pub fn alive(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

/// Runs a closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// What is done to a waker.
#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Clone,
    Wake,
    Drop,
}

/// A waker that runs `hook` whenever it is cloned, woken or dropped.
pub fn hooked_waker(hook: impl Fn(Event) + Send + Sync + 'static) -> Waker {
    use std::task::{RawWaker, RawWakerVTable};
    type Hook = Arc<dyn Fn(Event) + Send + Sync>;
    fn raw(hook: Hook) -> RawWaker {
        RawWaker::new(Box::into_raw(Box::new(hook)).cast(), &VTABLE)
    }
    fn run(data: *const (), event: Event) -> Hook {
        // SAFETY: `data` is a live box from `raw`.
        let hook = unsafe { &*data.cast::<Hook>() };
        hook(event);
        hook.clone()
    }
    fn consume(data: *const (), event: Event) {
        // SAFETY: as above, and this is its last use.
        (unsafe { Box::from_raw(data.cast_mut().cast::<Hook>()) })(event);
    }
    static VTABLE: RawWakerVTable = RawWakerVTable::new(
        |data| raw(run(data, Event::Clone)),
        |data| consume(data, Event::Wake),
        |data| drop(run(data, Event::Wake)),
        |data| consume(data, Event::Drop),
    );
    // SAFETY: each waker owns one box, whose hook is `Send` and `Sync`.
    unsafe { Waker::from_raw(raw(Arc::new(hook))) }
}
