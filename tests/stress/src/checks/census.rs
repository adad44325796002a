//! No thread or descriptor is left.

use std::fs;

use super::watchdog;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Census {
    threads: usize,
    descriptors: usize,
}

impl Census {
    pub fn take() -> Self {
        let count = |folder| fs::read_dir(folder).unwrap().count();
        Self { threads: count("/proc/self/task"), descriptors: count("/proc/self/fd") }
    }

    /// Counts the threads that `start` adds, but not the files that they open now and then.
    pub fn around(start: fn()) -> Self {
        let descriptors = Self::take().descriptors;
        start();
        Self { descriptors, ..Self::take() }
    }

    /// The kernel lists a thread for a moment after it is joined, so this has to wait.
    pub fn await_threads(self) {
        watchdog::wait_for("all threads to end", || Self::take().threads == self.threads);
    }

    pub fn await_return(self) {
        watchdog::wait_for("all threads and descriptors to go", || Self::take() == self);
    }
}

/// Whether no thread but the caller is running, or waiting for a CPU or a disk.
pub fn others_are_asleep() -> bool {
    let awake = |stat: &String| stat.rsplit_once(") ").is_some_and(|(_, s)| !s.starts_with('S'));
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    stats.filter(awake).count() <= 1
}
