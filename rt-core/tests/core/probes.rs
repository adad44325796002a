//! Runtimes of each kind, and instruments for counting and ordering what happens in them.

use std::future::poll_fn;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::time::{Duration, Instant};

use rt_core::driver::{Direction, Readiness};
use rt_core::{Builder, Handle, Runtime, yield_now};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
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

/// Makes the worker that runs this believe that its work is too fine to share.
pub async fn look_fine_grained() {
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

    /// A value that bumps the counter when it is dropped.
    pub fn on_drop(&self) -> OnDrop<impl FnOnce() + Send + Sync + use<>> {
        let counter = self.clone();
        OnDrop(Some(move || counter.bump()))
    }
}

pub struct OnDrop<F: FnOnce()>(pub Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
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

/// A socket registered with `runtime`, and its blocking peer.
pub fn socket_pair(runtime: &Handle) -> (Readiness<UnixStream>, UnixStream) {
    let (ours, peer) = UnixStream::pair().unwrap();
    ours.set_nonblocking(true).unwrap();
    (Readiness::new(runtime, ours).unwrap(), peer)
}

/// Reads one byte, or `None` at the end. It bumps `waits` each time that it has to wait.
pub async fn read_byte(
    socket: &Readiness<UnixStream>,
    waits: &Counter,
) -> std::io::Result<Option<u8>> {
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
