//! Unwinding and symbols, from the `backtrace` crate.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Frame;

/// Calls `visit` with the address and the stack pointer of each frame, innermost first, while it returns
/// true. It takes no lock of ours and does not allocate, so a signal handler may call it.
pub(super) fn trace(mut visit: impl FnMut(usize, usize) -> bool) {
    let visit = |frame: &backtrace::Frame| visit(frame.ip().addr(), frame.sp().addr());
    if cfg!(all(windows, target_pointer_width = "32")) {
        return backtrace::trace(visit);
    }
    // SAFETY: only dbghelp, on 32-bit Windows, needs its callers to take turns. `_Unwind_Backtrace` and
    // `RtlVirtualUnwind` do not.
    unsafe { backtrace::trace_unsynchronized(visit) }
}

/// Keeps the parsed debug info, which may be hundreds of megabytes, while any stack may need more of it.
pub(super) struct Symbols(());

static USERS: AtomicUsize = AtomicUsize::new(0);

impl Symbols {
    pub(super) fn load() -> Self {
        USERS.fetch_add(1, Relaxed);
        Self(())
    }

    /// The functions at a return address, the innermost of those that were inlined first.
    pub(super) fn resolve(&self, address: usize) -> Vec<Frame> {
        let mut frames = Vec::new();
        backtrace::resolve(ptr::without_provenance_mut::<c_void>(address), |symbol| {
            let function = symbol.name().map(|name| format!("{name:#}"));
            let file = symbol.filename().map(|file| file.to_string_lossy());
            let frame = Frame::new(function, file.as_deref(), symbol.lineno());
            frames.push(Frame { column: symbol.colno(), ..frame });
        });
        frames
    }
}

impl Drop for Symbols {
    fn drop(&mut self) {
        if USERS.fetch_sub(1, Relaxed) == 1 {
            backtrace::clear_symbol_cache();
        }
    }
}
