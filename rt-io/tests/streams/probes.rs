//! Streams that misbehave on purpose, and ways to drive and cancel futures.

use std::collections::VecDeque;
use std::io::{self, Cursor, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::pin::{Pin, pin};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rt_core::{Builder, Runtime};
use rt_io::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pub use futures::executor::block_on;

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

pub fn both_flavours() -> [Runtime; 2] {
    [current_thread(), Builder::new_multi_thread().worker_threads(2).build().unwrap()]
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

#[derive(Default)]
pub struct Woken(AtomicBool);

impl Woken {
    pub fn new() -> (Arc<Self>, Waker) {
        let woken = Arc::new(Self::default());
        (woken.clone(), woken.into())
    }

    pub fn get(&self) -> bool {
        self.0.load(SeqCst)
    }
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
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

/// The command that runs the calling test again in a process of its own, or `None` in that process.
pub fn own_process() -> Option<Command> {
    const MARK: &str = "RT_TEST_OWN_PROCESS";
    std::env::var_os(MARK).is_none().then(|| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        command.env(MARK, "1").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    })
}

/// Runs a test that changes or inspects the whole process.
pub fn alone(test: impl FnOnce()) {
    let Some(mut command) = own_process() else { return test() };
    let output = command.output().unwrap();
    let passed = String::from_utf8_lossy(&output.stdout).contains(" 1 passed");
    assert!(passed, "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
}

pub fn random_bytes(rng: &mut Rng, max_len: usize) -> Vec<u8> {
    (0..rng.usize(..=max_len)).map(|_| b"ab\r\n"[rng.usize(..4)]).collect()
}

pub fn random_seek(rng: &mut Rng) -> SeekFrom {
    match rng.u8(..10) {
        0 => SeekFrom::Current(i64::MIN),
        1..4 => SeekFrom::Start(rng.u64(..200)),
        4..6 => SeekFrom::End(rng.i64(-200..10)),
        _ => SeekFrom::Current(rng.i64(-40..40)),
    }
}

/// Bytes in memory that make every other call wait, and move only a few at a time.
pub struct Fitful {
    pub bytes: Cursor<Vec<u8>>,
    pub vectored: bool,
    /// How many bytes there were at the last flush.
    pub flushed: usize,
    rng: Rng,
    waited: bool,
    seek: Option<SeekFrom>,
}

impl Fitful {
    pub fn new(seed: u64, bytes: impl Into<Vec<u8>>) -> Self {
        let (bytes, rng) = (Cursor::new(bytes.into()), Rng::with_seed(seed));
        Self { bytes, vectored: seed.is_multiple_of(2), flushed: 0, rng, waited: false, seek: None }
    }

    /// The most bytes that this call may move.
    fn turn(&mut self, cx: &Context<'_>) -> Poll<usize> {
        self.waited = !self.waited;
        if self.waited {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(self.rng.usize(1..20))
    }
}

impl AsyncRead for Fitful {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let most = ready!(self.turn(cx)).min(buf.remaining());
        let count = self.bytes.read(buf.initialize_unfilled_to(most))?;
        buf.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Fitful {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.turn(cx).map(|most| self.bytes.write(&buf[..most.min(buf.len())]))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let taken =
            bufs.iter().filter(|buf| !buf.is_empty()).take(if self.vectored { 99 } else { 1 });
        self.poll_write(cx, &taken.flat_map(|buf| buf.to_vec()).collect::<Vec<_>>())
    }

    fn is_write_vectored(&self) -> bool {
        self.vectored
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.turn(cx));
        self.flushed = self.bytes.get_ref().len();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for Fitful {
    fn start_seek(mut self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        assert!(self.seek.replace(position).is_none(), "two seeks at once");
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        ready!(self.turn(cx));
        let position = self.seek.take().unwrap_or(SeekFrom::Current(0));
        Poll::Ready(self.bytes.seek(position))
    }
}

/// Each step is what one read gives, or what one write must start with and takes. Then it has ended.
pub struct Script(VecDeque<Result<&'static [u8], ErrorKind>>);

pub fn script<const N: usize>(steps: [Result<&'static [u8], ErrorKind>; N]) -> Script {
    Script(steps.into())
}

impl AsyncRead for Script {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        buf.put_slice(self.0.pop_front().unwrap_or(Ok(b""))?);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Script {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let expected = self.0.pop_front().unwrap_or(Ok(b""))?;
        assert!(buf.starts_with(expected));
        Poll::Ready(Ok(expected.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

/// A reader that is a closure.
pub struct ReadWith<F>(pub F);

impl<F: FnMut(&mut ReadBuf<'_>) -> io::Result<()> + Unpin> AsyncRead for ReadWith<F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready((self.0)(buf))
    }
}

#[track_caller]
pub fn kind<T: std::fmt::Debug>(result: io::Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}
