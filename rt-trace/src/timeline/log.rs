//! One shard's latest events.

use std::collections::VecDeque;
use std::sync::Arc;

use rt_core::driver::PollEnd;
use rt_task::{Id, Label, TaskInfo};

use crate::clock::Ticks;
use crate::session::{Cause, EventSink, OpenPolls};

#[derive(Clone, Copy)]
pub(super) struct TimelineEvent {
    pub(super) at: Ticks,
    pub(super) task: TaskInfo,
    pub(super) kind: EventKind,
}

#[derive(Clone, Copy)]
pub(super) enum EventKind {
    Queued(Cause),
    /// A poll, or the part of one that had one label.
    Poll {
        until: Ticks,
        label: Option<Label>,
        end: SliceEnd,
    },
}

/// Why a slice of the timeline ended.
#[derive(Clone, Copy)]
pub(super) enum SliceEnd {
    Ended(PollEnd),
    /// The poll went on, in another slice.
    Labelled,
    /// The poll outlasted the recording.
    StillRunning,
}

// As `Recorder` says.
const _: () = assert!(size_of::<TimelineEvent>() <= 48);

pub(super) struct EventLog {
    pub(super) worker: Option<usize>,
    pub(super) events: VecDeque<TimelineEvent>,
    pub(super) names: VecDeque<(Id, Arc<str>)>,
    pub(super) dropped: u64,
    capacity: usize,
    /// Names may take as much memory as events.
    name_bytes: usize,
    open: OpenPolls<(Ticks, TaskInfo, Option<Label>)>,
}

impl EventLog {
    pub(super) fn new(worker: Option<usize>, capacity: usize) -> Self {
        let (events, names, open) = (VecDeque::new(), VecDeque::new(), OpenPolls::new());
        Self { worker, events, names, dropped: 0, capacity, name_bytes: 0, open }
    }

    /// Records the polls that are still going on at `until`.
    pub(super) fn close(&mut self, until: Ticks) {
        while let Some(task) = self.open.any() {
            self.end_slice(task, until, SliceEnd::StillRunning);
        }
    }

    #[inline]
    fn end_slice(&mut self, task: Id, until: Ticks, end: SliceEnd) -> Option<TaskInfo> {
        let (at, task, label) = self.open.end(task)?;
        self.push(TimelineEvent {
            at,
            task,
            kind: EventKind::Poll { until: until.max(at), label, end },
        });
        Some(task)
    }

    #[inline]
    fn push(&mut self, event: TimelineEvent) {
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

impl EventSink for EventLog {
    fn queued(&mut self, at: Ticks, task: TaskInfo, _: Option<Label>, cause: Cause) {
        self.push(TimelineEvent { at, task, kind: EventKind::Queued(cause) });
    }

    fn poll_started(&mut self, now: Ticks, task: TaskInfo, label: Option<Label>) {
        self.open.start(task.id, (now, task, label));
    }

    fn poll_ended(&mut self, now: Ticks, task: Id, end: PollEnd) {
        self.end_slice(task, now, SliceEnd::Ended(end));
    }

    fn labelled(&mut self, now: Ticks, task: Id, label: Option<Label>) -> bool {
        let task = self.end_slice(task, now, SliceEnd::Labelled);
        task.map(|task| self.poll_started(now, task, label)).is_some()
    }

    fn named(&mut self, task: Id, name: &str) {
        let bytes = |name: &str| size_of::<TimelineEvent>() + name.len();
        self.names.push_back((task, name.into()));
        self.name_bytes += bytes(name);
        while self.name_bytes / size_of::<TimelineEvent>() > self.capacity
            && let Some((_, oldest)) = self.names.pop_front()
        {
            self.name_bytes -= bytes(&oldest);
            self.dropped += 1;
        }
    }
}
