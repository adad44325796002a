//! A value behind a count of [`Permits`], and the two kinds of access to it. Every lock and guard
//! is a safe wrapper of these.
//!
//! 1. A [`WriteAccess`] holds every permit, so no other access to the value exists.
//! 2. A [`ReadAccess`] holds one permit, so no `WriteAccess` exists. Only a `Guarded<T, true>`
//!    gives one.
//! 3. Each holds a reference or an `Arc` to the lock, which keeps the value alive and in place.
//! 4. A lock's `Permits` is never closed, and gets back only what was taken from it.
//! 5. A closure may pick a "part" that is not in the lock at all. The guard's type keeps it from
//!    outliving that part: see [`lifetimes`](super::lifetimes).

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;

use rt_task::loom::const_fn;

use crate::fmt_macros::error_messages;
use crate::holders::Site;
use crate::permits::{Call, Grant, HasPermits, Permits, PermitsRef};

const NEVER_CLOSED: &str = "a lock's permits are never closed";

/// A value and its permits. `READERS` says whether it allows shared access.
pub(super) struct Guarded<T: ?Sized, const READERS: bool> {
    permits: Permits,
    total: u32,
    value: UnsafeCell<T>,
}

// SAFETY: by rule 1, one thread at a time reaches the value, which amounts to sending it.
unsafe impl<T: ?Sized + Send> Sync for Guarded<T, false> {}
// SAFETY: as above, and readers share the value.
unsafe impl<T: ?Sized + Send + Sync> Sync for Guarded<T, true> {}

impl<T, const READERS: bool> Guarded<T, READERS> {
    const_fn! {
        #[inline]
        pub(super) fn new(value: T, total: u32) -> Self {
            assert!(total == 1 || (READERS && total > 1));
            Self { permits: Permits::new(total as usize), total, value: UnsafeCell::new(value) }
        }
    }

    pub(super) fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized, const READERS: bool> Guarded<T, READERS> {
    pub(super) fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    #[inline]
    fn total(&self) -> usize {
        if READERS { self.total as usize } else { 1 }
    }
}

/// A public lock type, which wraps one [`Guarded`].
pub(super) trait LockType<const READERS: bool>: HasPermits {
    type Value: ?Sized;

    fn guarded(&self) -> &Guarded<Self::Value, READERS>;
}

impl<T: ?Sized, const READERS: bool> HasPermits for Guarded<T, READERS> {
    #[inline]
    fn permits(&self) -> &Permits {
        &self.permits
    }
}

/// The right to change a `T`, which is a lock's value or a part of it.
pub(super) struct WriteAccess<S: PermitsRef, T: ?Sized> {
    grant: Grant<S>,
    value: *mut T,
    not_unwind_safe: PhantomData<&'static mut ()>,
}

/// The right to read a `T`, which is a lock's value or a part of it.
pub(super) struct ReadAccess<S: PermitsRef, T: ?Sized> {
    grant: Grant<S>,
    value: *const T,
}

// SAFETY: a `WriteAccess` is an `S` and a `&mut T`.
unsafe impl<S: PermitsRef + Send, T: ?Sized + Send> Send for WriteAccess<S, T> {}
// SAFETY: as above.
unsafe impl<S: PermitsRef + Sync, T: ?Sized + Sync> Sync for WriteAccess<S, T> {}
// SAFETY: a `ReadAccess` is an `S` and a `&T`.
unsafe impl<S: PermitsRef + Send, T: ?Sized + Sync> Send for ReadAccess<S, T> {}
// SAFETY: as above.
unsafe impl<S: PermitsRef + Sync, T: ?Sized + Sync> Sync for ReadAccess<S, T> {}

impl<S: PermitsRef, T: ?Sized> WriteAccess<S, T> {
    #[inline]
    pub(super) fn try_take<const READERS: bool>(lock: S, site: Site) -> Result<Self, TryLockError>
    where
        S: Deref<Target: LockType<READERS, Value = T>>,
    {
        let (value, count) = (lock.guarded().value.get(), lock.guarded().total());
        let grant = Grant::try_take(lock, count, site).map_err(|_| TryLockError(()))?;
        Ok(Self { grant, value, not_unwind_safe: PhantomData })
    }

    /// Waits for the access, and makes a `guard` of it.
    #[inline]
    pub(super) fn take<const READERS: bool, G>(
        lock: S,
        site: Site,
        guard: impl FnOnce(Self) -> G,
    ) -> impl Future<Output = G>
    where
        S: Deref<Target: LockType<READERS, Value = T>>,
    {
        let (count, call) =
            (lock.guarded().total(), if READERS { Call::Write } else { Call::Lock });
        Grant::take(
            lock,
            count,
            (call, site),
            #[inline(always)]
            |grant| {
                let grant = grant.expect(NEVER_CLOSED);
                guard(Self {
                    value: grant.from.guarded().value.get(),
                    grant,
                    not_unwind_safe: PhantomData,
                })
            },
        )
    }

    #[inline]
    pub(super) fn lock(&self) -> &S {
        &self.grant.from
    }

    #[inline]
    pub(super) fn get(&self) -> &T {
        // SAFETY: rules 1, 3 and 5.
        unsafe { &*self.value }
    }

    #[inline]
    pub(super) fn get_mut(&mut self) -> &mut T {
        // SAFETY: rules 1, 3 and 5.
        unsafe { &mut *self.value }
    }

    pub(super) fn try_map<U: ?Sized>(
        mut self,
        part: impl FnOnce(&mut T) -> Option<&mut U>,
    ) -> Result<WriteAccess<S, U>, Self> {
        let Some(value) = part(self.get_mut()).map(ptr::from_mut) else { return Err(self) };
        Ok(WriteAccess { grant: self.grant, value, not_unwind_safe: PhantomData })
    }

    /// Keeps one permit and gives back the rest, so that no writer can come in between.
    pub(super) fn try_downgrade<U: ?Sized>(
        self,
        part: impl FnOnce(&T) -> Option<&U>,
    ) -> Result<ReadAccess<S, U>, Self>
    where
        S: Deref<Target: LockType<true>>,
    {
        let Some(value) = part(self.get()).map(ptr::from_ref) else { return Err(self) };
        let mut grant = self.grant;
        let surplus = std::mem::replace(&mut grant.count, 1) - 1;
        grant.from.as_permits().give(surplus);
        Ok(ReadAccess { grant, value })
    }
}

impl<S: PermitsRef, T: ?Sized> ReadAccess<S, T> {
    #[inline]
    pub(super) fn try_take(lock: S, site: Site) -> Result<Self, TryLockError>
    where
        S: Deref<Target: LockType<true, Value = T>>,
    {
        let value = lock.guarded().value.get();
        Ok(Self { grant: Grant::try_take(lock, 1, site).map_err(|_| TryLockError(()))?, value })
    }

    /// Waits for the access, and makes a `guard` of it.
    #[inline]
    pub(super) fn take<G>(
        lock: S,
        site: Site,
        guard: impl FnOnce(Self) -> G,
    ) -> impl Future<Output = G>
    where
        S: Deref<Target: LockType<true, Value = T>>,
    {
        Grant::take(
            lock,
            1,
            (Call::Read, site),
            #[inline(always)]
            |grant| {
                let grant = grant.expect(NEVER_CLOSED);
                guard(Self { value: grant.from.guarded().value.get(), grant })
            },
        )
    }

    #[inline]
    pub(super) fn lock(&self) -> &S {
        &self.grant.from
    }

    #[inline]
    pub(super) fn get(&self) -> &T {
        // SAFETY: rules 2, 3 and 5.
        unsafe { &*self.value }
    }

    pub(super) fn try_map<U: ?Sized>(
        self,
        part: impl FnOnce(&T) -> Option<&U>,
    ) -> Result<ReadAccess<S, U>, Self> {
        let Some(value) = part(self.get()).map(ptr::from_ref) else { return Err(self) };
        Ok(ReadAccess { grant: self.grant, value })
    }
}

impl<'a, L: ?Sized + HasPermits, T: ?Sized> WriteAccess<&'a L, T> {
    /// Forgets the lock's type, which a borrowed guard of a part does not name.
    pub(super) fn erase(self) -> WriteAccess<&'a Permits, T> {
        WriteAccess { grant: self.grant.erase(), value: self.value, not_unwind_safe: PhantomData }
    }
}

impl<'a, L: ?Sized + HasPermits, T: ?Sized> ReadAccess<&'a L, T> {
    /// Forgets the lock's type, which a borrowed read guard does not name.
    #[inline]
    pub(super) fn erase(self) -> ReadAccess<&'a Permits, T> {
        ReadAccess { grant: self.grant.erase(), value: self.value }
    }
}

/// Makes its holder `Send` only if `S`, and `Sync` only if `Y`, is both `Send` and `Sync`.
pub(super) struct SendSyncIf<S: ?Sized, Y: ?Sized>(PhantomData<(Unowned<S>, Unowned<Y>)>);

type Unowned<T> = fn() -> *const T;

impl<S: ?Sized, Y: ?Sized> Default for SendSyncIf<S, Y> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

// SAFETY: it holds nothing.
unsafe impl<S: ?Sized + Send + Sync, Y: ?Sized> Send for SendSyncIf<S, Y> {}
// SAFETY: it holds nothing.
unsafe impl<S: ?Sized, Y: ?Sized + Send + Sync> Sync for SendSyncIf<S, Y> {}

/// The lock could not be had without waiting.
#[derive(Debug)]
pub struct TryLockError(());

error_messages!(TryLockError { _ => "operation would block" });
