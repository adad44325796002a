//! Loom models of the waiter list and of the primitives that are not channels.

mod notify;
mod once;
mod permits;
mod token;
mod tracker;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use rt_task::loom::{UnsafeCell, model, thread};

/// Plain memory. Loom fails a model in which two accesses to it are not ordered.
#[derive(Default)]
struct Data(UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and reports each race.
unsafe impl Sync for Data {}

impl Data {
    fn bump(&self) {
        // SAFETY: as for `Sync`.
        self.0.with_mut(|value| unsafe { *value += 1 });
    }

    fn get(&self) -> u32 {
        // SAFETY: as for `Sync`.
        self.0.with(|value| unsafe { *value })
    }
}

/// A waker that loom cannot see, so that a wake-up supplies no ordering of its own.
#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A future that is polled by hand.
struct Probe<F: Future> {
    future: Pin<Box<F>>,
    woken: Arc<Flag>,
    output: Option<F::Output>,
}

impl<F: Future> Probe<F> {
    fn new(future: F) -> Self {
        Self { future: Box::pin(future), woken: Arc::default(), output: None }
    }

    /// A future that has been polled once, and waits.
    fn waiting(future: F) -> Self {
        let mut probe = Self::new(future);
        assert!(!probe.poll());
        probe
    }

    /// Polls with a new waker, unless the future is complete. Tells whether it is.
    fn poll(&mut self) -> bool {
        if self.output.is_none() {
            self.woken = Arc::default();
            let waker = Waker::from(self.woken.clone());
            if let std::task::Poll::Ready(output) =
                self.future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                self.output = Some(output);
            }
        }
        self.output.is_some()
    }

    /// The output of a future that is complete, or else was woken and completes now.
    fn finish(mut self) -> F::Output {
        assert!(self.output.is_some() || self.woken.0.load(Relaxed), "a wake-up was lost");
        assert!(self.poll());
        self.output.unwrap()
    }
}

/// Runs `run` on another thread, with a clone of `shared`.
fn fork<T: Send + Sync + 'static, R: 'static>(
    shared: &Arc<T>,
    run: impl FnOnce(&T) -> R + 'static,
) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || run(&shared))
}

/// Writes some data on another thread, and then runs `publish` there.
fn publish<T: Send + Sync + 'static>(
    shared: &Arc<T>,
    publish: impl FnOnce(&T) + 'static,
) -> (Arc<Data>, thread::JoinHandle<()>) {
    let data = Arc::new(Data::default());
    let written = data.clone();
    let thread = fork(shared, move |shared| {
        written.bump();
        publish(shared);
    });
    (data, thread)
}

/// Checks that whoever `observe`s the effect of `act` also sees what was written before it.
fn check_publication<T: Send + Sync + 'static>(
    new: fn() -> T,
    act: fn(&T),
    observe: fn(&T) -> bool,
) {
    let observed = Arc::new(AtomicBool::new(false));
    let ever = observed.clone();
    model(move || {
        let shared = Arc::new((new(), Data::default()));
        // Loom does not always try a lone load later than it first ran, so the observer runs last.
        let observer = fork(&shared, move |(it, data)| observe(it).then(|| data.get()));
        shared.1.bump();
        act(&shared.0);
        if let Some(seen) = observer.join().unwrap() {
            assert_eq!(seen, 1);
            ever.store(true, Relaxed);
        }
    });
    assert!(observed.load(Relaxed), "no execution observed the effect");
}

/// Races `release` with two polls of the future that `wait` makes. The wait must end, and must
/// see what was written before the release.
fn check_release<T: Send + Sync + 'static>(
    new: fn() -> T,
    release: fn(&T),
    wait: impl AsyncFn(&T) + Send + Sync + 'static,
) {
    let wait = Arc::new(wait);
    for release_first in [false, true] {
        let wait = wait.clone();
        model(move || {
            let shared = Arc::new(new());
            let (data, releaser) = publish(&shared, release);
            if release_first {
                thread::yield_now();
            }
            let mut waiting = Probe::new((*wait)(&shared));
            if waiting.poll() || waiting.poll() {
                assert_eq!(data.get(), 1);
            }
            releaser.join().unwrap();
            waiting.finish();
        });
    }
}
