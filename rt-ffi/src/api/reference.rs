//! References that may outlive a runtime

use super::runtime::Runtime;
use crate::boundary::quietly;
use crate::pointer::Counted;

/// Returns `runtime`, and keeps that pointer valid until a matching `rt_runtime_release`. It does
/// not delay shutdown: after `rt_runtime_free`, a call that starts work gives `RT_E_SHUTDOWN`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_retain(runtime: Counted<Runtime>) -> *mut Runtime {
    runtime.duplicate()
}

/// Undoes one `rt_runtime_retain`. It never waits, and does not shut the runtime down.
#[unsafe(no_mangle)]
pub extern "C" fn rt_runtime_release(runtime: Counted<Runtime>) {
    quietly(|| runtime.take().map(drop));
}
