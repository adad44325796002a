//! A counting semaphore and its permits.
#![forbid(unsafe_code)]

use std::sync::Arc;
use std::{fmt, ptr};

use rt_task::ledger::Resource;
use rt_task::loom::const_fn;
use rt_task::park::block_on;
use rt_task::spans::ResourceKind;

use crate::fmt_macros::error_messages;
use crate::holders::here;
use crate::permits::{
    self, Call, Grant, HasPermits, Permits, PermitsRef, TryAcquireError, with_span,
};

/// A count of permits, which limits how many tasks do something at once.
///
/// Requests are served first come, first served. A request for many permits therefore holds up
/// the smaller ones behind it, and collects permits as they come back until it has enough.
///
/// Whatever a task wrote before it took, added or released permits, or closed the semaphore, is
/// visible to every task that does one of those things later.
///
/// ```
/// # futures::executor::block_on(async {
/// let connections = rt_sync::Semaphore::new(2);
/// let first = connections.acquire().await?;
/// let _second = connections.acquire().await?;
/// assert!(connections.try_acquire().is_err());
/// drop(first);
/// assert_eq!(connections.available_permits(), 1);
/// # Ok::<_, rt_sync::AcquireError>(()) }).unwrap();
/// ```
pub struct Semaphore(Permits);

impl HasPermits for Semaphore {
    const RESOURCE: Resource = Resource::Permit;

    #[inline]
    fn permits(&self) -> &Permits {
        &self.0
    }
}

impl Semaphore {
    /// The most permits that a semaphore can have available: `usize::MAX >> 3`.
    pub const MAX_PERMITS: usize = permits::MAX;

    /// The address by which a task dump knows it, for a lock that is built on it.
    #[doc(hidden)]
    #[inline]
    pub fn address(&self) -> usize {
        crate::holders::address_of(&self.0)
    }

    /// Makes a semaphore with that many permits.
    ///
    /// # Panics
    /// If `permits` is more than [`MAX_PERMITS`](Self::MAX_PERMITS).
    #[inline]
    #[track_caller]
    pub fn new(permits: usize) -> Self {
        with_span(Self::const_new(permits), ResourceKind::Semaphore)
    }

    const_fn! {
        /// [`new`](Self::new), for a `static`.
        #[inline]
        #[track_caller]
        pub fn const_new(permits: usize) -> Self {
            Self(Permits::new(permits))
        }
    }

    /// How many permits could be taken now. This is zero while any request waits.
    #[inline]
    pub fn available_permits(&self) -> usize {
        self.0.available()
    }

    /// Adds `n` permits, which go to waiting requests first.
    ///
    /// # Panics
    /// If that would make more than [`MAX_PERMITS`](Self::MAX_PERMITS) available. None is added.
    #[inline]
    #[track_caller]
    pub fn add_permits(&self, n: usize) {
        if n > Self::MAX_PERMITS {
            permits::too_many();
        }
        self.0.give(n);
    }

    /// Removes up to `n` of the available permits, and returns how many it removed.
    pub fn forget_permits(&self, n: usize) -> usize {
        let _last = self.0.report_on_drop();
        self.0.discard(n)
    }

    /// Fails every waiting request and every later one. Permits already held stay valid.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether [`close`](Self::close) has been called.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Waits for a permit. Fails if the semaphore is closed first.
    ///
    /// # Cancel safety
    /// Cancel-safe: a dropped call loses its place in line, and passes on what it had been granted.
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        Grant::take(self, 1, (Call::Acquire, here()), |it| {
            it.map(SemaphorePermit).ok_or(AcquireError(()))
        })
    }

    /// Waits for `n` permits. Cancel-safe, like [`acquire`](Self::acquire).
    #[inline]
    #[track_caller]
    pub fn acquire_many(
        &self,
        n: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        Grant::take(self, n as usize, (Call::Acquire, here()), |it| {
            it.map(SemaphorePermit).ok_or(AcquireError(()))
        })
    }

    /// Waits for a permit that can move into a spawned task. Cancel-safe, like
    /// [`acquire`](Self::acquire).
    #[inline]
    #[track_caller]
    pub fn acquire_owned(
        self: Arc<Self>,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        Grant::take(self, 1, (Call::Acquire, here()), |it| {
            it.map(OwnedSemaphorePermit).ok_or(AcquireError(()))
        })
    }

    /// Waits for `n` permits that can move into a spawned task. Cancel-safe, like
    /// [`acquire`](Self::acquire).
    #[inline]
    #[track_caller]
    pub fn acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        Grant::take(self, n as usize, (Call::Acquire, here()), |it| {
            it.map(OwnedSemaphorePermit).ok_or(AcquireError(()))
        })
    }

    /// Takes a permit if one is available now.
    #[inline]
    #[track_caller]
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes `n` permits if all of them are available now, and otherwise none.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        Grant::try_take(self, n as usize, here()).map(SemaphorePermit)
    }

    /// [`try_acquire`](Self::try_acquire), for a permit that can move into a spawned task.
    #[inline]
    #[track_caller]
    pub fn try_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// [`try_acquire_many`](Self::try_acquire_many), for permits that can move into a spawned task.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        Grant::try_take(self, n as usize, here()).map(OwnedSemaphorePermit)
    }

    /// [`acquire`](Self::acquire), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_acquire(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.blocking_acquire_many(1)
    }

    /// [`acquire_many`](Self::acquire_many), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, AcquireError> {
        block_on(self.acquire_many(n))
    }

    /// [`acquire_owned`](Self::acquire_owned), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.blocking_acquire_many_owned(1)
    }

    /// [`acquire_many_owned`](Self::acquire_many_owned), blocking the thread. Panics in async code.
    #[track_caller]
    pub fn blocking_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        block_on(self.acquire_many_owned(n))
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.available_permits())
            .field("closed", &self.is_closed())
            .finish()
    }
}

/// Permits from a borrowed [`Semaphore`], which go back to it on drop.
#[must_use = "the permits go back as soon as this is dropped"]
#[clippy::has_significant_drop]
pub struct SemaphorePermit<'a>(Grant<&'a Semaphore>);

/// Permits from a [`Semaphore`] in an `Arc`, which go back to it on drop.
#[must_use = "the permits go back as soon as this is dropped"]
#[clippy::has_significant_drop]
pub struct OwnedSemaphorePermit(Grant<Arc<Semaphore>>);

impl SemaphorePermit<'_> {
    /// The semaphore that these permits came from.
    pub fn semaphore(&self) -> &Semaphore {
        self.0.from
    }
}

impl OwnedSemaphorePermit {
    /// The semaphore that these permits came from.
    pub fn semaphore(&self) -> &Arc<Semaphore> {
        &self.0.from
    }
}

macro_rules! permit_methods {
    ($name:ident $(<$lifetime:lifetime>)?) => {
        impl $name $(<$lifetime>)? {
            /// Drops the permits without giving them back, so the semaphore has that many fewer.
            #[inline]
            pub fn forget(mut self) {
                self.0.disarm();
            }

            /// Takes over the permits of `other`.
            ///
            /// # Panics
            /// If `other` came from another semaphore, or the two hold more than
            /// [`Semaphore::MAX_PERMITS`].
            #[track_caller]
            pub fn merge(&mut self, mut other: Self) {
                assert!(
                    ptr::eq(self.0.from.as_permits(), other.0.from.as_permits()),
                    "cannot merge permits from different semaphores; keep them apart"
                );
                if self.0.count + other.0.count > Semaphore::MAX_PERMITS {
                    permits::too_many();
                }
                self.0.count += other.0.disarm();
            }

            /// Moves `n` of the permits into a new value, or gives `None` if there are fewer.
            #[track_caller]
            pub fn split(&mut self, n: usize) -> Option<Self> {
                self.0.count = self.0.count.checked_sub(n)?;
                Some(Self(Grant::new(Clone::clone(&self.0.from), n, here())))
            }

            /// How many permits this holds.
            pub fn num_permits(&self) -> usize {
                self.0.count
            }
        }

        impl fmt::Debug for $name $(<$lifetime>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("semaphore", self.semaphore())
                    .field("permits", &self.num_permits())
                    .finish()
            }
        }
    };
}

permit_methods!(SemaphorePermit<'_>);
permit_methods!(OwnedSemaphorePermit);

/// The [`Semaphore`] was closed.
#[derive(Debug)]
pub struct AcquireError(());

error_messages!(AcquireError { _ => "semaphore closed" });
