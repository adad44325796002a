//! rt-sync and rt-blocking with no runtime. The flavour means nothing here, so each row runs once.

use std::thread;

use futures::executor::block_on;
use harness::{Flavour, Row, Run};
use tokio::sync::{Semaphore, broadcast, mpsc};

use crate::runtime::{in_no_runtime, on_threads, sum_below};

harness::subject!(|| {
    let mut rows = vec![
        Row::new("alone/semaphore_on_4_threads", semaphore),
        Row::new("alone/broadcast_to_2_threads", broadcast),
        Row::new("smol/pool_burst", |run| pool(run, 1000)).at_least(2.0),
        Row::new("smol/pool_one_at_a_time", |run| pool(run, 1)),
    ];
    for (name, senders, capacity) in [("1", 1, 1024), ("4", 4, 1024), ("1_capacity_2", 1, 2)] {
        let ours = move |run| on_mpsc(run, senders, capacity);
        rows.extend([
            Row::new(format!("alone/threads_{name}"), ours),
            Row::new(format!("kanal/threads_{name}"), ours)
                .versus(move |run| on_kanal(run, senders, capacity)),
            Row::new(format!("crossfire/threads_{name}"), ours)
                .versus(move |run| on_crossfire(run, senders, capacity)),
        ]);
    }
    rows.into_iter().map(|row| row.only(Flavour::is_current)).collect()
});

/// Defines a workload in which threads send numbers to one that adds them up.
macro_rules! pipe {
    ($name:ident, $channel:path, $send:ident, |$rx:ident| $receive:expr) => {
        fn $name(run: Run, senders: u64, capacity: u64) -> f64 {
            let each = run.size((capacity * 500).min(50_000) / senders);
            in_no_runtime(run, || {
                #[allow(unused_mut)]
                let (tx, mut $rx) = $channel(capacity as usize);
                for tx in std::iter::repeat_n(tx, senders as usize) {
                    thread::spawn(move || (0..each).for_each(|n| tx.$send(n).unwrap()));
                }
                assert_eq!(std::iter::from_fn(|| $receive).sum::<u64>(), senders * sum_below(each));
                senders * each
            })
        }
    };
}

pipe!(on_mpsc, mpsc::channel::<u64>, blocking_send, |rx| rx.blocking_recv());
pipe!(on_kanal, kanal::bounded::<u64>, send, |rx| rx.recv().ok());
pipe!(on_crossfire, crossfire::mpsc::bounded_blocking::<u64>, send, |rx| rx.recv().ok());

/// Per acquisition, of one of two permits.
fn semaphore(run: Run) -> f64 {
    let (semaphore, steps) = (Semaphore::new(2), run.size(2000));
    let acquire = |_| drop(block_on(semaphore.acquire()).unwrap());
    let cost = in_no_runtime(run, || on_threads(4, || (0..steps).map(acquire).count() as u64));
    assert_eq!(semaphore.available_permits(), 2);
    cost
}

/// Per message.
fn broadcast(run: Run) -> f64 {
    let messages = run.size(16_000);
    in_no_runtime(run, || {
        let sender = broadcast::Sender::new(messages as usize);
        let follow = |mut receiver: broadcast::Receiver<u64>| {
            thread::spawn(move || std::iter::from_fn(|| receiver.blocking_recv().ok()).sum::<u64>())
        };
        let followers = [sender.subscribe(), sender.subscribe()].map(follow);
        (0..messages).for_each(|n| assert_eq!(sender.send(n).unwrap(), 2));
        drop(sender);
        assert_eq!(followers.map(|thread| thread.join().unwrap()), [sum_below(messages); 2]);
        messages
    })
}

/// Per job, with `jobs` at once: rt-blocking's pool, or smol's.
fn pool(run: Run, jobs: u64) -> f64 {
    #[cfg(feature = "rt")]
    let pool = rt_blocking::Pool::builder().build();
    #[cfg(feature = "rt")]
    let start = |i| futures::FutureExt::map(pool.spawn(move || i), Result::unwrap);
    #[cfg(not(feature = "rt"))]
    let start = |i| smol::unblock(move || i);
    let jobs = run.size(jobs);
    block_on(run.wall(|| async {
        for (i, job) in (0..jobs).zip(Vec::from_iter((0..jobs).map(start))) {
            assert_eq!(job.await, i);
        }
        jobs
    }))
}
