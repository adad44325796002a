//! Runtimes, connections and wakers for the tests.

use std::fmt::Debug;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};

use rt_core::{Builder, Runtime};
use rt_io::net::{TcpListener, TcpStream, UnixStream};

pub const ANY_PORT: &str = "127.0.0.1:0";

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

pub fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).build().unwrap()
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
pub fn assert_fails<T: Debug>(result: io::Result<T>, kind: io::ErrorKind) {
    assert_eq!(result.unwrap_err().kind(), kind);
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
    /// Polls `future`, which must wait, with a new probe.
    #[track_caller]
    pub fn pending<F: Future + ?Sized>(future: Pin<&mut F>) -> Arc<Self> {
        let probe = Arc::new(Self::default());
        let poll = future.poll(&mut Context::from_waker(&Waker::from(Arc::clone(&probe))));
        assert!(matches!(poll, Poll::Pending));
        probe
    }

    pub fn is_woken(&self) -> bool {
        self.0.load(SeqCst) > 0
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
pub fn refuse(socket: &impl std::os::fd::AsFd) -> io::Result<std::net::UdpSocket> {
    let deaf = std::net::UdpSocket::bind(ANY_PORT)?;
    deaf.connect(deaf.local_addr()?)?;
    socket2::SockRef::from(socket).connect(&deaf.local_addr()?.into())?;
    Ok(deaf)
}

pub async fn unix_pair() -> io::Result<(UnixStream, UnixStream)> {
    UnixStream::pair()
}

/// Calls `try_write` until there is no room, and returns how many bytes went.
pub fn fill(mut try_write: impl FnMut(&[u8]) -> io::Result<usize>) -> usize {
    let attempts = std::iter::repeat_with(|| try_write(&[0; 1 << 16]));
    attempts.map_while(Result::ok).sum()
}
