//! Futures that are polled by hand, and messages that are counted.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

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

    /// Polls `future` once, and checks that it waits.
    #[track_caller]
    pub fn waiting(future: impl Future<Output = T> + 'a) -> Self {
        let mut probe = Self::new(future);
        assert!(probe.poll().is_pending() && !probe.woken());
        probe
    }

    pub fn poll(&mut self) -> Poll<T> {
        self.flag.poll(|cx| self.future.as_mut().poll(cx))
    }

    pub fn woken(&self) -> bool {
        self.flag.is_set()
    }

    /// Checks that it has been woken, and can now finish.
    #[track_caller]
    pub fn finish(mut self) -> T {
        assert!(self.woken(), "it was not woken");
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

/// Hands out messages, and counts those that are alive.
#[derive(Default)]
pub struct Census(Arc<()>);

impl Census {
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

/// A waker that runs `hook` whenever it is cloned, woken or dropped.
pub fn hooked_waker(hook: impl Fn() + Send + Sync + 'static) -> Waker {
    use std::task::{RawWaker, RawWakerVTable};
    type Hook = Arc<dyn Fn() + Send + Sync>;
    fn raw(hook: Hook) -> RawWaker {
        RawWaker::new(Box::into_raw(Box::new(hook)).cast(), &VTABLE)
    }
    fn run(data: *const ()) -> Hook {
        // SAFETY: `data` is a live box from `raw`.
        let hook = unsafe { &*data.cast::<Hook>() };
        hook();
        hook.clone()
    }
    fn consume(data: *const ()) {
        // SAFETY: as above, and this is its last use.
        (unsafe { Box::from_raw(data.cast_mut().cast::<Hook>()) })();
    }
    static VTABLE: RawWakerVTable =
        RawWakerVTable::new(|data| raw(run(data)), consume, |data| drop(run(data)), consume);
    // SAFETY: each waker owns one box, whose hook is `Send` and `Sync`.
    unsafe { Waker::from_raw(raw(Arc::new(hook))) }
}
