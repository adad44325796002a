//! The task that this thread is running, and what the tasks that it spawns inherit.

#![forbid(unsafe_code)]

use std::marker::PhantomData;
use std::panic::Location;

use super::cell::{Kind, Raw};
use crate::info::{Class, Id, Label, Priority, SpawnSite};
use crate::poll::poll_state::{self, ClassOverride};

/// The task that this thread holds and is polling, further up the stack.
#[inline]
pub(super) fn polled_task() -> Option<Raw> {
    poll_state::polled_task().map(|task| Raw(task.cast()))
}

/// The task on whose behalf this thread is running. Whoever set it, further up the stack, has a claim
/// on it.
#[inline(always)]
fn named_task() -> Option<Raw> {
    poll_state::named_task().map(|task| Raw(task.cast()))
}

/// Whether the task that is being polled has been aborted, and so will not be polled again.
#[inline]
pub fn is_aborted() -> bool {
    polled_task().is_some_and(|task| task.header().state.is_aborted())
}

/// The id of the task or blocking job that is running.
///
/// # Panics
/// Outside a task, which includes the future given to `block_on`.
#[inline]
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` was called outside a task; `task::try_id` gives `None` there")
}

/// The id of the task or blocking job that is running, if one is.
#[inline]
pub fn try_id() -> Option<Id> {
    let task = named_task()?;
    (task.header().kind() != Kind::StandIn).then(|| task.header().id)
}

/// Like [`try_id`], but a [stand-in](crate::Task::stand_in) has one.
#[inline(always)]
pub(crate) fn any_id() -> Option<Id> {
    named_task().map(|task| task.header().id)
}

impl Label {
    /// Gives the label that has this text to the task that is being polled, and returns the two. It does
    /// nothing outside a task, as in a blocking job or the future of a `block_on`.
    #[inline]
    pub fn set_current(text: &str) -> Option<(Id, Option<Self>)> {
        let task = polled_task().filter(|task| task.header().kind() == Kind::Task)?;
        let label = Self::new(text);
        task.header().set_label(label);
        Some((task.header().id, label))
    }
}

/// The class of a task that is spawned now.
#[inline(always)]
pub(super) fn inherited_class() -> Class {
    match poll_state::with(|state| state.class_override.get()) {
        Some(ClassOverride { task, class }) if task == any_id() => class,
        _ => named_task().map_or(Class::DEFAULT, |task| task.header().class().with_pinned(false)),
    }
}

/// The priority of the task or blocking job that is running, which what it spawns inherits. Elsewhere it
/// is `Normal`. Inside a handle that has a priority, it is that one.
#[inline]
pub fn priority() -> Priority {
    inherited_class().priority()
}

/// Makes [`priority()`] give another answer to the current task, or to the thread outside any, until it
/// is dropped. Guards are dropped in the reverse order of their making.
#[derive(Debug)]
#[must_use = "the priority holds only while the guard lives"]
pub struct PriorityGuard {
    outer: Option<ClassOverride>,
    _thread: PhantomData<std::sync::MutexGuard<'static, ()>>,
}

impl PriorityGuard {
    /// What the caller spawns from now on has `priority`.
    #[inline]
    pub fn new(priority: Priority) -> Self {
        let inner = ClassOverride { task: any_id(), class: Class::new(priority, false) };
        let outer = poll_state::with(|state| state.class_override.replace(Some(inner)));
        Self { outer, _thread: PhantomData }
    }
}

impl Drop for PriorityGuard {
    #[inline]
    fn drop(&mut self) {
        poll_state::with(|state| state.class_override.set(self.outer));
    }
}

/// The site of a task that is spawned now: that of a [`SiteGuard`], or else the caller's line.
#[inline(always)]
#[track_caller]
pub(super) fn spawn_site() -> SpawnSite {
    poll_state::with(|state| state.site_override.get()).unwrap_or(Location::caller().into())
}

/// Until it is dropped, what this thread spawns has a function as its [`SpawnSite`]. It is for a binding
/// to another language, all of whose tasks come from the same few lines of Rust.
#[derive(Debug)]
#[must_use = "the site holds only while the guard lives"]
pub struct SiteGuard(Option<SpawnSite>, PhantomData<*const ()>);

impl SiteGuard {
    /// `function` is the address of one.
    #[inline(always)]
    pub fn new(function: usize) -> Self {
        let site = SpawnSite::of_function(function);
        Self(poll_state::with(|state| state.site_override.replace(Some(site))), PhantomData)
    }
}

impl Drop for SiteGuard {
    #[inline(always)]
    fn drop(&mut self) {
        poll_state::with(|state| state.site_override.set(self.0));
    }
}
