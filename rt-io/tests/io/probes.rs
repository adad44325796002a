//! Runtimes, connections and wakers for the tests.

use std::fmt::Debug;
use std::io::{self, ErrorKind};
#[cfg(unix)]
use std::os::fd::OwnedFd;
use std::pin::{Pin, pin};
use std::process::Stdio;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

pub use futures::executor::block_on;
use rt_core::{Builder, Runtime};
use rt_io::net::{TcpListener, TcpStream};
use rt_io::process::{Child, Command};

pub const ANY_PORT: &str = "127.0.0.1:0";

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_io().build().unwrap()
}

pub fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).build().unwrap()
}

pub fn on_one_thread(test: impl Future<Output = io::Result<()>>) {
    current_thread().block_on(test).unwrap();
}

/// Runs `test` as a task on each flavour, and in `block_on` beside the workers.
pub fn everywhere<F: Future<Output = io::Result<()>> + Send + 'static>(test: impl Fn() -> F) {
    for runtime in [current_thread(), workers(2)] {
        runtime.block_on(runtime.spawn(test())).unwrap().unwrap();
    }
    workers(2).block_on(test()).unwrap();
}

pub async fn tcp_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    let client = TcpStream::connect(listener.local_addr()?).await?;
    Ok((client, listener.accept().await?.0))
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: io::Result<T>, expected: ErrorKind) {
    assert_eq!(kind(result), expected);
}

/// A waker that counts its wakes and its copies.
#[derive(Default)]
pub struct Probe(AtomicUsize);

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Probe {
    pub fn with_waker() -> (Arc<Self>, Waker) {
        let probe = Arc::new(Self::default());
        (probe.clone(), probe.into())
    }

    /// Polls `future`, which must wait, with a new probe.
    #[track_caller]
    pub fn pending<F: Future + ?Sized>(future: Pin<&mut F>) -> Arc<Self> {
        let (probe, waker) = Self::with_waker();
        assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
        probe
    }

    pub fn wakes(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn is_woken(&self) -> bool {
        self.wakes() > 0
    }

    pub fn is_held(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1
    }

    pub async fn woken(&self) {
        while !self.is_woken() {
            rt_core::yield_now().await;
        }
    }
}

/// Connects `socket` to a port that refuses it: one held by a socket that hears only itself.
#[cfg(unix)]
pub fn refuse(socket: &impl std::os::fd::AsFd) -> io::Result<std::net::UdpSocket> {
    let deaf = std::net::UdpSocket::bind(ANY_PORT)?;
    deaf.connect(deaf.local_addr()?)?;
    socket2::SockRef::from(socket).connect(&deaf.local_addr()?.into())?;
    Ok(deaf)
}

#[cfg(unix)]
pub async fn unix_pair() -> io::Result<(rt_io::net::UnixStream, rt_io::net::UnixStream)> {
    rt_io::net::UnixStream::pair()
}

/// Calls `try_write` until there is no room, and returns how many bytes went.
pub fn fill(mut try_write: impl FnMut(&[u8]) -> io::Result<usize>) -> usize {
    let attempts = std::iter::repeat_with(|| try_write(&[0; 1 << 16]));
    attempts.map_while(Result::ok).sum()
}

pub fn both_flavours() -> [Runtime; 2] {
    [current_thread(), workers(2)]
}

/// Runtimes whose pools [`hold_pool`] can fill.
pub fn with_one_pool_thread() -> [Runtime; 2] {
    [Builder::new_current_thread(), Builder::new_multi_thread()]
        .map(|mut builder| builder.worker_threads(2).max_blocking_threads(1).build().unwrap())
}

/// Occupies the current runtime's only pool thread until the result is dropped.
pub fn hold_pool() -> mpsc::Sender<()> {
    let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
    rt_core::spawn_blocking(move || start.send(()).map(|()| released.recv()));
    started.recv().unwrap();
    release
}

/// Polls once, and drops the future.
pub fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Makes the future afresh after every `Pending`, so that it is dropped wherever it can wait.
macro_rules! despite_cancelling {
    ($future:expr) => {
        loop {
            if let std::task::Poll::Ready(result) = crate::probes::poll_once($future) {
                break result.unwrap();
            }
        }
    };
}
pub(crate) use despite_cancelling;

/// How many times `operation` completes in a task before the budget makes it wait.
pub fn completions_in_one_poll(mut operation: impl FnMut() -> bool) -> usize {
    current_thread().block_on(async { (0..1000).take_while(|_| operation()).count() })
}

/// Waits for what nothing signals, and fails in place of hanging.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub fn kind<T: Debug>(result: io::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// A child that runs until the descriptor is closed.
#[cfg(unix)]
pub fn lingering(kill_on_drop: bool) -> (Child, OwnedFd) {
    let mut command = Command::new("cat");
    let mut child = command.stdin(Stdio::piped()).kill_on_drop(kill_on_drop).spawn().unwrap();
    let input = child.stdin.take().unwrap().into_owned_fd().unwrap();
    (child, input)
}

/// Running, or a zombie.
#[cfg(unix)]
pub fn exists(pid: u32) -> bool {
    // SAFETY: the call takes no pointer, and with 0 sends no signal.
    unsafe { libc::kill(pid as libc::pid_t, 0) == 0 }
}
