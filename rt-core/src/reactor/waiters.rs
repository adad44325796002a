//! The tasks that wait for one descriptor, oldest first. Wakers only move here: none is called,
//! cloned or dropped, since the caller holds a lock.

#![forbid(unsafe_code)]

use std::task::Waker;

/// A waiter's number, by which it finds its waker again.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct WaiterKey(u64);

impl WaiterKey {
    /// Shared by every `poll` method that reads: the latest caller has it.
    pub(crate) const READER: Self = Self(0);
    /// Likewise for writing.
    pub(crate) const WRITER: Self = Self(1);
    /// A future that has not waited yet.
    pub(crate) const NONE: Self = Self(2);
}

#[derive(Default)]
pub(crate) struct Waiters {
    /// Sorted by key.
    queue: Vec<Waiter>,
    /// How many in `queue` have left. They are swept out together, so leaving is not quadratic.
    gaps: usize,
    arrivals: u64,
}

struct Waiter {
    key: WaiterKey,
    wanted: u8,
    waker: Option<Waker>,
}

/// An emptied queue keeps room for this many, so that steady use allocates nothing.
const KEPT_CAPACITY: usize = 16;

impl Waiters {
    fn find(&self, key: WaiterKey) -> Result<usize, usize> {
        self.queue.binary_search_by_key(&key, |waiter| waiter.key)
    }

    /// Returns the waker that this one replaces. A future that is not waiting gets a new key.
    pub(crate) fn put(&mut self, key: &mut WaiterKey, wanted: u8, waker: Waker) -> Option<Waker> {
        let index = match self.find(*key) {
            Ok(index) => {
                self.queue[index].wanted = wanted;
                return self.queue[index].waker.replace(waker);
            }
            Err(index) if *key < WaiterKey::NONE => index,
            Err(_) => {
                self.arrivals += 1;
                *key = WaiterKey(WaiterKey::NONE.0 + self.arrivals);
                self.queue.len()
            }
        };
        if self.queue.capacity() == 0 {
            // Most descriptors never have a second waiter.
            self.queue.reserve_exact(1);
        }
        self.queue.insert(index, Waiter { key: *key, wanted, waker: Some(waker) });
        None
    }

    /// For a future that will not use `key` again.
    pub(crate) fn take(&mut self, key: WaiterKey) -> Option<Waker> {
        let index = self.find(key).ok()?;
        let waker = self.queue[index].waker.take();
        self.gaps += 1;
        if 2 * self.gaps >= self.queue.len() {
            self.take_matching(0, &mut Vec::new());
        }
        waker
    }

    /// Moves out the wakers of those that want any of `bits`, and closes the gaps.
    pub(crate) fn take_matching(&mut self, bits: u8, wakers: &mut Vec<Waker>) {
        self.queue.retain_mut(|waiter| {
            wakers.extend(waiter.waker.take_if(|_| waiter.wanted & bits != 0));
            waiter.waker.is_some()
        });
        self.gaps = 0;
        self.queue.shrink_to(KEPT_CAPACITY.max(4 * self.queue.len()));
    }
}
