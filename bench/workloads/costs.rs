//! What a runtime costs when it has little to do: memory, the time to wake, and CPU.

use std::future::pending;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::channel::mpsc;
use harness::{Row, Run, cpu_time, median, resident_bytes};
use tokio::task::{spawn, yield_now};

use crate::runtime::{in_task, in_thread};

harness::subject!(|| {
    let rows = [
        Row::new("costs/idle_task", idle_task).in_bytes().at_most(128.0),
        Row::new("costs/wake_idle_by_spawn", wake_by_spawn),
        Row::new("costs/wake_idle_by_waker", wake_by_waker),
        Row::new("costs/cpu_at_a_task_per_ms", trickle).at_least(CPU_GOAL),
    ];
    rows.map(Row::long).into()
});

/// The least ratio for a row of CPU under a light load: ours may be 1.15 times Tokio's.
pub const CPU_GOAL: f64 = 1.0 / 1.15;

/// Long enough for every thread of a runtime to have gone to sleep.
const LULL: Duration = Duration::from_millis(2);

/// The growth of the resident size, for each waiting task whose future holds one number.
fn idle_task(run: Run) -> f64 {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    /// Starts tasks a few at a time, so that the run queues stay small.
    async fn start(handles: &mut Vec<tokio::task::JoinHandle<u64>>, tasks: u64) {
        for i in 0..tasks {
            handles.push(spawn(async move {
                STARTED.fetch_add(1, Relaxed);
                pending::<()>().await;
                i
            }));
            while (i % 100 == 0 || i == tasks - 1) && STARTED.load(Relaxed) < handles.len() as u64 {
                yield_now().await;
            }
        }
    }
    in_task(run, async move {
        let (warm_up, tasks) = (10_000, run.size(100_000));
        let mut handles = Vec::with_capacity((warm_up + tasks) as usize);
        start(&mut handles, warm_up).await;
        let before = resident_bytes();
        start(&mut handles, tasks).await;
        let each = (resident_bytes() - before) as f64 / tasks as f64;
        assert!(handles.iter().all(|handle| !handle.is_finished()));
        // The vector of handles is the program's memory. Pages are too coarse to tell part of a byte.
        (each - size_of_val(&handles[0]) as f64).round()
    })
}

fn samples(run: Run) -> u32 {
    run.time.div_duration_f64(LULL).max(20.0) as u32
}

/// From a spawn on another thread to the task's first poll.
fn wake_by_spawn(run: Run) -> f64 {
    in_thread(run, async move |runtime| {
        let mut delays = Vec::new();
        for _ in 0..samples(run) {
            thread::sleep(LULL);
            let spawned = Instant::now();
            delays.push(runtime.spawn(async move { spawned.elapsed() }).await.unwrap());
        }
        median(delays.iter().map(|delay| delay.as_nanos() as f64))
    })
}

/// From a wake on another thread to the waiting task's poll.
fn wake_by_waker(run: Run) -> f64 {
    in_thread(run, async move |runtime| {
        let (sender, wakes) = mpsc::unbounded::<Instant>();
        let delays = runtime.spawn(wakes.map(|sent| sent.elapsed()).collect::<Vec<_>>());
        for _ in 0..samples(run) {
            thread::sleep(LULL);
            sender.unbounded_send(Instant::now()).unwrap();
        }
        thread::sleep(LULL);
        drop(sender);
        let delays = delays.await.unwrap();
        assert_eq!(delays.len(), samples(run) as usize);
        median(delays.iter().map(|delay| delay.as_nanos() as f64))
    })
}

/// The process's CPU time for each task, while another thread spawns one every millisecond.
fn trickle(run: Run) -> f64 {
    in_thread(run, async move |runtime| {
        let spawn_paced = |tasks| -> Vec<_> {
            let paced = |i| {
                let handle = runtime.spawn(async move { i });
                thread::sleep(Duration::from_millis(1));
                handle
            };
            (0..tasks).map(paced).collect()
        };
        let tasks = 2 * samples(run);
        spawn_paced(tasks / 5);
        let before = cpu_time();
        let handles = spawn_paced(tasks);
        let spent = cpu_time() - before;
        for (i, handle) in (0..).zip(handles) {
            assert_eq!(handle.await.unwrap(), i);
        }
        spent.as_nanos() as f64 / f64::from(tasks)
    })
}
