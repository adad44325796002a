//! Task sets

use std::task::{Context, Poll, ready};

use rt_core::{Id, JoinError, JoinSet, RuntimeId};
use rt_task::budget::{self, Wait};
use rustc_hash::FxHashMap;

use super::op::{Op, make};
use crate::boundary::entry::{call, call_or_default, create};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Out};
use crate::boundary::status::*;
use crate::host::outcome::{OpOutcome, Output};
use crate::memory::block::CachedArc;
use crate::op::join::JoinableTask;
use crate::op::ticket_queue::TicketQueue;

/// Tasks that are joined in the order in which they end.
#[doc(alias = "rt_set")]
pub struct Set(TicketQueue<SetTasks>);

/// The capacity that the map of indices keeps once it is empty.
const KEPT_INDICES: usize = 4096;

#[derive(Default)]
struct SetTasks {
    tasks: JoinSet<Output>,
    indices: FxHashMap<Id, usize>,
    added: usize,
    /// The runtime of the task that was added last.
    runtime_id: Option<RuntimeId>,
}

impl SetTasks {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<OpOutcome>> {
        // A poll with no budget only joins the queue. It must not report an empty set, as a task
        // may yet be added.
        ready!(budget::poll_remaining(cx));
        Poll::Ready(ready!(self.tasks.poll_join_next_with_id(cx)).map(|result| {
            let id = result.as_ref().map_or_else(JoinError::id, |(id, _)| *id);
            let size = self.indices.remove(&id).expect("every member has an index");
            if self.indices.is_empty() {
                self.indices.shrink_to(KEPT_INDICES);
            }
            OpOutcome { size, ..OpOutcome::joined(result.map(|(_, output)| output)) }
        }))
    }
}

/// Makes an empty set, which the caller frees. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_set_new(out: Out<*mut Set>) -> Status {
    create(out, || Ok(CachedArc::new(|| Set(TicketQueue::new(SetTasks::default()))).into_raw()))
}

/// Moves a task or a blocking job into the set. Its handle is consumed, as by `rt_task_free`. Its
/// index is the number of tasks added before it.
///
/// Returns `RT_OK`, or `RT_E_INVALID` if the task was joined or has an op from `rt_join_op`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_set_add(set: Counted<Set>, task: Counted<JoinableTask>) -> Status {
    call(|| {
        let (set, task) = (set.share()?, task.take()?);
        let runtime_id = task.runtime_id;
        let handle = JoinableTask::into_handle(task).map_err(|kept| {
            std::mem::forget(kept);
            Invalid::NotForSet
        })?;
        set.0.with(|members| {
            members.indices.insert(handle.id(), members.added);
            members.tasks.insert(handle);
            members.added += 1;
            members.runtime_id = runtime_id;
        });
        Ok(())
    })
}

/// How many of the set's tasks have not been joined.
#[unsafe(no_mangle)]
pub extern "C" fn rt_set_size(set: Counted<Set>) -> usize {
    call_or_default(|| Ok(set.get()?.0.with(|members| members.tasks.len())))
}

/// Makes an op that joins the next task to end. It ends with the status and the value that `rt_join`
/// would give, and the task's index as its size; or with `RT_E_CLOSED` if the set is empty.
#[unsafe(no_mangle)]
pub extern "C" fn rt_set_join_next(set: Counted<Set>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let set = set.share()?;
        Ok((set.0.with(|members| members.runtime_id), move || async move {
            Ok(set.0.take(Wait::Join, SetTasks::poll_next).await.ok_or(RT_E_CLOSED)?)
        }))
    })
}

/// Aborts every task in the set. They stay in it, to be joined.
#[unsafe(no_mangle)]
pub extern "C" fn rt_set_abort_all(set: Counted<Set>) {
    call_or_default(|| set.share().map(|set| set.0.with(|members| members.tasks.abort_all())));
}

/// Aborts the set's tasks, without waiting for them, and frees it. Values not taken are dropped.
#[unsafe(no_mangle)]
pub extern "C" fn rt_set_free(set: Counted<Set>) {
    // Dropping aborts them too, but an op may be keeping the set.
    call_or_default(|| set.take().map(|set| set.0.with(|members| members.tasks.abort_all())));
}
