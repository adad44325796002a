//! The result of a task or an op, as Rust holds it and as C receives it.

#![forbid(unsafe_code)]

use std::ffi::c_int;

use rt_task::JoinError;

use super::value::Value;
use crate::boundary::error::{Error, Result};
use crate::boundary::pointer::Opaque;
use crate::boundary::status::*;

/// How an op ended.
#[repr(C)]
#[doc(alias = "rt_result")]
pub struct OpResult {
    /// `RT_OK`, or why not.
    pub status: Status,
    /// With `RT_E_IO`, the `errno`. Otherwise 0.
    pub os_error: c_int,
    /// A message, a task's value or a connection, which the receiver of this result owns. Or NULL.
    pub value: Opaque,
    /// A count of bytes, or a task's index in its set. Or 0.
    pub size: usize,
}

/// A task's value, as `Err` if the task failed.
pub(crate) type Output = std::result::Result<Value, Value>;

/// How a join or an op ended.
pub(crate) struct OpOutcome {
    pub(crate) result: Result<()>,
    pub(crate) value: Value,
    pub(crate) size: usize,
}

impl OpOutcome {
    pub(crate) const OK: Self = Self { result: Ok(()), value: Value::NONE, size: 0 };

    #[inline]
    pub(crate) fn of(value: Value) -> Self {
        Self { result: Ok(()), value, size: 0 }
    }

    #[inline]
    pub(crate) fn failure(error: impl Into<Error>) -> Self {
        Self { result: Err(error.into()), value: Value::NONE, size: 0 }
    }

    #[inline(always)]
    pub(crate) fn joined(result: std::result::Result<Output, JoinError>) -> Self {
        match result {
            Ok(Ok(value)) => Self::of(value),
            Ok(Err(value)) => Self { result: Err(RT_E_FAILED.into()), value, size: 0 },
            Err(error) if error.is_cancelled() => Self::failure(RT_E_CANCELLED),
            // C cannot panic. This is a blocking job for which the OS refused a thread.
            Err(_) => Self::failure(RT_E_FAILED),
        }
    }

    /// Gives the value to C.
    #[inline]
    pub(crate) fn release(self) -> OpResult {
        let (status, os_error) =
            self.result.err().map_or((RT_OK, 0), |it| (it.status(), it.os_error()));
        OpResult { status, os_error, value: self.value.release(), size: self.size }
    }
}
