//! A count of permits in one atomic word, in front of a wait list. The semaphore, both locks and
//! `OnceCell` are built on it.
//!
//! The word is `count << 2 | CLOSED | QUEUED`. While nobody waits, taking and giving back are one
//! compare-and-swap each. `QUEUED` is set exactly while the list has a waiter, and only under the
//! list's lock. While it is set the count is zero, because the front waiter collects every permit
//! that comes back. So nobody can overtake a waiter, and only the lock's holder changes the word.
//!
//! No wake-up is lost, since a waiter sets `QUEUED` with the same compare-and-swap that finds too
//! few permits. A release either comes before it, and is seen, or finds `QUEUED` and takes the
//! lock.
#![forbid(unsafe_code)]

use std::mem;
use std::pin::pin;
use std::sync::Arc;

use rt_task::budget::Wait;
use rt_task::ledger::{Entry, Hold, Party, Resource, Tenure};
use rt_task::loom::atomic::AtomicUsize;
use rt_task::loom::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use rt_task::loom::const_fn;
use rt_task::spans::{Attribute, ResourceKind};
use rt_task::{budget, coop, spans};

use crate::fmt_macros::error_messages;
use crate::holders::{Requester, Site, address_of};
use crate::map_output::MapOutput;
use crate::wait_list::{ListGuard, WaitKind, WaitList, Waitable, Waiter};

const QUEUED: usize = 1;
const CLOSED: usize = 2;
const SHIFT: u32 = 2;

/// The largest count.
pub(crate) const MAX: usize = usize::MAX >> 3;

/// A count of permits, handed out first come, first served.
pub(crate) struct Permits {
    word: AtomicUsize,
    list: WaitList<(), PermitRequest>,
    pub(crate) resource: spans::Resource,
}

/// What a waiter asks for, and how much of that it still lacks.
pub(crate) struct PermitRequest {
    wanted: usize,
    missing: usize,
    requester: Requester,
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

    /// [`take`](Self::take), if that needs neither a wait nor a yield. The common case then
    /// need not build a waiter.
    #[inline(always)]
    pub(crate) fn take_now(&self, count: usize) -> bool {
        coop::has_budget_remaining() && self.try_take(count).map(|()| budget::spend()).is_ok()
    }

    /// Waits for `count` permits, which the caller then owes back. Only a close ends the wait with
    /// fewer; [`PermitRequest::granted`] tells how many.
    #[inline]
    pub(crate) fn take(&self, count: usize, requester: Requester) -> Waiter<Self, &Self> {
        Waiter::new(self, PermitRequest { wanted: count, missing: count, requester })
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
    fn distribute(&self, list: &mut ListGuard<'_, (), PermitRequest>, mut count: usize) {
        while let Some(request) = list.front() {
            let share = count.min(request.missing);
            request.missing -= share;
            count -= share;
            if request.missing > 0 {
                return;
            }
            request.requester.note_grant(self);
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

impl PermitRequest {
    #[inline]
    pub(crate) fn granted(&self) -> usize {
        self.wanted - self.missing
    }
}

impl WaitKind for PermitRequest {
    const WAIT: Wait = Wait::Lock;
}

impl Waitable for Permits {
    type State = ();
    type Request = PermitRequest;

    #[inline]
    fn wait_list(&self) -> &WaitList<(), PermitRequest> {
        &self.list
    }

    #[inline]
    fn try_serve(&self, request: &mut PermitRequest) -> bool {
        let taken = self.try_take(request.wanted).is_ok();
        if taken {
            request.missing = 0;
        }
        taken
    }

    #[inline]
    fn try_serve_locked(
        &self,
        list: &mut ListGuard<'_, (), PermitRequest>,
        request: &mut PermitRequest,
    ) -> bool {
        if !list.is_empty() {
            return false;
        }
        let wanted = request.wanted;
        let take = |word: usize| match (word >> SHIFT).checked_sub(wanted) {
            _ if word & CLOSED != 0 => None,
            Some(left) => Some(left << SHIFT),
            None => Some(QUEUED),
        };
        let Ok(word) = self.word.fetch_update(AcqRel, Relaxed, take) else { return true };
        request.missing = wanted.saturating_sub(word >> SHIFT);
        request.missing == 0
    }

    fn cancel_wait(
        &self,
        list: &mut ListGuard<'_, (), PermitRequest>,
        request: &mut PermitRequest,
    ) {
        self.distribute(list, request.granted());
    }
}

/// A primitive that is built on [`Permits`].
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

/// A reference or an `Arc` that leads to a [`Permits`].
pub(crate) trait PermitsRef {
    const RESOURCE: Resource;
    const TENURE: Tenure;

    fn as_permits(&self) -> &Permits;
}

impl<P: ?Sized + HasPermits> PermitsRef for &P {
    const RESOURCE: Resource = P::RESOURCE;
    const TENURE: Tenure = Tenure::Borrowed;

    #[inline]
    fn as_permits(&self) -> &Permits {
        self.permits()
    }
}

impl<P: ?Sized + HasPermits> PermitsRef for Arc<P> {
    const RESOURCE: Resource = P::RESOURCE;
    const TENURE: Tenure = Tenure::Owned;

    #[inline]
    fn as_permits(&self) -> &Permits {
        self.permits()
    }
}

/// Permits that have been taken, and go back when this is dropped.
pub(crate) struct Grant<S: PermitsRef> {
    pub(crate) from: S,
    pub(crate) count: usize,
    entry: Entry,
}

impl<S: PermitsRef> Grant<S> {
    /// For `count` permits that the caller has taken, at `site`.
    #[inline(always)]
    pub(crate) fn new(from: S, count: usize, site: Site) -> Self {
        let (address, party) = (address_of(from.as_permits()), Party::current());
        let hold = Hold { address, resource: S::RESOURCE, tenure: S::TENURE, party, site };
        Self { from, count, entry: Entry::new(hold) }
    }

    #[inline]
    pub(crate) fn try_take(from: S, count: usize, site: Site) -> Result<Self, TryAcquireError> {
        from.as_permits().try_take(count)?;
        Ok(Self::new(from, count, site))
    }

    /// Waits for `count` permits, and passes them to `finish`. That gets `None` if they are closed
    /// before the wait ends.
    #[inline]
    pub(crate) fn take<T>(
        from: S,
        count: usize,
        (call, site): (Call, Site),
        finish: impl FnOnce(Option<Self>) -> T,
    ) -> impl Future<Output = T> {
        let wait = async move {
            if from.as_permits().take_now(count) {
                return Some(from);
            }
            let granted = {
                let _last = from.as_permits().report_on_drop();
                let requester = Requester::new(S::RESOURCE, site);
                let mut waiter = pin!(from.as_permits().take(count, requester));
                from.as_permits().traced_wait(call.name(), waiter.as_mut()).await;
                waiter.request().granted()
            };
            if from.as_permits().is_closed() {
                drop(Self { from, count: granted, entry: Entry::default() });
                return None;
            }
            Some(from)
        };
        MapOutput::new(
            wait,
            #[inline(always)]
            move |from: Option<S>| finish(from.map(|from| Self::new(from, count, site))),
        )
    }

    /// Ends the duty to give the permits back, and tells how many they were.
    #[inline]
    pub(crate) fn disarm(&mut self) -> usize {
        mem::take(&mut self.count)
    }
}

impl<'a, L: ?Sized + HasPermits> Grant<&'a L> {
    /// Forgets which primitive the permits belong to.
    #[inline]
    pub(crate) fn erase(mut self) -> Grant<&'a Permits> {
        Grant { from: self.from.permits(), count: self.disarm(), entry: mem::take(&mut self.entry) }
    }
}

impl<S: PermitsRef> Drop for Grant<S> {
    #[inline]
    fn drop(&mut self) {
        // The record of this holder goes first, or a dump could show two holders of one lock.
        self.entry = Entry::default();
        if self.count > 0 {
            self.from.as_permits().give(self.count);
        }
    }
}

/// Why [`Semaphore::try_acquire`](crate::Semaphore::try_acquire) or a method like it failed.
#[derive(Debug, PartialEq, Eq)]
pub enum TryAcquireError {
    /// The semaphore was closed.
    Closed,
    /// Too few permits are available.
    NoPermits,
}

error_messages!(TryAcquireError {
    Self::Closed => "semaphore closed",
    Self::NoPermits => "no permits available",
});

// The rest shows locks and semaphores to tokio-console. Unless `rt_task::spans` are built, it
// compiles to nothing.

/// The method that waits for permits.
#[derive(Clone, Copy)]
pub(crate) enum Call {
    Acquire,
    Lock,
    Read,
    Write,
}

impl Call {
    #[inline(always)]
    fn name(self) -> &'static str {
        ["Semaphore::acquire", "Mutex::lock", "RwLock::read", "RwLock::write"][self as usize]
    }
}

/// Gives `owner` a span that names the caller's line. One that is made in a `const` has none.
#[inline(always)]
#[track_caller]
pub(crate) fn with_span<T: HasPermits>(owner: T, kind: ResourceKind) -> T {
    owner.permits().resource.list(kind);
    owner.permits().report();
    owner
}

impl Permits {
    /// Reports the count to the span. Call it after a change, and not under the wait list's lock.
    #[inline(always)]
    pub(crate) fn report(&self) {
        self.resource.set(|| Attribute::Permits(self.available()));
    }

    /// For a waiter that outlives its [`traced_wait`](Self::traced_wait), and may give permits
    /// back.
    #[inline(always)]
    pub(crate) fn report_on_drop(&self) -> impl Sized {
        self.resource.set_on_drop(|| Attribute::Permits(self.available()))
    }

    /// Shows the wait for `waiter` as an operation. A take that need not wait is none.
    #[inline(always)]
    pub(crate) fn traced_wait(
        &self,
        source: &'static str,
        waiter: impl Future<Output = ()>,
    ) -> impl Future<Output = ()> {
        self.resource.wait(source, waiter, || Attribute::Permits(self.available()))
    }
}
