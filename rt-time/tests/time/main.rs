//! Timers on real runtimes of both flavours.
#![cfg(not(rt_loom))]

mod callbacks;
mod elsewhere;
mod every_timer;
mod fairness;
mod interval;
mod paused;
mod scale;
mod shutdown;
mod sleep;
mod timeout;
mod types;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use rt_core::{Builder, Runtime};
use rt_time::{Instant, Interval, interval_at, sleep, sleep_until, timeout, timeout_at};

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

type AnyTimer = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Each way to wait for `delay` from now.
fn every_timer(delay: Duration) -> Vec<AnyTimer> {
    fn boxed(timer: impl Future + Send + 'static) -> AnyTimer {
        Box::pin(async { _ = timer.await })
    }
    let (now, never) = (Instant::now(), std::future::pending::<()>);
    let deadline = now.checked_add(delay).unwrap_or(now + Duration::from_secs(1 << 62));
    let tick = |mut interval: Interval| boxed(async move { interval.tick().await });
    let mut timers = vec![
        boxed(sleep(delay)),
        boxed(sleep_until(deadline)),
        boxed(timeout(delay, never())),
        boxed(timeout_at(deadline, never())),
        tick(interval_at(deadline, HOUR)),
    ];
    // Reset from an earlier and from a later deadline, on a wheel and off it.
    for (first, filed) in [(delay / 2, false), (delay / 2, true), (HOUR, false), (HOUR, true)] {
        let start = now.checked_add(first).unwrap_or(now + ms(1));
        let mut sleep = Box::pin(sleep_until(start));
        let mut intervals = [HOUR, HOUR, delay].map(|period| interval_at(start, period));
        if filed {
            let cx = &mut Context::from_waker(Waker::noop());
            _ = sleep.as_mut().poll(cx);
            intervals.iter_mut().for_each(|interval| _ = interval.poll_tick(cx));
        }
        sleep.as_mut().reset(deadline);
        intervals[0].reset_at(deadline);
        intervals[1].reset_after(delay);
        intervals[2].reset();
        timers.push(sleep);
        timers.extend(intervals.map(tick));
    }
    timers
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

    fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }

    /// For a timer that is due before its first poll. If the task's poll has been long, it yields once.
    fn poll_due<F: Future + ?Sized>(self: &Arc<Self>, mut timer: Pin<&mut F>) -> Poll<F::Output> {
        let wakes = self.wakes();
        match self.poll(timer.as_mut()) {
            Poll::Pending if self.wakes() > wakes => self.poll(timer),
            poll => poll,
        }
    }

    fn wakes(&self) -> usize {
        self.0.load(SeqCst)
    }
}
