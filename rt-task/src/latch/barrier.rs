//! A pair of fences in which one side pays for both.
//!
//! [`light`] only restrains the compiler. [`heavy`] has the kernel run a full fence on every CPU that
//! is running a thread of this process, so wherever such a thread is, it has in effect passed one.
//! That takes microseconds and interrupts them all, so it is rationed.
//!
//! Where the kernel or a sandbox refuses the call, nothing is ever affordable. Nothing here is a
//! lock, which a forked child could inherit held.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};

/// Heavy barriers are kept to one in this many microseconds, over time: about the rate of the
/// kernel's own tick. More often would keep more gates biased on a busy runtime.
const INTERVAL: u64 = 1000;
/// How many may come at once before that applies.
const BURST: u64 = 64;

/// When the barriers so far will have been paid off, at one each `INTERVAL`.
static PAID_OFF: AtomicU64 = AtomicU64::new(0);

/// Whether the caller may begin something that a [`heavy`] barrier would have to end.
pub(super) fn is_affordable() -> bool {
    cfg!(rt_loom)
        || (PAID_OFF.load(Relaxed) < sys::microseconds() + BURST * INTERVAL && sys::register())
}

#[inline(always)]
pub(super) fn light() {
    if cfg!(rt_loom) { crate::loom::atomic::fence(SeqCst) } else { compiler_fence(SeqCst) }
}

/// Only after [`is_affordable`] has said so.
pub(super) fn heavy() {
    if cfg!(rt_loom) {
        return crate::loom::atomic::fence(SeqCst);
    }
    let now = sys::microseconds();
    PAID_OFF.update(Relaxed, Relaxed, |paid_off| paid_off.max(now) + INTERVAL);
    if !sys::fence_all_threads() {
        eprintln!(
            "rt: the membarrier system call was allowed and is now refused: allow it in the sandbox"
        );
        // The caller holds a lock that it can neither use nor give up.
        std::process::abort();
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod sys {
    /// Registering is instant while a process has one thread, and later takes milliseconds.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static REGISTER_AT_LOAD: extern "C" fn() -> bool = register;

    pub(super) extern "C" fn register() -> bool {
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
    }

    pub(super) fn fence_all_threads() -> bool {
        // Again, which is instant, in case this is a forked child.
        register() && membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
    }

    pub(super) fn microseconds() -> u64 {
        // SAFETY: zero is a valid time, and the call only writes to it.
        let now = unsafe {
            let mut now = std::mem::zeroed::<libc::timespec>();
            libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now);
            now
        };
        now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1000
    }

    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: the call takes no pointer.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
mod sys {
    pub(super) fn register() -> bool {
        false
    }

    pub(super) fn fence_all_threads() -> bool {
        false
    }

    pub(super) fn microseconds() -> u64 {
        0
    }
}
