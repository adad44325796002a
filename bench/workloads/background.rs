//! Work that keeps workers busy while something else is measured.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::{JoinHandle, yield_now};

/// Holds the worker as computing would, but needs no core. A run that calls this calls
/// [`harness::sleep_precisely`] before it builds its runtime.
pub fn hold(micros: u64) {
    thread::sleep(Duration::from_micros(micros));
}

/// The steps that background tasks have taken, and whether they are to go on.
#[derive(Default)]
pub struct Steps {
    taken: AtomicU64,
    stopped: AtomicBool,
}

impl Steps {
    /// Counts a step, and says whether another is wanted.
    pub fn again(&self) -> bool {
        self.taken.fetch_add(1, Relaxed);
        !self.stopped.load(Relaxed)
    }

    pub fn taken(&self) -> u64 {
        self.taken.load(Relaxed)
    }
}

/// Tasks that run until they are stopped.
pub struct Background {
    pub steps: Arc<Steps>,
    tasks: Vec<JoinHandle<()>>,
}

impl Background {
    /// Spawns `count` tasks, each of which loops while [`Steps::again`] says so.
    pub fn start<F>(runtime: &Handle, count: u64, task: impl Fn(Arc<Steps>) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let steps = Arc::<Steps>::default();
        let tasks = (0..count).map(|_| runtime.spawn(task(steps.clone()))).collect();
        Self { steps, tasks }
    }

    /// Gives each of `workers` workers one task that repeats `step` and yields.
    pub fn on_each_worker(
        runtime: &Handle,
        workers: usize,
        step: impl Fn() + Copy + Send + 'static,
    ) -> Self {
        let steps = Arc::<Steps>::default();
        let task = |_| {
            let steps = steps.clone();
            async move {
                while steps.again() {
                    step();
                    yield_now().await;
                }
            }
        };
        let tasks = spawn_apart(runtime, (0..workers).map(task).collect());
        Self { steps, tasks }
    }

    /// Stops the tasks, and passes on a failed check in any of them.
    pub async fn stop(self) {
        self.steps.stopped.store(true, Relaxed);
        for task in self.tasks {
            task.await.unwrap();
        }
    }
}

/// Starts each future on a worker of its own. Each holds its worker until all have one, so there
/// must be enough workers, and the caller must not be one of them.
pub fn spawn_apart<F>(runtime: &Handle, futures: Vec<F>) -> Vec<JoinHandle<F::Output>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let all = Arc::new(std::sync::Barrier::new(futures.len()));
    let spawn = |future| {
        let (all, (started, has_started)) = (all.clone(), std::sync::mpsc::channel());
        let task = runtime.spawn(async move {
            started.send(()).unwrap();
            all.wait();
            future.await
        });
        has_started.recv().unwrap();
        task
    };
    futures.into_iter().map(spawn).collect()
}
