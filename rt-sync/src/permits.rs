//! The permit word: a count of permits in front of a waiter list.
//!
//! The word is `count << 2 | CLOSED | QUEUED`. While nobody waits, taking and giving back are one
//! compare-and-swap each. `QUEUED` is set exactly while the list has a waiter, and only under the
//! list's lock. While it is set the count is zero, because the front waiter collects every permit
//! that comes back. So nobody can overtake a waiter, and only the lock's holder changes the word.
//!
//! No wake-up is lost, since a waiter sets `QUEUED` with the same compare-and-swap that finds too
//! few permits. A release either comes before it, and is seen, or finds `QUEUED` and takes the lock.
#![forbid(unsafe_code)]

use std::mem;
use std::pin::pin;
use std::sync::Arc;

use rt_task::budget::Wait;
use rt_task::ledger::{Entry, Hold, Party, Resource, Tenure};
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use rt_task::loom::const_fn;
use rt_task::{budget, coop, spans};

use crate::TryAcquireError;
use crate::hold::{Asker, Site, address_of};
use crate::wait_list::{Awaited, Host, Locked, WaitList, Waiter};

const QUEUED: usize = 1;
const CLOSED: usize = 2;
const SHIFT: u32 = 2;

/// The largest count.
pub(crate) const MAX: usize = usize::MAX >> 3;

/// A count of permits, handed out first come, first served.
pub(crate) struct Permits {
    word: AtomicUsize,
    list: WaitList<(), Demand>,
    pub(crate) resource: spans::Resource,
}

/// What a waiter asks for, and how much of that it still lacks.
pub(crate) struct Demand {
    wanted: usize,
    missing: usize,
    asker: Asker,
}

impl Permits {
    const_fn! {
        #[inline]
        #[track_caller]
        pub(crate) fn new(count: usize) -> Self {
            if count > MAX {
                too_many();
            }
            let resource = spans::Resource::unlisted();
            Self { word: AtomicUsize::new(count << SHIFT), list: WaitList::new(()), resource }
        }
    }

    #[inline]
    pub(crate) fn available(&self) -> usize {
        self.word.load(Acquire) >> SHIFT
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.word.load(Acquire) & CLOSED != 0
    }

    #[inline]
    pub(crate) fn try_take(&self, count: usize) -> Result<(), TryAcquireError> {
        let take = |word: usize| {
            (word & CLOSED == 0 && word >> SHIFT >= count).then(|| word - (count << SHIFT))
        };
        match self.word.fetch_update(AcqRel, Acquire, take) {
            Ok(_) => {
                self.report();
                Ok(())
            }
            Err(word) if word & CLOSED != 0 => Err(TryAcquireError::Closed),
            Err(_) => Err(TryAcquireError::NoPermits),
        }
    }

    /// [`take`](Self::take), if that needs neither a wait nor a yield. Trying this first spares
    /// the common case the making of a waiter.
    #[inline(always)]
    pub(crate) fn take_now(&self, count: usize) -> bool {
        coop::has_budget_remaining() && self.try_take(count).map(|()| budget::spend()).is_ok()
    }

    /// Waits for `count` permits, which the caller then owes back. Only a close ends the wait with
    /// fewer; [`Demand::granted`] tells how many.
    #[inline]
    pub(crate) fn take(&self, count: usize, asker: Asker) -> Waiter<Self, &Self> {
        Waiter::new(self, Demand { wanted: count, missing: count, asker })
    }

    /// Removes up to `count` permits for good, and tells how many there were.
    pub(crate) fn discard(&self, count: usize) -> usize {
        let taken = |word: usize| count.min(word >> SHIFT);
        let discard = |word| (taken(word) > 0).then(|| word - (taken(word) << SHIFT));
        self.word.fetch_update(AcqRel, Relaxed, discard).map_or(0, taken)
    }

    /// Gives `count` permits, which is at most [`MAX`], to the waiters or else to the word.
    #[inline]
    #[track_caller]
    pub(crate) fn give(&self, count: usize) {
        if !self.try_add(count) {
            self.give_contended(count);
        }
        self.report();
    }

    /// Adds to the word, unless somebody waits.
    #[inline]
    #[track_caller]
    fn try_add(&self, count: usize) -> bool {
        let add = |word: usize| {
            (word & QUEUED == 0 && (word >> SHIFT) + count <= MAX).then(|| word + (count << SHIFT))
        };
        match self.word.fetch_update(AcqRel, Relaxed, add) {
            Ok(_) => true,
            Err(word) if word & QUEUED != 0 => false,
            Err(_) => too_many(),
        }
    }

    #[inline(never)]
    #[track_caller]
    fn give_contended(&self, count: usize) {
        self.distribute(&mut self.list.lock(), count);
    }

    #[inline]
    #[track_caller]
    fn distribute(&self, list: &mut Locked<'_, (), Demand>, mut count: usize) {
        while let Some(demand) = list.front() {
            let share = count.min(demand.missing);
            demand.missing -= share;
            count -= share;
            if demand.missing > 0 {
                return;
            }
            demand.asker.note_grant(self);
            list.serve_front();
        }
        if self.word.load(Relaxed) & QUEUED != 0 {
            self.word.store(count << SHIFT, Release);
        } else {
            self.try_add(count);
        }
    }

    /// Refuses every later request, and ends every wait.
    #[inline]
    pub(crate) fn close(&self) {
        let close = |word| (word & QUEUED == 0).then_some(word | CLOSED);
        if self.word.fetch_update(AcqRel, Relaxed, close).is_err() {
            let mut list = self.list.lock();
            _ = self.word.fetch_update(AcqRel, Relaxed, |word| Some(word & !QUEUED | CLOSED));
            list.serve_all();
        }
    }
}

#[cold]
#[track_caller]
pub(crate) const fn too_many() -> ! {
    panic!("a semaphore cannot hold more than `Semaphore::MAX_PERMITS` permits; give it fewer")
}

impl Demand {
    #[inline]
    pub(crate) fn granted(&self) -> usize {
        self.wanted - self.missing
    }
}

impl Awaited for Demand {
    const WAIT: Wait = Wait::Lock;
}

impl Host for Permits {
    type State = ();
    type Claim = Demand;

    #[inline]
    fn wait_list(&self) -> &WaitList<(), Demand> {
        &self.list
    }

    #[inline]
    fn try_serve(&self, demand: &mut Demand) -> bool {
        let taken = self.try_take(demand.wanted).is_ok();
        if taken {
            demand.missing = 0;
        }
        taken
    }

    #[inline]
    fn admit(&self, list: &mut Locked<'_, (), Demand>, demand: &mut Demand) -> bool {
        if !list.is_empty() {
            return false;
        }
        let wanted = demand.wanted;
        let take = |word: usize| match (word >> SHIFT).checked_sub(wanted) {
            _ if word & CLOSED != 0 => None,
            Some(left) => Some(left << SHIFT),
            None => Some(QUEUED),
        };
        let Ok(word) = self.word.fetch_update(AcqRel, Relaxed, take) else { return true };
        demand.missing = wanted.saturating_sub(word >> SHIFT);
        demand.missing == 0
    }

    fn abandon(&self, list: &mut Locked<'_, (), Demand>, demand: &mut Demand) {
        self.distribute(list, demand.granted());
    }
}

/// A primitive that is built on a permit word.
pub(crate) trait HasPermits {
    const RESOURCE: Resource = Resource::Lock;

    fn permits(&self) -> &Permits;
}

impl HasPermits for Permits {
    #[inline]
    fn permits(&self) -> &Permits {
        self
    }
}

/// A reference or an `Arc` that leads to a permit word.
pub(crate) trait Source {
    const RESOURCE: Resource;
    const TENURE: Tenure;

    fn source(&self) -> &Permits;

    /// Waits for `count` permits, as [`Permits::take`] does.
    #[inline]
    fn wait_for(&self, count: usize, site: Site) -> Waiter<Permits, &Permits> {
        self.source().take(count, Asker::new(Self::RESOURCE, site))
    }
}

impl<P: ?Sized + HasPermits> Source for &P {
    const RESOURCE: Resource = P::RESOURCE;
    const TENURE: Tenure = Tenure::Borrowed;

    #[inline]
    fn source(&self) -> &Permits {
        self.permits()
    }
}

impl<P: ?Sized + HasPermits> Source for Arc<P> {
    const RESOURCE: Resource = P::RESOURCE;
    const TENURE: Tenure = Tenure::Owned;

    #[inline]
    fn source(&self) -> &Permits {
        self.permits()
    }
}

/// Permits that have been taken, and go back when this is dropped.
pub(crate) struct Grant<S: Source> {
    pub(crate) from: S,
    pub(crate) count: usize,
    entry: Entry,
}

impl<S: Source> Grant<S> {
    /// For `count` permits that the caller has taken, at `site`.
    #[inline(always)]
    pub(crate) fn new(from: S, count: usize, site: Site) -> Self {
        let (address, party) = (address_of(from.source()), Party::current());
        let hold = Hold { address, resource: S::RESOURCE, tenure: S::TENURE, party, site };
        Self { from, count, entry: Entry::new(hold) }
    }

    #[inline]
    pub(crate) fn try_take(from: S, count: usize, site: Site) -> Result<Self, TryAcquireError> {
        from.source().try_take(count)?;
        Ok(Self::new(from, count, site))
    }

    /// Waits for `count` permits; gives `None` if the word is closed before the wait ends.
    #[inline]
    pub(crate) async fn take(from: S, count: usize, site: Site) -> Option<Self> {
        if from.source().take_now(count) {
            return Some(Self::new(from, count, site));
        }
        let count = {
            let _last = from.source().report_on_drop();
            let mut waiter = pin!(from.wait_for(count, site));
            from.source().listed_wait("Semaphore::acquire", waiter.as_mut()).await;
            waiter.claim().granted()
        };
        let grant = Self::new(from, count, site);
        (!grant.from.source().is_closed()).then_some(grant)
    }

    /// Ends the duty to give the permits back, and tells how many they were.
    #[inline]
    pub(crate) fn disarm(&mut self) -> usize {
        mem::take(&mut self.count)
    }
}

impl<'a, L: ?Sized + HasPermits> Grant<&'a L> {
    /// Forgets what the permit word is a part of.
    #[inline]
    pub(crate) fn erase(mut self) -> Grant<&'a Permits> {
        Grant { from: self.from.permits(), count: self.disarm(), entry: mem::take(&mut self.entry) }
    }
}

impl<S: Source> Drop for Grant<S> {
    #[inline]
    fn drop(&mut self) {
        // First, or the ledger would show two holders of one lock.
        self.entry = Entry::default();
        if self.count > 0 {
            self.from.source().give(self.count);
        }
    }
}
