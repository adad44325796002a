//! The threads that the library starts, and what they keep from the host's signals and cancellation.
//!
//! Workers and blocking jobs share a pool of threads. Each of those blocks asynchronous signals, except
//! while it runs jobs: a child process inherits the mask, and must be one that can be stopped.

#![forbid(unsafe_code)]

use std::thread::{self, JoinHandle};
use std::{io, mem};

use rt_core::Builder;

use crate::sanitizer;
use crate::sys::{SignalMask, Uncancellable};

/// The first thing that a thread of ours does.
fn begin() {
    sanitizer::adopt_thread();
    mem::forget(Uncancellable::new());
}

/// Sets up a runtime's threads, whose jobs get the calling thread's mask. Each then calls `on_start`.
pub(crate) fn configure(builder: &mut Builder, on_start: impl Fn() + Send + Sync + 'static) {
    rt_task::helper::set_spawner(spawn_helper);
    let for_jobs = SignalMask::current();
    let for_workers = for_jobs.for_workers();
    builder.around_thread_spawn(move |spawn| for_workers.during(spawn));
    builder.around_blocking_jobs(move |jobs| for_jobs.during(jobs));
    builder.on_thread_start(move || {
        begin();
        on_start();
    });
}

/// Starts a thread that belongs to no runtime, for any of the crates.
fn spawn_helper(
    builder: thread::Builder,
    run: Box<dyn FnOnce() + Send>,
) -> io::Result<JoinHandle<()>> {
    let life = || {
        begin();
        run();
    };
    SignalMask::current().for_workers().during(|| builder.spawn(life))
}
