//! Where an actor runs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use fastrand::Rng;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use futures::{FutureExt, executor};
use tokio::task::coop::unconstrained;
use tokio::task::{AbortHandle, JoinError, JoinHandle, LocalSet, block_in_place, spawn_local};

use super::Planned;
use crate::checks::ledger::Tracked;
use crate::plan::{Ingredient, Plan};
use crate::stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Task,
    /// In `Handle::block_on`, in a blocking job.
    Job,
    /// In `Handle::block_on`, in a task's `block_in_place`.
    Bridge,
    /// In another executor, inside one poll of a task.
    StuckWorker,
    /// In `Handle::block_on`, on a plain thread.
    Thread,
    /// In another executor, on a plain thread.
    OtherExecutor,
    /// In a `LocalSet` of its own.
    NewLocalSet,
    /// In the `LocalSet` of the actor that cast it.
    SameLocalSet,
}

pub enum Death {
    Panicked,
    Cancelled,
}

pub type End = BoxFuture<'static, Result<Tracked, Death>>;

/// An actor's future. The fields are dropped in order, so it is listed until nothing is left of it.
pub struct Body {
    part: BoxFuture<'static, u64>,
    _tracked: Tracked,
    _entry: Arc<str>,
}

impl Place {
    pub fn choose(rng: &mut Rng, plan: &Plan, host: usize, parent: Self) -> Self {
        use Ingredient::*;

        let has_workers = plan.runtimes[host].workers.is_some();
        let in_local_set = matches!(parent, Self::NewLocalSet | Self::SameLocalSet);
        match rng.u8(..16) {
            0 if plan.has(Threads) => Self::Job,
            1 if plan.has(Threads) => Self::Thread,
            2 if plan.has(Threads) => Self::OtherExecutor,
            3 if plan.has(Threads) && plan.has(BlockInPlace) && has_workers => Self::Bridge,
            4 | 5 if plan.has(StuckWorkers) => Self::StuckWorker,
            6 if plan.has(LocalSets) => Self::NewLocalSet,
            7..14 if in_local_set => Self::SameLocalSet,
            _ => Self::Task,
        }
    }

    pub fn start(self, stage: &Arc<Stage>, host: usize, body: Body) -> (End, Option<AbortHandle>) {
        let handle = &stage.hosts[host].handle;
        let inner = handle.clone();
        match self {
            Self::Task => as_task(handle.spawn(body)),
            Self::SameLocalSet => as_task(spawn_local(body)),
            Self::Job => as_task(handle.spawn_blocking(move || inner.block_on(body))),
            Self::Bridge => {
                as_task(handle.spawn(async move { block_in_place(|| inner.block_on(body)) }))
            }
            Self::StuckWorker => as_task(handle.spawn(hold_a_worker(stage.clone(), host, body))),
            Self::Thread => as_thread(stage, move || inner.block_on(body)),
            Self::OtherExecutor => as_thread(stage, move || {
                let _context = inner.enter();
                executor::block_on(body)
            }),
            Self::NewLocalSet => {
                let (sender, task) = oneshot::channel();
                stage.spawn_thread(move || {
                    let set = LocalSet::new();
                    drop(sender.send(set.spawn_local(body)));
                    inner.block_on(set);
                });
                (async { task.await.unwrap().await.map_err(Death::from) }.boxed(), None)
            }
        }
    }
}

async fn hold_a_worker(stage: Arc<Stage>, host: usize, body: Body) -> Tracked {
    match stage.hosts[host].spare_worker() {
        // The poll does not end, so its budget would never be renewed.
        Some(_spare) => executor::block_on(unconstrained(body)),
        None => body.await,
    }
}

fn as_task(task: JoinHandle<Tracked>) -> (End, Option<AbortHandle>) {
    let abort = task.abort_handle();
    (task.map(|end| end.map_err(Death::from)).boxed(), Some(abort))
}

fn as_thread(
    stage: &Stage,
    run: impl FnOnce() -> Tracked + Send + 'static,
) -> (End, Option<AbortHandle>) {
    let (sender, end) = oneshot::channel();
    stage.spawn_thread(move || drop(sender.send(catch_unwind(AssertUnwindSafe(run)))));
    (end.map(|end| end.unwrap().map_err(|_| Death::Panicked)).boxed(), None)
}

impl From<JoinError> for Death {
    fn from(error: JoinError) -> Self {
        let Ok(payload) = error.try_into_panic() else { return Self::Cancelled };
        assert!(payload.is::<Planned>(), "a panic's payload was replaced");
        Self::Panicked
    }
}

impl Body {
    pub fn new(part: BoxFuture<'static, u64>, entry: Arc<str>) -> Self {
        Self { part, _tracked: Tracked::new(0), _entry: entry }
    }
}

impl Future for Body {
    type Output = Tracked;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Tracked> {
        self.part.poll_unpin(cx).map(|count| Tracked::new(count))
    }
}
