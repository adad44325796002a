//! Futures that are polled by hand, and panics that are expected.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Once};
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
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn is_set(&self) -> bool {
        self.0.load(SeqCst)
    }

    /// Clears the flag and polls with it.
    pub fn poll<T>(self: &Arc<Self>, poll: impl FnOnce(&mut Context<'_>) -> T) -> T {
        self.0.store(false, SeqCst);
        poll(&mut Context::from_waker(&self.clone().into()))
    }
}

/// A future that has been polled, and waits.
pub struct Waiting<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + 'a>>,
    pub flag: Arc<Flag>,
}

#[track_caller]
pub fn waiting<'a, T>(future: impl Future<Output = T> + 'a) -> Waiting<'a, T> {
    let mut waiting = Waiting { future: Box::pin(future), flag: Flag::new() };
    waiting.still_waits();
    waiting
}

impl<T> Waiting<'_, T> {
    pub fn poll(&mut self) -> Poll<T> {
        self.flag.poll(|cx| self.future.as_mut().poll(cx))
    }

    #[track_caller]
    pub fn still_waits(&mut self) {
        assert!(self.poll().is_pending(), "it does not wait");
    }

    /// Checks that it has been woken, and can now finish.
    #[track_caller]
    pub fn finish(mut self) -> T {
        assert!(self.flag.is_set(), "it was not woken");
        let Poll::Ready(output) = self.poll() else { panic!("it still waits") };
        output
    }
}

/// The output of a future that must not wait.
#[track_caller]
pub fn now<T>(future: impl Future<Output = T>) -> T {
    let poll = std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop()));
    let Poll::Ready(output) = poll else { panic!("it waits") };
    output
}

/// Checks that `run` panics, and gives the file and line that the panic names.
#[track_caller]
pub fn panics<T>(run: impl FnOnce() -> T) -> (String, u32) {
    thread_local!(static LAST: RefCell<(String, u32)> = RefCell::default());
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let at = panic.location().unwrap();
            LAST.set((at.file().to_owned(), at.line()));
            print(panic);
        }));
    });
    assert!(panic::catch_unwind(AssertUnwindSafe(run)).is_err(), "it did not panic");
    LAST.take()
}

/// Checks that `run` panics, and that the panic names the line of this call.
#[track_caller]
pub fn panics_here<T>(run: impl FnOnce() -> T) {
    let here = Location::caller();
    assert_eq!(panics(run), (here.file().to_owned(), here.line()));
}

/// Runs a closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
