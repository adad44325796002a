//! The hierarchy of slots.
//!
//! A deadline is read as eleven digits of six bits. The *cursor* is a time that no registered
//! deadline precedes. A node's place comes from the highest digit in which its deadline differs
//! from the cursor: that digit's position is the level and its value the slot. So lower levels, and
//! lower slots in a level, are earlier.
//!
//! Each slot remembers the earliest deadline put in it. When that time comes the cursor jumps
//! straight to it and the slot is drained: a node that is due fires, and any other now differs from
//! the cursor in a lower digit, and moves down. Nothing is rounded, timers fire in the order of
//! their deadlines, and a lone timer fires from whatever level it is on, after one wake-up.

use std::ops::{Index, IndexMut};
use std::ptr::NonNull;
use std::task::Waker;

use rt_task::list::List;

use super::coalescing::Granularity;
use super::node::TimerNode;
use crate::monotonic::{NEVER, Nanos};

const DIGIT_BITS: usize = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = (Nanos::BITS as usize).div_ceil(DIGIT_BITS);

/// For timers that never fire, but may be reset. No deadline has this top digit.
const NEVER_SLOT: usize = LEVELS * SLOTS - 1;

/// How far the cursor may lag before an insertion moves it. Lag puts near deadlines in the same
/// slots as far ones, which then have to be moved down early.
const MAX_LAG: Nanos = 1 << 20;

struct WheelSlot {
    nodes: List<TimerNode>,
    /// No node here is due before this. A cancellation does not raise it.
    earliest: Nanos,
    /// The same, for deadlines that are rounded up to their granularity.
    alarm: Nanos,
}

/// Every level's slots, in one range of indices. A level is allocated when it is first written,
/// since each worker has a wheel and most use few levels or none.
#[derive(Default)]
struct WheelSlots([Option<Box<[WheelSlot; SLOTS]>>; LEVELS]);

impl Index<usize> for WheelSlots {
    type Output = WheelSlot;

    #[inline]
    fn index(&self, index: usize) -> &WheelSlot {
        &self.0[index / SLOTS].as_ref().expect("only a used slot is read")[index % SLOTS]
    }
}

impl IndexMut<usize> for WheelSlots {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut WheelSlot {
        #[cold]
        fn level() -> Box<[WheelSlot; SLOTS]> {
            Box::new([const { WheelSlot { nodes: List::new(), earliest: 0, alarm: 0 } }; SLOTS])
        }
        &mut self.0[index / SLOTS].get_or_insert_with(level)[index % SLOTS]
    }
}

pub(super) struct Levels {
    cursor: Nanos,
    /// The slot that the cursor has entered, until it is empty. It comes before all others.
    draining: Option<usize>,
    /// A bit for each level that has nodes, and in each level a bit for each such slot.
    used_levels: u16,
    used_slots: [u64; LEVELS],
    slots: WheelSlots,
    len: usize,
}

pub(super) enum ExpiryStep {
    Fired(Waker),
    Moved,
    Done,
}

impl Levels {
    pub(super) fn new() -> Self {
        let slots = WheelSlots::default();
        Self { cursor: 0, draining: None, used_levels: 0, used_slots: [0; LEVELS], slots, len: 0 }
    }

    /// A time that no deadline precedes, or `NEVER`.
    pub(super) fn earliest(&self) -> Nanos {
        self.first_slot().map_or(NEVER, |slot| self.slots[slot].earliest)
    }

    /// The first time by which some node must fire, or `NEVER`. No slot may be half drained.
    pub(super) fn alarm(&self) -> Nanos {
        let mut alarm = NEVER;
        for (level, mut used) in self.used_slots.into_iter().enumerate() {
            while used != 0 {
                let slot = &self.slots[level * SLOTS + used.trailing_zeros() as usize];
                if slot.earliest >= alarm {
                    return alarm;
                }
                (alarm, used) = (alarm.min(slot.alarm), used & (used - 1));
            }
        }
        alarm
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn first_slot(&self) -> Option<usize> {
        self.draining.or_else(|| {
            let level = self.used_levels.trailing_zeros() as usize;
            Some(level * SLOTS + self.used_slots.get(level)?.trailing_zeros() as usize)
        })
    }

    /// Registers `node`. `now` must not be ahead of the clock.
    ///
    /// # Safety
    /// The node is unregistered and has its waker. It stays in place until it is unregistered
    /// again.
    #[inline]
    pub(super) unsafe fn insert(&mut self, node: NonNull<TimerNode>, now: Nanos) {
        if now.wrapping_sub(self.cursor) > MAX_LAG {
            self.move_cursor_towards(now);
        }
        // SAFETY: the caller's promise.
        unsafe { self.link(node) };
    }

    /// Moves the cursor if that leaves every node in its right slot.
    #[cold]
    fn move_cursor_towards(&mut self, now: Nanos) {
        match self.first_slot() {
            // This may be a move back: a paused clock's search for a deadline can find none.
            None | Some(NEVER_SLOT) => self.cursor = now,
            Some(slot) => {
                let shift = slot / SLOTS * DIGIT_BITS;
                let start = self.slots[slot].earliest >> shift << shift;
                self.cursor = self.cursor.max(now.min(start.saturating_sub(1)));
            }
        }
    }

    /// # Safety
    /// The node is in no list, and otherwise as for [`Self::insert`].
    #[inline]
    unsafe fn link(&mut self, node: NonNull<TimerNode>) {
        // SAFETY: the caller's promise.
        let registered = unsafe { node.as_ref() };
        let index = self.note_insertion(registered.deadline(), registered.granularity());
        // SAFETY: the caller's promise.
        unsafe { self.slots[index].nodes.push_back(node) };
        registered.set_slot(index);
    }

    /// Gives the slot for `deadline`, and counts the node that is about to join it.
    #[inline]
    fn note_insertion(&mut self, deadline: Nanos, granularity: Granularity) -> usize {
        let due = deadline.max(self.cursor);
        let index = if due == NEVER {
            NEVER_SLOT
        } else {
            let level = ((due ^ self.cursor) | 1).ilog2() as usize / DIGIT_BITS;
            level * SLOTS + (due >> (level * DIGIT_BITS)) as usize % SLOTS
        };
        let slot = &mut self.slots[index];
        let (earliest, alarm) =
            if slot.nodes.is_empty() { (NEVER, NEVER) } else { (slot.earliest, slot.alarm) };
        (slot.earliest, slot.alarm) = (earliest.min(due), alarm.min(granularity.round_up(due)));
        self.len += 1;
        self.used_slots[index / SLOTS] |= 1 << (index % SLOTS);
        self.used_levels |= 1 << (index / SLOTS);
        index
    }

    /// Moves `node` to the slot for its new deadline. `now` must not be ahead of the clock.
    ///
    /// # Safety
    /// The node is registered here, in slot `index`.
    #[inline]
    pub(super) unsafe fn relink(&mut self, node: NonNull<TimerNode>, index: usize, now: Nanos) {
        // SAFETY: the caller's promise.
        unsafe {
            self.slots[index].nodes.remove(node);
            self.note_removal(index);
            self.insert(node, now);
        }
    }

    /// Deregisters `node`, and gives its waker.
    ///
    /// # Safety
    /// The node is registered here, in slot `index`.
    #[inline]
    pub(super) unsafe fn remove(&mut self, node: NonNull<TimerNode>, index: usize) -> Waker {
        // SAFETY: the caller's promise, and `&mut self` shows that the lock is held.
        unsafe {
            self.slots[index].nodes.remove(node);
            self.note_removal(index);
            TimerNode::deregister(node)
        }
    }

    #[inline]
    fn note_removal(&mut self, index: usize) {
        self.len -= 1;
        if self.slots[index].nodes.is_empty() {
            let level = index / SLOTS;
            self.used_slots[level] &= !(1 << (index % SLOTS));
            self.used_levels &= !(u16::from(self.used_slots[level] == 0) << level);
            self.draining.take_if(|draining| *draining == index);
        }
    }

    /// Deals with one node on the way to `now`. Anything may be inserted or removed between steps.
    #[inline]
    pub(super) fn step(&mut self, now: Nanos) -> ExpiryStep {
        let Some(index) = self.first_slot() else { return ExpiryStep::Done };
        let slot = &mut self.slots[index];
        if slot.earliest > now {
            return ExpiryStep::Done;
        }
        (self.cursor, self.draining) = (slot.earliest, Some(index));
        let node = slot.nodes.pop_front().expect("a used slot has a node");
        self.note_removal(index);
        // SAFETY: the node is still registered, so it is in place, and we have just taken it off
        // its list.
        unsafe {
            if node.as_ref().deadline() <= self.cursor {
                return ExpiryStep::Fired(TimerNode::deregister(node));
            }
            self.link(node);
            debug_assert_ne!(node.as_ref().slot(), Some(index), "this slot would never drain");
        }
        ExpiryStep::Moved
    }

    /// Deregisters some node, whatever its deadline.
    pub(super) fn evict(&mut self) -> ExpiryStep {
        let Some(index) = self.first_slot() else { return ExpiryStep::Done };
        let node = self.slots[index].nodes.front().expect("a used slot has a node");
        // SAFETY: the node is in that slot.
        ExpiryStep::Fired(unsafe { self.remove(node, index) })
    }
}
