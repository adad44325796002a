//! Saying what a task is doing.

use rt_task::Label;

use crate::handle::context;
use crate::worker;

/// Says what the current task is doing from now on, such as the route or the query that it serves. An
/// empty text clears the label. Outside a task, as in a blocking job or the future of a `block_on`, it
/// does nothing.
///
/// Dumps, the profile and the timeline keep tasks of one spawn site apart by their labels. A task does
/// not inherit one. Use a few fixed texts, such as `GET /users/{id}` and not the path itself: a process
/// keeps the first 10,000 different labels, and the first 200 bytes of each.
///
/// ```
/// # rt_core::Runtime::new()?.block_on(async {
/// rt_core::spawn(async { rt_core::set_label("GET /users/{id}") }).await
/// # })?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn set_label(text: &str) {
    let Some((task, label)) = Label::set_current(text) else { return };
    worker::with_current(|at| {
        at.map(|at| at.scheduler.workers[at.index].polling.note_label(task, label))
    });
    context::with_handle(|runtime| {
        let worker = || worker::index_in(&runtime.scheduler);
        runtime.scheduler.observers.tell(|observer| observer.labelled(worker(), task, label));
    });
}
