//! The threads of a `multi_thread` runtime, and the passing of a worker between them.

use std::cell::Cell;
use std::io;

use rt_task::Label;
use rt_task::park::Driving;

use super::Worker;
use crate::{Handle, context};

/// Has a thread take up worker `index`, unless by then another has.
pub(crate) fn start(handle: &Handle, index: usize) -> io::Result<()> {
    let runtime = handle.clone();
    let relief = &handle.scheduler.stations[index].relief;
    if !relief.request() {
        return Ok(());
    }
    let work = move || {
        let scheduler = &*runtime.scheduler;
        scheduler.stations[index].relief.arrive();
        let pass = scheduler.runners.enter();
        if pass.is_some()
            && let Some(worker) = Worker::claim(scheduler, index, None)
        {
            let _driving = Driving::begin();
            context::as_worker(&worker, || worker.run(&Cell::new(false)));
        }
        let refused = pass.is_none();
        drop(pass);
        scheduler.stir_finisher();
        if refused || scheduler.is_closed() {
            scheduler.finish_if_first();
        }
    };
    handle.scheduler.threads.start(work).inspect_err(|_| relief.arrive())
}

impl Worker<'_> {
    /// Runs `block` with the worker handed to another thread. If none has taken it by the end, as
    /// after a short call, this thread has it back; otherwise its loop ends after the current poll.
    pub(crate) fn hand_on<R>(&self, block: impl FnOnce() -> R) -> R {
        struct Reclaim<'a, 'w>(&'a Worker<'w>, Label);
        impl Drop for Reclaim<'_, '_> {
            fn drop(&mut self) {
                let Self(worker, task) = *self;
                worker.scheduler.outside.in_place.lock().retain(|&other| other != task);
                if worker.queue.reclaim() {
                    worker.station.polling.begin(task);
                }
            }
        }
        let Some(task) = self.station.polling.task() else {
            // A hook or a waker is blocking, in the middle of the worker's own business.
            return block();
        };
        self.scheduler.outside.in_place.lock().push(task);
        self.station.polling.end();
        self.stop_searching();
        self.queue.release();
        let _reclaim = Reclaim(self, task);
        // If the OS refuses a thread, the worker looks stuck, and its siblings rescue its work.
        let _ = start(&self.scheduler.handle(), self.index);
        block()
    }
}
