//! Where a `current_thread` runtime's new tasks wait while no thread drives it.
//!
//! A C program starts its work and then waits, as it would with an event loop. There is then nobody
//! to race with or to call, so those spawns skip the injection queue and its seven atomic writes.
//!
//! 1. The lobby is open only while no thread holds the worker and no host's loop expects a call.
//! 2. A task enters only while the injection queue is empty, and the next holder of the worker
//!    empties the lobby first. So tasks stay first in, first out.
//! 3. Shutdown bars the lobby before it empties it, so the lock stands in for a gate.

#![forbid(unsafe_code)]

use rt_task::Task;
use rt_task::latch::{Latch, LatchGuard};

pub(crate) struct Lobby(Latch<Room>);

#[derive(Default)]
struct Room {
    tasks: Vec<Task>,
    entries: u64,
    is_driven: bool,
    is_barred: bool,
}

/// The right to add a task. It holds the lock.
pub(crate) struct Seat<'a>(LatchGuard<'a, Room>);

impl Seat<'_> {
    #[inline(always)]
    pub(crate) fn fill(&mut self, task: Task) {
        self.0.entries += 1;
        self.0.tasks.push(task);
    }
}

impl Lobby {
    pub(crate) fn new() -> Self {
        Self(Latch::new(Room::default()))
    }

    /// `None` if the lobby is shut.
    #[inline(always)]
    pub(crate) fn seat(&self) -> Option<Seat<'_>> {
        Some(self.0.lock()).filter(|room| !room.is_driven && !room.is_barred).map(Seat)
    }

    /// Shuts the lobby until [`reopen`](Self::reopen), and returns its tasks.
    pub(crate) fn clear(&self) -> Vec<Task> {
        let mut room = self.0.lock();
        room.is_driven = true;
        std::mem::take(&mut room.tasks)
    }

    /// For a thread that is about to release the worker.
    pub(crate) fn reopen(&self) {
        self.0.lock().is_driven = false;
    }

    /// Shuts the lobby for good.
    pub(crate) fn bar(&self) {
        self.0.lock().is_barred = true;
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().tasks.len()
    }

    /// How many tasks have ever entered.
    pub(crate) fn entries(&self) -> u64 {
        self.0.lock().entries
    }
}
