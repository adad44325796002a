//! Describing statuses

use std::ffi::c_char;

use crate::boundary::error::{Error, LATEST};
use crate::boundary::status::{Status, describe};

/// Describes a status in English. The text is static, and never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rt_status_message(status: Status) -> *const c_char {
    describe(status).as_ptr()
}

/// Describes the latest negative status that a call on this thread returned, and for `RT_E_INVALID`
/// names the cause. As with `errno`, ask straight after the failure: a success does not clear it, and
/// a task's next poll may be on another thread. A status that comes only in a callback's or a
/// completion's result does not set it. The text is static, and never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rt_last_error() -> *const c_char {
    LATEST.get().map_or(c"no call has failed on this thread", Error::message).as_ptr()
}
