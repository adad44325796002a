//! The stacks that one thread keeps for its next fibers, since a new one costs two system calls and
//! a page fault.

#![forbid(unsafe_code)]

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use rt_task::budget;
use rt_task::spin::SpinLock;

use super::stack::FiberStack;
use crate::runtime::Runtime;
use crate::runtime::clock::deadline_after;
use crate::wait::timer::{Deadline, RuntimeTimer};

/// The bytes of stack that a thread keeps for good. Only the pages that were touched take memory.
const KEPT: usize = 4 << 20;
/// The bytes that it keeps beyond those, for [`SPARE_NANOS`]. Both trade idle memory against the
/// size of the bursts of fibers that need no system call.
const SPARE: usize = 256 << 20;
const SPARE_NANOS: i64 = 1_000_000_000;

pub(super) struct StackCache {
    kept: StackPool,
    spare: Option<Arc<SpareStacks>>,
}

#[derive(Default)]
struct StackPool {
    stacks: Vec<FiberStack>,
    bytes: usize,
}

/// The stacks beyond [`KEPT`], and the timer that frees them. This is that timer's waker, so they
/// are freed on whichever thread fires it.
struct SpareStacks(SpinLock<(StackPool, Option<Pin<Box<RuntimeTimer>>>)>);

impl StackPool {
    #[inline]
    fn take(&mut self, size: usize) -> Option<FiberStack> {
        let at = self.stacks.iter().rposition(|stack| stack.size() == size)?;
        self.bytes -= size;
        Some(self.stacks.swap_remove(at))
    }

    /// Gives `stack` back if the pool would exceed `most` bytes.
    #[inline]
    fn put(&mut self, stack: FiberStack, most: usize) -> Option<FiberStack> {
        if self.bytes + stack.size() > most {
            return Some(stack);
        }
        self.bytes += stack.size();
        self.stacks.push(stack);
        None
    }
}

impl StackCache {
    pub(super) const fn new() -> Self {
        Self { kept: StackPool { stacks: Vec::new(), bytes: 0 }, spare: None }
    }

    #[inline]
    pub(super) fn take(&mut self, size: usize) -> Option<FiberStack> {
        self.kept.take(size).or_else(|| self.spare.as_ref()?.0.lock().0.take(size))
    }

    #[inline]
    pub(super) fn put(&mut self, stack: FiberStack, runtime: &Runtime) {
        if let Some(stack) = self.kept.put(stack, KEPT) {
            let new = || Arc::new(SpareStacks(SpinLock::new(Default::default())));
            self.spare.get_or_insert_with(new).put(stack, runtime);
        }
    }
}

impl Drop for StackCache {
    fn drop(&mut self) {
        self.spare.take().into_iter().for_each(Wake::wake);
    }
}

impl SpareStacks {
    #[inline(never)]
    fn put(self: &Arc<Self>, stack: FiberStack, runtime: &Runtime) {
        let mut spare = self.0.lock();
        let (is_first, refused) = (spare.0.stacks.is_empty(), spare.0.put(stack, SPARE));
        drop(spare);
        if is_first && refused.is_none() {
            match self.start_timer(runtime) {
                Some(timer) => {
                    let earlier = self.0.lock().1.replace(timer);
                    drop(earlier);
                }
                None => self.wake_by_ref(),
            }
        }
    }

    /// `None` if the runtime is ending.
    fn start_timer(self: &Arc<Self>, runtime: &Runtime) -> Option<Pin<Box<RuntimeTimer>>> {
        runtime.open_handle().ok()?;
        let mut timer = Box::pin(RuntimeTimer::new(
            Deadline::new(runtime, deadline_after(SPARE_NANOS).ok()?).ok()?,
        ));
        let waker = Waker::from(Arc::clone(self));
        let poll = budget::suspend(|| timer.as_mut().poll(&mut Context::from_waker(&waker)));
        poll.is_pending().then_some(timer)
    }
}

impl Wake for SpareStacks {
    fn wake(self: Arc<Self>) {
        let all = mem::take(&mut *self.0.lock());
        drop(all);
    }
}
