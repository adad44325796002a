//! What an actor does between the steps of its scene, often while it holds a lock or a permit.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{hint, thread};

use futures::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::{block_in_place, spawn_blocking, yield_now};
use tokio::time::sleep;

use super::{Actor, Place, die};
use crate::checks::ledger::Tracked;
use crate::plan::Ingredient;
use crate::scenes;

impl Actor {
    /// May do anything that leaves no note.
    pub async fn pause(&mut self) {
        self.stage.step();
        if self.whim.u32(..self.haste) == 0 {
            self.interlude().boxed().await;
        }
    }

    /// Pauses, and may play a whole scene. No race may decide how often a tame actor calls this.
    pub async fn digress(&mut self) {
        self.pause().await;
        let digresses = self.has(Ingredient::Digressions) && self.depth < 2;
        if digresses && self.plot.u32(..self.haste * 16) == 0 {
            self.depth += 1;
            let scene = self.cast("digression", scenes::any);
            self.depth -= 1;
            self.join(scene).await;
        }
    }

    async fn interlude(&mut self) {
        let moment = self.moment();
        let Some(&ingredient) = self.whim.choice(&self.stage.plan.mix) else { return };
        match ingredient {
            Ingredient::Yields => yield_now().await,
            Ingredient::Sleeps => sleep(moment).await,
            Ingredient::Work => compute(moment / 8),
            // Some are long enough for another worker to come to the rescue.
            Ingredient::Naps => thread::sleep(moment * 3),
            Ingredient::Jobs => self.blocking_job(moment).await,
            Ingredient::BlockInPlace => self.block_in_place(moment),
            Ingredient::ForeignWakes => self.foreign_wake().await,
            Ingredient::Lingerers => self.leave_lingerers(),
            #[cfg(feature = "rt")]
            Ingredient::Inspections => {
                let runtime = &self.whim.choice(&self.stage.hosts).unwrap().handle;
                hint::black_box((runtime.dump().to_string(), runtime.metrics().num_timers()));
            }
            Ingredient::Panics if self.whim.u8(..4) == 0 => die(),
            _ => {}
        }
    }

    async fn blocking_job(&mut self, moment: Duration) {
        let (value, sleeps) = (Tracked::new(7), self.whim.bool());
        let job = spawn_blocking(move || {
            if sleeps {
                Handle::current().block_on(sleep(moment));
            }
            value
        });
        match job.await {
            Ok(value) => assert_eq!(value.get(), 7),
            Err(error) => assert!(error.is_cancelled() && self.stage.is_shutting_down()),
        }
    }

    fn block_in_place(&mut self, moment: Duration) {
        if self.place == Place::Task && self.host().plan.workers.is_some() {
            block_in_place(|| {
                if self.whim.bool() {
                    thread::sleep(moment);
                }
            });
        }
    }

    /// Waits for a thread outside the runtime, whose wake-up races with the end of this poll.
    async fn foreign_wake(&mut self) {
        let (done, mut by_value) = (Arc::new(AtomicBool::new(false)), Some(self.whim.bool()));
        poll_fn(|cx| {
            if let Some(by_value) = by_value.take() {
                let (done, waker) = (done.clone(), cx.waker().clone());
                self.stage.outsider.ask(move || {
                    done.store(true, Release);
                    if by_value { waker.wake() } else { waker.wake_by_ref() }
                });
                return Poll::Pending;
            }
            // Asks again if it is early, since its waker may have changed.
            if done.load(Acquire) {
                return Poll::Ready(());
            }
            let waker = cx.waker().clone();
            self.stage.outsider.ask(|| waker.wake());
            Poll::Pending
        })
        .await;
    }

    /// Leaves two tasks for shutdown to drop. The drop of one wakes the other, and spawns a third.
    fn leave_lingerers(&mut self) {
        let (sender, receiver) = oneshot::channel::<()>();
        let (first, second) = ((sender, SpawnOnDrop), Tracked::new(0));
        let timed = self.whim.bool();
        tokio::spawn(async move {
            let _held = first;
            if timed { sleep(Duration::from_secs(86_400)).await } else { pending().await }
        });
        let elsewhere = self.whim.choice(&self.stage.hosts).unwrap();
        elsewhere.handle.spawn(async move { (receiver.await, second) });
    }
}

struct SpawnOnDrop;

impl Drop for SpawnOnDrop {
    fn drop(&mut self) {
        if let Ok(handle) = Handle::try_current() {
            let value = Tracked::new(0);
            handle.spawn(async move { value });
        }
    }
}

fn compute(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        hint::spin_loop();
    }
}
