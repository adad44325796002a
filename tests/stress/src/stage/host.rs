//! A runtime, and the thread that drives it and shuts it down.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::plan::{Ending, RuntimePlan};

pub struct Host {
    pub plan: RuntimePlan,
    pub handle: Handle,
    /// Dropped to start the shutdown.
    running: Mutex<Option<oneshot::Sender<()>>>,
    /// How many more workers may get stuck, and still leave one to serve the rest.
    spare_workers: AtomicUsize,
}

/// Leave to block a worker until this is dropped.
pub struct SpareWorker<'a>(&'a AtomicUsize);

impl Host {
    pub fn start(plan: &RuntimePlan) -> (Self, thread::JoinHandle<()>) {
        let threads = Arc::new(AtomicUsize::new(0));
        let runtime = build(plan, &threads);
        let (running, stopped) = oneshot::channel();
        let host = Self {
            plan: plan.clone(),
            handle: runtime.handle().clone(),
            running: Mutex::new(Some(running)),
            spare_workers: AtomicUsize::new(plan.workers.unwrap_or(1) - 1),
        };
        let RuntimePlan { ending, visitors, .. } = *plan;
        let owner = thread::spawn(move || {
            thread::scope(|scope| {
                (0..visitors).for_each(|_| drop(scope.spawn(|| visit(&runtime))));
                runtime.block_on(stopped).unwrap_err();
            });
            end(runtime, ending);
            if ending == Ending::Drop {
                assert_eq!(threads.load(Relaxed), 0, "threads outlive the drop of their runtime");
            }
        });
        (host, owner)
    }

    pub fn shut_down(&self) {
        self.running.lock().unwrap().take();
    }

    pub fn is_shutting_down(&self) -> bool {
        self.running.lock().unwrap().is_none()
    }

    pub fn has_tasks(&self) -> bool {
        self.handle.metrics().num_alive_tasks() > 0
    }

    pub fn spare_worker(&self) -> Option<SpareWorker<'_>> {
        self.spare_workers.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1)).ok()?;
        Some(SpareWorker(&self.spare_workers))
    }
}

impl Drop for SpareWorker<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

fn build(plan: &RuntimePlan, threads: &Arc<AtomicUsize>) -> Runtime {
    let mut builder = Builder::new_current_thread();
    if let Some(workers) = plan.workers {
        builder = Builder::new_multi_thread();
        builder.worker_threads(workers);
    }
    if let Some(pool) = plan.pool {
        builder.max_blocking_threads(pool);
    }
    if let Some((global_queue, event)) = plan.intervals {
        builder.global_queue_interval(global_queue).event_interval(event);
    }
    // Otherwise longer than the watchdog waits, so that no thread ends just because it is idle.
    let keep_alive = if plan.brief_threads { 50 } else { 3_600_000_000 };
    builder.thread_keep_alive(Duration::from_micros(keep_alive));
    let (started, stopped) = (threads.clone(), threads.clone());
    builder.on_thread_start(move || _ = started.fetch_add(1, Relaxed));
    builder.on_thread_stop(move || _ = stopped.fetch_sub(1, Relaxed));
    builder.enable_all().build().unwrap()
}

/// On `current_thread`, the running of the tasks passes from one such caller to another.
fn visit(runtime: &Runtime) {
    for _ in 0..5 {
        runtime.block_on(async { tokio::time::sleep(Duration::from_micros(200)).await });
    }
}

fn end(runtime: Runtime, ending: Ending) {
    let handle = runtime.handle().clone();
    match ending {
        Ending::Drop => drop(runtime),
        Ending::Timeout => runtime.shutdown_timeout(Duration::from_micros(200)),
        Ending::Background => runtime.shutdown_background(),
        Ending::DropInOwnTask => drop(handle.spawn(async move { drop(runtime) })),
        Ending::DropInOwnJob => drop(handle.spawn_blocking(move || drop(runtime))),
    }
}
