//! The shapes that models share.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use rt_task::loom::{Plain, model, thread};

/// A waker that loom cannot see, so that a wake-up supplies no ordering of its own.
#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A future that is polled by hand.
pub struct Probe<F: Future> {
    future: Pin<Box<F>>,
    woken: Arc<Flag>,
    output: Option<F::Output>,
}

impl<F: Future> Probe<F> {
    pub fn new(future: F) -> Self {
        Self { future: Box::pin(future), woken: Arc::default(), output: None }
    }

    /// A future that has been polled once, and waits.
    pub fn waiting(future: F) -> Self {
        let mut probe = Self::new(future);
        assert!(!probe.poll());
        probe
    }

    /// Polls with a new waker, unless the future is complete. Tells whether it is.
    pub fn poll(&mut self) -> bool {
        if self.output.is_none() {
            self.woken = Arc::default();
            let waker = Waker::from(self.woken.clone());
            if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                self.output = Some(output);
            }
        }
        self.output.is_some()
    }

    /// The output of a future that is complete, or else was woken and completes now.
    pub fn finish(mut self) -> F::Output {
        assert!(self.output.is_some() || self.woken.0.load(Relaxed), "a wake-up was lost");
        assert!(self.poll());
        self.output.unwrap()
    }
}

/// Runs `run` on another thread, with a clone of `shared`.
pub fn fork<T: Send + Sync + 'static, R: 'static>(
    shared: &Arc<T>,
    run: impl FnOnce(&T) -> R + 'static,
) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || run(&shared))
}

/// Writes some data on another thread, and then runs `publish` there.
pub fn publish<T: Send + Sync + 'static>(
    shared: &Arc<T>,
    publish: impl FnOnce(&T) + 'static,
) -> (Plain, thread::JoinHandle<()>) {
    let data = Plain::new();
    let written = data.clone();
    let thread = fork(shared, move |shared| {
        written.bump();
        publish(shared);
    });
    (data, thread)
}

/// Checks that whoever `observe`s the effect of `act` also sees what was written before it.
pub fn check_publication<T: Send + Sync + 'static>(
    new: fn() -> T,
    act: fn(&T),
    observe: fn(&T) -> bool,
) {
    let observed = Arc::new(AtomicBool::new(false));
    let ever = observed.clone();
    model(move || {
        let shared = Arc::new((new(), Plain::new()));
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
pub fn check_release<T: Send + Sync + 'static>(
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

/// Polls `future` once with a waker that does nothing, and drops it.
pub fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Runs `one` and `other` at once, with each as the first to run, and then `check`.
pub fn in_both_orders<T: Send + Sync + 'static>(
    new: fn() -> T,
    [one, other]: [fn(&T); 2],
    check: fn(&T),
) {
    for (here, there) in [(one, other), (other, one)] {
        model(move || {
            let shared = Arc::new(new());
            let thread = fork(&shared, there);
            here(&shared);
            thread.join().unwrap();
            check(&shared);
        });
    }
}

/// Checks that `second` sees what was written before `first`, whenever it comes later and says that
/// it took effect. Loom cannot see the flag that puts them in order, so that orders no memory.
pub fn check_succession<T: Send + Sync + 'static>(
    new: fn() -> T,
    first: fn(&T),
    second: fn(&T) -> bool,
) {
    let followed = Arc::new(AtomicBool::new(false));
    let ever = followed.clone();
    model(move || {
        let (shared, done) = (Arc::new(new()), Arc::new(AtomicBool::new(false)));
        let (is_done, data, ever) = (done.clone(), Plain::new(), ever.clone());
        let written = data.clone();
        let later = fork(&shared, move |it| {
            if is_done.load(Relaxed) && second(it) {
                assert_eq!(written.get(), 1);
                ever.store(true, Relaxed);
            }
        });
        data.bump();
        first(&shared);
        done.store(true, Relaxed);
        later.join().unwrap();
    });
    assert!(followed.load(Relaxed), "in no execution did the second take effect");
}

/// Something for one thread of a model to take, behind a lock that loom cannot see.
pub struct Spare<T>(std::sync::Mutex<Option<T>>);

impl<T> Spare<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value).into())
    }

    pub fn take(&self) -> T {
        self.0.lock().unwrap().take().unwrap()
    }
}
