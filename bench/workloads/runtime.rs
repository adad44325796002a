//! The places that a workload can run in. Each builds a runtime of the run's flavour.

use std::future::ready;
use std::thread;
use std::time::Instant;

use futures::FutureExt;
use futures::channel::oneshot;
use harness::{Flavour, Run, median};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

/// The two flavours in which no other worker can help.
pub const ONE_WORKER: &[Flavour] = &[Flavour::Current, Flavour::Workers(1)];

/// A runtime as `#[tokio::main]` would build it.
pub fn build(run: Run) -> Runtime {
    let runtime = match run.flavour {
        Flavour::Current => Builder::new_current_thread().enable_all().build(),
        Flavour::Workers(n) => Builder::new_multi_thread().worker_threads(n).enable_all().build(),
    };
    runtime.expect("the runtime starts")
}

/// Runs `future` as a spawned task, which is where most of a program's code runs.
pub fn in_task(run: Run, future: impl Future<Output = f64> + Send + 'static) -> f64 {
    // `block_on` is then compiled once, and not for each workload.
    fn drive(run: Run, start: Box<dyn FnOnce() -> JoinHandle<f64>>) -> f64 {
        in_block_on(run, async { start().await.unwrap() })
    }
    drive(run, Box::new(|| tokio::spawn(future)))
}

/// The workload that repeats `round(size)` inside a task.
pub fn repeat<F>(size: u64, round: impl Fn(u64) -> F + Copy + Send + 'static) -> impl Fn(Run) -> f64
where
    F: Future<Output = u64> + Send + 'static,
{
    move |run| {
        let size = run.size(size);
        in_task(run, run.wall(move || round(size)))
    }
}

/// Runs `future` in `block_on`, which on `multi_thread` is outside the workers.
pub fn in_block_on(run: Run, future: impl Future<Output = f64>) -> f64 {
    build(run).block_on(future)
}

/// Runs the future that `start` returns on a thread and an executor that are not the runtime's.
pub fn in_thread<F>(run: Run, start: impl FnOnce(Handle) -> F + Send + 'static) -> f64
where
    F: Future<Output = f64>,
{
    in_block_on(run, async {
        let (handle, (sender, cost)) = (Handle::current(), oneshot::channel());
        thread::spawn(move || sender.send(futures::executor::block_on(start(handle))));
        cost.await.expect("the thread does not panic")
    })
}

/// Repeats `round`, which may block, on this thread and outside any runtime.
pub fn in_no_runtime(run: Run, mut round: impl FnMut() -> u64) -> f64 {
    run.wall(|| ready(round())).now_or_never().expect("no round waits")
}

/// The median of what `attempt` gives, over at least `least` tries and the run's time.
pub async fn median_of<F>(run: Run, least: usize, mut attempt: impl FnMut() -> F) -> f64
where
    F: Future<Output = f64>,
{
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < least || start.elapsed() < run.time {
        samples.push(attempt().await);
    }
    median(samples)
}

/// Runs `work` on each of `threads` new threads, and adds up their results.
pub fn on_threads(threads: u64, work: impl Fn() -> u64 + Sync) -> u64 {
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..threads).map(|_| scope.spawn(&work)));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

/// Awaits the tasks in order, and adds up their results.
pub async fn join(tasks: Vec<JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

/// `0 + 1 + … + (n - 1)`: what `n` numbered tasks or messages must add up to.
pub fn sum_below(n: u64) -> u64 {
    n * n.saturating_sub(1) / 2
}
