//! Runtimes of each kind, and instruments for counting and ordering what happens in them.

#![allow(dead_code, reason = "each test binary uses some")]

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

use rt_core::driver::{self, Direction, Readiness};
use rt_core::{Builder, Handle, JoinHandle, LocalRuntime, LocalSet, Runtime, yield_now};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// The scheduler counts polls on this runtime, in place of reading the time.
pub fn paused() -> Runtime {
    let runtime = Builder::new_current_thread().start_paused(true).build().unwrap();
    Clock::of(runtime.handle());
    runtime
}

pub fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).build().unwrap()
}

/// The runtimes on which only one task runs at a time.
pub fn serial_runtimes() -> [Runtime; 2] {
    [current_thread(), workers(1)]
}

pub fn all_runtimes() -> [Runtime; 3] {
    [current_thread(), workers(1), workers(4)]
}

/// A builder for each flavour.
pub fn builders() -> [Builder; 2] {
    let mut builders = [Builder::new_current_thread(), Builder::new_multi_thread()];
    builders[1].worker_threads(2);
    builders
}

/// Something that runs tasks. Dropping it drops them.
pub enum Stage {
    Runtime(Runtime),
    Set(LocalSet, Runtime),
    Local(LocalRuntime),
}

pub fn local_stages() -> [Stage; 3] {
    let set = |runtime| Stage::Set(LocalSet::new(), runtime);
    [set(current_thread()), set(workers(1)), Stage::Local(LocalRuntime::new().unwrap())]
}

pub fn all_stages() -> impl Iterator<Item = Stage> {
    all_runtimes().map(Stage::Runtime).into_iter().chain(local_stages())
}

impl Stage {
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        match self {
            Self::Runtime(runtime) => runtime.block_on(future),
            Self::Set(set, runtime) => set.block_on(runtime, future),
            Self::Local(runtime) => runtime.block_on(future),
        }
    }

    pub fn spawner(&self) -> Spawner {
        Spawner { local: !matches!(self, Self::Runtime(_)) }
    }
}

/// Spawns on a [`Stage`], from inside it.
#[derive(Clone, Copy)]
pub struct Spawner {
    local: bool,
}

impl Spawner {
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(self, task: F) -> JoinHandle<F::Output> {
        if self.local { rt_core::spawn_local(task) } else { rt_core::spawn(task) }
    }
}

/// Runs `future` as a task, and passes on its panic.
pub fn in_task<T: Send + 'static>(
    runtime: &Runtime,
    future: impl Future<Output = T> + Send + 'static,
) -> T {
    let result = runtime.block_on(runtime.spawn(future));
    result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

pub fn receive<T>(receiver: &mpsc::Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).expect("the signal never came")
}

pub fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        std::thread::sleep(Duration::from_micros(200));
    }
}

pub async fn yield_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        yield_now().await;
    }
}

/// Makes the scheduler expect polls of this task that are too short to be worth sharing.
pub async fn run_tiny_polls() {
    for _ in 0..30_000 {
        rt_task::coop::consume_budget().await;
    }
}

pub fn panic_message<T>(run: impl FnOnce() -> T) -> String {
    let Err(panic) = catch_unwind(AssertUnwindSafe(run)) else { panic!("it did not panic") };
    let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
    literal.unwrap_or_else(|| *panic.downcast::<String>().unwrap())
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub fn bump(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A waker that bumps the counter.
    pub fn waker(&self) -> Waker {
        Arc::new(self.clone()).into()
    }

    /// A value that bumps the counter when it is dropped.
    pub fn on_drop(&self) -> OnDrop<impl FnOnce() + Send + Sync + use<>> {
        let counter = self.clone();
        OnDrop(Some(move || counter.bump()))
    }
}

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.bump();
    }
}

pub struct OnDrop<F: FnOnce()>(pub Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// A value whose destructor panics.
pub fn bomb() -> OnDrop<fn()> {
    OnDrop(Some(|| explode()))
}

/// Panics without the cost and noise of the panic hook.
pub fn explode() -> ! {
    std::panic::resume_unwind(Box::new("planted"))
}

/// Waits for ever, holding `value`.
pub async fn hold<T>(value: T) {
    std::future::pending::<()>().await;
    drop(value);
}

/// Like `hold`, and bumps `polled` first.
pub async fn hold_and_tell<T>(value: T, polled: Counter) {
    polled.bump();
    hold(value).await;
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    pub fn push(&self, entry: &'static str) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn task(&self, entry: &'static str) -> impl Future<Output = ()> + use<> {
        let log = self.clone();
        async move { log.push(entry) }
    }

    pub fn entries(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }
}

#[cfg(unix)]
pub type Socket = std::os::unix::net::UnixStream;
#[cfg(windows)]
pub type Socket = std::net::TcpStream;

/// Two ends of a stream, which block.
#[cfg(unix)]
pub fn blocking_pair() -> (Socket, Socket) {
    Socket::pair().unwrap()
}

#[cfg(windows)]
pub fn blocking_pair() -> (Socket, Socket) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ends =
        (Socket::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0);
    ends.0.set_nodelay(true).and(ends.1.set_nodelay(true)).unwrap();
    ends
}

/// A socket registered with `runtime`, and its blocking peer.
pub fn socket_pair(runtime: &Handle) -> (Readiness<Socket>, Socket) {
    let (ours, peer) = blocking_pair();
    ours.set_nonblocking(true).unwrap();
    (Readiness::new(runtime, ours).unwrap(), peer)
}

/// Reads one byte, or `None` at the end. It bumps `waits` each time that it has to wait.
pub async fn read_byte(socket: &Readiness<Socket>, waits: &Counter) -> std::io::Result<Option<u8>> {
    use std::io::Read;
    let mut byte = [0];
    let count = poll_fn(|cx| {
        let poll = socket.poll_io(cx, Direction::Read, |mut socket| socket.read(&mut byte));
        if matches!(poll, Poll::Pending) {
            waits.bump();
        }
        poll
    })
    .await?;
    Ok((count == 1).then_some(byte[0]))
}

type Step = Mutex<Option<Box<dyn FnOnce() + Send>>>;

/// A paused clock with no deadlines, which lets a test act in the middle of a worker's own business.
#[derive(Default)]
pub struct Clock {
    on_expiry: Step,
    on_sleep: Step,
    /// How many steps have begun.
    pub calls: Counter,
}

impl Clock {
    pub fn of(runtime: &Handle) -> &Self {
        driver::deadlines(runtime)
    }

    /// `step` runs between two polls.
    pub fn before_next_expiry(&self, step: impl FnOnce() + Send + 'static) {
        *self.on_expiry.lock().unwrap() = Some(Box::new(step));
    }

    /// `step` runs on a `current_thread` worker that has had its last look for tasks.
    pub fn before_next_sleep(&self, step: impl FnOnce() + Send + 'static) {
        *self.on_sleep.lock().unwrap() = Some(Box::new(step));
    }

    fn take(&self, step: &Step) {
        let Some(step) = step.lock().unwrap().take() else { return };
        self.calls.bump();
        step();
    }
}

impl driver::Service for Clock {
    fn open(_: &Handle) -> Self {
        Self::default()
    }
}

impl driver::Deadlines for Clock {
    fn expire(&self, _: usize, _: Instant) -> Option<Instant> {
        self.take(&self.on_expiry);
        None
    }

    fn pending(&self) -> usize {
        0
    }

    fn is_paused(&self) -> bool {
        if Handle::current().metrics().worker_park_unpark_count(0) % 2 == 1 {
            self.take(&self.on_sleep);
        }
        true
    }

    fn skip_ahead(&self) -> bool {
        false
    }

    fn close(&self) {}
}
