//! Timers on real runtimes of both flavours.
#![cfg(not(rt_loom))]

mod elsewhere;
mod fairness;
mod interval;
mod paused;
mod sleep;
mod timeout;
mod types;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use rt_core::{Builder, Runtime};

/// Only bounds a hang.
const PATIENCE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn current_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

fn workers(count: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(count).build().unwrap()
}

fn flavours() -> [Runtime; 2] {
    [current_thread(), workers(2)]
}

fn paused_runtime() -> Runtime {
    Builder::new_current_thread().start_paused(true).build().unwrap()
}

fn paused<F: Future>(test: F) -> F::Output {
    paused_runtime().block_on(test)
}

/// Runs `test` on each flavour: in `block_on`, in a task, and in a blocking job.
fn everywhere<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    for runtime in flavours() {
        runtime.block_on(test());
        runtime.block_on(runtime.spawn(test())).unwrap();
        let future = test();
        runtime.block_on(runtime.spawn_blocking(|| futures::executor::block_on(future))).unwrap();
    }
}

/// Polls by hand, and counts wakes.
#[derive(Default)]
struct Probe(AtomicUsize);

impl Wake for Probe {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Probe {
    fn new() -> Arc<Self> {
        Arc::default()
    }

    fn poll<F: Future>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }

    fn wakes(&self) -> usize {
        self.0.load(SeqCst)
    }
}
