//! Runtimes to test on, and ways to see what happens in them.

use std::cell::RefCell;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Once, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).enable_all().build().unwrap()
}

pub fn runtimes() -> [Runtime; 2] {
    [current_thread(), workers(2)]
}

pub fn builders() -> [Builder; 2] {
    let mut builders = [Builder::new_current_thread(), Builder::new_multi_thread()];
    builders.iter_mut().for_each(|builder| _ = builder.worker_threads(1).enable_all());
    builders
}

/// Runs `test` in `block_on`, on each flavour.
pub fn on_both(test: impl AsyncFn()) {
    runtimes().iter().for_each(|runtime| runtime.block_on(test()));
}

pub fn receive<T>(receiver: &mpsc::Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).unwrap()
}

pub fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::yield_now();
    }
}

pub async fn yield_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE);
        tokio::task::yield_now().await;
    }
}

pub fn poll_with<F: Future>(future: F, waker: &Waker) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(waker))
}

pub fn poll_once<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    poll_with(future, Waker::noop())
}

/// Never ends, and keeps `value` until it is dropped.
pub fn hold<T>(value: T) -> impl Future<Output = ()> {
    poll_fn(move |_| (&value, Poll::Pending).1)
}

pub fn panics<T>(run: impl FnOnce() -> T) -> bool {
    panic::catch_unwind(AssertUnwindSafe(run)).is_err()
}

/// Checks that `run` panics, and that the panic is reported in the few lines of this call.
#[track_caller]
pub fn panics_here<T>(run: impl FnOnce() -> T) {
    thread_local!(static LAST: RefCell<(String, u32)> = RefCell::default());
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let at = panic.location().unwrap();
            _ = LAST.try_with(|last| last.replace((at.file().into(), at.line())));
            report(panic);
        }));
    });
    assert!(panics(run), "no panic");
    let ((file, line), here) = (LAST.take(), Location::caller());
    let is_here = file == here.file() && (here.line()..here.line() + 5).contains(&line);
    assert!(is_here, "the panic is at {file}:{line}");
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    pub fn note(&self, event: &'static str) {
        self.0.lock().unwrap().push(event);
    }

    pub fn on_drop(&self, event: &'static str) -> OnDrop<impl FnMut() + use<>> {
        let log = self.clone();
        OnDrop(move || log.note(event))
    }

    /// The events since the last call.
    pub fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }
}

/// Counts calls or wakes. Its `Arc` tells how many wakers are alive.
#[derive(Default)]
pub struct Counter(AtomicUsize);

impl Counter {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn bump(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn hook(self: &Arc<Self>) -> impl Fn() + use<> {
        let counter = self.clone();
        move || counter.bump()
    }

    pub fn waker(self: &Arc<Self>) -> Waker {
        self.clone().into()
    }
}

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.bump();
    }
}
