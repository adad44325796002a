//! The task that a thread is running, for other threads to read while it is stuck.

#![forbid(unsafe_code)]

use crossbeam_utils::atomic::AtomicCell;

use super::{Id, Label, Priority, SpawnSite, TaskInfo};

/// Which task one thread is running. Only that thread writes it, with plain stores.
#[derive(Debug, Default)]
pub struct Polling {
    /// `None` between polls.
    site: AtomicCell<Option<SpawnSite>>,
    /// `None` for the future of a `block_on`.
    id: AtomicCell<Option<Id>>,
    priority: AtomicCell<Priority>,
    /// The last task to have ended here.
    ended: AtomicCell<Option<Id>>,
    /// The last id to have been hidden.
    stand_in: AtomicCell<Option<Id>>,
    thread: AtomicCell<usize>,
    /// The last label to have been set here, and by which task.
    label: (AtomicCell<Option<Label>>, AtomicCell<Option<Id>>),
}

impl Polling {
    /// Says which thread writes this from now on, by a number of the caller's choice.
    #[inline]
    pub fn set_thread(&self, thread: usize) {
        self.thread.store(thread);
    }

    /// What was last [set](Self::set_thread).
    pub fn thread(&self) -> usize {
        self.thread.load()
    }

    /// A poll of `task` starts.
    #[inline]
    pub fn begin(&self, task: TaskInfo) {
        self.id.store(Some(task.id));
        self.priority.store(task.priority);
        self.site.store(Some(task.site));
    }

    /// The poll is of a `block_on`'s future, which is no task.
    pub fn hide_id(&self) {
        self.stand_in.store(self.id.load());
        self.id.store(None);
    }

    /// The id that was last [hidden](Self::hide_id).
    pub fn stand_in(&self) -> Option<Id> {
        self.stand_in.load()
    }

    /// The task has set its label during the poll.
    #[inline]
    pub fn note_label(&self, task: Id, label: Option<Label>) {
        self.label.0.store(label);
        self.label.1.store(Some(task));
    }

    /// The label that was last [noted](Self::note_label), if `task` set it.
    pub fn label_of(&self, task: Id) -> Option<Label> {
        self.label.0.load().filter(|_| self.label.1.load() == Some(task))
    }

    /// The task has ended, though its poll goes on until it has woken its joiner.
    #[inline]
    pub fn note_ended(&self, task: Id) {
        self.ended.store(Some(task));
    }

    /// Whether the poll in progress is of a task that has [ended](Self::note_ended). For the polling thread.
    pub fn has_ended(&self) -> bool {
        self.task().is_some() && self.live_task().is_none()
    }

    /// The poll is over.
    #[inline]
    pub fn end(&self) {
        self.site.store(None);
    }

    /// The poll in progress. One that begins or ends during the call may be missed.
    pub fn get(&self) -> Option<(Option<Id>, SpawnSite)> {
        let (id, site) = (self.id.load(), self.site.load()?);
        (self.id.load() == id).then_some((id, site))
    }

    /// Like [`get`](Self::get), for the polls of tasks only.
    pub fn task(&self) -> Option<TaskInfo> {
        let (id, site) = self.get()?;
        let priority = self.priority.load();
        (self.id.load() == id).then_some(TaskInfo { id: id?, site, priority })
    }

    /// Like [`task`](Self::task), but never one that had [ended](Self::note_ended) before the call.
    pub fn live_task(&self) -> Option<TaskInfo> {
        let ended = self.ended.load();
        self.task().filter(|task| Some(task.id) != ended)
    }
}
