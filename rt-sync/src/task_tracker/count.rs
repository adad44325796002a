//! The count behind a tracker.
//!
//! The word is `count << 1 | CLOSED`, and the tracker is *finished* while it equals `CLOSED`. Every
//! step into that state is made under the list's lock, which counts those steps and serves all
//! waiters. A wait remembers that count from its creation, so it misses no finish, however brief,
//! and is never ended by an earlier one.
#![forbid(unsafe_code)]

use rt_task::budget::Wait;
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::wait_list::{ListGuard, WaitKind, WaitList, Waitable, Waiter};

const CLOSED: usize = 1;
const TASK: usize = 2;

pub(super) struct TaskCount {
    word: AtomicUsize,
    /// Its state is how often the tracker has finished.
    list: WaitList<u64, FinishRequest>,
}

impl TaskCount {
    pub(super) fn new() -> Self {
        Self { word: AtomicUsize::new(0), list: WaitList::new(0) }
    }

    /// The number of tasks, and whether the tracker is closed.
    #[inline]
    pub(super) fn read(&self) -> (usize, bool) {
        let word = self.word.load(Acquire);
        (word / TASK, word & CLOSED != 0)
    }

    /// Counts a task in, and tells whether it is the only one.
    #[inline]
    pub(super) fn enter(&self) -> bool {
        let word = self.word.fetch_add(TASK, Relaxed);
        if word > isize::MAX as usize {
            // Only leaked tokens get here. As in `Arc`, a count that wrapped would free live
            // memory.
            std::process::abort();
        }
        word < TASK
    }

    /// Counts a task out, and tells whether it was the last. If not, `self` may be freed as
    /// soon as the count has changed, and is not touched again. Only the last wakes anybody.
    #[inline]
    pub(super) fn leave(&self) -> bool {
        loop {
            let leave = |word| (word != TASK | CLOSED).then(|| word - TASK);
            match self.word.fetch_update(AcqRel, Relaxed, leave) {
                Ok(word) => return word == TASK,
                Err(_) if self.leave_and_finish() => return true,
                Err(_) => {}
            }
        }
    }

    /// Counts out the last task of a closed tracker. False if, meanwhile, the tracker was reopened
    /// or gained a task.
    #[cold]
    fn leave_and_finish(&self) -> bool {
        let mut list = self.list.lock();
        let last = self.word.compare_exchange(TASK | CLOSED, CLOSED, AcqRel, Relaxed).is_ok();
        if last {
            finish(&mut list);
        }
        last
    }

    pub(super) fn close(&self) -> bool {
        let mut list = self.list.lock();
        let word = self.word.fetch_or(CLOSED, AcqRel);
        if word == 0 {
            finish(&mut list);
        }
        word & CLOSED == 0
    }

    pub(super) fn reopen(&self) -> bool {
        self.word.fetch_and(!CLOSED, Relaxed) & CLOSED != 0
    }

    pub(super) fn wait(&self) -> Waiter<Self, &Self> {
        let finishes = self.list.lock();
        let target = *finishes + u64::from(self.word.load(Relaxed) != CLOSED);
        Waiter::new(self, FinishRequest(target))
    }
}

fn finish(finishes: &mut ListGuard<'_, u64, FinishRequest>) {
    **finishes += 1;
    finishes.serve_all();
}

/// The count of finishes at which a wait ends.
pub(super) struct FinishRequest(u64);

impl WaitKind for FinishRequest {
    const WAIT: Wait = Wait::Join;
}

impl Waitable for TaskCount {
    type State = u64;
    type Request = FinishRequest;

    fn wait_list(&self) -> &WaitList<u64, FinishRequest> {
        &self.list
    }

    fn try_serve_locked(
        &self,
        finishes: &mut ListGuard<'_, u64, FinishRequest>,
        target: &mut FinishRequest,
    ) -> bool {
        **finishes >= target.0
    }
}
