//! Channels with one receiver.

use std::hint::black_box;
use std::thread;

use harness::{Row, Run};
use tokio::spawn;
use tokio::sync::{mpsc, oneshot};

use crate::runtime::{in_task, join, sum_below};

harness::subject!(rows);

fn rows() -> Vec<Row> {
    let mut rows = vec![
        Row::new("sync/unbounded", unbounded::<u64>),
        Row::new("sync/request_reply", |run| request_reply(run, 1)),
        Row::new("sync/oneshot", oneshot_ready::<u64>),
    ];
    let shapes = [
        ("one_to_one", Shape(1, 1024)),
        ("many_to_one", Shape(8, 256)),
        ("capacity_2", Shape(1, 2)),
    ];
    for (name, shape) in shapes {
        let ours = move |run| bounded::<u64>(run, shape);
        rows.extend([
            Row::new(format!("sync/mpsc_{name}"), ours),
            Row::new(format!("kanal/{name}"), ours)
                .versus(move |run| on_kanal::<u64>(run, shape))
                .at_least(1.0),
            Row::new(format!("crossfire/{name}"), ours)
                .versus(move |run| on_crossfire::<u64>(run, shape))
                .at_least(1.0),
        ]);
    }
    let large = |run| bounded::<[u64; 128]>(run, Shape(1, 128));
    rows.extend([
        Row::new("kanal/1_kib", large).versus(|run| on_kanal::<[u64; 128]>(run, Shape(1, 128))),
        Row::new("crossfire/1_kib", large)
            .versus(|run| on_crossfire::<[u64; 128]>(run, Shape(1, 128))),
    ]);
    let extras = [
        Row::new("sync/mpsc_capacity_1", |run| bounded::<u64>(run, Shape(1, 1))),
        Row::new("sync/mpsc_capacity_million", |run| bounded::<u64>(run, Shape(4, 1_000_000))),
        Row::new("sync/mpsc_100_senders", |run| bounded::<u64>(run, Shape(100, 16))),
        Row::new("sync/mpsc_10000_senders", |run| bounded::<u64>(run, Shape(10_000, 1024))),
        Row::new("sync/mpsc_0_bytes", |run| bounded::<()>(run, Shape(1, 128))),
        Row::new("sync/mpsc_256_bytes", |run| bounded::<[u64; 32]>(run, Shape(1, 128))),
        Row::new("sync/mpsc_4096_bytes", |run| bounded::<[u64; 512]>(run, Shape(1, 128))),
        Row::new("sync/mpsc_boxed_1_kib", |run| bounded::<Vec<u64>>(run, Shape(4, 128))),
        Row::new("sync/unbounded_1_kib", unbounded::<[u64; 128]>),
        Row::new("sync/oneshot_1_kib", oneshot_ready::<[u64; 128]>),
        Row::new("sync/mpsc_try_send", try_send),
        Row::new("sync/mpsc_clone_sender", clone_sender),
        Row::new("sync/mpsc_permits_batches", permits_and_batches),
        Row::new("sync/mpsc_create", create),
        Row::new("sync/mpsc_from_thread", |run| from_threads(run, 1)),
        Row::new("sync/mpsc_from_4_threads", |run| from_threads(run, 4)),
        Row::new("sync/mpsc_to_thread", to_thread),
        Row::new("sync/request_reply_32_clients", |run| request_reply(run, 32)),
    ];
    rows.extend(extras.map(Row::extra));
    rows
}

/// The number of senders, and the capacity.
#[derive(Clone, Copy)]
struct Shape(u64, u64);

trait Payload: Send + Unpin + 'static {
    fn new(number: u64) -> Self;
    fn number(&self) -> u64;
}

impl Payload for () {
    fn new(_: u64) {}

    fn number(&self) -> u64 {
        1
    }
}

impl Payload for u64 {
    fn new(number: u64) -> Self {
        number
    }

    fn number(&self) -> u64 {
        *self
    }
}

impl<const N: usize> Payload for [u64; N] {
    fn new(number: u64) -> Self {
        [number; N]
    }

    fn number(&self) -> u64 {
        black_box(self)[N - 1]
    }
}

impl Payload for Vec<u64> {
    fn new(number: u64) -> Self {
        vec![number; 128]
    }

    fn number(&self) -> u64 {
        black_box(self)[127]
    }
}

/// Defines a workload in which tasks send numbered messages to one that adds them up.
macro_rules! pipe {
    ($name:ident, $channel:path, |$rx:ident| $receive:expr) => {
        fn $name<P: Payload>(run: Run, Shape(senders, capacity): Shape) -> f64 {
            let each = run.size((40_000 / senders).max(20));
            let expected = senders * (0..each).map(|n| P::new(n).number()).sum::<u64>();
            let round = move || async move {
                #[allow(unused_mut)]
                let (tx, mut $rx) = $channel(capacity as usize);
                for tx in std::iter::repeat_n(tx, senders as usize) {
                    spawn(async move {
                        for n in 0..each {
                            assert!(tx.send(P::new(n)).await.is_ok());
                        }
                    });
                }
                let mut sum = 0;
                while let Some(message) = $receive {
                    sum += P::number(&message);
                }
                assert_eq!(sum, expected);
                senders * each
            };
            in_task(run, run.wall(round))
        }
    };
}

pipe!(bounded, mpsc::channel::<P>, |rx| rx.recv().await);
pipe!(on_kanal, kanal::bounded_async::<P>, |rx| rx.recv().await.ok());
pipe!(on_crossfire, crossfire::mpsc::bounded_async::<P>, |rx| rx.recv().await.ok());

/// Receives to the end, and checks that `senders` each sent the numbers below `each`.
macro_rules! drain {
    ($receive:expr, $senders:expr, $each:expr) => {{
        let mut sum = 0;
        while let Some(n) = $receive {
            sum += n;
        }
        assert_eq!(sum, $senders * sum_below($each));
        $senders * $each
    }};
}
pub(crate) use drain;

fn unbounded<P: Payload>(run: Run) -> f64 {
    let messages = run.size(40_000);
    let round = move || async move {
        let (tx, mut rx) = mpsc::unbounded_channel();
        spawn(async move { (0..messages).for_each(|n| assert!(tx.send(P::new(n)).is_ok())) });
        drain!(rx.recv().await.as_ref().map(P::number), 1, messages)
    };
    in_task(run, run.wall(round))
}

fn permits_and_batches(run: Run) -> f64 {
    let messages = run.size(40_000);
    let round = move || async move {
        let (tx, mut rx) = mpsc::channel(128);
        spawn(async move {
            for n in 0..messages {
                tx.reserve().await.unwrap().send(n);
            }
        });
        let mut batch = Vec::new();
        drain!(
            (rx.recv_many(&mut batch, 32).await > 0).then(|| batch.drain(..).sum::<u64>()),
            1,
            messages
        )
    };
    in_task(run, run.wall(round))
}

/// A channel's whole life, for one message.
fn create(run: Run) -> f64 {
    let channels = run.size(1000);
    let round = move || async move {
        for n in 0..channels {
            let (tx, mut rx) = black_box(mpsc::channel(32));
            tx.send(n).await.unwrap();
            assert_eq!(rx.recv().await, Some(n));
        }
        channels
    };
    in_task(run, run.wall(round))
}

/// A sender for each message, as when each request's task has one.
fn clone_sender(run: Run) -> f64 {
    let round = || async {
        let (tx, mut rx) = mpsc::channel(32);
        for n in 0..1000 {
            tx.clone().send(n).await.unwrap();
            assert_eq!(rx.recv().await, Some(n));
        }
        1000
    };
    in_task(run, run.wall(round))
}

/// Fills a channel until it refuses, and empties it.
fn try_send(run: Run) -> f64 {
    let capacity = run.size(1000);
    let round = move || async move {
        let (tx, mut rx) = mpsc::channel(capacity as usize);
        (0..).take_while(|&n: &u64| tx.try_send(n).is_ok()).for_each(drop);
        drain!(rx.try_recv().ok(), 1, capacity)
    };
    in_task(run, run.wall(round))
}

fn from_threads(run: Run, threads: u64) -> f64 {
    let each = run.size(100_000 / threads);
    let round = move || async move {
        let (tx, mut rx) = mpsc::channel(1024);
        for tx in std::iter::repeat_n(tx, threads as usize) {
            thread::spawn(move || (0..each).for_each(|n| tx.blocking_send(n).unwrap()));
        }
        drain!(rx.recv().await, threads, each)
    };
    in_task(run, run.wall(round))
}

fn to_thread(run: Run) -> f64 {
    let messages = run.size(100_000);
    let round = move || async move {
        let ((tx, mut rx), (done, received)) = (mpsc::channel(1024), oneshot::channel());
        thread::spawn(move || done.send(drain!(rx.blocking_recv(), 1, messages)));
        for n in 0..messages {
            tx.send(n).await.unwrap();
        }
        drop(tx);
        received.await.unwrap()
    };
    in_task(run, run.wall(round))
}

fn request_reply(run: Run, clients: u64) -> f64 {
    let each = run.size(10_000 / clients);
    let round = move || async move {
        let (tx, mut rx) = mpsc::channel::<(u64, oneshot::Sender<u64>)>(64);
        spawn(async move {
            while let Some((n, reply)) = rx.recv().await {
                reply.send(n + 1).unwrap();
            }
        });
        let client = |tx: mpsc::Sender<_>| async move {
            for n in 0..each {
                let (reply, answer) = oneshot::channel();
                tx.send((n, reply)).await.unwrap();
                assert_eq!(answer.await, Ok(n + 1));
            }
            each
        };
        join(std::iter::repeat_n(tx, clients as usize).map(client).map(spawn).collect()).await
    };
    in_task(run, run.wall(round))
}

fn oneshot_ready<P: Payload>(run: Run) -> f64 {
    let messages = run.size(1000);
    let round = move || async move {
        for n in 0..messages {
            let (tx, rx) = black_box(oneshot::channel());
            assert!(tx.send(P::new(n)).is_ok());
            assert_eq!(rx.await.unwrap().number(), n);
        }
        messages
    };
    in_task(run, run.wall(round))
}
