//! The stack of another thread. A signal makes that thread walk its own, into a buffer.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use rt_task::PerProcess;

use super::OsThread;
use crate::stack::{MAX_DEPTH, unwinder};

cfg_if::cfg_if! {
    if #[cfg(target_os = "linux")] {
        /// The signal by which a dump or a stall report asks a thread for its stack. Programs that use
        /// real-time signals count from the bottom, and Valgrind and QEMU take the top.
        pub fn stack_signal() -> c_int {
            libc::SIGRTMAX() - 4
        }

        pub(super) fn thread_id() -> usize {
            // SAFETY: it has no arguments, and cannot fail.
            unsafe { libc::syscall(libc::SYS_gettid) as usize }
        }

        fn interrupt(thread: OsThread) -> bool {
            // SAFETY: the kernel looks for the thread in this process, and fails if it is not there.
            unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread.0, stack_signal()) == 0 }
        }
    } else {
        /// The signal by which a dump or a stall report asks a thread for its stack.
        pub fn stack_signal() -> c_int {
            libc::SIGURG
        }

        pub(super) fn thread_id() -> usize {
            // SAFETY: it has no arguments, and cannot fail.
            unsafe { libc::pthread_self() as usize }
        }

        fn interrupt(thread: OsThread) -> bool {
            // SAFETY: macOS and the BSDs look the thread up, and fail if it has ended.
            unsafe { libc::pthread_kill(thread.0 as libc::pthread_t, stack_signal()) == 0 }
        }
    }
}

/// The thread whose stack is wanted, or one of the constants. Its handler swaps that for `WALKING`,
/// and then alone writes the buffer until it stores `DONE`. The asker can withdraw only before the swap.
static WANTED: AtomicUsize = AtomicUsize::new(NOBODY);
const NOBODY: usize = 0;
const WALKING: usize = usize::MAX;
const DONE: usize = usize::MAX - 1;
static DEPTH: AtomicUsize = AtomicUsize::new(0);
static ADDRESSES: [AtomicUsize; MAX_DEPTH] = [const { AtomicUsize::new(0) }; MAX_DEPTH];

/// The return addresses of `thread`, unless it blocks the signal or the program handles that itself.
pub(in crate::stack) fn sample(thread: OsThread, patience: Duration) -> Option<Vec<usize>> {
    static TURN: PerProcess<Mutex<()>> = PerProcess::new();
    let _turn = TURN.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner);
    // An earlier asker may have given up on a handler that is still walking.
    // Unmodelled: loom has no signals, and each field of the buffer is an atomic.
    WANTED.fetch_update(Release, Relaxed, |wanted| (wanted != WALKING).then_some(thread.0)).ok()?;
    if install_handler() && interrupt(thread) {
        let start = Instant::now();
        while WANTED.load(Relaxed) != DONE && start.elapsed() < patience {
            thread::sleep(Duration::from_micros(100));
        }
    }
    let last =
        // Unmodelled: as above.
        WANTED.fetch_update(Acquire, Relaxed, |wanted| (wanted != WALKING).then_some(NOBODY));
    let addresses = ADDRESSES.iter().take(DEPTH.load(Relaxed)).map(|address| address.load(Relaxed));
    (last == Ok(DONE)).then(|| addresses.collect())
}

/// Returns false if the signal is the program's.
fn install_handler() -> bool {
    // The first walk sets the unwinder up, which a handler must not do.
    unwinder::trace(|_, _| false);
    let ours = walk as *const () as libc::sighandler_t;
    // SAFETY: all zeroes is a valid `sigaction`, and `walk` has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(stack_signal(), ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_DFL {
            (action.sa_sigaction, action.sa_flags) = (ours, libc::SA_SIGINFO | libc::SA_RESTART);
            libc::sigaction(stack_signal(), &action, ptr::null_mut());
        }
        action.sa_sigaction == ours
    }
}

/// It makes no call that can fail, and so leaves `errno` alone.
extern "C" fn walk(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // Unmodelled: as in `sample`.
    if WANTED.compare_exchange(thread_id(), WALKING, Acquire, Relaxed).is_err() {
        return;
    }
    let (mut depth, mut is_interrupted) = (0, false);
    unwinder::trace(|address, stack_pointer| {
        // The kernel has put `info` on the stack, between this handler and what it interrupted.
        let is_first = !is_interrupted && stack_pointer > info.addr();
        is_interrupted |= is_first;
        if is_interrupted {
            // Symbols are looked up one byte back from a return address, which the first is not.
            ADDRESSES[depth].store(address + usize::from(is_first), Relaxed);
            depth += 1;
        }
        depth < MAX_DEPTH
    });
    DEPTH.store(depth, Relaxed);
    // Unmodelled: as in `sample`.
    WANTED.store(DONE, Release);
}
