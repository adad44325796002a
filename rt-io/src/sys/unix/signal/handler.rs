//! The process's signal handler, and those that it replaced.
//!
//! It shares no lock with `install`. With one, a child that was forked while another thread handled
//! a signal could never install a handler.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::{io, mem, ptr};

use libc::{SIG_DFL, SIG_IGN, sigaction, siginfo_t};

/// One more than the highest number that any system gives a signal.
pub(super) const SIGNALS: usize = 129;

/// A program cannot handle these, or cannot go on from them.
const FORBIDDEN: [c_int; 5] =
    [libc::SIGKILL, libc::SIGSTOP, libc::SIGILL, libc::SIGFPE, libc::SIGSEGV];

/// Like the handlers themselves, it is inherited by a forked child.
struct HandlerSlot {
    /// The action that ours replaced. It is leaked, since a handler may be reading it.
    previous: AtomicPtr<sigaction>,
    was_installed: AtomicBool,
}

static SLOTS: [HandlerSlot; SIGNALS] = [const {
    HandlerSlot { previous: AtomicPtr::new(ptr::null_mut()), was_installed: AtomicBool::new(false) }
}; SIGNALS];

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// Sets the action for `signal`, if `new` is given, and returns the one before.
fn exchange(signal: c_int, new: Option<&sigaction>) -> io::Result<sigaction> {
    // SAFETY: all zeros is a valid `sigaction`. The only new action is `handle`, which is
    // async-signal-safe.
    unsafe {
        let mut old = mem::zeroed();
        match sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &raw mut old) {
            0 => Ok(old),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

pub(super) fn can_be_handled(signal: c_int) -> bool {
    (1..SIGNALS as c_int).contains(&signal)
        && !FORBIDDEN.contains(&signal)
        && exchange(signal, None).is_ok()
}

fn is_a_function(action: &sigaction) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&action.sa_sigaction)
}

/// Has `signal`, which [`can_be_handled`], reach the dispatcher. Calls must not overlap.
pub(super) fn install(signal: c_int) -> io::Result<()> {
    let (slot, ours) = (&SLOTS[signal as usize], handle as Handler as usize);
    let current = exchange(signal, None)?;
    // In a forked child the handler is ours already, or a later one that calls ours, unless the child
    // has reset it.
    if current.sa_sigaction == ours || slot.was_installed.load(Relaxed) && is_a_function(&current) {
        return Ok(());
    }
    // Unmodelled: its reader is a signal handler, on whichever thread the kernel picks.
    slot.previous.store(Box::into_raw(Box::new(current)), Release);
    // SAFETY: all zeros is a valid `sigaction`, with an empty mask.
    let mut new: sigaction = unsafe { mem::zeroed() };
    (new.sa_sigaction, new.sa_flags) = (ours, libc::SA_SIGINFO | libc::SA_RESTART);
    exchange(signal, Some(&new))?;
    slot.was_installed.store(true, Relaxed);
    Ok(())
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(slot) = SLOTS.get(signal as usize) else { return };
    // SAFETY: the pointer is null or to a leaked box. It holds what the kernel had as this signal's
    // handler, whose flags tell its type. `errno` is this thread's, and is left as it was found.
    unsafe {
        let saved = *errno();
        // Unmodelled: as for the store in `install`.
        match slot.previous.load(Acquire).as_ref().filter(|action| is_a_function(action)) {
            Some(action) if action.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(action.sa_sigaction)(signal, info, context);
            }
            Some(action) => {
                mem::transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction)(signal)
            }
            None => {}
        }
        super::dispatcher::record(signal);
        *errno() = saved;
    }
}

#[cfg(target_os = "linux")]
use libc::__errno_location as errno;
#[cfg(not(target_os = "linux"))]
use libc::__error as errno;

/// Runs on this thread the handlers of signals that were sent to the process, and that the thread
/// which the kernel chose has not taken yet. POSIX has that happen when a signal is unblocked.
pub(super) fn handle_pending() {
    // SAFETY: the sets are plain integers, and valid for the calls. The mask ends up as it was.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
    }
}
