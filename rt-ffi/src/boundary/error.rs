//! A failure inside the library, and how its cause reaches C.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ffi::CStr;
use std::num::NonZeroU64;
use std::{error, io, iter};

use super::invalid::{Invalid, MESSAGES};
use super::status::*;
use crate::sys;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Any status but `RT_OK`, with the `errno` of an `RT_E_IO` or the cause of an `RT_E_INVALID`. It is
/// one word, so that a result is written and read as one: a load that spans two recent stores stalls
/// the processor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Error(NonZeroU64);

impl Error {
    #[inline(always)]
    fn new(status: Status, detail: i32) -> Self {
        let word = u64::from(detail.cast_unsigned()) << 32 | u64::from(status.cast_unsigned());
        Self(NonZeroU64::new(word).expect("`RT_OK` is no error"))
    }

    #[inline(always)]
    pub(crate) fn status(self) -> Status {
        self.0.get() as Status
    }

    #[inline(always)]
    fn detail(self) -> i32 {
        (self.0.get() >> 32) as i32
    }

    #[inline(always)]
    pub(crate) fn os_error(self) -> i32 {
        if self.status() == RT_E_IO { self.detail() } else { 0 }
    }

    pub(crate) fn message(self) -> &'static CStr {
        match self.status() {
            RT_E_INVALID => MESSAGES[self.detail() as usize],
            status => describe(status),
        }
    }

    /// Stores the cause for `rt_last_error`, and for `RT_E_IO` in `errno`.
    #[cold]
    #[inline(never)]
    pub(super) fn record(self) {
        LATEST.set(Some(self));
        if self.status() == RT_E_IO {
            sys::set_errno(self.detail());
        }
    }
}

thread_local! {
    /// The latest failure that a call on this thread returned.
    pub(crate) static LATEST: Cell<Option<Error>> = const { Cell::new(None) };
}

impl From<Invalid> for Error {
    #[inline(always)]
    fn from(cause: Invalid) -> Self {
        Self::new(RT_E_INVALID, cause as i32)
    }
}

impl From<Status> for Error {
    #[inline(always)]
    fn from(status: Status) -> Self {
        debug_assert_ne!(status, RT_E_INVALID, "use an `Invalid`, which names the cause");
        Self::new(status, 0)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if rt_core::is_rt_shutdown_err(&error) {
            return RT_E_SHUTDOWN.into();
        }
        let mut causes = iter::successors(Some(&error as &dyn error::Error), |at| at.source());
        let code = causes.find_map(|cause| sys::errno_of(cause.downcast_ref()?));
        if code.is_none() && error.kind() == io::ErrorKind::InvalidInput {
            return Invalid::Unusable.into();
        }
        os_error(code.unwrap_or(libc::EIO))
    }
}

/// An `RT_E_IO` with this `errno`.
pub(crate) fn os_error(code: i32) -> Error {
    Error::new(RT_E_IO, code)
}

/// Fails with `error` unless `condition` holds.
#[inline]
pub(crate) fn ensure(condition: bool, error: impl Into<Error>) -> Result<()> {
    if condition { Ok(()) } else { Err(error.into()) }
}
