//! Tasks

use std::task::Poll;
use std::{mem, ptr};

use rt_core::{Handle, JoinHandle, Priority, TaskBuilder};
use rt_task::SiteGuard;
use rt_task::budget::Wait;

use crate::boundary::entry::{call, call_or_default};
use crate::boundary::error::{Error, Result};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, InOut, Opaque, Out, Text, VersionedIn};
use crate::boundary::sanitizer::TsanSide;
use crate::boundary::status::*;
use crate::host::body::{Body, StaticRef, TaskVtable};
use crate::host::context::TaskContext;
use crate::host::outcome::{OpOutcome, Output};
use crate::host::value::{DropFn, Value};
use crate::memory::recycling;
use crate::op::fairness::poll_fairly;
use crate::op::join::{HandleOut, JoinableTask};
use crate::runtime::{Runtime, is_on_worker};
use crate::wait::timeout::WaitTimeout;

/// A task that needs no waiting, or a blocking job. What it returns is its value.
#[doc(alias = "rt_fn")]
pub type PlainFn = Option<extern "C" fn(arg: Opaque) -> Opaque>;

/// The priority of the task or job that spawns it, or elsewhere `RT_PRIORITY_NORMAL`.
pub const RT_PRIORITY_INHERIT: u32 = 0;
/// For work that can wait. It gets a smaller share of a busy worker, and is never starved.
pub const RT_PRIORITY_LOW: u32 = 1;
/// The priority of a task that neither asks for another nor inherits one.
pub const RT_PRIORITY_NORMAL: u32 = 2;
/// For work that somebody is waiting for. It gets a larger share of a busy worker.
pub const RT_PRIORITY_HIGH: u32 = 3;

pub(crate) fn priority_in_c(priority: Priority) -> u32 {
    match priority {
        Priority::Low => RT_PRIORITY_LOW,
        Priority::Normal => RT_PRIORITY_NORMAL,
        Priority::High => RT_PRIORITY_HIGH,
    }
}

/// How to start a task. Zero all of it, set `size`, then set what should not have its default.
#[repr(C)]
#[doc(alias = "rt_spawn_options")]
pub struct SpawnOptions {
    /// `sizeof(rt_spawn_options)`. A later library accepts the size that this header gives.
    pub size: usize,
    /// For dumps, stall reports, profiles and timelines, from the task's first poll. It is UTF-8, and
    /// is copied. By default none.
    pub name: Text,
    /// An `RT_PRIORITY_` constant.
    pub priority: u32,
    /// A fiber's bytes of stack, rounded up to a multiple of 64 KiB, and at most 1 GiB. Only the pages
    /// that it touches take memory. By default 256 KiB. Other tasks ignore it.
    pub stack_size: usize,
    /// Called on a fiber's `arg` in place of its function, if the fiber is spawned and never starts. It
    /// must not wait. By default none. Other tasks ignore it.
    pub drop_arg: DropFn,
    /// The function by which reports name the task, cast to this type. It is never called. It is for
    /// a wrapper, whose tasks all start in the same few functions. By default `poll`, or a fiber's `run`.
    pub function: Option<extern "C" fn()>,
}

impl SpawnOptions {
    #[inline(always)]
    pub(crate) fn read(options: &VersionedIn<Self>) -> Result<Self> {
        options.read(size_of::<Self>())
    }

    #[inline(always)]
    fn named(name: Text) -> Self {
        Self {
            size: size_of::<Self>(),
            name,
            priority: RT_PRIORITY_INHERIT,
            stack_size: 0,
            drop_arg: None,
            function: None,
        }
    }

    /// Has reports name the next task that is spawned by `function`, unless the options give
    /// another.
    #[inline(always)]
    pub(crate) fn site(&self, function: usize) -> SiteGuard {
        SiteGuard::new(self.function.map_or(function, |chosen| chosen as usize))
    }

    #[inline(always)]
    pub(crate) fn builder(&self) -> Result<TaskBuilder<'_>> {
        let named =
            self.name.get()?.map_or_else(TaskBuilder::new, |it| TaskBuilder::new().name(it));
        if self.priority == RT_PRIORITY_INHERIT {
            return Ok(named);
        }
        let priority = Priority::ALL.into_iter().find(|&it| priority_in_c(it) == self.priority);
        Ok(named.priority(priority.ok_or(Invalid::Priority)?))
    }
}

/// For a function that starts a task. Once `spawn` has queued it, the task may free the runtime.
#[inline(always)]
pub(crate) fn start(
    runtime: &Counted<Runtime>,
    out: Out<*mut JoinableTask>,
    spawn: impl FnOnce(&Runtime, HandleOut<'_>) -> Result<()>,
) -> Status {
    out.set(ptr::null_mut);
    call(|| {
        recycling::start();
        let runtime = runtime.get()?;
        runtime.open_handle()?;
        spawn(runtime, HandleOut { out: &out, runtime_id: Some(runtime.id()), kind: Wait::Join })
    })
}

/// [`start`], for a spawn that cannot hand its task back if shutdown begins meanwhile. The task is
/// then cancelled.
fn start_if_open(
    runtime: &Counted<Runtime>,
    out: Out<*mut JoinableTask>,
    kind: Wait,
    spawn: impl FnOnce(&Handle) -> Result<JoinHandle<Output>>,
) -> Status {
    start(runtime, out, |borrowed, handle_out| {
        // The job may free the runtime before `spawn` returns. Shutdown waits for workers, but any
        // other caller needs a reference of its own.
        let _count = (!is_on_worker(handle_out.runtime_id)).then(|| runtime.share());
        spawn(borrowed.core.handle()).map(|it| HandleOut { kind, ..handle_out }.store(it))
    })
}

fn spawn_with(
    runtime: &Counted<Runtime>,
    options: impl FnOnce() -> Result<SpawnOptions>,
    (vtable, state): (StaticRef<TaskVtable>, Opaque),
    out: Out<*mut JoinableTask>,
) -> Status {
    start(runtime, out, |runtime, handle_out| {
        let options = options()?;
        let (builder, body) = (options.builder()?, Body::new(vtable, state)?);
        let (_site, handle) = (options.site(body.function()), runtime.core.handle());
        let spawned = match (options.name.get()?, options.priority) {
            // Such a task is smaller, and every plain spawn of C++ is one.
            (None, RT_PRIORITY_INHERIT) => handle.try_spawn(body, |it| handle_out.store(it)),
            _ => builder.try_spawn_on(body, handle, |it| handle_out.store(it)),
        };
        spawned.map_err(refuse)
    })
}

fn spawn_blocking_with(
    runtime: &Counted<Runtime>,
    options: impl FnOnce() -> Result<SpawnOptions>,
    (vtable, state): (StaticRef<TaskVtable>, Opaque),
    out: Out<*mut JoinableTask>,
) -> Status {
    start_if_open(runtime, out, Wait::Blocking, |handle| {
        let options = options()?;
        let (builder, body) = (options.builder()?, Body::new(vtable, state)?);
        let _site = options.site(body.function());
        Ok(builder.spawn_blocking_on(|| body.run(), handle)?)
    })
}

/// For a spawn that shutdown refused: the state stays the caller's, and is not dropped.
fn refuse(body: Body) -> Error {
    mem::forget(body);
    RT_E_SHUTDOWN.into()
}

/// Starts a task, which takes ownership of `state`. It is never polled inside this call.
///
/// The caller frees `*out`. With NULL `out` the task is detached. `*out` is set before the task can
/// run, so it may be part of `state`.
///
/// Returns `RT_OK`; `RT_E_SHUTDOWN`; `RT_E_INVALID` if `vtable` or its `poll` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn(
    runtime: Counted<Runtime>,
    vtable: StaticRef<TaskVtable>,
    state: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    start(&runtime, out, |runtime, handle_out| {
        let body = Body::new(vtable, state)?;
        let _site = SiteGuard::new(body.function());
        runtime.core.handle().try_spawn(body, |it| handle_out.store(it)).map_err(refuse)
    })
}

/// Starts a task that calls `function(arg)` once. That counts as a poll, so it must not block.
///
/// `arg` stays the caller's, and nothing frees a value that is not taken. If the task is cancelled
/// first, `function` is not called. `out` and the statuses are as for `rt_spawn`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_fn(
    runtime: Counted<Runtime>,
    function: PlainFn,
    arg: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    start(&runtime, out, |runtime, handle_out| {
        let function = function.ok_or(Invalid::NullFunction)?;
        let _site = SiteGuard::new(function as usize);
        let task = async move { Ok(Value::new(TsanSide::Host.run(|| function(arg)), None)) };
        runtime
            .core
            .handle()
            .try_spawn(task, |it| handle_out.store(it))
            .map_err(|_| RT_E_SHUTDOWN.into())
    })
}

/// Like `rt_spawn`, but as a job on the blocking pool, where it may block. `poll` is called once,
/// with a NULL `cx`, and `RT_PENDING` is a failure.
///
/// When the pool is full the job queues: this call never waits. Only a queued job can be aborted.
/// The job may run before `*out` is set, so that must not be in memory which the job reads or frees.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_blocking(
    runtime: Counted<Runtime>,
    vtable: StaticRef<TaskVtable>,
    state: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    start_if_open(&runtime, out, Wait::Blocking, |handle| {
        let body = Body::new(vtable, state)?;
        let _site = SiteGuard::new(body.function());
        Ok(handle.spawn_blocking(|| body.run()))
    })
}

/// Like `rt_spawn`, with `options`, which may be NULL. A bad one gives `RT_E_INVALID`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_with(
    runtime: Counted<Runtime>,
    options: VersionedIn<SpawnOptions>,
    vtable: StaticRef<TaskVtable>,
    state: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    spawn_with(&runtime, || SpawnOptions::read(&options), (vtable, state), out)
}

/// Like `rt_spawn_blocking`, with `options` as for `rt_spawn_with`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_blocking_with(
    runtime: Counted<Runtime>,
    options: VersionedIn<SpawnOptions>,
    vtable: StaticRef<TaskVtable>,
    state: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    spawn_blocking_with(&runtime, || SpawnOptions::read(&options), (vtable, state), out)
}

/// `rt_spawn_with`, for options that have only a name. That may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_named(
    runtime: Counted<Runtime>,
    name: Text,
    vtable: StaticRef<TaskVtable>,
    state: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    spawn_with(&runtime, || Ok(SpawnOptions::named(name)), (vtable, state), out)
}

/// `rt_spawn_blocking_with`, for options that have only a name. That may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_blocking_named(
    runtime: Counted<Runtime>,
    name: Text,
    vtable: StaticRef<TaskVtable>,
    state: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    spawn_blocking_with(&runtime, || Ok(SpawnOptions::named(name)), (vtable, state), out)
}

/// Like `rt_spawn_fn`, but as a job on the blocking pool. See `rt_spawn_blocking`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_spawn_blocking_fn(
    runtime: Counted<Runtime>,
    function: PlainFn,
    arg: Opaque,
    out: Out<*mut JoinableTask>,
) -> Status {
    start_if_open(&runtime, out, Wait::Blocking, |handle| {
        let function = function.ok_or(Invalid::NullFunction)?;
        let _site = SiteGuard::new(function as usize);
        Ok(handle
            .spawn_blocking(move || Ok(Value::new(TsanSide::Host.run(|| function(arg)), None))))
    })
}

/// Cancels a task: its state is dropped in place of its next poll. It does not wait or interrupt a
/// poll, and a task that finishes first keeps its result. It may race with a join. For a fiber, see
/// `rt_spawn_fiber`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_abort(task: Counted<JoinableTask>) {
    call_or_default(|| task.get().map(JoinableTask::abort));
}

/// For a function that gives a status and a value.
#[inline(always)]
pub(crate) fn deliver(value: Out<Opaque>, body: impl FnOnce() -> Result<OpOutcome>) -> Status {
    value.set(|| Opaque::NULL);
    call(|| {
        let outcome = body()?;
        value.set(|| outcome.value.release());
        outcome.result
    })
}

/// Waits for a task to end, in a fiber, in a job or on a thread. The caller then owns
/// `*value`, which is NULL if there is none. With NULL `value` it is dropped. The handle must still
/// be freed. Of several joins, one gets the value.
///
/// Returns `RT_OK` or `RT_E_FAILED`, with the value; `RT_E_TIMEOUT`; `RT_E_INVALID` once the value was
/// taken; `RT_E_WOULD_DEADLOCK`; `RT_E_CANCELLED`, for the task or for a fiber that joins it.
#[unsafe(no_mangle)]
pub extern "C" fn rt_join(
    task: Counted<JoinableTask>,
    timeout_ns: i64,
    value: Out<Opaque>,
) -> Status {
    deliver(value, || {
        let (task, timeout) = (task.get()?, WaitTimeout::new(timeout_ns)?);
        task.try_join().map_or_else(|| timeout.block_on(task.runtime_id, task.join()), Ok)
    })
}

/// Joins a task from inside a poll. `RT_PENDING` means that the polling task will be woken to try
/// again. Otherwise it is as `rt_join`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_join_poll(
    task: Counted<JoinableTask>,
    cx: InOut<TaskContext>,
    value: Out<Opaque>,
) -> Status {
    poll_fairly(
        (task, cx, value),
        |(task, cx, _)| Ok(task.get()?.record_budget_miss(cx.get()?)),
        poll_join,
    )
}

#[inline(always)]
fn poll_join(
    (task, mut cx, value): (Counted<JoinableTask>, InOut<TaskContext>, Out<Opaque>),
) -> Status {
    deliver(
        value,
        #[inline(always)]
        || match task.get()?.poll_join(&mut cx.get()?.context()) {
            Poll::Ready(outcome) => Ok(outcome),
            Poll::Pending => Err(RT_PENDING.into()),
        },
    )
}

/// Whether a task has ended, so that a join would not wait.
#[unsafe(no_mangle)]
pub extern "C" fn rt_task_is_finished(task: Counted<JoinableTask>) -> bool {
    call_or_default(|| task.get().map(JoinableTask::is_finished))
}

/// The id by which reports name a task. No two tasks in a process have the same, and none has 0.
#[unsafe(no_mangle)]
pub extern "C" fn rt_task_id(task: Counted<JoinableTask>) -> u64 {
    call_or_default(|| Ok(task.get()?.id().as_u64()))
}

/// The priority of the task, fiber or job that calls this, or elsewhere `RT_PRIORITY_NORMAL`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_current_priority() -> u32 {
    call_or_default(|| Ok(priority_in_c(rt_core::priority())))
}

/// Frees the handle. This detaches the task, which runs on: it does not cancel it. A value that was
/// not taken is dropped, here or when the task ends.
#[unsafe(no_mangle)]
pub extern "C" fn rt_task_free(task: Counted<JoinableTask>) {
    call_or_default(|| task.take().map(drop));
}
