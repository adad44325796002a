//! Sockets, with both ends in one runtime, on loopback. An operation is a round trip, unless the
//! workload says otherwise.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use harness::{Row, Run, resident_bytes};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, spawn, yield_now};

use crate::runtime::in_task;

harness::subject!(|| {
    vec![
        Row::new("network/echo_one", |run| tcp_echo(run, 1, 64)),
        Row::new("network/echo_dozens", |run| tcp_echo(run, 48, 64)),
        Row::new("network/echo_four", |run| tcp_echo(run, 4, 64)).extra(),
        Row::new("network/echo_hundreds", |run| tcp_echo(run, 240, 64)).extra(),
        Row::new("network/echo_16_kib", |run| tcp_echo(run, 8, 16 << 10)).extra(),
        Row::new("network/unix_one", |run| unix_echo(run, 1)).extra(),
        Row::new("network/unix_dozens", |run| unix_echo(run, 48)).extra(),
        Row::new("network/udp_one", |run| udp_echo(run, 1)).extra(),
        Row::new("network/udp_dozens", |run| udp_echo(run, 48)).extra(),
        Row::new("network/shared_connection", shared_connection).extra(),
        Row::new("network/bulk", bulk).extra(),
        Row::new("network/accept", accept).extra(),
        Row::new("network/idle_connection", idle_connection).in_bytes().extra(),
    ]
});

const ANY_PORT: &str = "127.0.0.1:0";

/// One end of a conversation.
pub trait Client: Send + 'static {
    /// Does operation `number`, and checks its result.
    fn step(&mut self, number: u64) -> impl Future<Output = ()> + Send;
}

/// Runs each client in a task of its own for the whole run, as a server's would be, and returns the
/// wall time per operation after the warm-up.
pub async fn converse(run: Run, clients: Vec<impl Client>) -> f64 {
    // Sockets take longer than most workloads to spread over the workers.
    let start = Instant::now() + run.time / 2;
    let end = start + run.time;
    let mut tasks = JoinSet::new();
    for mut client in clients {
        tasks.spawn(async move {
            let (mut number, mut counted) = (0, 0u64);
            loop {
                client.step(number).await;
                number += 1;
                match Instant::now() {
                    now if now >= end => return (counted, client),
                    now => counted += u64::from(now >= start),
                }
            }
        });
    }
    let operations: u64 = tasks.join_all().await.iter().map(|(counted, _)| counted).sum();
    run.time.as_nanos() as f64 / operations.max(1) as f64
}

pub async fn tcp_pairs(count: u64) -> Vec<(TcpStream, TcpStream)> {
    let (listener, mut pairs) = (TcpListener::bind(ANY_PORT).await.unwrap(), Vec::new());
    for _ in 0..count {
        pairs.push(tcp_pair(&listener).await);
    }
    pairs
}

async fn tcp_pair(listener: &TcpListener) -> (TcpStream, TcpStream) {
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (server, _) = listener.accept().await.unwrap();
    for end in [&client, &server] {
        end.set_nodelay(true).unwrap();
        // A reset leaves no port in TIME_WAIT, where it would slow the next run.
        end.set_zero_linger().unwrap();
    }
    (client, server)
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

pub async fn echo(mut stream: impl Stream, room: usize) {
    let mut buf = vec![0; room];
    while let Ok(count @ 1..) = stream.read(&mut buf).await {
        let Ok(()) = stream.write_all(&buf[..count]).await else { break };
    }
}

/// A socket, the message that it sends, and room for the answer.
pub struct Asker<S>(S, Vec<u8>, Vec<u8>);

impl<S> Asker<S> {
    pub fn new(socket: S, bytes: usize) -> Self {
        Self(socket, vec![7; bytes], vec![0; 2 * bytes])
    }
}

impl<S: Stream> Client for Asker<S> {
    async fn step(&mut self, number: u64) {
        let Self(stream, message, answer) = self;
        message[..8].copy_from_slice(&number.to_le_bytes());
        stream.write_all(message).await.unwrap();
        let mut filled = 0;
        while filled < message.len() {
            let count = stream.read(&mut answer[filled..]).await.unwrap();
            assert_ne!(count, 0);
            filled += count;
        }
        assert!(answer[..filled] == message[..]);
    }
}

pub async fn stream_echo<S: Stream>(run: Run, pairs: Vec<(S, S)>, bytes: u64) -> f64 {
    let bytes = run.size(bytes) as usize;
    let serve = |(client, server)| {
        spawn(echo(server, 2 * bytes));
        Asker::new(client, bytes)
    };
    converse(run, pairs.into_iter().map(serve).collect()).await
}

fn tcp_echo(run: Run, connections: u64, bytes: u64) -> f64 {
    let pairs = tcp_pairs(run.size(connections));
    in_task(run, async move { stream_echo(run, pairs.await, bytes).await })
}

fn unix_echo(run: Run, connections: u64) -> f64 {
    let pairs = (0..run.size(connections)).map(|_| UnixStream::pair().unwrap());
    in_task(run, async move { stream_echo(run, pairs.collect(), 64).await })
}

struct UdpAsker(Asker<UdpSocket>);

impl Client for UdpAsker {
    async fn step(&mut self, number: u64) {
        let Asker(socket, message, answer) = &mut self.0;
        message[..8].copy_from_slice(&number.to_le_bytes());
        socket.send(message).await.unwrap();
        let count = socket.recv(answer).await.unwrap();
        assert!(answer[..count] == message[..]);
    }
}

fn udp_echo(run: Run, pairs: u64) -> f64 {
    in_task(run, async move {
        let mut clients = Vec::new();
        for _ in 0..run.size(pairs) {
            let server = UdpSocket::bind(ANY_PORT).await.unwrap();
            let client = UdpSocket::bind(ANY_PORT).await.unwrap();
            client.connect(server.local_addr().unwrap()).await.unwrap();
            clients.push(UdpAsker(Asker::new(client, run.size(64) as usize)));
            spawn(async move {
                let mut buf = [0; 1500];
                while let Ok((count, sender)) = server.recv_from(&mut buf).await {
                    server.send_to(&buf[..count], sender).await.unwrap();
                }
            });
        }
        converse(run, clients).await
    })
}

struct Borrower(mpsc::Sender<(u8, oneshot::Sender<u8>)>);

impl Client for Borrower {
    async fn step(&mut self, number: u64) {
        let (reply, answer) = oneshot::channel();
        self.0.send((number as u8, reply)).await.unwrap();
        assert_eq!(answer.await.unwrap(), number as u8);
    }
}

/// Tasks share one pipelined connection through the task that owns it, as with a database client.
fn shared_connection(run: Run) -> f64 {
    in_task(run, async move {
        let (mut stream, server) = tcp_pairs(1).await.remove(0);
        let (calls, mut inbox) = mpsc::channel(64);
        let borrowers = (0..run.size(16)).map(|_| Borrower(calls.clone())).collect();
        spawn(echo(server, 256));
        spawn(async move {
            let (mut replies, mut buf) = (VecDeque::new(), [0; 256]);
            loop {
                tokio::select! {
                    call = inbox.recv() => {
                        let Some((byte, reply)) = call else { break };
                        stream.write_u8(byte).await.unwrap();
                        replies.push_back(reply);
                    }
                    Ok(count) = stream.read(&mut buf) => for &byte in &buf[..count] {
                        replies.pop_front().unwrap().send(byte).unwrap();
                    }
                }
            }
        });
        converse(run, borrowers).await
    })
}

/// The reading end of an endless stream of numbered blocks.
struct Drain(TcpStream, Vec<u8>);

impl Client for Drain {
    async fn step(&mut self, number: u64) {
        self.0.read_exact(&mut self.1).await.unwrap();
        assert_eq!(self.1[..8], number.to_le_bytes());
    }
}

/// An operation is 64 KiB, one way, on one connection.
fn bulk(mut run: Run) -> f64 {
    // Congestion control takes tens of milliseconds to find its pace.
    run.time *= 8;
    in_task(run, async move {
        let (reader, mut writer) = tcp_pairs(1).await.remove(0);
        let mut block = vec![7; run.size(64 << 10) as usize];
        let drain = Drain(reader, block.clone());
        spawn(async move {
            for number in 0u64.. {
                block[..8].copy_from_slice(&number.to_le_bytes());
                let Ok(()) = writer.write_all(&block).await else { break };
            }
        });
        converse(run, vec![drain]).await
    })
}

struct Caller(std::net::SocketAddr);

impl Client for Caller {
    async fn step(&mut self, number: u64) {
        let mut stream = TcpStream::connect(self.0).await.unwrap();
        stream.set_zero_linger().unwrap();
        stream.write_u64(number).await.unwrap();
        assert_eq!(stream.read_u64().await.unwrap(), number);
    }
}

/// An operation is a connection's whole life: accepted, given a task, asked one thing, and closed.
fn accept(run: Run) -> f64 {
    in_task(run, async move {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let addr = listener.local_addr().unwrap();
        spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                spawn(echo(stream, 64));
            }
        });
        converse(run, (0..run.size(16)).map(|_| Caller(addr)).collect()).await
    })
}

/// The growth of the resident size for each of 10,000 sockets, with the task that waits to read it.
fn idle_connection(run: Run) -> f64 {
    in_task(run, async move {
        let (listener, waiting) = (TcpListener::bind(ANY_PORT).await.unwrap(), Arc::default());
        let open = async |sockets: u64, waiting: Arc<AtomicU64>| {
            while waiting.load(Relaxed) < sockets {
                let wanted = waiting.load(Relaxed) + 2;
                for mut end in <[_; 2]>::from(tcp_pair(&listener).await) {
                    let waiting = Arc::clone(&waiting);
                    spawn(async move {
                        waiting.fetch_add(1, Relaxed);
                        end.read(&mut [0]).await
                    });
                }
                while waiting.load(Relaxed) < wanted {
                    yield_now().await;
                }
            }
        };
        let (warm_up, sockets) = (200, 10_000);
        open(warm_up, Arc::clone(&waiting)).await;
        let before = resident_bytes();
        open(warm_up + sockets, waiting).await;
        ((resident_bytes() - before) as f64 / sockets as f64).round()
    })
}
