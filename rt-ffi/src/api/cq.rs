//! Completion queues

use std::ffi::c_int;
use std::ptr;
use std::task::Wake;

use super::op::Op;
use crate::boundary::entry::{call, call_or_default, call_with_out, create};
use crate::boundary::pointer::{Counted, Opaque, Out, Owned};
use crate::boundary::status::*;
use crate::host::outcome::{OpOutcome, OpResult};
use crate::memory::block::CachedArc;
use crate::op::completion_queue::CompletionQueue;
use crate::wait::timeout::WaitTimeout;

/// Collects the results of many ops, for a thread or an event loop to take one at a time.
///
/// Its ops advance only inside `rt_cq_next`, so a result is never held where freeing would lose it.
#[doc(alias = "rt_cq")]
pub struct Cq(CompletionQueue);

/// An op that has ended.
#[repr(C)]
#[doc(alias = "rt_completion")]
pub struct Completion {
    /// The op, which its owner must still free.
    pub op: *mut Op,
    /// What it was posted with.
    pub tag: Opaque,
    /// How it ended.
    pub result: OpResult,
}

/// Makes a completion queue, which the caller frees. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_new(out: Out<*mut Cq>) -> Status {
    create(out, || Ok(CachedArc::new(|| Cq(CompletionQueue::new())).into_raw()))
}

/// Gives a descriptor that is readable whenever `rt_cq_next` has work. That may yield no completion.
/// When it is readable, call `rt_cq_next` with a timeout of 0 until that times out. It belongs to
/// the queue: only watch it, and stop before `rt_cq_free`.
///
/// Returns `RT_OK` or `RT_E_IO`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_fd(cq: Counted<Cq>, fd: Out<c_int>) -> Status {
    call_with_out(fd, -1, || Ok(cq.get()?.0.descriptor()?))
}

/// Has an op's result delivered by `rt_cq_next`, with `tag`. The op stays the caller's, and the only
/// call left for it is `rt_op_free`, which withdraws it. If that races with `rt_cq_next` on another
/// thread, the completion may still be delivered, naming the freed op.
///
/// The op has its place in line from this call, and holds up those behind it until it is delivered.
///
/// Returns `RT_OK`, or `RT_E_INVALID` if the op has ended or is posted.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_post(cq: Counted<Cq>, mut op: Owned<Op>, tag: Opaque) -> Status {
    call(|| {
        let (cq, name) = (cq.get()?, Opaque(op.raw()?.as_ptr().cast()));
        // Once it is listed, another thread may take its completion and free it.
        op.get_mut()?.post(|future| cq.0.admit(future, [name, tag]))?.wake();
        Ok(())
    })
}

/// Waits for one of the queue's ops to end. The caller owns the value in its result.
///
/// Returns `RT_OK` whatever the op's own status; `RT_E_TIMEOUT`; `RT_E_CANCELLED` in a fiber;
/// `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_next(cq: Counted<Cq>, timeout_ns: i64, out: Out<Completion>) -> Status {
    let result = OpOutcome::failure(RT_PENDING).release();
    call_with_out(out, Completion { op: ptr::null_mut(), tag: Opaque::NULL, result }, || {
        let (cq, timeout) = (cq.get()?, WaitTimeout::new(timeout_ns)?);
        let ended = cq.0.try_next().map_or_else(|| timeout.block_on(None, cq.0.next()), Ok);
        let ([op, tag], outcome) = ended?;
        Ok(Completion { op: op.0.cast(), tag, result: outcome.release() })
    })
}

/// Frees a queue. Ops that are still posted to it never end, and their owners must still free them.
#[unsafe(no_mangle)]
pub extern "C" fn rt_cq_free(cq: Counted<Cq>) {
    call_or_default(|| cq.take().map(drop));
}
