//! A worker's run queue and LIFO slot.
//!
//! The queue is a ring that grows, so a burst of spawns never spills into memory that all workers
//! share. Its owner pushes with plain stores, and takes with one read-modify-write, or with none if
//! the runtime has no other worker or the queue is secluded.
//!
//! 1. Only the [`Owner`] writes `tail`, fills `slot`, writes entries or replaces the ring.
//! 2. Whoever moves `head` past a position owns the task there, and reads it afterwards.
//! 3. A thief holds the ring's lock from before it moves `head` until it has read its tasks.
//! 4. The owner writes only positions below its `limit`. It raises that under the lock, when by
//!    rules 2 and 3 every position below `head` has been read.
//! 5. A thief ends the owner's [`Seclusion`], under that lock, before it touches `head` or `slot`.
//! 6. The owner moves `tail` back only under that lock, or alone.

#[cfg(all(test, not(rt_loom)))]
mod tests;

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use rt_task::Task;
use rt_task::latch::Seclusion;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::loom::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use rt_task::loom::{Mutex, MutexGuard, UnsafeCell};

/// The smallest ring. The owner takes the lock once in half this many pushes, or less often.
const MIN_CAPACITY: u64 = if cfg!(rt_loom) { 2 } else { 256 };
/// A larger ring is given back once the burst that needed it is over.
const KEPT_CAPACITY: u64 = if cfg!(rt_loom) { 2 } else { 16 * 1024 };

type Entry = UnsafeCell<MaybeUninit<Task>>;

pub(crate) struct RunQueue {
    head: AtomicU64,
    tail: AtomicU64,
    slot: AtomicPtr<()>,
    /// Its length is a power of two, or zero before the first push.
    ring: Mutex<Vec<Entry>>,
    owned: AtomicBool,
    seclusion: Seclusion,
    /// Whether tasks can be taken from under a live owner.
    stealable: bool,
}

impl RunQueue {
    pub(crate) fn new(stealable: bool) -> Self {
        Self {
            head: AtomicU64::new(0),
            tail: AtomicU64::new(0),
            slot: AtomicPtr::new(ptr::null_mut()),
            ring: Mutex::new(Vec::new()),
            owned: AtomicBool::new(false),
            seclusion: Seclusion::default(),
            stealable,
        }
    }

    /// Makes the caller the queue's owner, unless it has one.
    pub(crate) fn claim(&self) -> Option<Owner<'_>> {
        let owner = Owner {
            queue: self,
            held: Cell::new(false),
            entries: Cell::new(ptr::null()),
            mask: Cell::new(0),
            limit: Cell::new(0),
        };
        owner.reclaim().then_some(owner)
    }

    /// How many tasks were queued a moment ago, the slot aside.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        let head = self.head.load(Relaxed);
        self.tail.load(Relaxed).saturating_sub(head) as usize
    }

    #[inline]
    pub(crate) fn slot_is_filled(&self) -> bool {
        !self.slot.load(Relaxed).is_null()
    }

    /// A thief's way in (rules 3 and 5).
    fn visit(&self) -> MutexGuard<'_, Vec<Entry>> {
        assert!(self.stealable);
        let ring = self.ring.lock();
        self.seclusion.intrude();
        ring
    }

    /// For the owner: runs `work` if no thief can come meanwhile.
    #[inline(always)]
    fn alone<R>(&self, work: impl FnOnce() -> R) -> Option<R> {
        if self.stealable { self.seclusion.alone(work) } else { Some(work()) }
    }

    pub(crate) fn steal_slot(&self) -> Option<Task> {
        if !self.slot_is_filled() {
            return None;
        }
        let _ring = self.visit();
        // SAFETY: the swap took the pointer out of the slot.
        unsafe { task_at(self.slot.swap(ptr::null_mut(), Acquire)) }
    }

    /// Gives `receive` up to `most` of the oldest tasks. It runs under the ring's lock.
    fn steal(&self, most: usize, mut receive: impl FnMut(Task)) {
        let ring = self.visit();
        let mut end = 0;
        let claim = |head| {
            end = self.tail.load(Acquire).min(head + most as u64);
            (end > head).then_some(end)
        };
        let Ok(start) = self.head.try_update(Relaxed, Relaxed, claim) else { return };
        for position in start..end {
            // SAFETY: rules 2 and 3; loading `tail` made the owner's writes visible.
            receive(unsafe { read(&ring[position as usize & (ring.len() - 1)]) });
        }
    }

    /// Takes every task that can be taken now, for shutdown.
    pub(crate) fn drain(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        if let Some(owner) = self.claim() {
            tasks.extend(owner.take_slot());
            tasks.extend(std::iter::from_fn(|| owner.pop()));
        } else if self.stealable {
            tasks.extend(self.steal_slot());
            self.steal(self.len(), |task| tasks.push(task));
        }
        tasks
    }
}

/// # Safety
/// `pointer` is null, or is a task that the caller took out of a slot.
#[inline]
unsafe fn task_at(pointer: *mut ()) -> Option<Task> {
    // SAFETY: the caller's promise; only `into_raw` fills slots.
    NonNull::new(pointer).map(|pointer| unsafe { Task::from_raw(pointer) })
}

/// # Safety
/// The caller owns the task in `entry`.
#[inline]
unsafe fn read(entry: &Entry) -> Task {
    // SAFETY: the caller's promise.
    entry.with(|task| unsafe { (*task).assume_init_read() })
}

/// The right to push, which is what makes a thread a worker. Its methods panic once it is released.
pub(crate) struct Owner<'a> {
    queue: &'a RunQueue,
    held: Cell<bool>,
    /// The ring's buffer and its length less one, which only the owner changes.
    entries: Cell<*const Entry>,
    mask: Cell<usize>,
    limit: Cell<u64>,
}

impl Owner<'_> {
    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.held.get()
    }

    /// Lets another thread claim the queue, tasks and all.
    pub(crate) fn release(&self) {
        if self.held.replace(false) {
            self.queue.owned.store(false, Release);
        }
    }

    /// Owns the queue again, unless another thread does.
    pub(crate) fn reclaim(&self) -> bool {
        if self.queue.owned.compare_exchange(false, true, Acquire, Relaxed).is_err() {
            return false;
        }
        self.held.set(true);
        self.adopt(&self.queue.ring.lock());
        true
    }

    /// The queue, for an operation that only its owner may do.
    #[inline]
    fn own(&self) -> &RunQueue {
        assert!(self.held.get());
        self.queue
    }

    /// Takes note of the ring, whose lock the caller holds (rule 4).
    fn adopt(&self, ring: &[Entry]) {
        self.entries.set(ring.as_ptr());
        self.mask.set(ring.len().wrapping_sub(1));
        self.limit.set(self.queue.head.load(Relaxed) + ring.len() as u64);
    }

    /// # Safety
    /// The queue is held, and `position` is below `limit`.
    #[inline]
    unsafe fn entry(&self, position: u64) -> &Entry {
        // SAFETY: the ring is not empty then, and by rule 1 nobody else replaces it.
        unsafe { &*self.entries.get().add(position as usize & self.mask.get()) }
    }

    #[inline]
    pub(crate) fn push(&self, task: Task) {
        let tail = self.own().tail.load(Relaxed);
        if tail == self.limit.get() {
            self.make_room(1);
        }
        // SAFETY: rule 4.
        unsafe { self.entry(tail).with_mut(|entry| entry.write(MaybeUninit::new(task))) };
        self.queue.tail.store(tail + 1, Release);
    }

    #[inline]
    pub(crate) fn pop(&self) -> Option<Task> {
        let queue = self.own();
        let tail = queue.tail.load(Relaxed);
        let next = |head| (head < tail).then_some(head + 1);
        let alone = queue.alone(|| {
            let head = queue.head.load(Relaxed);
            queue.head.store(next(head)?, Relaxed);
            Some(head)
        });
        let head = alone.unwrap_or_else(|| queue.head.try_update(Relaxed, Relaxed, next).ok())?;
        // SAFETY: rule 2.
        Some(unsafe { read(self.entry(head)) })
    }

    /// The position of the next push.
    #[inline]
    pub(crate) fn end(&self) -> u64 {
        self.queue.tail.load(Relaxed)
    }

    /// Takes the task that was pushed last.
    #[inline]
    pub(crate) fn pop_newest(&self) -> Option<Task> {
        let queue = self.own();
        let retreat = || {
            let (head, tail) = (queue.head.load(Relaxed), queue.tail.load(Relaxed));
            (head < tail).then(|| queue.tail.store(tail - 1, Relaxed))?;
            Some(tail - 1)
        };
        let position = queue.alone(retreat).unwrap_or_else(|| {
            let _ring = queue.ring.lock();
            retreat()
        })?;
        // SAFETY: by rule 6 no thief has claimed the position, and now none can.
        Some(unsafe { read(self.entry(position)) })
    }

    /// Swaps the oldest task with the one `places` behind it, in a queue that nobody steals from.
    pub(crate) fn bring_forward(&self, places: u32) {
        let queue = self.own();
        assert!(!queue.stealable);
        let head = queue.head.load(Relaxed);
        if (places as usize) < queue.len() {
            // SAFETY: both positions hold tasks, which only we can take.
            unsafe {
                let other = self.entry(head + u64::from(places));
                self.entry(head).with_mut(|first| other.with_mut(|other| ptr::swap(first, other)));
            }
        }
    }

    /// Puts `task` in the slot, and returns the slot's tenant.
    #[inline]
    pub(crate) fn fill_slot(&self, task: Task) -> Option<Task> {
        self.replace_slot(task.into_raw().as_ptr())
    }

    #[inline]
    pub(crate) fn take_slot(&self) -> Option<Task> {
        if self.queue.slot_is_filled() { self.replace_slot(ptr::null_mut()) } else { None }
    }

    #[inline]
    fn replace_slot(&self, new: *mut ()) -> Option<Task> {
        let queue = self.own();
        let replace = || {
            let old = queue.slot.load(Relaxed);
            queue.slot.store(new, Release);
            old
        };
        // Thieves only ever empty the slot, so there is no race for an empty one.
        let old = if queue.slot_is_filled() { queue.alone(replace) } else { Some(replace()) };
        let old = old.unwrap_or_else(|| queue.slot.swap(new, Release));
        // SAFETY: the pointer is no longer in the slot, and no thief has it.
        unsafe { task_at(old) }
    }

    /// Says whether thieves are unlikely. If so, taking is cheaper, and a theft far dearer.
    pub(crate) fn set_secluded(&self, secluded: bool) {
        let queue = self.own();
        match (queue.seclusion.is_on(), secluded) {
            (false, true) => {
                let _ring = queue.ring.lock();
                queue.seclusion.begin();
            }
            (true, false) => queue.seclusion.end(),
            _ => {}
        }
    }

    /// Moves up to `most` tasks from the front of `victim` to the back of this queue.
    pub(crate) fn steal_from(&self, victim: &RunQueue, most: usize) {
        // Room comes first: two thieves that each held the other's lock could not make any.
        if self.limit.get() - self.own().tail.load(Relaxed) < most as u64 {
            self.make_room(most as u64);
        }
        victim.steal(most, |task| self.push(task));
    }

    /// Gives back a ring that a burst left oversized.
    pub(crate) fn trim(&self) {
        if self.mask.get().wrapping_add(1) as u64 > KEPT_CAPACITY {
            self.make_room(0);
        }
    }

    /// Raises `limit` so that `extra` tasks fit, and the ring is then at most half full.
    #[cold]
    fn make_room(&self, extra: u64) {
        let queue = self.own();
        let mut ring = queue.ring.lock();
        let (head, tail) = (queue.head.load(Relaxed), queue.tail.load(Relaxed));
        let wanted = (2 * (tail - head + extra)).next_power_of_two().max(MIN_CAPACITY);
        let capacity = ring.len() as u64;
        if capacity < wanted || capacity > KEPT_CAPACITY.max(4 * wanted) {
            let resized: Vec<_> = (0..wanted).map(|_| Entry::new(MaybeUninit::uninit())).collect();
            for position in head..tail {
                let entry = &resized[(position & (wanted - 1)) as usize];
                // SAFETY: the lock keeps thieves out, and the old ring is dropped unread.
                unsafe { entry.with_mut(|to| (*to).write(read(self.entry(position)))) };
            }
            *ring = resized;
        }
        self.adopt(&ring);
    }
}

impl Drop for Owner<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
