//! Places to run a test in, and ways to watch a future.

use std::future::poll_fn;
use std::pin::Pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use rt::runtime::{Builder, Runtime};

/// What each poll of a task may spend.
pub const BUDGET: usize = 128;

#[cfg(unix)]
pub type BlockingSocket = std::os::unix::net::UnixStream;
#[cfg(windows)]
pub type BlockingSocket = std::net::TcpStream;

#[cfg(unix)]
pub type Socket = rt::net::UnixStream;
#[cfg(windows)]
pub type Socket = rt::net::TcpStream;

/// Two ends of a stream, which block.
#[cfg(unix)]
pub fn blocking_pair() -> (BlockingSocket, BlockingSocket) {
    BlockingSocket::pair().unwrap()
}

#[cfg(windows)]
pub fn blocking_pair() -> (BlockingSocket, BlockingSocket) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ends = (
        BlockingSocket::connect(listener.local_addr().unwrap()).unwrap(),
        listener.accept().unwrap().0,
    );
    ends.0.set_nodelay(true).and(ends.1.set_nodelay(true)).unwrap();
    ends
}

pub fn register(socket: BlockingSocket) -> Socket {
    socket.set_nonblocking(true).unwrap();
    Socket::from_std(socket).unwrap()
}

pub fn socket_pair() -> (Socket, Socket) {
    let (one, other) = blocking_pair();
    (register(one), register(other))
}

/// A child process that runs until its input is closed.
pub fn child_that_reads() -> rt::process::Child {
    let mut command = rt::process::Command::new(if cfg!(windows) { "cmd" } else { "cat" });
    command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap()
}

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

pub fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).build().unwrap()
}

/// A runtime of each flavour on which tasks share one thread, so that one can starve another.
pub fn one_thread_runtimes() -> [Runtime; 2] {
    [current_thread(), workers(1)]
}

/// Runs `test` on each flavour, as `block_on`'s future and as a task.
pub fn everywhere<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    for runtime in one_thread_runtimes() {
        runtime.block_on(test());
        runtime.block_on(runtime.spawn(test())).unwrap();
    }
}

/// Runs `test` under a paused clock, as `block_on`'s future and as a task.
pub fn paused<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    let runtime = Builder::new_current_thread().start_paused(true).build().unwrap();
    runtime.block_on(test());
    runtime.block_on(runtime.spawn(test())).unwrap();
}

pub async fn poll_once<F: Future>(mut future: Pin<&mut F>) -> Poll<F::Output> {
    poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await
}

/// Starts a poll that has the whole budget, on a runtime whose tasks share one thread. A yield alone
/// would not do: after spending its budget, a task is rationed until it has waited.
pub async fn renew_budget() {
    rt::task::yield_now().await;
    let mut has_waited = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        let waker = cx.waker().clone();
        rt::spawn(async { waker.wake() });
        Poll::Pending
    })
    .await;
}

/// Spends budget until `left` units remain, counting from a fresh poll.
pub async fn leave_budget(left: usize) {
    renew_budget().await;
    for _ in left..BUDGET {
        rt::task::coop::consume_budget().await;
    }
}

/// Always has work, and waits only when the budget makes it.
pub async fn busy() {
    loop {
        rt::task::coop::consume_budget().await;
    }
}

/// A list of events in the order that they happened.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<&'static str>>>);

impl Log {
    pub fn note(&self, event: &'static str) {
        self.0.lock().unwrap().push(event);
    }

    /// A value that notes `event` when it is dropped.
    pub fn on_drop(&self, event: &'static str) -> NoteOnDrop {
        NoteOnDrop(self.clone(), event)
    }

    /// A future that never ends, and notes `event` when it is dropped, polled or not.
    pub fn pending(&self, event: &'static str) -> impl Future<Output = ()> + use<> {
        let note = self.on_drop(event);
        async move {
            let _note = note;
            std::future::pending().await
        }
    }

    pub fn events(&self) -> String {
        self.0.lock().unwrap().join(", ")
    }
}

pub struct NoteOnDrop(Log, &'static str);

impl Drop for NoteOnDrop {
    fn drop(&mut self) {
        self.0.note(self.1);
    }
}

/// Awaitable through `IntoFuture` only.
pub struct Later<T>(pub T);

impl<T> IntoFuture for Later<T> {
    type Output = T;
    type IntoFuture = std::future::Ready<T>;

    fn into_future(self) -> Self::IntoFuture {
        std::future::ready(self.0)
    }
}
