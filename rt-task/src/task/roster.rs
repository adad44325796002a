//! A worker's owned tasks: the list of those that have waited, through which a scheduler finds them at
//! shutdown.
//!
//! A task that has never waited is always in some queue, so it needs no listing, and the many that
//! finish in their first poll never pay for one. Safety comments cite the rules in [`super::cell`].

use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use crossbeam_utils::CachePadded;

use super::cell::{Header, Raw};
use super::state::Wake;
use super::{Member, current};
use crate::base::list::List;
use crate::base::spin::SpinLock;
use crate::loom::Mutex;

/// The unfinished tasks that first waited while [run](crate::Task::run) with this roster.
///
/// Give each worker its own, so that the lock is rarely shared. Dropping a roster leaves its tasks
/// alone; call [`abort_all`](Self::abort_all) first, or those that nobody wakes are leaked.
pub struct Roster(Arc<OwnedTasks>);

pub(crate) struct OwnedTasks {
    /// It never changes. Any thread that wakes a member reads it, so it has a cache line to itself,
    /// and that also keeps two workers' locks apart.
    owner: CachePadded<AtomicPtr<()>>,
    listed: SpinLock<Listed>,
    /// There is one cursor, so walks take turns.
    walking: Mutex<()>,
    clock: AtomicU32,
    key: usize,
    /// How many of the tasks are pinned. It is written under the lock.
    pinned: AtomicUsize,
}

struct Listed {
    tasks: List<Header>,
    /// The next task of the [walk](Roster::walk) in progress.
    cursor: Option<NonNull<Header>>,
    /// Set when the `Roster` is dropped before its tasks, which point here. The last one clears it.
    orphaned: Option<Arc<OwnedTasks>>,
}

// SAFETY: through the list only a header's state word and constant fields are read (rules 1 and 6).
unsafe impl Send for Listed {}

/// How many tasks a walk takes each time that it has the lock, which a worker may be waiting for.
const STRIDE: usize = 64;

impl Roster {
    /// An empty roster.
    pub fn new() -> Self {
        Self::owned_by(ptr::null(), 0)
    }

    /// An empty roster, whose [pinned](Self::pin_current) tasks are known by `key`. Its members give
    /// `owner` as [theirs](crate::Task::owner), so that they need not each store their scheduler.
    pub fn owned_by(owner: *const (), key: usize) -> Self {
        let listed = SpinLock::new(Listed { tasks: List::new(), cursor: None, orphaned: None });
        Self(Arc::new(OwnedTasks {
            owner: CachePadded::new(AtomicPtr::new(owner.cast_mut())),
            listed,
            walking: Mutex::new(()),
            clock: AtomicU32::new(0),
            key,
            pinned: AtomicUsize::new(0),
        }))
    }

    /// Sets the time, in units of the caller's choice, that a task is stamped with when it waits.
    #[inline]
    pub fn set_clock(&self, now: u32) {
        self.0.clock.store(now, Relaxed);
    }

    #[inline]
    pub(crate) fn clock(&self) -> u32 {
        self.0.clock.load(Relaxed)
    }

    /// Whether every task that joined has finished.
    pub fn is_empty(&self) -> bool {
        self.0.listed.lock().tasks.is_empty()
    }

    /// Moves the task that is being polled into this roster for good, unless it is pinned already.
    /// Returns the key of the roster that it is pinned to, by which a scheduler can
    /// [route](crate::Task::pinned_to) it, or `None` outside a poll.
    #[inline]
    pub fn pin_current(&self) -> Option<usize> {
        let raw = current::polled_task()?;
        // SAFETY: the poll holds the task, and is on this thread's stack (rule 2). The task leaves
        // each roster once.
        unsafe {
            if !raw.header().class().is_pinned() {
                leave(raw);
                raw.header().mark_pinned();
                self.list(raw);
            }
            pinned_to(raw)
        }
    }

    /// How many members were pinned a moment ago.
    #[inline]
    pub fn pinned(&self) -> usize {
        self.0.pinned.load(Relaxed)
    }

    /// Aborts every member. Those that were idle go to their schedulers, as after any abort.
    pub fn abort_all(&self) {
        let claim = |raw: Raw| matches!(raw.header().state.abort(), Wake::Claimed).then_some(raw);
        let claimed = Vec::from_iter(self.0.listed.lock().tasks.iter().map(Raw).filter_map(claim));
        for raw in claimed {
            // SAFETY: the abort claimed the task for us.
            unsafe { raw.schedule() };
        }
    }

    /// Calls `visit` for each member, newest first. Those that join or leave meanwhile may be missed.
    /// `visit` must not walk this roster.
    pub fn walk(&self, mut visit: impl FnMut(Member)) {
        let _walking = self.0.walking.lock();
        let (mut found, mut is_first) = (Vec::with_capacity(STRIDE), true);
        while is_first || found.len() == STRIDE {
            found.drain(..).for_each(&mut visit);
            let mut listed = self.0.listed.lock();
            if std::mem::take(&mut is_first) {
                listed.cursor = listed.tasks.back();
            }
            while let Some(raw) = listed.cursor.map(Raw).filter(|_| found.len() < STRIDE) {
                // SAFETY: the cursor is in the list, and `since` belongs to the lock.
                unsafe {
                    found.push(Member::new(raw, raw.header().since.with(|since| *since)));
                    listed.cursor = listed.tasks.before(raw.0);
                }
            }
        }
        found.into_iter().for_each(visit);
    }

    /// Lists the task here, unless it is in some roster already.
    ///
    /// # Safety
    /// The caller holds the task.
    #[inline]
    pub(crate) unsafe fn insert(&self, raw: Raw) {
        // SAFETY: rule 2, and the caller's promise.
        unsafe {
            if raw.header().roster.with(|roster| (*roster).is_none()) {
                self.list(raw);
            }
        }
    }

    /// # Safety
    /// The caller holds the task, which is in no roster.
    #[inline]
    unsafe fn list(&self, raw: Raw) {
        let header = raw.header();
        // SAFETY: rules 2 and 6. The task leaves the list before it can be freed (rule 3).
        unsafe {
            header.roster.with_mut(|at| *at = NonNull::new(Arc::as_ptr(&self.0).cast_mut()));
            header.since.with_mut(|since| *since = self.clock());
            let mut listed = self.0.listed.lock();
            listed.tasks.push_back(raw.0);
            self.0.count_if_pinned(raw, 1);
        }
    }
}

impl OwnedTasks {
    /// The caller holds the lock.
    #[inline(always)]
    fn count_if_pinned(&self, raw: Raw, change: isize) {
        if raw.header().class().is_pinned() {
            self.pinned.store(self.pinned.load(Relaxed).wrapping_add_signed(change), Relaxed);
        }
    }
}

/// The key of the task's roster, if it is pinned to that.
///
/// # Safety
/// The caller holds the task.
#[inline(always)]
pub(crate) unsafe fn pinned_to(raw: Raw) -> Option<usize> {
    raw.header().class().is_pinned().then_some(())?;
    // SAFETY: rule 2; `OwnedTasks` lives while it lists a task.
    raw.header().roster.with(|roster| unsafe { (*roster).map(|owned| owned.as_ref().key) })
}

/// # Safety
/// The caller holds the task.
#[inline(always)]
pub(crate) unsafe fn owner_of(raw: Raw) -> *const () {
    // SAFETY: rule 2; `OwnedTasks` lives while it lists a task.
    let owned = raw.header().roster.with(|roster| unsafe { (*roster).map(|it| it.as_ref()) });
    owned.map_or(ptr::null(), |owned| owned.owner.load(Relaxed))
}

/// Takes the task out of its roster, if it is in one.
///
/// # Safety
/// The caller holds the task, and does this once for each listing.
#[inline]
pub(crate) unsafe fn leave(raw: Raw) {
    // SAFETY: rule 2.
    let Some(owned) = raw.header().roster.with(|roster| unsafe { *roster }) else { return };
    // SAFETY: `OwnedTasks` lives while it lists a task, through its `Roster` or through `orphaned`.
    let owned = unsafe { owned.as_ref() };
    let mut listed = owned.listed.lock();
    owned.count_if_pinned(raw, -1);
    // SAFETY: the task is in this list.
    unsafe {
        if listed.cursor == Some(raw.0) {
            listed.cursor = listed.tasks.before(raw.0);
        }
        listed.tasks.remove(raw.0);
    }
    let last = if listed.tasks.is_empty() { listed.orphaned.take() } else { None };
    drop(listed);
    drop(last);
}

impl Drop for Roster {
    fn drop(&mut self) {
        let mut listed = self.0.listed.lock();
        if !listed.tasks.is_empty() {
            listed.orphaned = Some(Arc::clone(&self.0));
        }
    }
}

impl Default for Roster {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Roster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Roster").finish_non_exhaustive()
    }
}
