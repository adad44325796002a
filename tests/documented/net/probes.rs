//! Connections, wakers and assertions for the tests.

use std::fmt::Debug;
use std::io::{ErrorKind, Result};
#[cfg(unix)]
use std::os::fd::AsRawFd;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use tokio::net::{TcpListener, TcpStream};

pub const ANY_PORT: &str = "127.0.0.1:0";

/// A client, and the socket that was accepted for it.
pub async fn tcp_pair() -> Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    let client = TcpStream::connect(listener.local_addr()?).await?;
    Ok((client, listener.accept().await?.0))
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind) {
    assert_eq!(result.unwrap_err().kind(), kind);
}

pub fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Calls `try_write` until there is no room, and returns how many bytes went.
pub fn fill(mut try_write: impl FnMut(&[u8]) -> Result<usize>) -> usize {
    std::iter::from_fn(|| try_write(&[0; 4096]).ok()).sum()
}

#[cfg(unix)]
pub fn is_nonblocking(fd: &impl AsRawFd) -> bool {
    // SAFETY: this command takes no pointer.
    unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_GETFL) & libc::O_NONBLOCK != 0 }
}

/// Windows cannot be asked, so this makes a call that would wait. Nothing must be about to arrive.
#[cfg(windows)]
pub fn is_nonblocking(socket: &impl std::os::windows::io::AsSocket) -> bool {
    let socket = socket2::SockRef::from(socket);
    let peeked = socket.peek(&mut [std::mem::MaybeUninit::uninit()]).map(drop);
    let blocked = |result: Result<()>| result.is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
    blocked(peeked) || blocked(socket.accept().map(drop))
}

/// The count for a message of which only `fitted` bytes did. Windows gives an error in its place.
pub fn cut_short(result: Result<usize>, fitted: usize) -> Result<usize> {
    const WSAEMSGSIZE: i32 = 10040;
    if cfg!(windows) {
        assert_eq!(result.unwrap_err().raw_os_error(), Some(WSAEMSGSIZE));
        return Ok(fitted);
    }
    result
}

/// A waker that tells whether it was woken.
#[derive(Default)]
pub struct Probe(AtomicBool);

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Probe {
    /// Calls `poll`, which must wait, with a new probe.
    #[track_caller]
    pub fn left_by<T>(poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Arc<Self> {
        let probe = Arc::new(Self::default());
        assert!(poll(&mut Context::from_waker(&probe.clone().into())).is_pending());
        probe
    }

    #[track_caller]
    pub fn pending(future: Pin<&mut impl Future>) -> Arc<Self> {
        Self::left_by(|cx| future.poll(cx))
    }

    pub fn is_woken(&self) -> bool {
        self.0.load(SeqCst)
    }

    pub async fn woken(&self) {
        while !self.is_woken() {
            tokio::task::yield_now().await;
        }
    }
}
