//! The threads of a `multi_thread` runtime, and the hand-off of a worker between them.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use rt_task::TaskInfo;
use rt_task::park::Driving;

use super::Worker;
use crate::scheduler::Scheduler;
use crate::scheduler::rng::Stream;
use crate::stack::sys::OsThread;

/// Has a thread take up worker `index`, unless by then another has. At the pool's cap that is the next
/// thread to come free, and meanwhile the worker is rescued like any that is stuck.
pub(crate) fn start(scheduler: &Scheduler, index: usize) -> io::Result<()> {
    /// Clears the worker's [request for a thread](crate::scheduler::hand_off) when that starts, or
    /// is refused.
    struct Request(Arc<Scheduler>, usize);
    impl Drop for Request {
        fn drop(&mut self) {
            self.0.workers[self.1].hand_off.arrive();
        }
    }
    if !scheduler.workers[index].hand_off.request() {
        return Ok(());
    }
    let request = Request(scheduler.to_arc(), index);
    let routine = move || {
        let scheduler = Arc::clone(&request.0);
        drop(request);
        work(&scheduler, index);
    };
    // During a shutdown, the new thread may be the only one that can finish it.
    scheduler.pool.admit_during(|| scheduler.pool.start_within_cap(routine))
}

fn work(scheduler: &Scheduler, index: usize) {
    let guard = scheduler.runners.enter();
    if guard.is_some()
        && let Some(worker) = Worker::claim(scheduler, index, None)
    {
        let _driving = Driving::begin();
        let _rng = scheduler.seed_thread(Stream::Worker(index));
        worker.as_current(|| {
            worker.run(&Cell::new(false));
            if worker.is_held() {
                worker.cancel_pinned();
            }
        });
    }
    let refused = guard.is_none();
    drop(guard);
    scheduler.stir_finisher();
    if refused || scheduler.is_closed() {
        scheduler.finish_if_first();
    }
}

impl Worker<'_> {
    /// Runs `block` with the worker handed to another thread. If none has taken it by the end, as
    /// after a short call, this thread has it back; otherwise its loop ends after the current poll.
    pub(crate) fn hand_off<R>(&self, block: impl FnOnce() -> R) -> R {
        struct Reclaim<'a, 'w>(&'a Worker<'w>, TaskInfo);
        impl Drop for Reclaim<'_, '_> {
            fn drop(&mut self) {
                let Self(worker, task) = *self;
                worker.scheduler.outside.leave_in_place(task);
                if worker.classes.reclaim() {
                    worker.state.polling.set_thread(OsThread::current().0);
                    worker.state.polling.begin(task);
                    worker.state.counters.unstable.note_thread();
                }
            }
        }
        let Some(task) = self.state.polling.task() else {
            // The caller is a hook or a waker between polls, where the worker cannot be handed off.
            return block();
        };
        self.scheduler.outside.enter_in_place(task);
        self.state.polling.end();
        self.stop_searching();
        self.classes.release();
        let _reclaim = Reclaim(self, task);
        // If the OS refuses a thread, this is a long poll like any other.
        let _ = start(self.scheduler, self.index);
        block()
    }
}
