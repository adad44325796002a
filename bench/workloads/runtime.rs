//! The places that a workload can run in. Each builds a runtime of the run's flavour.

use std::thread;

use futures::channel::oneshot;
use harness::{Flavour, Run};
use tokio::runtime::{Builder, Handle, Runtime};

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
    in_block_on(run, async { tokio::spawn(future).await.unwrap() })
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

/// `0 + 1 + … + (n - 1)`: what `n` numbered tasks or messages must add up to.
pub fn sum_below(n: u64) -> u64 {
    n * n.saturating_sub(1) / 2
}
