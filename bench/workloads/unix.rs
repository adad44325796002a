//! Signals, pipes, child processes, standard streams and raw descriptors.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use harness::{Row, Run, redirected, signal_self};
use tokio::io::unix::AsyncFd;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::pipe;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::spawn;

use crate::runtime::{in_task, join, repeat};
use crate::sockets::{Asker, Client, converse, stream_echo};

harness::subject!(|| vec![
    Row::new("unix/signal", |run| signals(run, 1)),
    Row::new("unix/signal_to_100", |run| signals(run, 100)),
    Row::new("unix/signal_listener", repeat(100, listeners)),
    Row::new("unix/pipe_echo", pipe_echo),
    Row::new("unix/pipe_bulk", repeat(64, pipe_bulk)),
    Row::new("unix/async_fd_echo", async_fd_echo),
    Row::new("unix/stdout_lines", |run| {
        redirected(1, File::create("/dev/null").unwrap(), || repeat(100, print_lines)(run))
    }),
    Row::new("unix/stdin_8_kib", |run| {
        redirected(0, File::open("/dev/zero").unwrap(), || repeat(100, read_input)(run))
    }),
    Row::new("process/status", repeat(1, statuses)),
    Row::new("process/status_of_16", repeat(16, statuses)),
    Row::new("process/output", repeat(1, output)),
    Row::new("process/cat_echo", cat_echo),
]);

/// Per signal, until every listener has it.
fn signals(run: Run, listeners: u64) -> f64 {
    let kind = SignalKind::user_defined1();
    struct Listeners(SignalKind, Vec<tokio::signal::unix::Signal>);
    impl Client for Listeners {
        async fn step(&mut self, _: u64) {
            signal_self(self.0.as_raw_value());
            for listener in &mut self.1 {
                listener.recv().await.unwrap();
            }
        }
    }
    in_task(run, async move {
        let listeners = (0..run.size(listeners)).map(|_| signal(kind).unwrap()).collect();
        converse(run, vec![Listeners(kind, listeners)]).await
    })
}

/// `ctrl_c()` in a `select!` loop makes and drops a listener at each turn.
async fn listeners(turns: u64) -> u64 {
    for _ in 0..turns {
        tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => panic!("interrupted"),
            () = std::future::ready(()) => {}
        }
    }
    turns
}

/// Per round trip.
fn pipe_echo(run: Run) -> f64 {
    in_task(run, async move {
        let ((ask, asked), (answer, answered)) = (pipe().unwrap(), pipe().unwrap());
        stream_echo(run, vec![(io::join(answered, ask), io::join(asked, answer))], 64).await
    })
}

/// Per 16 KiB.
async fn pipe_bulk(chunks: u64) -> u64 {
    const CHUNK: u64 = 16 << 10;
    let (mut sender, mut receiver) = pipe().unwrap();
    spawn(async move {
        let chunk = vec![7; CHUNK as usize];
        for _ in 0..chunks {
            sender.write_all(&chunk).await.unwrap();
        }
    });
    assert_eq!(io::copy(&mut receiver, &mut io::sink()).await.unwrap(), chunks * CHUNK);
    chunks
}

struct Raw(AsyncFd<UnixStream>);

impl Raw {
    #[allow(deprecated, reason = "what replaces `AsyncFd::new` is unsafe")]
    fn new(socket: UnixStream) -> Self {
        socket.set_nonblocking(true).unwrap();
        Self(AsyncFd::new(socket).unwrap())
    }

    async fn receive(&self) -> Option<u8> {
        let mut byte = [0];
        loop {
            let mut ready = self.0.readable().await.ok()?;
            if let Ok(count) = ready.try_io(|fd| fd.get_ref().read(&mut byte)) {
                return (count.ok()? == 1).then_some(byte[0]);
            }
        }
    }

    fn send(&self, byte: u8) {
        self.0.get_ref().write_all(&[byte]).unwrap();
    }
}

impl Client for Raw {
    async fn step(&mut self, number: u64) {
        self.send(number as u8);
        assert_eq!(self.receive().await, Some(number as u8));
    }
}

/// Per round trip.
fn async_fd_echo(run: Run) -> f64 {
    in_task(run, async move {
        let [client, server] = <[_; 2]>::from(UnixStream::pair().unwrap()).map(Raw::new);
        spawn(async move {
            while let Some(byte) = server.receive().await {
                server.send(byte);
            }
        });
        converse(run, vec![client]).await
    })
}

async fn print_lines(lines: u64) -> u64 {
    let mut stdout = io::stdout();
    for _ in 0..lines {
        stdout.write_all(b"a line of a log, as long as most are\n").await.unwrap();
    }
    stdout.flush().await.unwrap();
    lines
}

async fn read_input(reads: u64) -> u64 {
    let (mut stdin, mut buf) = (io::stdin(), vec![0; 8 << 10]);
    for _ in 0..reads {
        buf[0] = 7;
        stdin.read_exact(&mut buf).await.unwrap();
        assert_eq!(buf[0], 0);
    }
    reads
}

/// Per child, with `children` at once.
async fn statuses(children: u64) -> u64 {
    let child =
        |_| spawn(async { u64::from(Command::new("true").status().await.unwrap().success()) });
    assert_eq!(join((0..children).map(child).collect()).await, children);
    children
}

async fn output(children: u64) -> u64 {
    for _ in 0..children {
        assert_eq!(Command::new("echo").arg("hello").output().await.unwrap().stdout, b"hello\n");
    }
    children
}

/// Per round trip through a child's input and output.
fn cat_echo(run: Run) -> f64 {
    in_task(run, async move {
        let mut cat = Command::new("cat");
        let mut cat = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let ends = io::join(cat.stdout.take().unwrap(), cat.stdin.take().unwrap());
        let cost = converse(run, vec![Asker::new(ends, 64)]).await;
        assert!(cat.wait().await.unwrap().success());
        cost
    })
}
