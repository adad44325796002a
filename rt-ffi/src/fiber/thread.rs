//! What a thread needs in order to run fibers, and gives back when it ends.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::io;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use super::cache::StackCache;
use super::overflow;
use super::stack::FiberStack;
use super::sys::{self, ThreadMark};
use crate::boundary::entry::call_or_default;
use crate::runtime::{Runtime, registry};

/// The size of a thread's signal stack. The host's own signal handlers run on it too.
const SIGNAL_STACK: usize = 256 << 10;

/// Set on the threads that are [`ThreadPhase::Ready`].
static MARK: OnceLock<Result<ThreadMark, c_int>> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
enum ThreadPhase {
    Unprepared,
    Ready,
    /// It is ending its fibers, and must start no more.
    Ending,
}

struct ThreadState {
    phase: Cell<ThreadPhase>,
    cache: RefCell<StackCache>,
    /// Where an overflow is reported from. `None` if the host has given the thread its own.
    signal_stack: Cell<Option<FiberStack>>,
}

thread_local! {
    static LOCAL: ManuallyDrop<ThreadState> = const {
        ManuallyDrop::new(ThreadState {
            phase: Cell::new(ThreadPhase::Unprepared),
            cache: RefCell::new(StackCache::new()),
            signal_stack: Cell::new(None),
        })
    };
}

#[inline]
fn mark() -> io::Result<&'static ThreadMark> {
    let mark = MARK.get_or_init(|| {
        sys::on_fault(|address| {
            if MARK.get().is_some_and(|mark| mark.as_ref().is_ok_and(ThreadMark::is_set)) {
                overflow::check(address);
            }
        });
        ThreadMark::new(at_end)
    });
    mark.as_ref().map_err(|&code| io::Error::from_raw_os_error(code))
}

/// Installs the handler for overflows, the first time.
#[inline]
pub(super) fn prepare_process() -> io::Result<()> {
    mark().map(drop)
}

/// A stack for a fiber that is to start on this thread, or `None` if the thread is ending.
#[inline]
pub(super) fn take_stack(size: usize) -> io::Result<Option<FiberStack>> {
    LOCAL.with(|local| {
        match local.phase.get() {
            ThreadPhase::Unprepared => local.prepare()?,
            ThreadPhase::Ready => {}
            ThreadPhase::Ending => return Ok(None),
        }
        local.cache.borrow_mut().take(size).map_or_else(|| FiberStack::new(size), Ok).map(Some)
    })
}

#[inline]
pub(super) fn put_stack(stack: FiberStack, runtime: &Runtime) {
    LOCAL.with(|local| {
        if local.phase.get() == ThreadPhase::Ready {
            local.cache.borrow_mut().put(stack, runtime);
        }
    });
}

/// Frees the stacks that this thread keeps for reuse. It may follow a cancelled wait, and so must
/// not be inlined (rule 4 of [`crate::host::current_fiber`]).
#[inline(never)]
pub(crate) fn trim() {
    LOCAL.with(|local| drop(local.cache.replace(StackCache::new())));
}

impl ThreadState {
    #[cold]
    fn prepare(&self) -> io::Result<()> {
        let stack = FiberStack::new(SIGNAL_STACK)?;
        mark()?.set()?;
        // SAFETY: `at_end` withdraws the stack before it drops it.
        let is_used = unsafe { sys::offer_signal_stack(stack.usable()) };
        self.signal_stack.set(is_used.then_some(stack));
        self.phase.set(ThreadPhase::Ready);
        Ok(())
    }
}

/// Rule 3 of [`crate::runtime::affinity`].
fn end_this_threads_fibers() {
    while let Some(runtime) = registry::find(|runtime| runtime.affinity.is_here()) {
        runtime.affinity.drive(&runtime, || runtime.affinity.end_fibers(&runtime));
    }
}

extern "C" fn at_end(_: *mut c_void) {
    call_or_default(|| {
        LOCAL.with(|local| {
            local.phase.set(ThreadPhase::Ending);
            end_this_threads_fibers();
            trim();
            if let Some(stack) = local.signal_stack.take() {
                sys::withdraw_signal_stack(stack.usable().start);
            }
            local.phase.set(ThreadPhase::Unprepared);
        });
        Ok(())
    });
}
