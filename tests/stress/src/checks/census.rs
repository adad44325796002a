//! No thread or descriptor is left.

use std::{fs, process};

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

/// Whether no thread but the caller is running, or waiting for a CPU or a disk, in this process or in
/// one that descends from it.
pub fn others_are_asleep() -> bool {
    let processes: Vec<_> = statuses("/proc").collect();
    let (mut family, mut awake) = (vec![process::id()], 0);
    while let Some(id) = family.pop() {
        family.extend(processes.iter().filter(|child| child.parent == id).map(|child| child.id));
        awake += statuses(&format!("/proc/{id}/task")).filter(|thread| thread.awake).count();
    }
    awake <= 1
}

struct Status {
    id: u32,
    parent: u32,
    awake: bool,
}

/// The processes or threads that a folder of `/proc` lists, but for those that end meanwhile.
fn statuses(folder: &str) -> impl Iterator<Item = Status> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let awake = !matches!(fields.next()?, "S" | "Z");
        Some(Status { id, parent: fields.next()?.parse().ok()?, awake })
    })
}
