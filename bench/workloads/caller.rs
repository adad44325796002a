//! A TCP client that blocks, for a thread outside the runtime. It uses loopback only.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use harness::{Run, quantile};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;

/// The two ends of a connection: one that blocks, and one in the current runtime.
pub fn connection() -> (TcpStream, tokio::net::TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (far, _) = listener.accept().unwrap();
    near.set_nodelay(true).and(far.set_nodelay(true)).and(far.set_nonblocking(true)).unwrap();
    (near, tokio::net::TcpStream::from_std(far).unwrap())
}

/// Sends numbered requests to a task of its own, which must answer each with its number.
pub struct Caller {
    stream: TcpStream,
    number: u64,
}

impl Caller {
    /// Connects to a new task that answers with what `handler` makes of each number.
    pub fn to<F>(runtime: &Handle, handler: impl Fn(u64) -> F + Send + 'static) -> Self
    where
        F: Future<Output = u64> + Send,
    {
        let _entered = runtime.enter();
        let (stream, mut far) = connection();
        runtime.spawn(async move {
            // A buffer with room to spare tells the runtime that a read has drained the socket.
            let mut buffer = [0; 64];
            while let Ok(length @ 1..) = far.read(&mut buffer).await {
                let answer = handler(u64::from_be_bytes(buffer[..length].try_into().unwrap()));
                let Ok(()) = far.write_u64(answer.await).await else { break };
            }
        });
        Self { stream, number: 0 }
    }

    /// Connects to a new task that answers at once.
    pub fn to_echo(runtime: &Handle) -> Self {
        Self::to(runtime, std::future::ready)
    }

    pub fn send(&mut self) {
        self.number += 1;
        self.stream.write_all(&self.number.to_be_bytes()).unwrap();
    }

    /// Waits for the answer to the last request, and checks it.
    pub fn receive(&mut self) {
        let mut answer = [0; 8];
        self.stream.read_exact(&mut answer).unwrap();
        assert_eq!(u64::from_be_bytes(answer), self.number);
    }

    /// Makes one request, and returns how long it took.
    pub fn ping(&mut self) -> Duration {
        let start = Instant::now();
        self.send();
        self.receive();
        start.elapsed()
    }

    pub fn p99(&mut self, run: Run) -> f64 {
        p99(run, || _ = self.ping())
    }
}

/// The 99th percentile of requests with a pause after each, in nanoseconds. There are at least a
/// hundred, however slow they are.
pub fn p99(run: Run, mut request: impl FnMut()) -> f64 {
    let (pause, warm) = (run.size(400), Instant::now() + run.time / 5);
    let (mut waits, mut number) = (Vec::new(), 0);
    while Instant::now() < warm + run.time || waits.len() < 100 {
        let start = Instant::now();
        request();
        waits.extend((start >= warm).then(|| start.elapsed().as_nanos() as f64));
        number += 1;
        // Pauses vary, so that requests do not fall into step with the runtime's other work.
        thread::sleep(Duration::from_micros(pause / 2 + number * 7919 % pause));
    }
    quantile(waits, 0.99)
}
