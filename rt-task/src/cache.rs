//! Memory for task cells, recycled on threads that drive tasks.
//!
//! The cache is open only while its thread is inside a worker's loop or a `block_on`, and is emptied
//! on the way out, so it needs no thread-exit destructor and holds nothing once a runtime is gone.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use crate::loom::alloc::{alloc, dealloc};
use crate::sys;

/// Sizes go up in steps of this, which is also the alignment of a cached cell.
const STEP: usize = 16;
/// Allocators commonly keep a word beside each block, so sizes stop that far short of a step.
const OVERHEAD: usize = 8;
/// Cells of up to about 2 KiB are cached.
const CLASSES: usize = 128;
/// Bytes that one thread may keep. It trades idle memory against the size of the bursts of tasks
/// that need no allocator.
const CAPACITY: usize = 512 * 1024;

type FreeList = Option<NonNull<u8>>;

struct Cache {
    /// Bytes that may still be added. It is zero while the cache is closed.
    room: Cell<usize>,
    held: Cell<usize>,
    /// One list for each size, linked through the first word of each cell.
    free: [Cell<FreeList>; CLASSES],
}

crate::loom::thread_local! {
    static CACHE: Cache = const {
        Cache { room: Cell::new(0), held: Cell::new(0), free: [const { Cell::new(None) }; CLASSES] }
    };
}

const fn layout_of(class: usize) -> Layout {
    match Layout::from_size_align(class * STEP + OVERHEAD, STEP) {
        Ok(layout) => layout,
        Err(_) => panic!("a task is too large for the address space"),
    }
}

/// The layout to allocate for a cell that needs `layout`.
pub(crate) const fn round_up(layout: Layout) -> Layout {
    if layout.align() > STEP {
        return layout;
    }
    layout_of((layout.size() - OVERHEAD).div_ceil(STEP))
}

#[inline]
fn class_of(layout: Layout) -> Option<usize> {
    let class = layout.size() / STEP;
    (class < CLASSES && layout.align() == STEP).then_some(class)
}

/// `layout` comes from [`round_up`].
#[inline]
pub(crate) fn allocate(layout: Layout) -> NonNull<u8> {
    class_of(layout)
        .and_then(|class| CACHE.with(|cache| cache.pop(class)))
        .unwrap_or_else(|| allocate_fresh(layout))
}

fn allocate_fresh(layout: Layout) -> NonNull<u8> {
    if class_of(layout).is_some() {
        // A cache that is full of other sizes would otherwise never take this one.
        CACHE.with(|cache| {
            if cache.room.get() < layout.size() {
                cache.clear();
            }
        });
    }
    // SAFETY: a cell has a header, so its size is not zero.
    NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// # Safety
/// `cell` came from [`allocate`] with `layout`, and is not used again.
#[inline]
pub(crate) unsafe fn free(cell: NonNull<u8>, layout: Layout) {
    CACHE.with(|cache| match class_of(layout) {
        Some(class) if cache.room.get() >= layout.size() => {
            cache.room.update(|room| room - layout.size());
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
    fn pop(&self, class: usize) -> FreeList {
        let cell = self.free[class].get()?;
        // SAFETY: `free` wrote the next link there.
        self.free[class].set(unsafe { cell.cast().read() });
        let size = class * STEP + OVERHEAD;
        self.room.update(|room| room + size);
        self.held.update(|held| held - size);
        Some(cell)
    }

    fn clear(&self) {
        for class in (0..CLASSES).take_while(|_| self.held.get() > 0) {
            while let Some(cell) = self.pop(class) {
                // SAFETY: every cell in this list was allocated with this layout.
                unsafe { dealloc(cell.as_ptr(), layout_of(class)) };
            }
        }
    }
}

/// Starts to recycle cells on this thread, unless that would hide misuse from a memory checker.
pub(crate) fn open() {
    if !sys::memory_is_checked() {
        CACHE.with(|cache| cache.room.set(CAPACITY - cache.held.get()));
    }
}

pub(crate) fn close() {
    CACHE.with(|cache| {
        cache.clear();
        cache.room.set(0);
    });
}
