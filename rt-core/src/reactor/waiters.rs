//! The tasks that wait for one descriptor, oldest first. Wakers only move here: none is called,
//! cloned or dropped, since the caller holds a lock.

#![forbid(unsafe_code)]

use std::task::Waker;

/// A waiter's number, by which it finds its waker again.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Place(u64);

impl Place {
    /// Shared by every `poll` method that reads: the latest caller has it.
    pub(crate) const READER: Self = Self(0);
    /// Likewise for writing.
    pub(crate) const WRITER: Self = Self(1);
    /// A future that has not waited yet.
    pub(crate) const NONE: Self = Self(2);
}

#[derive(Default)]
pub(crate) struct Waiters {
    /// Sorted by place.
    line: Vec<Waiter>,
    /// How many in `line` have left. They are swept out together, so leaving is not quadratic.
    gaps: usize,
    arrivals: u64,
}

struct Waiter {
    place: Place,
    wanted: u8,
    waker: Option<Waker>,
}

/// A line that has emptied keeps room for this many, so that steady use allocates nothing.
const KEPT_ROOM: usize = 16;

impl Waiters {
    fn find(&self, place: Place) -> Result<usize, usize> {
        self.line.binary_search_by_key(&place, |waiter| waiter.place)
    }

    /// Returns the waker that this one replaces. A future that is not in line gets a new place.
    pub(crate) fn put(&mut self, place: &mut Place, wanted: u8, waker: Waker) -> Option<Waker> {
        let index = match self.find(*place) {
            Ok(index) => {
                self.line[index].wanted = wanted;
                return self.line[index].waker.replace(waker);
            }
            Err(index) if *place < Place::NONE => index,
            Err(_) => {
                self.arrivals += 1;
                *place = Place(Place::NONE.0 + self.arrivals);
                self.line.len()
            }
        };
        if self.line.capacity() == 0 {
            // Most descriptors never have a second waiter.
            self.line.reserve_exact(1);
        }
        self.line.insert(index, Waiter { place: *place, wanted, waker: Some(waker) });
        None
    }

    /// For a future that will not use `place` again.
    pub(crate) fn take(&mut self, place: Place) -> Option<Waker> {
        let index = self.find(place).ok()?;
        let waker = self.line[index].waker.take();
        self.gaps += 1;
        if 2 * self.gaps >= self.line.len() {
            self.take_matching(0, &mut Vec::new());
        }
        waker
    }

    /// Moves out the wakers of those that want any of `bits`, and closes the gaps.
    pub(crate) fn take_matching(&mut self, bits: u8, wakers: &mut Vec<Waker>) {
        self.line.retain_mut(|waiter| {
            wakers.extend(waiter.waker.take_if(|_| waiter.wanted & bits != 0));
            waiter.waker.is_some()
        });
        self.gaps = 0;
        self.line.shrink_to(KEPT_ROOM.max(4 * self.line.len()));
    }
}
