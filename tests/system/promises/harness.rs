//! Places to run a load in, steps of work, and events that happen in the middle of them.

use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use rt::io::AsyncReadExt;
use rt::runtime::{Handle, Runtime};
use rt::sync::oneshot;
use rt::task::{JoinHandle, LocalSet, spawn_local, yield_now};

use crate::probes::{Socket, blocking_pair, current_thread, poll_once, register, workers};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// What polls a test's future.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    BlockOn,
    Task,
    RunUntil,
    LocalTask,
}

pub const PLACES: [Place; 4] = [Place::BlockOn, Place::Task, Place::RunUntil, Place::LocalTask];

impl Place {
    pub fn run<T: Send + 'static>(
        self,
        runtime: &Runtime,
        test: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let test: BoxFuture<'static, T> = Box::pin(test);
        let as_task = async |test| self.spawn(test).await.unwrap();
        match self {
            Self::BlockOn => runtime.block_on(test),
            Self::Task => runtime.block_on(as_task(test)),
            Self::RunUntil => LocalSet::new().block_on(runtime, test),
            Self::LocalTask => LocalSet::new().block_on(runtime, as_task(test)),
        }
    }

    /// Spawns beside the test's future. The scheduler predicts a task's cost by its caller's line.
    #[track_caller]
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(self, task: F) -> JoinHandle<F::Output> {
        match self {
            Self::BlockOn | Self::Task => rt::spawn(task),
            Self::RunUntil | Self::LocalTask => spawn_local(task),
        }
    }
}

/// A place, on a runtime with so many workers. Zero means `current_thread`.
#[derive(Clone, Copy, Debug)]
pub struct Venue(pub usize, pub Place);

impl Venue {
    /// Those in which the test's future and its tasks share one thread.
    pub fn serial() -> impl Iterator<Item = Self> {
        let on_a_worker = PLACES[1..].iter().map(|&place| Self(1, place));
        PLACES.map(|place| Self(0, place)).into_iter().chain(on_a_worker)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let parallel =
            [(1, Place::BlockOn), (4, Place::BlockOn), (2, Place::Task), (4, Place::Task)];
        Self::serial().chain(parallel.map(|(workers, place)| Self(workers, place)))
    }

    /// How many threads run its tasks.
    pub fn threads(self) -> usize {
        self.0.max(1)
    }

    /// Runs `test` on a new runtime, and then drops whatever it has spawned.
    pub fn run<F: Future<Output: Send> + Send + 'static>(
        self,
        test: impl FnOnce(Place) -> F,
    ) -> F::Output {
        let runtime = if self.0 == 0 { current_thread() } else { workers(self.0) };
        self.1.run(&runtime, test(self.1))
    }
}

/// Asserts that `count` gives no more than `most`, in one of several attempts.
///
/// The scheduler goes by real time, so the OS can spoil any one attempt by taking a thread's processor
/// away. A scheduler that lacks the promise fails them all.
#[track_caller]
pub fn at_most(most: usize, case: impl Debug, mut count: impl FnMut() -> usize) {
    let counts = Vec::from_iter((0..20).map(|_| count()).take_while(|&count| count > most));
    assert!(counts.len() < 20, "{case:?}: each of {counts:?} is over {most}");
}

/// Holds the thread as computing would, but needs no processor. Windows sleeps for a millisecond at
/// least, so there it does compute, unless there are more workers than a machine is likely to run at once.
pub fn work(micros: u64) {
    let time = Duration::from_micros(micros);
    let has_many_workers = || Handle::try_current().is_ok_and(|it| it.metrics().num_workers() > 4);
    if cfg!(windows) && micros < 2000 && !has_many_workers() {
        let start = Instant::now();
        while start.elapsed() < time {}
    } else {
        thread::sleep(time);
    }
}

pub fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        thread::sleep(Duration::from_micros(200));
    }
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Returns the new count.
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Works in steps of `micros` for ever, yields after each, and counts them.
pub async fn work_and_yield(micros: u64, steps: Counter) {
    loop {
        work(micros);
        steps.bump();
        yield_now().await;
    }
}

/// A socket with so many bytes to read, and then its end.
pub fn socket_with(bytes: usize) -> Socket {
    let (ours, mut peer) = blocking_pair();
    peer.write_all(&vec![1; bytes]).unwrap();
    register(ours)
}

/// Spawns so many jobs of `micros`, and returns the count of those that have run.
pub fn backlog(place: Place, jobs: usize, micros: u64) -> Counter {
    let ran = Counter::default();
    for ran in std::iter::repeat_n(ran.clone(), jobs) {
        place.spawn(async move { (work(micros), ran.bump()) });
    }
    ran
}

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Socket,
    Timer,
    Thread,
}

pub const SOURCES: [Source; 3] = [Source::Socket, Source::Timer, Source::Thread];

/// Something that happens during a step of work, a few milliseconds after it was made.
pub struct Event {
    due: Instant,
    cause: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    steps_since: Counter,
}

impl Event {
    /// Also returns a wait for the event, which the caller has polled once.
    pub async fn new(source: Source) -> (Arc<Self>, BoxFuture<'static, ()>) {
        loop {
            // Opening a socket may take longer than the delay.
            let sockets = matches!(source, Source::Socket).then(blocking_pair);
            let sockets = sockets.map(|(ours, peer)| (register(ours), peer));
            let due = Instant::now() + Duration::from_millis(8);
            let (cause, mut wait): (Box<dyn FnOnce() + Send>, BoxFuture<()>) = match source {
                Source::Socket => {
                    let (mut ours, mut peer) = sockets.unwrap();
                    let wait = async move { _ = ours.read_u8().await.unwrap() };
                    (Box::new(move || peer.write_all(&[1]).unwrap()), Box::pin(wait))
                }
                Source::Timer => (Box::new(|| ()), Box::pin(rt::time::sleep_until(due.into()))),
                Source::Thread => {
                    let (send, receive) = oneshot::channel();
                    let cause = || thread::spawn(|| send.send(()).unwrap()).join().unwrap();
                    (Box::new(cause), Box::pin(async { receive.await.unwrap() }))
                }
            };
            if poll_once(std::pin::Pin::new(&mut wait)).await.is_pending() && Instant::now() < due {
                let cause = Mutex::new(Some(cause));
                return (Arc::new(Self { due, cause, steps_since: Counter::default() }), wait);
            }
        }
    }

    /// One step of work, at whose start the event happens if it is due.
    pub fn step(&self, micros: u64) {
        if Instant::now() >= self.due {
            self.cause.lock().unwrap().take().into_iter().for_each(|cause| cause());
            self.steps_since.bump();
        }
        work(micros);
    }

    /// How many steps have begun since it happened.
    pub fn steps_since(&self) -> usize {
        self.steps_since.get()
    }
}
