//! What a thread needs in order to run fibers, and gives back when it ends.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::io;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

use super::cache::Cache;
use super::stack::Stack;
use super::sys::{self, ThreadMark};
use super::{affinity, overflow};
use crate::api::runtime::Runtime;
use crate::boundary::quietly;

/// The host's handlers run on it too.
const SIGNAL_STACK: usize = 256 << 10;

/// Set on the threads that are [`Phase::Ready`].
static MARK: OnceLock<Result<ThreadMark, c_int>> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Unprepared,
    Ready,
    /// It is ending its fibers, and must start no more.
    Ending,
}

struct Local {
    phase: Cell<Phase>,
    cache: RefCell<Cache>,
    /// Where an overflow is reported from. `None` if the host has given the thread its own.
    signal_stack: Cell<Option<Stack>>,
}

thread_local! {
    static LOCAL: ManuallyDrop<Local> = const {
        ManuallyDrop::new(Local {
            phase: Cell::new(Phase::Unprepared),
            cache: RefCell::new(Cache::new()),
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
pub(super) fn take_stack(size: usize) -> io::Result<Option<Stack>> {
    LOCAL.with(|local| {
        match local.phase.get() {
            Phase::Unprepared => local.prepare()?,
            Phase::Ready => {}
            Phase::Ending => return Ok(None),
        }
        local.cache.borrow_mut().take(size).map_or_else(|| Stack::new(size), Ok).map(Some)
    })
}

#[inline]
pub(super) fn put_stack(stack: Stack, runtime: &Runtime) {
    LOCAL.with(|local| {
        if local.phase.get() == Phase::Ready {
            local.cache.borrow_mut().put(stack, runtime);
        }
    });
}

/// Gives back the stacks that this thread keeps for reuse. It may follow a cancelled wait, and so is
/// a call of its own (rule 4 of [`current`](super::current)).
#[inline(never)]
pub(crate) fn trim() {
    LOCAL.with(|local| drop(local.cache.replace(Cache::new())));
}

impl Local {
    #[cold]
    fn prepare(&self) -> io::Result<()> {
        let stack = Stack::new(SIGNAL_STACK)?;
        mark()?.set()?;
        // SAFETY: `at_end` withdraws the stack before it drops it.
        let is_used = unsafe { sys::offer_signal_stack(stack.usable()) };
        self.signal_stack.set(is_used.then_some(stack));
        self.phase.set(Phase::Ready);
        Ok(())
    }
}

extern "C" fn at_end(_: *mut c_void) {
    quietly(|| {
        LOCAL.with(|local| {
            local.phase.set(Phase::Ending);
            affinity::end_this_threads_fibers();
            trim();
            if let Some(stack) = local.signal_stack.take() {
                sys::withdraw_signal_stack(stack.usable().start);
            }
            local.phase.set(Phase::Unprepared);
        });
        Ok(())
    });
}
