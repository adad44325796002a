//! Runtimes with many workers. A poll sleeps in place of computing: that holds its worker just the
//! same and needs no core, so a small machine can show how work spreads over a large one.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use harness::{Flavour, Row, Run, sleep_precisely};
use tokio::sync::mpsc;
use tokio::task::spawn;
use tokio::time::sleep;

use crate::background::hold;
use crate::caller::Caller;
use crate::runtime::{in_task, in_thread, join, median_of, sum_below};

harness::subject!(|| {
    vec![
        row("many/fan_out_from_idle", |run| fan_outs(run, workers(run) / 2, 500, idle)),
        row("many/fan_out_after_tiny_work", |run| fan_outs(run, workers(run) / 2, 500, tiny_work)),
        row("many/long_among_short", long_among_short),
        row("many/pipeline", pipeline),
        row("many/p99_beside_700us_handlers", |run| beside_handlers(run, 700)),
        row("many/p99_beside_5ms_handlers", |run| beside_handlers(run, 5000)),
    ]
});

fn row(name: &str, workload: fn(Run) -> f64) -> Row {
    let precisely = move |run| {
        sleep_precisely();
        workload(run)
    };
    let row = Row::new(name, precisely).only(Flavour::has_siblings);
    row.on(&[Flavour::Workers(16), Flavour::Workers(64)])
}

fn workers(run: Run) -> u64 {
    run.flavour.threads() as u64
}

/// Spawns tasks that each hold a worker for `micros(i)`, and joins them.
async fn fan_out(tasks: u64, micros: impl Fn(u64) -> u64) {
    let job = |i| {
        let micros = micros(i);
        spawn(async move {
            hold(micros);
            i
        })
    };
    assert_eq!(join((0..tasks).map(job).collect()).await, sum_below(tasks));
}

/// The median time of a fan-out that follows `before()`.
pub fn fan_outs<F>(run: Run, tasks: u64, micros: u64, before: fn() -> F) -> f64
where
    F: Future<Output = ()> + Send + 'static,
{
    let micros = run.size(micros);
    let attempt = move || async move {
        before().await;
        let start = Instant::now();
        fan_out(tasks, |_| micros).await;
        start.elapsed().as_nanos() as f64
    };
    in_task(run, median_of(run, 5, attempt))
}

/// Lets every worker go to sleep.
async fn idle() {
    sleep(Duration::from_millis(3)).await;
}

/// Some milliseconds of empty tasks, which are best kept on one worker.
pub async fn tiny_work() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(3) {
        assert_eq!(join((0..16).map(|i| spawn(async move { i })).collect()).await, sum_below(16));
    }
}

/// Per batch of eight tasks for each worker, of which one in 32 is ten times as long as the rest.
fn long_among_short(run: Run) -> f64 {
    let (tasks, short) = (run.size(8) * workers(run), run.size(400));
    let batch = move || async move {
        fan_out(tasks, |i| if i % 32 == 7 { 10 * short } else { short }).await;
        1
    };
    in_task(run, run.wall(batch))
}

/// Per item, through a stage for every second worker.
fn pipeline(run: Run) -> f64 {
    let (stages, micros, capacity) = (workers(run) / 2, run.size(300), run.size(4) as usize);
    in_task(run, async move {
        let (source, mut outlet) = mpsc::channel(capacity);
        spawn(async move {
            let mut number = 0;
            while source.send(number).await.is_ok() {
                number += 1;
            }
        });
        for _ in 0..stages {
            let (sender, receiver) = mpsc::channel(capacity);
            let mut inlet = std::mem::replace(&mut outlet, receiver);
            spawn(async move {
                while let Some(number) = inlet.recv().await {
                    hold(micros);
                    let Ok(()) = sender.send(number + 1).await else { break };
                }
            });
        }
        // The time that the pipeline takes to fill is not counted.
        assert_eq!(outlet.recv().await, Some(stages));
        let (start, mut items) = (Instant::now(), 0);
        while start.elapsed() < run.time {
            items += 1;
            assert_eq!(outlet.recv().await, Some(stages + items));
        }
        start.elapsed().as_nanos() as f64 / items as f64
    })
}

/// The 99th percentile of light requests, while slow ones hold at most half of the workers.
fn beside_handlers(run: Run, micros: u64) -> f64 {
    let (micros, connections) = (run.size(micros), workers(run) / 2);
    let handler = move |number| async move {
        hold(micros);
        number
    };
    // Slow requests come no faster than this, since the kernel's part in them does need a core.
    let pause = Duration::from_micros((2 * micros / connections).max(200));
    in_thread(run, async move |runtime| {
        let mut slow = Vec::from_iter((0..connections).map(|_| Caller::to(&runtime, handler)));
        let (mut light, done) = (Caller::to_echo(&runtime), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                slow.iter_mut().for_each(Caller::send);
                for turn in (0..slow.len()).cycle().take_while(|_| !done.load(Relaxed)) {
                    slow[turn].receive();
                    slow[turn].send();
                    thread::sleep(pause);
                }
                slow.iter_mut().for_each(Caller::receive);
            });
            let p99 = scope.spawn(move || light.p99(run)).join();
            done.store(true, Relaxed);
            p99.unwrap()
        })
    })
}
