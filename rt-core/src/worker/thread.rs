//! The threads of a `multi_thread` runtime, and the passing of a worker between them.

use std::cell::Cell;
use std::io;

use rt_task::park::Driving;

use super::Worker;
use crate::scheduler::queue::Owner;
use crate::{Handle, context};

/// Has a thread take up worker `index`, unless by then another has.
pub(crate) fn start(handle: &Handle, index: usize) -> io::Result<()> {
    let runtime = handle.clone();
    handle.scheduler.threads.start(move || {
        let scheduler = &*runtime.scheduler;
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
    })
}

impl Worker<'_> {
    /// Runs `block` with the worker handed to another thread. If none has taken it by the end, as
    /// after a short call, this thread has it back; otherwise its loop ends after the current poll.
    pub(crate) fn hand_on<R>(&self, block: impl FnOnce() -> R) -> R {
        struct Reclaim<'a>(&'a Owner<'a>);
        impl Drop for Reclaim<'_> {
            fn drop(&mut self) {
                self.0.reclaim();
            }
        }
        self.stop_searching();
        self.queue.release();
        let _reclaim = Reclaim(&self.queue);
        // If the OS refuses a thread, the worker looks stuck, and its siblings rescue its work.
        let _ = start(&self.scheduler.handle(), self.index);
        block()
    }
}
