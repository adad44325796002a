//! Unix.

use std::ffi::{c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::sync::OnceLock;
use std::{io, ptr};

use super::GetExceptions;

/// The signals that an access to a guard may raise.
const FAULTS: &[c_int] = if cfg!(all(target_os = "linux", not(rt_portable))) {
    &[libc::SIGSEGV]
} else {
    &[libc::SIGSEGV, libc::SIGBUS]
};

fn check(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

const ACCESS: c_int = libc::PROT_READ | libc::PROT_WRITE;
const PRIVATE: c_int = libc::MAP_PRIVATE | libc::MAP_ANON;

/// Reserves addresses for stacks. A page takes memory once it is touched.
pub(crate) fn map(size: usize) -> io::Result<usize> {
    // SAFETY: the mapping is new, and the advice is for it alone.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), size, ACCESS, PRIVATE | advice::FLAGS, -1, 0);
        check(c_int::from(start == libc::MAP_FAILED))?;
        advice::use_small_pages(start, size);
        Ok(start.expose_provenance())
    }
}

/// # Safety
/// Here and below: `pages` are from [`map`], and nothing uses them.
pub(crate) unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(pointer(pages.start), pages.len()) };
}

/// Gives back the memory, and keeps the addresses.
pub(crate) unsafe fn discard(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { advice::discard(pointer(pages.start), pages.len()) };
}

/// Makes a stack of `pages`, in which any access to the first `guard` bytes faults. Where the kernel has
/// no advice for that, or refuses it because the memory is locked, each guard splits the mapping, and so
/// counts against `vm.max_map_count`.
pub(crate) unsafe fn prepare(pages: Range<usize>, guard: usize) -> io::Result<()> {
    let start = pointer(pages.start);
    // SAFETY: the caller's promise.
    unsafe {
        if advice::guard(start, guard) {
            Ok(())
        } else {
            check(libc::mprotect(start, guard, libc::PROT_NONE))
        }
    }
}

/// The safety of each function is as above.
#[cfg(all(target_os = "linux", not(rt_portable)))]
mod advice {
    use super::*;

    pub(super) const FLAGS: c_int = libc::MAP_NORESERVE | libc::MAP_STACK;
    /// Since Linux 6.13.
    const MADV_GUARD_INSTALL: c_int = 102;

    /// A huge page would make whole stacks resident. This fails only where there are none.
    pub(super) unsafe fn use_small_pages(start: *mut c_void, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(start, size, libc::MADV_NOHUGEPAGE) };
    }

    pub(super) unsafe fn discard(start: *mut c_void, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(start, size, libc::MADV_DONTNEED) };
    }

    pub(super) unsafe fn guard(start: *mut c_void, size: usize) -> bool {
        // QEMU accepts any advice, even one that does not exist, and ignores it.
        static IS_HEEDED: OnceLock<bool> = OnceLock::new();
        // SAFETY: the caller's promise.
        let advise = |advice| unsafe { libc::madvise(start, size, advice) } == 0;
        *IS_HEEDED.get_or_init(|| !advise(-1)) && advise(MADV_GUARD_INSTALL)
    }
}

#[cfg(not(all(target_os = "linux", not(rt_portable))))]
mod advice {
    use super::*;

    pub(super) const FLAGS: c_int = 0;

    pub(super) unsafe fn use_small_pages(_: *mut c_void, _: usize) {}

    /// Only Linux is sure to free pages when it is advised to, so new ones are mapped over them.
    pub(super) unsafe fn discard(start: *mut c_void, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::mmap(start, size, ACCESS, PRIVATE | libc::MAP_FIXED, -1, 0) };
    }

    pub(super) unsafe fn guard(_: *mut c_void, _: usize) -> bool {
        false
    }
}

#[cfg(target_os = "linux")]
rt_task::weak_functions! {
    static EXCEPTIONS: GetExceptions = __cxa_get_globals;
}

/// The C++ library's function, if the host has that.
#[cfg(target_os = "linux")]
#[inline(always)]
pub(crate) fn find_exceptions() -> Option<GetExceptions> {
    EXCEPTIONS
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn find_exceptions() -> Option<GetExceptions> {
    static FOUND: OnceLock<Option<GetExceptions>> = OnceLock::new();
    // SAFETY: the name ends with a NUL, and is that of a function of this type.
    *FOUND.get_or_init(|| unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"__cxa_get_globals".as_ptr());
        mem::transmute::<*mut c_void, Option<GetExceptions>>(found)
    })
}

/// Has this thread's fault handlers run on `stack`. Returns false if it has such a stack already.
///
/// # Safety
/// The memory serves nothing else until [`withdraw_signal_stack`].
pub(crate) unsafe fn offer_signal_stack(stack: Range<usize>) -> bool {
    let offer = libc::stack_t { ss_sp: pointer(stack.start), ss_flags: 0, ss_size: stack.len() };
    // SAFETY: the caller's promise.
    signal_stack_start().is_none() && unsafe { libc::sigaltstack(&offer, ptr::null_mut()) } == 0
}

/// Stops the use of the signal stack at `start`, unless the host has replaced it.
pub(crate) fn withdraw_signal_stack(start: usize) {
    // macOS, and older versions of musl, refuse a small size even here.
    let (ss_flags, ss_size) = (libc::SS_DISABLE, libc::SIGSTKSZ);
    let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags, ss_size };
    if signal_stack_start() == Some(start) {
        // SAFETY: it names no memory.
        unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
    }
}

fn signal_stack() -> libc::stack_t {
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: `stack` is ours, and zeroes are a valid value.
    unsafe {
        libc::sigaltstack(ptr::null(), stack.as_mut_ptr());
        stack.assume_init()
    }
}

fn signal_stack_start() -> Option<usize> {
    let stack = signal_stack();
    (stack.ss_flags & libc::SS_DISABLE == 0).then_some(stack.ss_sp.addr())
}

/// The function that sees a fault's address first, and for each of [`FAULTS`] the action that the
/// host had set.
static INSPECT: OnceLock<fn(usize)> = OnceLock::new();
static PREVIOUS_ACTIONS: [OnceLock<libc::sigaction>; FAULTS.len()] =
    [const { OnceLock::new() }; FAULTS.len()];

/// Shows `inspect` the address of each fault. If it returns, the signal goes where it went before.
pub(crate) fn on_fault(inspect: fn(usize)) {
    INSPECT.get_or_init(|| inspect);
    for (&signal, previous) in FAULTS.iter().zip(&PREVIOUS_ACTIONS) {
        // SAFETY: zeroes are a valid action, and the library that holds the handler is never unmapped.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            if previous.set(action).is_ok() {
                // The mask and the other flags stay as the host's handler expects them.
                action.sa_sigaction = handle_fault as *const () as usize;
                action.sa_flags &= !libc::SA_RESETHAND;
                action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}

unsafe extern "C" fn handle_fault(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void) {
    type Plain = unsafe extern "C" fn(c_int);
    type WithInfo = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let previous =
        FAULTS.iter().position(|&it| it == signal).and_then(|at| PREVIOUS_ACTIONS[at].get());
    let (Some(inspect), Some(previous)) = (INSPECT.get(), previous) else { return };
    // SAFETY: the kernel passes a valid `info`, and the host's flags say which type its handler has.
    unsafe {
        // Whether it came from `kill` or the like, and not from a fault. Linux numbers those codes
        // down from 0, and macOS and FreeBSD up from 0x10001.
        let was_sent = !(1..=0x10000).contains(&(*info).si_code);
        if !was_sent {
            inspect((*info).si_addr().addr());
        }
        match previous.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            // A fault happens again once this returns.
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                if was_sent {
                    libc::raise(signal);
                }
            }
            handler => {
                if previous.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                if previous.sa_flags & libc::SA_SIGINFO != 0 {
                    mem::transmute::<*mut c_void, WithInfo>(pointer(handler))(signal, info, state);
                } else {
                    mem::transmute::<*mut c_void, Plain>(pointer(handler))(signal);
                }
            }
        }
    }
}

/// Writes to stderr with no lock, as a signal handler may.
pub(crate) fn write_error(text: &[u8]) {
    // SAFETY: the call only reads `text`.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

/// A mark on threads, with a function that each marked thread calls as it ends. Unlike the destructor
/// of a Rust thread-local, that takes no lock of the loader's, and is not called by `exit`.
pub(crate) struct ThreadMark {
    key: libc::pthread_key_t,
    at_end: AtEnd,
}

type AtEnd = extern "C" fn(*mut c_void);

/// Apple's systems free a thread's thread-locals before they call the destructor of a later key, which
/// then sees new ones, and so none of the thread's fibers or stacks. There `at_end` is first called
/// from a thread-local's destructor, and the key's call finds nothing left to do.
#[cfg(target_vendor = "apple")]
fn call_while_thread_locals_last(at_end: AtEnd) {
    use std::cell::Cell;

    struct Hook(Cell<Option<AtEnd>>);
    impl Drop for Hook {
        fn drop(&mut self) {
            // `exit` runs this too, and may be called on a stack that `at_end` would free. No thread
            // ends inside a poll or a signal handler, and the main thread usually ends by `exit`.
            // SAFETY: the call has no precondition.
            let is_exit = unsafe { libc::pthread_main_np() } != 0
                || rt_task::park::Driving::is_active()
                || signal_stack().ss_flags & libc::SS_ONSTACK != 0;
            if let Some(at_end) = self.0.get().filter(|_| !is_exit) {
                at_end(ptr::null_mut());
            }
        }
    }
    thread_local!(static HOOK: Hook = const { Hook(Cell::new(None)) });
    _ = HOOK.try_with(|hook| hook.0.set(Some(at_end)));
}

#[cfg(not(target_vendor = "apple"))]
fn call_while_thread_locals_last(_: AtEnd) {}

impl ThreadMark {
    pub(crate) fn new(at_end: AtEnd) -> Result<Self, c_int> {
        let mut key = 0;
        // SAFETY: `key` is ours, and the library that holds `at_end` is never unmapped.
        match unsafe { libc::pthread_key_create(&mut key, Some(at_end)) } {
            0 => Ok(Self { key, at_end }),
            code => Err(code),
        }
    }

    pub(crate) fn set(&self) -> io::Result<()> {
        call_while_thread_locals_last(self.at_end);
        // SAFETY: the key is valid, and its value is only compared with null.
        match unsafe { libc::pthread_setspecific(self.key, ptr::dangling()) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// It does not allocate, as the first use of a thread-local in a loaded library does.
    pub(crate) fn is_set(&self) -> bool {
        // SAFETY: the key is valid.
        !unsafe { libc::pthread_getspecific(self.key) }.is_null()
    }
}
