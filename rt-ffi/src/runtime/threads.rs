//! Ids for threads, and the signal mask and cancellation state of those that the library starts.
//!
//! Workers and blocking jobs share a pool of threads. Each of those blocks asynchronous signals,
//! except while it runs jobs: a job's child process inherits the mask, and signals must be able to
//! stop it.

use std::cell::Cell;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use rt_core::Builder;

use crate::boundary::sanitizer;
use crate::sys::{SignalMask, Uncancellable};

/// An id that no other thread has or has had, and that is never 0. `ThreadId` would allocate on a
/// thread that Rust did not start.
pub(crate) fn this_thread() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static ID: Cell<u64> = const { Cell::new(0) });
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Relaxed));
    }
    ID.get()
}

/// Sets up a runtime's threads, whose masks derive from the calling thread's.
pub(crate) fn configure(builder: &mut Builder) {
    rt_task::spawner::set(spawn);
    let for_jobs = SignalMask::current();
    let for_workers = for_jobs.for_workers();
    builder.around_thread_spawn(move |spawn| for_workers.during(spawn));
    builder.around_blocking_jobs(move |jobs| for_jobs.during(jobs));
}

/// Starts each thread of every crate, whether or not it belongs to one of the host's runtimes.
fn spawn(builder: thread::Builder, run: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    let life = || {
        sanitizer::adopt_thread();
        // It is never restored.
        let _uncancellable = ManuallyDrop::new(Uncancellable::new());
        run();
    };
    SignalMask::current().for_workers().during(|| builder.spawn(life))
}
