//! The wrappers that each exported function runs its body in. They refuse a call in a forked child,
//! tell ThreadSanitizer that the library is entered, and turn an error or a panic into a status.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::error::{Result, ensure};
use super::fork;
use super::pointer::{Counted, Out};
use super::sanitizer::TsanSide;
use super::status::*;
use crate::memory::block::CachedArc;

/// Runs `body`, unless this is a child that inherited a runtime, and catches its panic.
#[inline(always)]
pub(crate) fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    ensure(!fork::is_forked(), RT_E_FORKED)?;
    TsanSide::Library
        .run(|| catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(RT_E_INTERNAL.into())))
}

/// For a function that returns a status.
#[inline(always)]
pub(crate) fn call(body: impl FnOnce() -> Result<()>) -> Status {
    match guard(body) {
        Ok(()) => RT_OK,
        Err(error) => {
            if error.status() != RT_PENDING {
                error.record();
            }
            error.status()
        }
    }
}

/// For a function that cannot report a failure, and then gives nothing, zero or false.
#[inline(always)]
pub(crate) fn call_or_default<T: Default>(body: impl FnOnce() -> Result<T>) -> T {
    guard(body).unwrap_or_default()
}

/// For a function that stores one result, or `blank` if it fails.
#[inline(always)]
pub(crate) fn call_with_out<T>(out: Out<T>, blank: T, body: impl FnOnce() -> Result<T>) -> Status {
    out.set(|| blank);
    call(|| out.require().and_then(|()| body()).map(|value| out.set(|| value)))
}

/// For a function that makes a handle.
#[inline(always)]
pub(crate) fn create<T>(out: Out<*mut T>, body: impl FnOnce() -> Result<*mut T>) -> Status {
    call_with_out(out, std::ptr::null_mut(), body)
}

/// For a function that gives the same handle, with one more reference.
#[inline(always)]
pub(crate) fn clone_handle<T>(handle: Counted<T>) -> *mut T {
    guard(|| handle.share()).map_or(std::ptr::null_mut(), CachedArc::into_raw)
}

#[cfg(all(test, not(rt_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(call(|| panic!("a bug")), RT_E_INTERNAL);
        assert!(!call_or_default::<bool>(|| panic!("a bug")));
    }
}
