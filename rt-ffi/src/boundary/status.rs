//! Statuses

#![forbid(unsafe_code)]

use std::ffi::CStr;

/// What a call or an op came to: `RT_OK`, `RT_PENDING`, or a negative error.
#[doc(alias = "rt_status")]
pub type Status = i32;

/// Success.
pub const RT_OK: Status = 0;
/// Not finished yet.
pub const RT_PENDING: Status = 1;
/// A NULL handle, a bad argument, or a result that was already taken. `rt_last_error` says which.
pub const RT_E_INVALID: Status = -1;
/// The task was aborted, or its runtime shut down. That may be the fiber that made the call.
pub const RT_E_CANCELLED: Status = -2;
/// The task's poll reported a failure, or the system refused a job a thread or a fiber a stack.
pub const RT_E_FAILED: Status = -3;
/// The wait ran out of time. Nothing is lost, and it can be repeated.
pub const RT_E_TIMEOUT: Status = -4;
/// The runtime has begun to shut down.
pub const RT_E_SHUTDOWN: Status = -5;
/// A call that blocks was made where it must not, such as inside a poll.
pub const RT_E_WOULD_DEADLOCK: Status = -6;
/// This process was forked from one in which a runtime was alive.
pub const RT_E_FORKED: Status = -7;
/// The channel or semaphore is closed, or the set is empty.
pub const RT_E_CLOSED: Status = -8;
/// A `try` call would have had to wait.
pub const RT_E_WOULD_BLOCK: Status = -9;
/// The op reached the deadline set by `rt_op_expire_after`, and was cancelled.
pub const RT_E_EXPIRED: Status = -10;
/// The system refused. The cause is in `errno`, or for an op in its result's `os_error`.
pub const RT_E_IO: Status = -11;
/// The library has a bug, or a descriptor of its own was closed. The cause is on stderr.
pub const RT_E_INTERNAL: Status = -12;
/// A host name could not be resolved.
pub const RT_E_UNKNOWN_HOST: Status = -13;

/// A timeout without end. A timeout of 0 only looks, and one below `RT_FOREVER` is invalid.
pub const RT_FOREVER: i64 = -1;

pub(crate) fn describe(status: Status) -> &'static CStr {
    match status {
        RT_OK => c"success",
        RT_PENDING => c"not finished yet",
        RT_E_INVALID => {
            c"an argument is invalid, or the result was already taken: see rt_last_error"
        }
        RT_E_CANCELLED => c"the task was cancelled",
        RT_E_FAILED => c"the task failed",
        RT_E_TIMEOUT => c"the wait timed out",
        RT_E_SHUTDOWN => c"the runtime is shut down",
        RT_E_WOULD_DEADLOCK => {
            c"cannot block here: use a fiber, poll instead, or use a timeout of 0"
        }
        RT_E_FORKED => c"a runtime was alive when this process was forked: fork first, or exec",
        RT_E_CLOSED => c"closed, with nothing more to come",
        RT_E_WOULD_BLOCK => c"not possible without waiting",
        RT_E_EXPIRED => c"the operation reached its deadline",
        RT_E_IO => c"a system call failed: see errno, or the result's os_error",
        RT_E_INTERNAL => c"internal error: see stderr",
        RT_E_UNKNOWN_HOST => c"the host name could not be resolved",
        _ => c"unknown status",
    }
}
