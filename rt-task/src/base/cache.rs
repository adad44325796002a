//! Memory for task cells and other short-lived blocks, recycled on threads that drive tasks.
//!
//! The cache is open only while its thread is inside a worker's loop or a `block_on`, and is emptied
//! on the way out, so it needs no thread-exit destructor and holds nothing once a runtime is gone.
//! Any other thread can hold it open with a [`Keep`].

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::sys;
use crate::loom::alloc::{alloc, dealloc};

/// Sizes go up in steps of this, which is also the alignment of a cached cell.
const STEP: usize = 16;
/// Allocators commonly keep a word beside each block, so sizes stop that far short of a step.
const OVERHEAD: usize = 8;
/// Cells of up to about 2 KiB are cached.
const CLASSES: usize = 128;
/// Bytes that one thread may keep. It trades idle memory against the size of the bursts of tasks
/// that need no allocator.
const CAPACITY: usize = 2 * 1024 * 1024;
/// What a thread keeps while it sleeps.
const IDLE_CAPACITY: usize = CAPACITY / 32;

type FreeList = Option<NonNull<u8>>;

struct Cache {
    /// The most bytes that may be held. It is zero while the cache is closed.
    capacity: Cell<usize>,
    held: Cell<usize>,
    /// Calls to [`open`] that have not been matched by [`close`].
    users: Cell<usize>,
    /// One list for each size, linked through the first word of each cell.
    free: [Cell<FreeList>; CLASSES],
}

crate::loom::thread_local! {
    static CACHE: Cache = const {
        Cache {
            capacity: Cell::new(0),
            held: Cell::new(0),
            users: Cell::new(0),
            free: [const { Cell::new(None) }; CLASSES],
        }
    };
}

#[inline]
const fn layout_of(class: usize) -> Layout {
    match Layout::from_size_align(class * STEP + OVERHEAD, STEP) {
        Ok(layout) => layout,
        Err(_) => unreachable!(),
    }
}

/// `layout`, rounded up to a size that is cached if there is one.
#[inline]
const fn round_up(layout: Layout) -> (Layout, Option<usize>) {
    let class = layout.size().saturating_sub(OVERHEAD).div_ceil(STEP);
    if class < CLASSES && layout.align() <= STEP {
        (layout_of(class), Some(class))
    } else {
        (layout, None)
    }
}

/// A block that fits `layout`, to be given to [`free`] on any thread.
///
/// # Panics
/// If `layout` has size zero.
#[inline]
pub fn allocate(layout: Layout) -> NonNull<u8> {
    assert!(layout.size() > 0);
    let (layout, class) = round_up(layout);
    class
        .and_then(|class| CACHE.with(|cache| cache.pop(class)))
        .unwrap_or_else(|| allocate_fresh(layout, class.is_some()))
}

fn allocate_fresh(layout: Layout, cacheable: bool) -> NonNull<u8> {
    // A cache that is full of other sizes would otherwise never take this one.
    CACHE.with(|cache| {
        if cacheable && !cache.has_room_for(layout) {
            cache.shrink_to(0);
        }
    });
    // SAFETY: `allocate` has checked that the size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// Gives a block back.
///
/// # Safety
/// `cell` came from [`allocate`] with `layout`, and is not used again.
#[inline]
pub unsafe fn free(cell: NonNull<u8>, layout: Layout) {
    let (layout, class) = round_up(layout);
    CACHE.with(|cache| match class {
        Some(class) if cache.has_room_for(layout) => {
            cache.held.update(|held| held + layout.size());
            // SAFETY: the memory is ours, and has room and alignment for a pointer.
            unsafe { cell.cast().write(cache.free[class].replace(Some(cell))) };
        }
        // SAFETY: the caller's promise.
        _ => unsafe { dealloc(cell.as_ptr(), layout) },
    });
}

impl Cache {
    #[inline]
    fn has_room_for(&self, layout: Layout) -> bool {
        self.held.get() + layout.size() <= self.capacity.get()
    }

    #[inline]
    fn pop(&self, class: usize) -> FreeList {
        let cell = self.free[class].get()?;
        // SAFETY: `free` wrote the next link there.
        self.free[class].set(unsafe { cell.cast().read() });
        self.held.update(|held| held - layout_of(class).size());
        Some(cell)
    }

    /// Frees cells until no more than `bytes` are held.
    fn shrink_to(&self, bytes: usize) {
        let too_much = || self.held.get() > bytes;
        for class in (0..CLASSES).take_while(|_| too_much()) {
            while too_much()
                && let Some(cell) = self.pop(class)
            {
                // SAFETY: every cell in this list was allocated with this layout.
                unsafe { dealloc(cell.as_ptr(), layout_of(class)) };
            }
        }
    }
}

/// Starts to recycle cells on this thread, unless that would hide misuse from a memory checker.
pub(crate) fn open() {
    CACHE.with(|cache| {
        if cache.users.replace(cache.users.get() + 1) == 0 && !sys::memory_is_checked() {
            cache.capacity.set(CAPACITY);
        }
    });
}

/// Gives back what a burst left, for a thread that is about to sleep.
pub fn trim() {
    CACHE.with(|cache| cache.shrink_to(IDLE_CAPACITY));
}

pub(crate) fn close() {
    CACHE.with(|cache| {
        cache.users.update(|users| users - 1);
        if cache.users.get() == 0 {
            cache.shrink_to(0);
            cache.capacity.set(0);
        }
    });
}

/// Holds this thread's cache open, for a thread that spawns and joins from outside any runtime.
#[derive(Debug)]
pub struct Keep(PhantomData<*mut ()>);

impl Keep {
    /// `None` if the cache is open already, or must stay closed for a memory checker.
    #[inline]
    pub fn new() -> Option<Self> {
        if CACHE.with(|cache| cache.users.get() > 0) || sys::memory_is_checked() {
            return None;
        }
        open();
        Some(Self(PhantomData))
    }
}

impl Drop for Keep {
    fn drop(&mut self) {
        close();
    }
}
