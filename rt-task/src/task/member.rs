//! A report's reference to a task that it found in a roster. Safety comments cite the rules in
//! [`super::cell`].

use super::cell::{Kind, Raw};
use super::{AbortHandle, Task};
use crate::info::{Label, TaskInfo, Waits};
use crate::poll::inspect::{self, Request};

/// A task that was in a [`Roster`](crate::Roster). It may have ended since.
#[derive(Clone, Debug)]
pub struct Member {
    task: AbortHandle,
    since: u32,
}

/// What a task is waiting for. Times are by its [roster's clock](crate::Roster::set_clock).
#[derive(Clone, Copy, Debug)]
pub struct Waiting {
    /// The kinds.
    pub waits: Waits,
    /// When the task first waited.
    pub first_since: u32,
    /// When it began this wait.
    pub since: u32,
}

impl Member {
    /// The caller has a claim on the task (rule 1).
    pub(crate) fn new(raw: Raw, since: u32) -> Self {
        Self { task: AbortHandle::new(raw), since }
    }

    /// The task's id, spawn site and priority.
    pub fn info(&self) -> TaskInfo {
        self.task.0.header().info()
    }

    /// What the task last said that it is doing.
    pub fn label(&self) -> Option<Label> {
        self.task.0.header().label()
    }

    /// The name of its future's type.
    pub fn future_type(&self) -> &'static str {
        self.task.0.header().future_type()
    }

    /// Whether it is a [stand-in](Task::stand_in).
    pub fn is_stand_in(&self) -> bool {
        self.task.0.header().kind() == Kind::StandIn
    }

    /// Whether it was [pinned](crate::Roster::pin_current) by its last wait.
    pub fn is_pinned(&self) -> bool {
        self.task.0.header().class().is_pinned()
    }

    /// Whether it has ended.
    pub fn is_finished(&self) -> bool {
        self.task.is_finished()
    }

    /// What it waits for now, unless it has been woken.
    pub fn waiting(&self) -> Option<Waiting> {
        let header = self.task.0.header();
        let (waits, since) = header.state.is_waiting().then(|| header.last_wait())?;
        Some(Waiting { waits, first_since: self.since, since })
    }

    /// Claims a waiting task, as a wake does. Its next run is [an inspection](crate::inspect), which
    /// does not end its wait.
    ///
    /// # Safety
    /// The caller [schedules](Task::schedule) the task, or runs it as its scheduler would: so one
    /// that is not `Send`, or is pinned, on its own thread.
    pub unsafe fn claim(&self, request: Request) -> Option<Task> {
        let header = self.task.0.header();
        header.state.claim_to_inspect().then(|| {
            inspect::requests().insert(header.id, request);
            Task(self.task.0)
        })
    }

    /// Takes back the request that the task was claimed with, unless it has been served.
    pub fn withdraw(&self) {
        inspect::take_request(self.task.id());
    }
}
