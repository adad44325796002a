//! The shapes of network programs: fan-outs, proxies and split connections, all in one runtime.

use std::sync::Arc;

use futures::future::join_all;
use harness::{Row, Run};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::{broadcast, mpsc};
use tokio::task::{JoinSet, spawn};

use crate::runtime::{in_task, repeat};
use crate::sockets::{Client, converse, echo, stream_echo, tcp_pairs};

harness::subject!(|| vec![
    Row::new("servers/publish_to_8", |run| publish(run, 8)),
    Row::new("servers/publish_to_200", |run| publish(run, 200)),
    Row::new("servers/gather_by_join_all", |run| gather(run, false)),
    Row::new("servers/gather_by_tasks", |run| gather(run, true)),
    Row::new("servers/proxy_one", |run| proxy(run, 1, 64)),
    Row::new("servers/proxy_dozens", |run| proxy(run, 24, 64)),
    Row::new("servers/proxy_32_kib", |run| proxy(run, 4, 32 << 10)),
    Row::new("servers/split_lines", split_lines),
    Row::new("servers/upload_1_mib", upload),
    Row::new("servers/few_busy_among_2000", few_among_idle),
    Row::new("servers/lookup_literal", repeat(100, lookup_literal)),
]);

/// Sends a message to every subscriber, and waits until all have read it from their sockets.
struct Publisher {
    topic: broadcast::Sender<Arc<[u8]>>,
    receipts: mpsc::UnboundedReceiver<u64>,
}

impl Client for Publisher {
    async fn step(&mut self, number: u64) {
        for _ in 0..self.topic.send(number.to_be_bytes().into()).unwrap() {
            assert_eq!(self.receipts.recv().await, Some(number));
        }
    }
}

/// Per message and subscriber.
fn publish(mut run: Run, subscribers: u64) -> f64 {
    // One message to hundreds takes a millisecond, and only whole messages are counted.
    run.time *= 3;
    let subscribers = run.size(subscribers);
    in_task(run, async move {
        let (topic, (receipt, receipts)) = (broadcast::Sender::new(16), mpsc::unbounded_channel());
        for (mut client, mut server) in tcp_pairs(subscribers).await {
            let (mut messages, receipt) = (topic.subscribe(), receipt.clone());
            spawn(async move {
                while let Ok::<Arc<[u8]>, _>(message) = messages.recv().await {
                    server.write_all(&message).await.unwrap();
                }
            });
            spawn(async move {
                while let Ok(number) = client.read_u64().await {
                    receipt.send(number).unwrap();
                }
            });
        }
        converse(run, vec![Publisher { topic, receipts }]).await / subscribers as f64
    })
}

/// Asks every backend at once, and waits for all of them.
struct Gatherer {
    backends: Vec<TcpStream>,
    in_tasks: bool,
}

impl Client for Gatherer {
    async fn step(&mut self, number: u64) {
        let ask = |mut backend: TcpStream| async move {
            backend.write_u64(number).await.unwrap();
            assert_eq!(backend.read_u64().await.unwrap(), number);
            backend
        };
        let questions = self.backends.drain(..).map(ask);
        self.backends = match self.in_tasks {
            true => JoinSet::from_iter(questions).join_all().await,
            false => join_all(questions).await,
        };
    }
}

async fn echo_servers(count: u64, room: usize) -> Vec<TcpStream> {
    let serve = |(client, server)| (spawn(echo(server, room)), client).1;
    tcp_pairs(count).await.into_iter().map(serve).collect()
}

/// Per backend.
fn gather(run: Run, in_tasks: bool) -> f64 {
    let count = run.size(16);
    in_task(run, async move {
        let backends = echo_servers(count, 64).await;
        converse(run, vec![Gatherer { backends, in_tasks }]).await / count as f64
    })
}

/// Per round trip, through a task that copies both ways.
fn proxy(run: Run, connections: u64, bytes: u64) -> f64 {
    in_task(run, async move {
        let mut ends = Vec::new();
        let (fronts, backs) = (tcp_pairs(connections).await, tcp_pairs(connections).await);
        for ((client, mut front), (mut back, server)) in fronts.into_iter().zip(backs) {
            spawn(async move { copy_bidirectional(&mut front, &mut back).await });
            ends.push((client, server));
        }
        stream_echo(run, ends, bytes).await
    })
}

struct Talker(BufReader<TcpStream>);

impl Client for Talker {
    async fn step(&mut self, number: u64) {
        let (line, mut answer) = (format!("GET key:{number}\n"), String::new());
        self.0.write_all(line.as_bytes()).await.unwrap();
        self.0.read_line(&mut answer).await.unwrap();
        assert_eq!(answer, line);
    }
}

/// Per round trip, where a connection has a task that reads and a task that writes.
fn split_lines(run: Run) -> f64 {
    let serve = |(client, server): (TcpStream, TcpStream)| {
        let ((reader, mut writer), (outbox, mut queued)) = (server.into_split(), mpsc::channel(8));
        spawn(async move {
            let mut lines = BufReader::new(reader).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                outbox.send(line + "\n").await.unwrap();
            }
        });
        spawn(async move {
            while let Some(line) = queued.recv().await {
                writer.write_all(line.as_bytes()).await.unwrap();
            }
        });
        Talker(BufReader::new(client))
    };
    in_task(run, async move {
        converse(run, tcp_pairs(run.size(24)).await.into_iter().map(serve).collect()).await
    })
}

struct Uploader(TcpStream, Vec<u8>);

impl Client for Uploader {
    async fn step(&mut self, number: u64) {
        self.1[0] = number as u8;
        self.0.write_all(&self.1).await.unwrap();
        assert_eq!(self.0.read_u8().await.unwrap(), number as u8);
    }
}

/// Per body, on four connections.
fn upload(mut run: Run) -> f64 {
    run.time *= 2;
    let body = vec![7; run.size(1 << 20) as usize];
    let serve = move |(client, mut server): (TcpStream, TcpStream)| {
        let mut room = body.clone();
        spawn(async move {
            while server.read_exact(&mut room).await.is_ok() {
                server.write_u8(room[0]).await.unwrap();
            }
        });
        Uploader(client, body.clone())
    };
    in_task(
        run,
        async move { converse(run, tcp_pairs(4).await.into_iter().map(serve).collect()).await },
    )
}

/// Per round trip on four connections, while many others wait.
fn few_among_idle(run: Run) -> f64 {
    in_task(run, async move {
        let _idle = echo_servers(run.size(1000), 64).await;
        stream_echo(run, tcp_pairs(4).await, 64).await
    })
}

async fn lookup_literal(lookups: u64) -> u64 {
    for _ in 0..lookups {
        let mut addresses = lookup_host(std::hint::black_box("127.0.0.1:80")).await.unwrap();
        assert_eq!(addresses.next().unwrap().port(), 80);
    }
    lookups
}
