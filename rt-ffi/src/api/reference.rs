//! References that may outlive a runtime

use crate::boundary::entry::{call_or_default, clone_handle};
use crate::boundary::pointer::Counted;
use crate::runtime::Runtime;

/// Returns `runtime`, and keeps that pointer valid until a matching `rt_runtime_release`. It does
/// not delay shutdown: after `rt_runtime_free`, a call that starts work gives `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_retain(runtime: Counted<Runtime>) -> *mut Runtime {
    clone_handle(runtime)
}

/// Undoes one `rt_runtime_retain`. It never waits, and does not shut the runtime down.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_release(runtime: Counted<Runtime>) {
    call_or_default(|| runtime.take().map(drop));
}
