//! Ordinary loads that a scheduler can get badly wrong. None may be worse than on Tokio.
//!
//! Where it can, a row counts steps of other work in place of time, which a noisy machine does not
//! change. `rates.rs` has the group's rows of CPU.

use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc as std_mpsc};
use std::thread;
use std::time::{Duration, Instant};

use futures::FutureExt;
use harness::{Flavour, Row, Run, compute, sleep_precisely, wake_ups};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, LocalSet, spawn, spawn_local, yield_now};
use tokio::time::{interval, sleep};

use crate::actor::Actor;
use crate::background::{Background, hold, spawn_apart};
use crate::caller::{Caller, connection};
use crate::many::{fan_outs, tiny_work};
use crate::runtime::{ONE_WORKER, in_block_on, in_task, in_thread, join, median_of, sum_below};

harness::subject!(|| {
    use Flavour::Workers;
    let times = [
        Row::new("loads/ping_beside_50000_jobs", worst_ping).on(&[Workers(2)]),
        Row::new("loads/fan_out_after_tiny_tasks", fan_out_after_tiny_tasks).on(&[Workers(16)]),
        Row::new("loads/message_to_20000_channels", message_to_each_channel)
            .only(Flavour::has_workers),
    ];
    let counts = [
        Row::new("loads/calls_beside_yielders", calls_beside_yielders),
        Row::new("loads/fan_out_among_yielders", fan_out_among_yielders).on(&[Workers(8)]),
        Row::new("loads/queue_behind_blocked_worker", queue_behind_blocked_worker)
            .on(&[Workers(2)])
            .only(Flavour::has_siblings),
        Row::new("loads/logger_backlog", |run| logger_backlog(run, 1)).on(&[Workers(1)]),
        Row::new("loads/logger_backlog_by_tens", |run| logger_backlog(run, 10)).on(&[Workers(1)]),
        Row::new("loads/socket_behind_late_interval", behind_late_interval).on(ONE_WORKER),
        Row::new("loads/socket_after_quick_yields", |run| {
            in_task(run, median_of(run, 1, move || after_quick_yields(run, |far| spawn(read(far)))))
        })
        .on(ONE_WORKER),
        Row::new("loads/socket_after_local_yields", after_local_yields).on(ONE_WORKER),
        Row::new("loads/wake_ups_while_blocked", wake_ups_while_blocked).only(Flavour::has_workers),
    ];
    times.into_iter().chain(counts.map(Row::in_counts)).map(Row::long).collect()
});

/// A row that waits for something gives up after this many steps, so that a bad result ends too.
const MOST_STEPS: u64 = 300;

/// The slowest request on a socket, while one task spawns and joins a great many short jobs.
fn worst_ping(run: Run) -> f64 {
    let (jobs, answer) = (run.size(50_000), compute(20));
    in_thread(run, async move |runtime| {
        let mut caller = Caller::to_echo(&runtime);
        caller.ping();
        let bulk = runtime.spawn(async move {
            join((0..jobs).map(|i| spawn(async move { i + compute(20) })).collect()).await
        });
        let mut worst = caller.ping();
        while !bulk.is_finished() {
            thread::sleep(Duration::from_millis(1));
            worst = worst.max(caller.ping());
        }
        assert_eq!(bulk.await.unwrap(), sum_below(jobs) + jobs * answer);
        worst.as_nanos() as f64
    })
}

/// The time of a fan-out to all the other workers, after some milliseconds of tiny tasks.
fn fan_out_after_tiny_tasks(run: Run) -> f64 {
    sleep_precisely();
    fan_outs(run, run.flavour.threads() as u64 - 1, 900, tiny_work)
}

/// The time for another thread to send once to each of many channels that one task has used well.
fn message_to_each_channel(run: Run) -> f64 {
    let (count, uses) = (run.size(20_000), run.size(600));
    let well_used = move || {
        let (sender, mut receiver) = mpsc::channel(4);
        for number in 0..uses {
            sender.try_send(number).unwrap();
            assert_eq!(receiver.try_recv(), Ok(number));
        }
        (sender, receiver)
    };
    in_thread(run, async move |runtime| {
        let attempt = || async {
            let channels = async move { Vec::from_iter((0..count).map(|_| well_used())) };
            let mut channels = runtime.spawn(channels).await.unwrap();
            let start = Instant::now();
            channels.iter().for_each(|(sender, _)| sender.try_send(7).unwrap());
            let time = start.elapsed();
            assert!(channels.iter_mut().all(|(_, receiver)| receiver.try_recv() == Ok(7)));
            time.as_nanos() as f64
        };
        median_of(run, 1, attempt).await
    })
}

/// The steps that a request of 200 calls to an actor waits, while every worker computes for a
/// millisecond between yields.
fn calls_beside_yielders(run: Run) -> f64 {
    let calls = run.size(200);
    in_thread(run, async move |runtime| {
        let load =
            Background::on_each_worker(&runtime, run.flavour.threads(), || _ = compute(1000));
        let actor = Actor::start_on(&runtime);
        let attempt = || {
            let (actor, steps) = (actor.clone(), load.steps.clone());
            let request = async move {
                let before = steps.taken();
                for number in 0..calls {
                    assert_eq!(actor.call(number).await, number);
                }
                (steps.taken() - before) as f64
            };
            runtime.spawn(request).map(Result::unwrap)
        };
        let steps = median_of(run, 1, attempt).await;
        load.stop().await;
        steps
    })
}

/// The most jobs of a fan-out that any one thread runs, while each worker has a task that works and
/// yields. An even share is the least possible.
fn fan_out_among_yielders(run: Run) -> f64 {
    sleep_precisely();
    let jobs = run.size(2000);
    let job = || async {
        hold(100);
        thread::current().id()
    };
    let fan_out = move || async move {
        let mut shares = HashMap::<_, u64>::new();
        for job in Vec::from_iter((0..jobs).map(|_| spawn(job()))) {
            *shares.entry(job.await.unwrap()).or_default() += 1;
        }
        assert_eq!(shares.values().sum::<u64>(), jobs);
        shares.into_values().max().unwrap() as f64
    };
    in_thread(run, async move |runtime| {
        let load = Background::on_each_worker(&runtime, run.flavour.threads(), || hold(100));
        let most = median_of(run, 1, || runtime.spawn(fan_out()).map(Result::unwrap)).await;
        load.stop().await;
        most
    })
}

/// The steps of 2 ms that one worker takes until it has run the tiny tasks that another had queued
/// when it blocked.
fn queue_behind_blocked_worker(run: Run) -> f64 {
    let tasks = run.size(200);
    let pair = move || {
        let (ran, (unblock, unblocked)) = (Arc::new(AtomicU64::new(0)), std_mpsc::channel::<()>());
        let (queued, is_queued) = std_mpsc::channel();
        let count = ran.clone();
        let blocker = async move {
            let tiny = |count: Arc<AtomicU64>| spawn(async move { count.fetch_add(1, Relaxed) });
            let handles = (0..tasks).map(|_| tiny(count.clone())).collect();
            // The last task spawned may be in a LIFO slot, which has a row of its own in `costs`.
            spawn(async {});
            queued.send(()).unwrap();
            unblocked.recv().unwrap();
            assert_eq!(join(handles).await, sum_below(tasks));
            0
        };
        let stepper = async move {
            is_queued.recv().unwrap();
            let mut steps = 0;
            while ran.load(Relaxed) < tasks && steps < MOST_STEPS {
                compute(2000);
                steps += 1;
                yield_now().await;
            }
            unblock.send(()).unwrap();
            steps
        };
        vec![blocker.boxed(), stepper.boxed()]
    };
    in_thread(run, async move |runtime| {
        median_of(run, 1, || join(spawn_apart(&runtime, pair())).map(|steps| steps as f64)).await
    })
}

/// The longest backlog of a logger, to which a thousand tasks send a `batch` between yields.
fn logger_backlog(run: Run, batch: u64) -> f64 {
    let (tasks, each) = (run.size(1000), 2000);
    in_task(run, async move {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let logger = spawn(async move {
            let (mut longest, mut sum) = (0, 0);
            while let Some(number) = receiver.recv().await {
                (longest, sum) = (receiver.len().max(longest), sum + number);
            }
            assert_eq!(sum, tasks * sum_below(each));
            longest as f64
        });
        for sender in std::iter::repeat_n(sender, tasks as usize) {
            spawn(async move {
                for number in 0..each {
                    sender.send(number).unwrap();
                    if number % batch == batch - 1 {
                        yield_now().await;
                    }
                }
            });
        }
        logger.await.unwrap()
    })
}

async fn read(mut far: TcpStream) {
    assert_eq!(far.read_u8().await.unwrap(), 7);
}

/// A task that is waiting on a socket, and the other end of that socket.
struct Reader(JoinHandle<()>, std::net::TcpStream);

impl Reader {
    async fn start(spawn_reader: fn(TcpStream) -> JoinHandle<()>) -> Self {
        let (near, far) = connection();
        let reader = Self(spawn_reader(far), near);
        sleep(Duration::from_millis(2)).await;
        reader
    }

    /// Makes the socket ready, and counts the steps until it has been read.
    async fn steps_until_read(mut self, mut step: impl AsyncFnMut()) -> f64 {
        self.1.write_all(&[7]).unwrap();
        let mut steps = 0;
        while !self.0.is_finished() && steps < MOST_STEPS {
            step().await;
            steps += 1;
        }
        self.0.await.unwrap();
        steps as f64
    }
}

/// The rounds before a ready socket is read, of an interval whose rounds outlast its period.
fn behind_late_interval(run: Run) -> f64 {
    let period = run.size(5000);
    let attempt = move || async move {
        let reader = Reader::start(|far| spawn(read(far))).await;
        let mut interval = interval(Duration::from_micros(period));
        let mut round = async move || {
            interval.tick().await;
            hold(period * 7 / 5);
        };
        // From here on it is always behind its schedule.
        round().await;
        reader.steps_until_read(round).await
    };
    in_task(run, median_of(run, 1, attempt))
}

/// The steps of 2 ms before a ready socket is read, in a task that has just yielded quickly
/// thousands of times.
async fn after_quick_yields(run: Run, spawn_reader: fn(TcpStream) -> JoinHandle<()>) -> f64 {
    let reader = Reader::start(spawn_reader).await;
    for _ in 0..run.size(10_000) {
        yield_now().await;
    }
    let step = async || {
        compute(2000);
        yield_now().await;
    };
    reader.steps_until_read(step).await
}

/// The same, with both tasks in a `LocalSet`.
fn after_local_yields(run: Run) -> f64 {
    let attempt = || spawn_local(after_quick_yields(run, |far| spawn_local(read(far))));
    in_block_on(run, LocalSet::new().run_until(median_of(run, 1, || attempt().map(Result::unwrap))))
}

/// The other threads' wake-ups a second, while one task blocks its worker and nothing else happens.
fn wake_ups_while_blocked(run: Run) -> f64 {
    in_task(run, async move {
        // The runtime may start up, and relieve the worker once, before the count begins.
        thread::sleep(run.time / 5);
        let (start, before) = (Instant::now(), wake_ups());
        thread::sleep(run.time);
        ((wake_ups() - before) as f64 / start.elapsed().as_secs_f64()).round()
    })
}
