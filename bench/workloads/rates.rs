//! CPU at a fixed rate of events, far below saturation, where most of the cost is in waking up and
//! going back to sleep. Each row gives the CPU time that a second of its load takes.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use harness::{Row, Run, cpu_time, thread_cpu_time};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::{interval_at, sleep};

use crate::actor::Actor;
use crate::caller::Caller;
use crate::costs::CPU_GOAL;
use crate::runtime::{in_task, in_thread};

harness::subject!(|| {
    let sources =
        [("requests", requests as fn(_, _) -> _), ("timers", timers), ("messages", messages)];
    let mut rows = vec![Row::new("loads/cpu_of_10000_heartbeats", heartbeats).at_least(CPU_GOAL)];
    for (source, workload) in sources {
        rows.extend([100, 1000, 10_000].map(|rate| {
            let name = format!("loads/cpu_at_{rate}_{source}");
            Row::new(name, move |run| workload(run, run.size(rate))).at_least(CPU_GOAL)
        }));
    }
    rows.push(Row::new("loads/tiny_sleeps_beside_std", tiny_sleeps).versus(tiny_thread_sleeps));
    rows.into_iter().map(Row::long).collect()
});

/// The CPU time of every thread but this one.
fn others_cpu_time() -> Duration {
    let own = thread_cpu_time();
    cpu_time() - own
}

/// Calls `event` `rate` times a second, and returns the nanoseconds of CPU that a second's events
/// take: those of the other threads, and those that `event` says it spent on the runtime's behalf.
fn paced(run: Run, rate: u64, mut event: impl FnMut() -> Duration) -> f64 {
    // With the default slack, the faster events would come in pairs.
    harness::sleep_precisely();
    let period = Duration::from_secs(1) / rate as u32;
    let mut repeat_for = |time: Duration| {
        let (events, start) = (time.div_duration_f64(period).ceil() as u32, Instant::now());
        let (before, mut own) = (others_cpu_time(), Duration::ZERO);
        for i in 1..=events {
            own += event();
            thread::sleep((start + period * i).saturating_duration_since(Instant::now()));
        }
        (others_cpu_time() - before + own).as_nanos() as f64 / f64::from(events) * rate as f64
    };
    repeat_for(run.time / 5);
    repeat_for(run.time)
}

/// Requests over TCP, each of which makes one call to an actor. The client's CPU is not counted.
fn requests(run: Run, rate: u64) -> f64 {
    in_thread(run, async move |runtime| {
        let actor = Actor::start_on(&runtime);
        let mut caller = Caller::to(&runtime, move |number| {
            let actor = actor.clone();
            async move { actor.call(number).await }
        });
        paced(run, rate, || {
            caller.ping();
            Duration::ZERO
        })
    })
}

/// Messages from a thread to a task. The thread's sends are counted, and its sleeps are not.
fn messages(run: Run, rate: u64) -> f64 {
    in_thread(run, async move |runtime| {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let consumer = runtime.spawn(async move {
            let mut received = 0u64;
            while let Some(number) = receiver.recv().await {
                assert_eq!(number, received);
                received += 1;
            }
            received
        });
        let mut sent = 0;
        let cost = paced(run, rate, || {
            let before = thread_cpu_time();
            sender.send(sent).unwrap();
            sent += 1;
            thread_cpu_time() - before
        });
        drop(sender);
        assert_eq!(consumer.await.unwrap(), sent);
        cost
    })
}

/// Intervals of a tenth of a second.
fn timers(run: Run, rate: u64) -> f64 {
    ticking(run, Duration::from_millis(100), move || (0..rate / 10).map(|_| pending()).collect())
}

/// Idle connections, each with an interval of a second.
fn heartbeats(run: Run) -> f64 {
    // A seed may only lower the number, which is near the usual limit on descriptors.
    let pairs = run.size(5000).min(5000);
    ticking(run, Duration::from_secs(1), move || {
        let ends = (0..pairs).flat_map(|_| <[_; 2]>::from(UnixStream::pair().unwrap()));
        ends.map(|mut end| async move { drop(end.read_u8().await) }).collect()
    })
}

/// Gives each of the futures, which never end, a task that also ticks once in each `period`. The
/// ticks are evenly spread.
fn ticking<F>(run: Run, period: Duration, futures: impl FnOnce() -> Vec<F> + Send + 'static) -> f64
where
    F: Future<Output = ()> + Send + 'static,
{
    in_thread(run, async move |runtime| {
        let _entered = runtime.enter();
        let (futures, ticks) = (futures(), Arc::new(AtomicU64::new(0)));
        // The first wait is a whole period too, since a runtime may treat short timers differently.
        let (first, gap) = (Instant::now() + period, period / futures.len() as u32);
        let ticker = |(i, future): (u32, F)| {
            let ticks = ticks.clone();
            runtime.spawn(async move {
                let mut interval = interval_at((first + gap * i).into(), period);
                let mut future = std::pin::pin!(future);
                loop {
                    tokio::select! {
                        () = &mut future => break,
                        _ = interval.tick() => ticks.fetch_add(1, Relaxed),
                    };
                }
            })
        };
        let tasks = Vec::from_iter((0..).zip(futures).map(ticker));
        thread::sleep(first.saturating_duration_since(Instant::now()) + run.time / 5);
        let (before, ticks_before) = (others_cpu_time(), ticks.load(Relaxed));
        thread::sleep(run.time);
        while ticks.load(Relaxed) == ticks_before {
            thread::sleep(gap);
        }
        let (spent, ticks) = (others_cpu_time() - before, ticks.load(Relaxed));
        assert!(ticks as f64 <= first.elapsed().div_duration_f64(gap) + 1.0, "a tick came early");
        assert!(tasks.iter().all(|task| !task.is_finished()));
        spent.as_nanos() as f64 / (ticks - ticks_before) as f64 / gap.as_secs_f64()
    })
}

const TINY: Duration = Duration::from_micros(1);

/// A loop of sleeps of a microsecond in a task. Its peer is the same loop on a plain thread.
fn tiny_sleeps(run: Run) -> f64 {
    in_task(run, cpu_of_loop(run, || sleep(TINY)))
}

fn tiny_thread_sleeps(run: Run) -> f64 {
    futures::executor::block_on(cpu_of_loop(run, || async { thread::sleep(TINY) }))
}

async fn cpu_of_loop<F: Future>(run: Run, nap: impl Fn() -> F) -> f64 {
    let (start, before) = (Instant::now(), cpu_time());
    while start.elapsed() < run.time {
        let began = Instant::now();
        nap().await;
        assert!(began.elapsed() >= TINY, "a sleep ended early");
    }
    (cpu_time() - before).as_nanos() as f64 / start.elapsed().as_secs_f64()
}
