//! Telling a scheduler that the task which it ran has panicked, whether or not anything joins it.
//!
//! The panic leaves word in a thread-local, so a poll that does not panic pays nothing.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;

use super::error::message_of;
use super::unwind::is_cancellation;
use crate::base::contained::Panic;
use crate::info::{Id, TaskInfo};

thread_local! {
    static WATCHED: Cell<Option<Id>> = const { Cell::new(None) };
    /// It is empty outside [`watch_for_panic`], and so needs no destructor.
    static REPORT: ManuallyDrop<Cell<Option<String>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Calls `run`, which runs `task` and does not unwind. If the task panics, this also gives a line that
/// names it, its spawn site and the panic's message.
pub fn watch_for_panic<R>(task: Id, run: impl FnOnce() -> R) -> (R, Option<String>) {
    let outer = (WATCHED.replace(Some(task)), REPORT.with(|report| report.take()));
    let result = run();
    WATCHED.set(outer.0);
    (result, REPORT.with(|report| report.replace(outer.1)))
}

/// `panic` is about to become the outcome of `task`.
#[cold]
pub(crate) fn note(TaskInfo { id, site, .. }: TaskInfo, panic: &Panic) {
    if WATCHED.get() == Some(id) && !is_cancellation(panic) {
        let message = message_of(panic).map(|text| format!(" with message {text:?}"));
        let site = site.location();
        let line = format!("task {id}, spawned at {site}, panicked{}", message.unwrap_or_default());
        REPORT.with(|report| report.set(Some(line)));
    }
}
