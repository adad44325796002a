//! What every ingredient is given: a schedule, a place to spawn, and its work.

use std::hint::black_box;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use cliffs::mix::{LONG_POLL, SPAN};
use cliffs::sys::thread_cpu_time;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// The latencies that an ingredient measured, or only its time to finish.
pub type Samples = Vec<Duration>;

#[derive(Clone, Copy)]
pub struct Context {
    /// When the ingredient's load begins.
    pub start: Instant,
    /// How late the runtime's timers are. Threads keep to a schedule that is as late, so that the same
    /// loads meet on both runtimes.
    pub lag: Duration,
    /// The microseconds that [`Self::work`] takes.
    pub work: u64,
    /// Whether to spawn in the `LocalSet`.
    pub local: bool,
    /// Whether long work sleeps, which holds a worker as computing does but needs no core.
    pub sleeps: bool,
}

impl Context {
    pub fn work(self) {
        if self.sleeps && self.work >= LONG_POLL {
            thread::sleep(Duration::from_micros(self.work));
        } else {
            black_box(harness::compute(self.work));
        }
    }

    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        if self.local { tokio::task::spawn_local(future) } else { tokio::spawn(future) }
    }

    /// When the `index`th of `count` evenly spread events is due.
    pub fn due(self, index: u64, count: u64) -> Instant {
        self.start + Duration::from_nanos(SPAN * 1000 * index / count)
    }

    /// Waits until that event, and returns when a runtime with nothing else to do would have got there.
    /// A round that is timed from then includes its wait to begin.
    pub async fn begin(self, index: u64, count: u64) -> Instant {
        sleep_until(self.due(index, count)).await;
        (self.due(index, count) + self.lag).min(Instant::now())
    }

    /// Blocks a thread until that event.
    pub fn block_until(self, index: u64, count: u64) {
        let due = self.due(index, count) + self.lag;
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}

pub async fn sleep_until(due: Instant) {
    tokio::time::sleep_until(due.into()).await;
}

/// How late a timer is that is due a whole number of milliseconds before `start`.
pub async fn lag_before(start: Instant) -> Duration {
    let mut lag = Duration::MAX;
    for millis in [16, 12] {
        let due = start - Duration::from_millis(millis);
        sleep_until(due).await;
        lag = lag.min(due.elapsed());
    }
    lag
}

/// Starts `job` on a thread that is not the runtime's.
pub fn on_thread<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let (sender, result) = oneshot::channel();
    thread::spawn(move || sender.send(job()).is_ok());
    async { result.await.unwrap() }
}

/// Awaits the tasks in order, and gathers their samples.
pub async fn gather(tasks: Vec<JoinHandle<impl IntoIterator<Item = Duration>>>) -> Samples {
    let mut samples = Vec::new();
    for task in tasks {
        samples.extend(task.await.unwrap());
    }
    samples
}

static LOAD_GENERATORS_CPU: Mutex<Duration> = Mutex::new(Duration::ZERO);

/// Runs `job`, which calls nothing of the runtime's, and leaves its CPU time out of the run's.
/// That time is the same on both sides, and would pull their ratio towards one.
pub fn generate_load<T>(job: impl FnOnce() -> T) -> T {
    let before = thread_cpu_time();
    let result = job();
    *LOAD_GENERATORS_CPU.lock().unwrap() += thread_cpu_time() - before;
    result
}

pub fn load_generators_cpu() -> Duration {
    *LOAD_GENERATORS_CPU.lock().unwrap()
}
