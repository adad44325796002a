//! A pair of fences in which one side pays for both.
//!
//! [`light`] only restrains the compiler. [`heavy`] has the kernel run a full fence on every CPU that
//! is running a thread of this process, so wherever such a thread is, it has in effect passed one.
//! That takes microseconds and interrupts them all, so it is rationed.
//!
//! Once the kernel or a sandbox has refused the call, nothing is affordable again, and what was begun
//! before is ended by [waiting](outwait_all_threads). Nothing here is a lock, which a forked child
//! could inherit held.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence, fence};
use std::time::Duration;

/// Heavy barriers are kept to one in this many microseconds, over time: about the rate of the
/// kernel's own tick. More often would keep more gates biased on a busy runtime.
const INTERVAL: u64 = 1000;
/// How many may come at once before that applies.
const BURST: u64 = 64;

/// Longer than the slowest tick that Linux can be built with.
const TICK: Duration = Duration::from_millis(11);

/// When the barriers so far will have been paid off, at one each `INTERVAL`.
static PAID_OFF: AtomicU64 = AtomicU64::new(0);
const NEVER: u64 = u64::MAX;

/// Whether the caller may begin something that a [`heavy`] barrier would have to end.
pub(super) fn is_affordable() -> bool {
    cfg!(rt_loom)
        || (PAID_OFF.load(Relaxed) < sys::microseconds() + BURST * INTERVAL
            && note_refusal(sys::register()))
}

fn note_refusal(allowed: bool) -> bool {
    if !allowed {
        PAID_OFF.store(NEVER, Relaxed);
    }
    allowed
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
    PAID_OFF.update(Relaxed, Relaxed, |paid_off| paid_off.max(now).saturating_add(INTERVAL));
    if !note_refusal(sys::fence_all_threads()) {
        outwait_all_threads();
    }
}

/// The heavy barrier of a process that entered a sandbox after a bias began.
///
/// A light barrier falls short of a fence only in that the store before it may still be in its CPU's
/// buffer. A CPU empties that within microseconds, and the kernel's tick interrupts it or has
/// switched the thread out meanwhile. So a thread that missed our earlier store has, a tick later,
/// published its own. Changing a page's protection would be quicker, but interrupts no other CPU
/// where the hardware broadcasts the change, as on ARM.
#[cold]
fn outwait_all_threads() {
    // Unmodelled: loom has no time.
    fence(SeqCst);
    std::thread::sleep(TICK);
    // Unmodelled: as above.
    fence(SeqCst);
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
