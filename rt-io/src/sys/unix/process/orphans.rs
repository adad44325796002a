//! Reaping the children that nobody waits for.
//!
//! A child may outlive the runtime that spawned it, so a separate runtime with one worker waits for
//! them all. Its own tasks keep it alive, so it exists only while there are such children. A forked
//! child starts with none.

#![forbid(unsafe_code)]

use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use rt_core::driver::keep_internal;
use rt_core::{Builder, Runtime};
use rt_task::PerProcess;

use super::exit::{self, ExitWatch};
use crate::mutex::lock;

/// How many children get a pidfd, which counts against the limit on descriptors.
/// The rest share `SIGCHLD`, which
/// needs a handler and wakes them all.
const MAX_PIDFDS: usize = 32;

#[derive(Default)]
struct Orphans {
    reaper: Weak<Runtime>,
    /// Those for which the OS refused a thread or a descriptor. Each spawn tries them again.
    unwatched: Vec<Child>,
}

fn orphans() -> MutexGuard<'static, Orphans> {
    static ORPHANS: PerProcess<Mutex<Orphans>> = PerProcess::new();
    lock(ORPHANS.get_or_init(Mutex::default))
}

/// Reaps `child` now, or else when it ends.
pub(crate) fn adopt(child: Child) {
    orphans().unwatched.push(child);
    retry();
}

/// Reaps the children that nothing watches, now or else when they end.
pub(super) fn retry() {
    let mut orphans = orphans();
    orphans.unwatched.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
    if orphans.unwatched.is_empty() {
        return;
    }
    let build = || {
        keep_internal(Builder::new_multi_thread().worker_threads(1).thread_name("rt-reaper"))
            .build()
    };
    let Some(reaper) = orphans.reaper.upgrade().or_else(|| build().ok().map(Arc::new)) else {
        return;
    };
    orphans.reaper = Arc::downgrade(&reaper);
    // Only tasks hold it, so the last one drops it on its own thread, and the caller never waits.
    let (handle, count) = (reaper.handle().clone(), orphans.unwatched.len());
    for (child, reaper) in orphans.unwatched.drain(..).zip(std::iter::repeat_n(reaper, count)) {
        handle.spawn(reap(child, reaper));
    }
}

async fn reap(mut child: Child, reaper: Arc<Runtime>) {
    let is_over_limit = Arc::strong_count(&reaper) > MAX_PIDFDS;
    let mut watch = is_over_limit.then(ExitWatch::sigchld).and_then(Result::ok);
    if exit::wait(&mut child, &mut watch).await.is_err() {
        orphans().unwatched.push(child);
    }
}
