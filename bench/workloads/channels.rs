//! Channels.

use std::hint::black_box;
use std::thread;

use harness::{Row, Run};
use tokio::spawn;
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio::task::JoinHandle;

use crate::runtime::{in_task, sum_below};

harness::subject!(rows);

fn rows() -> Vec<Row> {
    let mut rows = vec![
        Row::new("sync/unbounded", unbounded),
        Row::new("sync/request_reply", |run| request_reply(run, 1)),
        Row::new("sync/oneshot", oneshot_ready),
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
            Row::new(format!("kanal/{name}"), ours).versus(move |run| on_kanal::<u64>(run, shape)),
            Row::new(format!("crossfire/{name}"), ours)
                .versus(move |run| on_crossfire::<u64>(run, shape)),
        ]);
    }
    let extras = [
        Row::new("sync/mpsc_capacity_1", |run| bounded::<u64>(run, Shape(1, 1))),
        Row::new("sync/mpsc_capacity_million", |run| bounded::<u64>(run, Shape(4, 1_000_000))),
        Row::new("sync/mpsc_100_senders", |run| bounded::<u64>(run, Shape(100, 16))),
        Row::new("sync/mpsc_10000_senders", |run| bounded::<u64>(run, Shape(10_000, 1024))),
        Row::new("sync/mpsc_0_bytes", |run| bounded::<()>(run, Shape(1, 128))),
        Row::new("sync/mpsc_256_bytes", |run| bounded::<[u64; 32]>(run, Shape(1, 128))),
        Row::new("sync/mpsc_4096_bytes", |run| bounded::<[u64; 512]>(run, Shape(1, 128))),
        Row::new("sync/mpsc_permits_batches", permits_and_batches),
        Row::new("sync/mpsc_create", create),
        Row::new("sync/mpsc_from_thread", |run| from_threads(run, 1)),
        Row::new("sync/mpsc_from_4_threads", |run| from_threads(run, 4)),
        Row::new("sync/mpsc_to_thread", to_thread),
        Row::new("sync/request_reply_32_clients", |run| request_reply(run, 32)),
        Row::new("sync/broadcast_1", |run| fan_out(run, 1, 64)),
        Row::new("sync/broadcast_100", |run| fan_out(run, 100, 64)),
        Row::new("sync/broadcast_100_in_step", |run| fan_out(run, 100, 1)),
        Row::new("sync/broadcast_lagging", broadcast_lagging),
        Row::new("sync/watch_1", |run| watchers(run, 1)),
        Row::new("sync/watch_100", |run| watchers(run, 100)),
        Row::new("sync/watch_send_borrow", watch_send_borrow),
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

fn unbounded(run: Run) -> f64 {
    let messages = run.size(40_000);
    let round = move || async move {
        let (tx, mut rx) = mpsc::unbounded_channel();
        spawn(async move { (0..messages).for_each(|n| tx.send(n).unwrap()) });
        drain!(rx.recv().await, 1, messages)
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
        };
        join(std::iter::repeat_n(tx, clients as usize).map(client).map(spawn).collect()).await;
        clients * each
    };
    in_task(run, run.wall(round))
}

fn oneshot_ready(run: Run) -> f64 {
    let messages = run.size(1000);
    let round = move || async move {
        for n in 0..messages {
            let (tx, rx) = black_box(oneshot::channel());
            tx.send(n).unwrap();
            assert_eq!(rx.await, Ok(n));
        }
        messages
    };
    in_task(run, run.wall(round))
}

async fn join(tasks: Vec<JoinHandle<()>>) {
    for task in tasks {
        task.await.unwrap();
    }
}

/// The sender yields after each `burst`. The cost is per message and receiver.
fn fan_out(run: Run, receivers: u64, burst: u64) -> f64 {
    let messages = run.size(40_000 / receivers);
    let round = move || async move {
        let tx = broadcast::Sender::new(messages as usize);
        let follow = |mut rx: broadcast::Receiver<u64>| async move {
            let _ = drain!(rx.recv().await.ok(), 1, messages);
        };
        let followers = join((0..receivers).map(|_| spawn(follow(tx.subscribe()))).collect());
        for n in 0..messages {
            tx.send(n).unwrap();
            if n % burst == 0 {
                tokio::task::yield_now().await;
            }
        }
        drop(tx);
        followers.await;
        messages * receivers
    };
    in_task(run, run.wall(round))
}

/// Every send evicts a message.
fn broadcast_lagging(run: Run) -> f64 {
    let messages = run.size(10_000);
    let round = move || async move {
        let (tx, mut rx) = broadcast::channel(16);
        (0..messages).for_each(|n| assert_eq!(tx.send(n).unwrap(), 1));
        assert_eq!(rx.recv().await, Err(broadcast::error::RecvError::Lagged(messages - 16)));
        messages
    };
    in_task(run, run.wall(round))
}

/// Every watcher sees every value, and the last to do so says that the next may come.
fn watchers(run: Run, watchers: u64) -> f64 {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    let values = run.size(10_000 / watchers);
    let round = move || async move {
        let ((tx, rx), (seen, mut all_seen)) = (watch::channel(0), watch::channel(0));
        let sightings = Arc::new(AtomicU64::new(0));
        let follow = |mut rx: watch::Receiver<u64>| {
            let (seen, sightings) = (seen.clone(), sightings.clone());
            async move {
                while rx.changed().await.is_ok() {
                    let value = *rx.borrow_and_update();
                    if sightings.fetch_add(1, Relaxed) + 1 == value * watchers {
                        seen.send(value).unwrap();
                    }
                }
            }
        };
        let followers =
            join(std::iter::repeat_n(rx, watchers as usize).map(follow).map(spawn).collect());
        for value in 1..=values {
            tx.send(value).unwrap();
            all_seen.wait_for(|&seen| seen == value).await.unwrap();
        }
        drop(tx);
        followers.await;
        values * watchers
    };
    in_task(run, run.wall(round))
}

fn watch_send_borrow(run: Run) -> f64 {
    let values = run.size(10_000);
    let round = move || async move {
        let (tx, mut rx) = watch::channel(0);
        for value in 0..values {
            tx.send(value).unwrap();
            assert_eq!(*rx.borrow_and_update(), value);
        }
        values
    };
    in_task(run, run.wall(round))
}
