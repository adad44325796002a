//! Mutexes and semaphores

use rt_sync::{SemaphorePermit, TryAcquireError};
use rt_task::ledger::{Entry, Hold, Party, Resource, Tenure};
use rt_task::spin::SpinLock;

use super::op::{Op, make};
use crate::boundary::entry::{call, call_or_default, clone_handle, create};
use crate::boundary::error::{Result, ensure};
use crate::boundary::invalid::Invalid;
use crate::boundary::pointer::{Counted, Out};
use crate::boundary::status::*;
use crate::host::outcome::OpOutcome;
use crate::memory::block::CachedArc;
use crate::op::future::try_fast_path;
use crate::wait::timeout::WaitTimeout;

/// A count of permits. Waiters are served first come, first served.
#[doc(alias = "rt_semaphore")]
pub struct Semaphore(rt_sync::Semaphore);

impl Semaphore {
    async fn acquire(&self, permits: u32) -> Result<()> {
        self.0.acquire_many(permits).await.map_err(|_| RT_E_CLOSED)?.forget();
        Ok(())
    }

    #[inline(always)]
    fn wait(&self, permits: u32, timeout_ns: i64) -> Result<()> {
        let timeout = WaitTimeout::new(timeout_ns)?;
        match try_fast_path(|| self.try_acquire(permits)) {
            Some(result) => result,
            None => timeout.wait(None, self.acquire(permits))?,
        }
    }

    #[inline(always)]
    fn try_acquire(&self, permits: u32) -> Result<()> {
        self.0.try_acquire_many(permits).map(SemaphorePermit::forget).map_err(|error| match error {
            TryAcquireError::Closed => RT_E_CLOSED.into(),
            TryAcquireError::NoPermits => RT_E_WOULD_BLOCK.into(),
        })
    }
}

/// A lock that a task may hold while it waits. It is fair, is not recursive, and belongs to no
/// thread. A task that may be cancelled while it holds one unlocks it in its `drop_state`.
#[doc(alias = "rt_mutex")]
pub struct Mutex {
    permit: Semaphore,
    /// Names the holder to dumps. It also catches an unlock too many, which would let two holders in
    /// ever after.
    held: SpinLock<Option<Entry>>,
}

impl Mutex {
    #[inline(always)]
    fn entry(&self, tenure: Tenure) -> Entry {
        let (address, party) = (self.permit.0.address(), Party::current());
        Entry::new(Hold { address, resource: Resource::Lock, tenure, party, site: None })
    }

    /// The caller has taken the permit.
    #[inline(always)]
    fn note_held(&self) {
        *self.held.lock() = Some(self.entry(Tenure::Owned));
    }
}

/// Makes an unlocked mutex, which the caller frees. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_new(out: Out<*mut Mutex>) -> Status {
    let permit = || Semaphore(rt_sync::Semaphore::new(1));
    create(out, || {
        Ok(CachedArc::new(|| Mutex { permit: permit(), held: SpinLock::new(None) }).into_raw())
    })
}

/// Makes an op that locks the mutex. It ends with `RT_OK`, and the caller must then unlock.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_lock(mutex: Counted<Mutex>, out: Out<*mut Op>) -> Status {
    make(out, || {
        let mutex = mutex.share()?;
        Ok((None, move || async move {
            match try_fast_path(|| mutex.permit.try_acquire(1)) {
                Some(result) => result?,
                None => {
                    let _wanted = mutex.entry(Tenure::Wanted);
                    mutex.permit.acquire(1).await?
                }
            }
            mutex.note_held();
            Ok(OpOutcome::OK)
        }))
    })
}

/// Locks the mutex, in a fiber, in a job or on a thread. After `RT_OK` the caller must unlock.
///
/// Returns `RT_OK`; `RT_E_TIMEOUT`; `RT_E_CANCELLED` in a fiber; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_lock_wait(mutex: Counted<Mutex>, timeout_ns: i64) -> Status {
    call(|| {
        let mutex = mutex.share()?;
        mutex.permit.wait(1, timeout_ns).map(|()| mutex.note_held())
    })
}

/// Locks the mutex if it is free now. Returns `RT_OK` or `RT_E_WOULD_BLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_try_lock(mutex: Counted<Mutex>) -> Status {
    call(|| {
        let mutex = mutex.get()?;
        mutex.permit.try_acquire(1).map(|()| mutex.note_held())
    })
}

/// Unlocks the mutex. Returns `RT_OK`, or `RT_E_INVALID` if it is not locked.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_unlock(mutex: Counted<Mutex>) -> Status {
    call(|| {
        let mutex = mutex.share()?;
        ensure(mutex.held.lock().take().is_some(), Invalid::NotLocked)?;
        mutex.permit.0.add_permits(1);
        Ok(())
    })
}

/// Returns `mutex`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_clone(mutex: Counted<Mutex>) -> *mut Mutex {
    clone_handle(mutex)
}

/// Frees one reference to a mutex. That does not unlock it.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_free(mutex: Counted<Mutex>) {
    call_or_default(|| mutex.take().map(drop));
}

/// Makes a semaphore, which the caller frees.
///
/// Returns `RT_OK`, or `RT_E_INVALID` for more than `SIZE_MAX / 8` permits.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_new(permits: usize, out: Out<*mut Semaphore>) -> Status {
    create(out, || {
        ensure(permits <= rt_sync::Semaphore::MAX_PERMITS, Invalid::Permits)?;
        Ok(CachedArc::new(|| Semaphore(rt_sync::Semaphore::new(permits))).into_raw())
    })
}

/// Makes an op that takes `permits`. It ends with `RT_OK`, and they are then the caller's to
/// release; or with `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_acquire(
    semaphore: Counted<Semaphore>,
    permits: u32,
    out: Out<*mut Op>,
) -> Status {
    make(out, || {
        let semaphore = semaphore.share()?;
        Ok((None, move || async move {
            match try_fast_path(|| semaphore.try_acquire(permits)) {
                Some(result) => result?,
                None => semaphore.acquire(permits).await?,
            }
            Ok(OpOutcome::OK)
        }))
    })
}

/// Takes `permits`, in a fiber, in a job or on a thread. A call that fails has taken none.
///
/// Returns `RT_OK`; `RT_E_CLOSED`; `RT_E_TIMEOUT`; `RT_E_CANCELLED` in a fiber; `RT_E_WOULD_DEADLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_acquire_wait(
    semaphore: Counted<Semaphore>,
    permits: u32,
    timeout_ns: i64,
) -> Status {
    call(|| semaphore.share()?.wait(permits, timeout_ns))
}

/// Takes `permits` if they are there now. Returns `RT_OK`, `RT_E_WOULD_BLOCK` or `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_try_acquire(semaphore: Counted<Semaphore>, permits: u32) -> Status {
    call(|| semaphore.get()?.try_acquire(permits))
}

/// Adds `permits`, whether or not they were taken before.
///
/// Returns `RT_OK`, or `RT_E_INVALID` if there would be more than `SIZE_MAX / 8`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_release(semaphore: Counted<Semaphore>, permits: u32) -> Status {
    call(|| {
        let semaphore = semaphore.share()?;
        let headroom = rt_sync::Semaphore::MAX_PERMITS - semaphore.0.available_permits();
        ensure(permits as usize <= headroom, Invalid::Permits)?;
        semaphore.0.add_permits(permits as usize);
        Ok(())
    })
}

/// How many permits could be taken now.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_available(semaphore: Counted<Semaphore>) -> usize {
    call_or_default(|| Ok(semaphore.get()?.0.available_permits()))
}

/// Makes every request for permits, waiting or later, end with `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_close(semaphore: Counted<Semaphore>) {
    call_or_default(|| semaphore.share().map(|semaphore| semaphore.0.close()));
}

/// Returns `semaphore`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_clone(semaphore: Counted<Semaphore>) -> *mut Semaphore {
    clone_handle(semaphore)
}

/// Frees one reference to a semaphore.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_free(semaphore: Counted<Semaphore>) {
    call_or_default(|| semaphore.take().map(drop));
}
