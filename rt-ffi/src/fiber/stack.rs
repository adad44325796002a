//! Stacks with guards, cut from slabs.
//!
//! A stack that was a mapping of its own would split its neighbours' when it was unmapped, and enough
//! of those use up `vm.max_map_count`. So a free stack gives back only its memory, and a slab is
//! unmapped once all of it is free.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, ptr};

use corosensei::stack::StackPointer;
use corosensei::stack::valgrind::ValgrindStackRegistration;
use rt_task::PerProcess;

use super::sys;

/// The size of a guard, which a function with a larger frame can step over. Sizes are multiples of
/// it, and so of any page size.
pub(super) const GUARD: usize = 64 << 10;
/// The addresses that a slab takes, unless one stack needs more.
const SLAB: usize = 16 << 20;

/// Stacks begin at different offsets in a page, or their top frames would all compete for a few sets of
/// the processor's cache. A wider spread would have more fibers touch a second page.
const STAGGER: usize = 256;
const STAGGER_STEPS: usize = 10;

/// The slabs that have free slots, each with a bitmap of those slots.
fn open_slabs() -> MutexGuard<'static, BTreeMap<Slab, u64>> {
    // A thread that ends takes the lock even with no runtime alive, so a forked child needs its own.
    static OPEN: PerProcess<Mutex<BTreeMap<Slab, u64>>> = PerProcess::new();
    OPEN.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct Slab {
    /// The size of a guard and a stack.
    slot: usize,
    start: usize,
}

impl Slab {
    fn slots(self) -> usize {
        (SLAB / self.slot).clamp(1, u64::BITS as usize)
    }

    fn all_free(self) -> u64 {
        u64::MAX >> (u64::BITS as usize - self.slots())
    }
}

/// It is one word, as it moves with each fiber that starts or ends.
pub(super) struct FiberStack(Box<SlabSlot>);

struct SlabSlot {
    slab: Slab,
    /// The guard, and above it the stack.
    pages: Range<usize>,
    /// Where the first frame goes.
    base: usize,
    _valgrind: ValgrindStackRegistration,
}

impl FiberStack {
    /// `size` is a multiple of [`GUARD`].
    pub(super) fn new(size: usize) -> io::Result<Self> {
        let (slab, index) = take_slot(GUARD + size)?;
        let start = slab.start + index * slab.slot;
        let _valgrind =
            ValgrindStackRegistration::new(ptr::without_provenance_mut(start), slab.slot);
        let base = start + slab.slot - index % STAGGER_STEPS * STAGGER;
        let stack =
            Self(Box::new(SlabSlot { slab, pages: start..start + slab.slot, base, _valgrind }));
        // SAFETY: the slot is ours.
        unsafe { sys::prepare(stack.0.pages.clone(), GUARD) }?;
        Ok(stack)
    }

    #[inline]
    pub(super) fn usable(&self) -> Range<usize> {
        self.0.pages.start + GUARD..self.0.pages.end
    }

    /// # Safety
    /// The stack serves one coroutine, and is kept until that has returned.
    #[inline]
    pub(super) unsafe fn bounds(&self) -> Bounds {
        let pointer = |address| StackPointer::new(address).expect("it is mapped");
        Bounds { base: pointer(self.0.base), limit: pointer(self.0.pages.start) }
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.0.slab.slot - GUARD
    }
}

fn take_slot(slot: usize) -> io::Result<(Slab, usize)> {
    let mut open = open_slabs();
    let mut slab = Slab { slot, start: 0 };
    let (slab, free) = match open.range(slab..).next().filter(|(found, _)| found.slot == slot) {
        Some((&slab, &free)) => (slab, free),
        None => {
            slab.start = sys::map(slab.slots() * slot)?;
            (slab, slab.all_free())
        }
    };
    match free & (free - 1) {
        0 => open.remove(&slab),
        rest => open.insert(slab, rest),
    };
    Ok((slab, free.trailing_zeros() as usize))
}

impl Drop for SlabSlot {
    fn drop(&mut self) {
        let Self { slab, ref pages, .. } = *self;
        // SAFETY: the slot is ours.
        unsafe { sys::discard(pages.start + GUARD..pages.end) };
        let mut open = open_slabs();
        let free = open.entry(slab).or_default();
        *free |= 1 << ((pages.start - slab.start) / slab.slot);
        if *free == slab.all_free() {
            open.remove(&slab);
            drop(open);
            // SAFETY: every slot is free, and nobody can find them any more.
            unsafe { sys::unmap(slab.start..slab.start + slab.slots() * slab.slot) };
        }
    }
}

/// The addresses of a stack, which a coroutine borrows. One that owned its stack would have to be
/// copied to give it back.
pub(super) struct Bounds {
    base: StackPointer,
    limit: StackPointer,
}

// SAFETY: by the promise of `FiberStack::bounds` they enclose most of 64 KiB above a guard. Both are aligned
// to a cache line.
unsafe impl corosensei::stack::Stack for Bounds {
    #[inline]
    fn base(&self) -> StackPointer {
        self.base
    }

    #[inline]
    fn limit(&self) -> StackPointer {
        self.limit
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        sys::describe_stack(self.limit.get(), GUARD, self.base.get())
    }

    /// They change only as a stack grows, and these never do.
    #[cfg(windows)]
    fn update_teb_fields(&mut self, _: usize, _: usize) {}
}
