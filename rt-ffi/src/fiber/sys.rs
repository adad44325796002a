//! What fibers ask of the platform: memory with guards, a handler for faults, and a mark on threads.

use std::ffi::{c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::sync::OnceLock;
use std::{io, ptr};

/// Since Linux 6.13.
const MADV_GUARD_INSTALL: c_int = 102;

fn check(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

/// Reserves addresses for stacks. A page takes memory once it is touched.
pub(super) fn map(size: usize) -> io::Result<usize> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
    // SAFETY: the mapping is new, and the advice is for it alone.
    unsafe {
        let start =
            libc::mmap(ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        check(c_int::from(start == libc::MAP_FAILED))?;
        // A huge page would make whole stacks resident. This fails only where there are none.
        libc::madvise(start, size, libc::MADV_NOHUGEPAGE);
        Ok(start.expose_provenance())
    }
}

/// # Safety
/// Here and below: `pages` are from [`map`], and nothing uses them.
pub(super) unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(pointer(pages.start), pages.len()) };
}

/// Gives back the memory, and keeps the addresses.
pub(super) unsafe fn discard(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(pointer(pages.start), pages.len(), libc::MADV_DONTNEED) };
}

/// Makes any access fault. Where the kernel refuses the advice, as it does if it is old or the memory
/// is locked, each guard splits the mapping, and so counts against `vm.max_map_count`.
pub(super) unsafe fn guard(pages: Range<usize>) -> io::Result<()> {
    let (start, size) = (pointer(pages.start), pages.len());
    // SAFETY: the caller's promise.
    unsafe {
        check(libc::madvise(start, size, MADV_GUARD_INSTALL))
            .or_else(|_| check(libc::mprotect(start, size, libc::PROT_NONE)))
    }
}

/// Has this thread's fault handlers run on `stack`. Returns false if it has such a stack already.
///
/// # Safety
/// The memory serves nothing else until [`withdraw_signal_stack`].
pub(super) unsafe fn offer_signal_stack(stack: Range<usize>) -> bool {
    let offer = libc::stack_t { ss_sp: pointer(stack.start), ss_flags: 0, ss_size: stack.len() };
    // SAFETY: the caller's promise.
    signal_stack().is_none() && unsafe { libc::sigaltstack(&offer, ptr::null_mut()) } == 0
}

/// Stops the use of the signal stack at `start`, unless the host has replaced it.
pub(super) fn withdraw_signal_stack(start: usize) {
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    if signal_stack() == Some(start) {
        // SAFETY: it names no memory.
        unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
    }
}

fn signal_stack() -> Option<usize> {
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: `stack` is ours, and zeroes are a valid value.
    let stack = unsafe {
        libc::sigaltstack(ptr::null(), stack.as_mut_ptr());
        stack.assume_init()
    };
    (stack.ss_flags & libc::SS_DISABLE == 0).then_some(stack.ss_sp.addr())
}

/// What sees a fault's address first, and the action that the host had set.
static ON_FAULT: OnceLock<(fn(usize), libc::sigaction)> = OnceLock::new();

/// Shows `inspect` the address of each `SIGSEGV`. If it returns, the signal goes where it went before.
pub(super) fn on_fault(inspect: fn(usize)) {
    // SAFETY: zeroes are a valid action, and the library that holds the handler is never unmapped.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
        if ON_FAULT.set((inspect, action)).is_ok() {
            // The mask and the other flags stay as the host's handler expects them.
            action.sa_sigaction = handle_fault as *const () as usize;
            action.sa_flags &= !libc::SA_RESETHAND;
            action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
        }
    }
}

unsafe extern "C" fn handle_fault(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void) {
    type Plain = unsafe extern "C" fn(c_int);
    type WithInfo = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let Some((inspect, host)) = ON_FAULT.get() else { return };
    // SAFETY: the kernel passes a valid `info`, and the host's flags say which type its handler has.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        if !was_sent {
            inspect((*info).si_addr().addr());
        }
        match host.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            // A fault happens again once this returns.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                if was_sent {
                    libc::raise(signal);
                }
            }
            handler => {
                if host.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                if host.sa_flags & libc::SA_SIGINFO != 0 {
                    mem::transmute::<*mut c_void, WithInfo>(pointer(handler))(signal, info, state);
                } else {
                    mem::transmute::<*mut c_void, Plain>(pointer(handler))(signal);
                }
            }
        }
    }
}

/// Writes to stderr with no lock, as a signal handler may.
pub(super) fn write_error(text: &[u8]) {
    // SAFETY: the call only reads `text`.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

/// A mark on threads, with a function that each marked thread calls as it ends. Unlike the destructor
/// of a Rust thread-local, that takes no lock of the loader's, and is not called by `exit`.
pub(super) struct ThreadMark(libc::pthread_key_t);

impl ThreadMark {
    pub(super) fn new(at_end: extern "C" fn(*mut c_void)) -> Result<Self, c_int> {
        let mut key = 0;
        // SAFETY: `key` is ours, and the library that holds `at_end` is never unmapped.
        match unsafe { libc::pthread_key_create(&mut key, Some(at_end)) } {
            0 => Ok(Self(key)),
            code => Err(code),
        }
    }

    pub(super) fn set(&self) -> io::Result<()> {
        // SAFETY: the key is valid, and its value is only compared with null.
        match unsafe { libc::pthread_setspecific(self.0, ptr::dangling()) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// It does not allocate, as the first use of a thread-local in a loaded library does.
    pub(super) fn is_set(&self) -> bool {
        // SAFETY: the key is valid.
        !unsafe { libc::pthread_getspecific(self.0) }.is_null()
    }
}
