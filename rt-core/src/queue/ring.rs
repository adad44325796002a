//! A queue of tasks that one thread fills and any may steal from.
//!
//! It is a ring that grows, so a burst of spawns never spills into memory that all workers share.
//! Its owner pushes with plain stores, and takes with one read-modify-write, or with none if there
//! are no thieves.
//!
//! 1. Only the owner writes `tail`, touches `view`, writes entries or replaces the buffer.
//! 2. Whoever moves `head` past a position owns the task there, and reads it afterwards.
//! 3. A thief holds the buffer's lock from before it moves `head` until it has read its tasks.
//! 4. The owner writes only positions below its `limit`. It raises that under the lock, when by
//!    rules 2 and 3 every position below `head` has been read.
//! 5. The owner moves `tail` back only under that lock, or if there are no thieves.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use rt_task::Task;
use rt_task::loom::UnsafeCell;
use rt_task::loom::atomic::AtomicU64;
use rt_task::loom::atomic::Ordering::{Acquire, Relaxed, Release};
use rt_task::spin::SpinLock;

/// The smallest buffer. The owner takes the lock once in half this many pushes, or less often.
pub(super) const MIN_CAPACITY: u64 = if cfg!(rt_loom) { 2 } else { 64 };
/// A larger buffer is given back once the burst that needed it is over.
pub(super) const KEPT_CAPACITY: u64 = if cfg!(rt_loom) { 2 } else { 8 * 1024 };

type Entry = UnsafeCell<MaybeUninit<Task>>;

pub(super) struct Ring {
    head: AtomicU64,
    tail: AtomicU64,
    view: UnsafeCell<View>,
    /// Its length is a power of two, or zero before the first push.
    buffer: SpinLock<Vec<Entry>>,
}

/// What the owner knows of the buffer without taking its lock.
#[derive(Clone, Copy)]
struct View {
    entries: *const Entry,
    /// The buffer's length less one.
    mask: usize,
    limit: u64,
}

// SAFETY: `view` points into `buffer`, whose tasks are `Send`.
unsafe impl Send for Ring {}
// SAFETY: the rules above give each access to `view` or to an entry to one thread at a time.
unsafe impl Sync for Ring {}

impl Ring {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            head: AtomicU64::new(0),
            tail: AtomicU64::new(0),
            view: UnsafeCell::new(View { entries: ptr::null(), mask: 0, limit: 0 }),
            buffer: SpinLock::new(Vec::new()),
        }
    }

    /// The positions that held tasks a moment ago. Unless the owner asks, it may end before it starts.
    #[inline(always)]
    pub(super) fn span(&self) -> Range<u64> {
        self.head.load(Relaxed)..self.tail.load(Relaxed)
    }

    /// The buffer's address and length.
    #[cfg(all(test, not(rt_loom)))]
    pub(super) fn buffer(&self) -> (usize, usize) {
        let buffer = self.buffer.lock();
        (buffer.as_ptr().addr(), buffer.len())
    }

    /// Gives `receive` up to `most` of the oldest tasks. It runs under the buffer's lock.
    ///
    /// # Safety
    /// The caller is the owner, or the owner passes `thieves` as true.
    pub(super) unsafe fn steal(&self, most: usize, mut receive: impl FnMut(Task)) {
        let buffer = self.buffer.lock();
        let mut end = 0;
        let claim = |head: u64| {
            end = self.tail.load(Acquire).min(head.saturating_add(most as u64));
            (end > head).then_some(end)
        };
        let Ok(start) = self.head.fetch_update(Relaxed, Relaxed, claim) else { return };
        for position in start..end {
            // SAFETY: rules 2 and 3; loading `tail` made the owner's writes visible.
            receive(unsafe { read(&buffer[position as usize & (buffer.len() - 1)]) });
        }
    }
}

/// # Safety
/// Only the owner calls these, and `thieves` says whether another thread may [`steal`](Self::steal).
impl Ring {
    #[inline(always)]
    unsafe fn view(&self) -> View {
        // SAFETY: rule 1.
        self.view.with(|view| unsafe { *view })
    }

    /// `position` must be below `limit`.
    #[inline(always)]
    unsafe fn entry(&self, position: u64) -> &Entry {
        // SAFETY: the buffer is not empty then, and by rule 1 nobody else replaces it.
        unsafe {
            let View { entries, mask, .. } = self.view();
            &*entries.add(position as usize & mask)
        }
    }

    #[inline(always)]
    pub(super) unsafe fn push(&self, task: Task) {
        let tail = self.tail.load(Relaxed);
        // SAFETY: the caller is the owner, and keeps to rule 4.
        unsafe {
            if tail == self.view().limit {
                self.resize(1);
            }
            self.entry(tail).with_mut(|entry| entry.write(MaybeUninit::new(task)));
        }
        self.tail.store(tail + 1, Release);
    }

    /// Takes the oldest task, if its position is below `end`.
    #[inline(always)]
    pub(super) unsafe fn pop(&self, end: u64, thieves: bool) -> Option<Task> {
        let end = self.tail.load(Relaxed).min(end);
        let next = |head| (head < end).then_some(head + 1);
        let head = if thieves {
            self.head.fetch_update(Relaxed, Relaxed, next).ok()?
        } else {
            let head = self.head.load(Relaxed);
            self.head.store(next(head)?, Relaxed);
            head
        };
        // SAFETY: rule 2.
        Some(unsafe { read(self.entry(head)) })
    }

    /// Takes the task that was pushed last, unless a thief is at work.
    #[inline(always)]
    pub(super) unsafe fn pop_newest(&self, thieves: bool) -> Option<Task> {
        let _buffer = if thieves { Some(self.buffer.try_lock()?) } else { None };
        let position = self.span().next_back()?;
        self.tail.store(position, Relaxed);
        // SAFETY: by rule 5 no thief has claimed the position, and now none can.
        Some(unsafe { read(self.entry(position)) })
    }

    /// Swaps the oldest task with the one `places` behind it. There must be no thieves.
    pub(super) unsafe fn bring_forward(&self, places: u64) {
        let Range { start, end } = self.span();
        if places > 0 && places < end - start {
            // SAFETY: both positions hold tasks, which only the caller can take.
            unsafe {
                let other = self.entry(start + places);
                self.entry(start).with_mut(|first| other.with_mut(|other| ptr::swap(first, other)));
            }
        }
    }

    /// Sees to it that the next `extra` pushes take no lock.
    pub(super) unsafe fn reserve(&self, extra: u64) {
        // SAFETY: the caller is the owner.
        unsafe {
            if self.view().limit - self.tail.load(Relaxed) < extra {
                self.resize(extra);
            }
        }
    }

    /// Gives back a buffer that a burst left oversized.
    #[inline]
    pub(super) unsafe fn trim(&self) {
        // SAFETY: the caller is the owner.
        unsafe {
            if self.view().mask as u64 >= KEPT_CAPACITY {
                self.resize(0);
            }
        }
    }

    /// Raises `limit` so that `extra` tasks fit, and the buffer is then at most half full.
    #[cold]
    unsafe fn resize(&self, extra: u64) {
        let mut buffer = self.buffer.lock();
        let Range { start, end } = self.span();
        let wanted = (2 * (end - start + extra)).next_power_of_two().max(MIN_CAPACITY);
        let capacity = buffer.len() as u64;
        if capacity < wanted || capacity > KEPT_CAPACITY.max(4 * wanted) {
            let resized: Vec<_> = (0..wanted).map(|_| Entry::new(MaybeUninit::uninit())).collect();
            for position in start..end {
                let entry = &resized[(position & (wanted - 1)) as usize];
                // SAFETY: the lock keeps thieves out, and the old buffer is dropped unread.
                unsafe { entry.with_mut(|to| (*to).write(read(self.entry(position)))) };
            }
            *buffer = resized;
        }
        let (entries, length) = (buffer.as_ptr(), buffer.len());
        let view = View { entries, mask: length - 1, limit: start + length as u64 };
        // SAFETY: rule 1.
        self.view.with_mut(|place| unsafe { *place = view });
    }
}

/// # Safety
/// The caller owns the task in `entry`.
#[inline(always)]
unsafe fn read(entry: &Entry) -> Task {
    // SAFETY: the caller's promise.
    entry.with(|task| unsafe { (*task).assume_init_read() })
}
