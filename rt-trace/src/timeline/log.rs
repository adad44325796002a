//! One lane's latest events.

use std::collections::VecDeque;
use std::sync::Arc;

use rt_core::driver::PollEnd;
use rt_task::{Id, Label, TaskInfo};

use crate::clock::Ticks;
use crate::session::{Cause, OpenPolls, Sink};

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub(super) at: Ticks,
    pub(super) task: TaskInfo,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Queued(Cause),
    /// A poll, or the part of one that had one label.
    Poll {
        until: Ticks,
        label: Option<Label>,
        then: Then,
    },
}

/// What came after a slice.
#[derive(Clone, Copy)]
pub(super) enum Then {
    Ended(PollEnd),
    /// The poll went on, in another slice.
    Labelled,
    /// The poll outlasted the recording.
    StillRunning,
}

// As `Recorder` says.
const _: () = assert!(size_of::<Event>() <= 48);

pub(super) struct Log {
    pub(super) worker: Option<usize>,
    pub(super) events: VecDeque<Event>,
    pub(super) names: VecDeque<(Id, Arc<str>)>,
    pub(super) dropped: u64,
    capacity: usize,
    /// Names may take as much memory as events.
    name_bytes: usize,
    open: OpenPolls<(Ticks, TaskInfo, Option<Label>)>,
}

impl Log {
    pub(super) fn new(worker: Option<usize>, capacity: usize) -> Self {
        let (events, names, open) = (VecDeque::new(), VecDeque::new(), OpenPolls::new());
        Self { worker, events, names, dropped: 0, capacity, name_bytes: 0, open }
    }

    /// Records the polls that are still going on at `until`.
    pub(super) fn close(&mut self, until: Ticks) {
        while let Some(task) = self.open.any() {
            self.end_slice(task, until, Then::StillRunning);
        }
    }

    #[inline]
    fn end_slice(&mut self, task: Id, until: Ticks, then: Then) -> Option<TaskInfo> {
        let (at, task, label) = self.open.end(task)?;
        self.push(Event { at, task, kind: Kind::Poll { until: until.max(at), label, then } });
        Some(task)
    }

    #[inline]
    fn push(&mut self, event: Event) {
        let len = self.events.len();
        if len == self.capacity {
            self.events.pop_front();
            self.dropped += 1;
        } else if len == self.events.capacity() {
            self.events.reserve_exact(len.max(64).min(self.capacity - len));
        }
        self.events.push_back(event);
    }
}

impl Sink for Log {
    fn queued(&mut self, at: Ticks, task: TaskInfo, _: Option<Label>, cause: Cause) {
        self.push(Event { at, task, kind: Kind::Queued(cause) });
    }

    fn poll_started(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>) {
        self.open.start(task.id, (now, task, label));
    }

    fn poll_ended(&mut self, now: Ticks, task: Id, end: PollEnd) {
        self.end_slice(task, now, Then::Ended(end));
    }

    fn labelled(&mut self, now: Ticks, task: Id, label: Option<Label>) -> bool {
        let task = self.end_slice(task, now, Then::Labelled);
        task.map(|task| self.poll_started(now, task, label)).is_some()
    }

    fn named(&mut self, task: Id, name: &str) {
        let bytes = |name: &str| size_of::<Event>() + name.len();
        self.names.push_back((task, name.into()));
        self.name_bytes += bytes(name);
        while self.name_bytes / size_of::<Event>() > self.capacity
            && let Some((_, oldest)) = self.names.pop_front()
        {
            self.name_bytes -= bytes(&oldest);
            self.dropped += 1;
        }
    }
}
