//! Mutexes and semaphores

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rt_sync::{SemaphorePermit, TryAcquireError};

use super::op::{Eager, Op, Operand, Work, make_eager};
use super::status::*;
use crate::body::{Outcome, Value};
use crate::boundary::{Result, call, create, ensure, quietly};
use crate::pointer::{Counted, Opaque, Out};

/// A count of permits. Waiters are served first come, first served.
pub struct Semaphore(rt_sync::Semaphore);

impl Semaphore {
    async fn acquire(&self, permits: u32) -> Result<Outcome> {
        self.0.acquire_many(permits).await.map_err(|_| RT_E_CLOSED)?.forget();
        Ok(Outcome::OK)
    }

    fn try_acquire(&self, permits: u32) -> Result<()> {
        self.0.try_acquire_many(permits).map(SemaphorePermit::forget).map_err(|error| match error {
            TryAcquireError::Closed => RT_E_CLOSED.into(),
            TryAcquireError::NoPermits => RT_E_WOULD_BLOCK.into(),
        })
    }
}

impl Eager for Semaphore {
    fn attempt(&self, permits: Operand) -> Result<Value> {
        self.try_acquire(permits.0.addr() as u32).map(|()| Value::NONE)
    }

    fn wait(self: Arc<Self>, permits: Operand) -> Work {
        let permits = permits.0.addr() as u32;
        Box::pin(async move { self.acquire(permits).await })
    }
}

/// A lock that a task may hold while it waits. It is fair, is not recursive, and belongs to no
/// thread. A task that may be cancelled while it holds one unlocks it in its `drop_state`.
pub struct Mutex {
    permit: Semaphore,
    /// Catches an unlock too many, which would let two holders in ever after.
    held: AtomicBool,
}

impl Eager for Mutex {
    fn attempt(&self, _: Operand) -> Result<Value> {
        self.permit.try_acquire(1)?;
        self.held.store(true, Relaxed);
        Ok(Value::NONE)
    }

    fn wait(self: Arc<Self>, _: Operand) -> Work {
        Box::pin(
            async move { self.permit.acquire(1).await.inspect(|_| self.held.store(true, Relaxed)) },
        )
    }
}

/// Makes an unlocked mutex, which the caller frees. Returns `RT_OK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_new(out: Out<*mut Mutex>) -> Status {
    let permit = || Semaphore(rt_sync::Semaphore::new(1));
    create(out, || Ok(Counted::create(Mutex { permit: permit(), held: false.into() })))
}

/// Makes an op that locks the mutex. It ends with `RT_OK`, and the caller must then unlock.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_lock(mutex: Counted<Mutex>, out: Out<*mut Op>) -> Status {
    make_eager(mutex, Operand::NULL, out)
}

/// Locks the mutex if it is free now. Returns `RT_OK` or `RT_E_WOULD_BLOCK`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_try_lock(mutex: Counted<Mutex>) -> Status {
    call(|| mutex.get()?.attempt(Operand::NULL).map(drop))
}

/// Unlocks the mutex. Returns `RT_OK`, or `RT_E_INVALID` if it is not locked.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_unlock(mutex: Counted<Mutex>) -> Status {
    call(|| {
        let mutex = mutex.share()?;
        ensure(mutex.held.swap(false, Relaxed), RT_E_INVALID)?;
        mutex.permit.0.add_permits(1);
        Ok(())
    })
}

/// Returns `mutex`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_clone(mutex: Counted<Mutex>) -> *mut Mutex {
    mutex.duplicate()
}

/// Frees one reference to a mutex. That does not unlock it.
#[unsafe(no_mangle)]
pub extern "C" fn rt_mutex_free(mutex: Counted<Mutex>) {
    quietly(|| mutex.take().map(drop));
}

/// Makes a semaphore, which the caller frees.
///
/// Returns `RT_OK`, or `RT_E_INVALID` for more than `SIZE_MAX / 8` permits.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_new(permits: usize, out: Out<*mut Semaphore>) -> Status {
    create(out, || {
        ensure(permits <= rt_sync::Semaphore::MAX_PERMITS, RT_E_INVALID)?;
        Ok(Counted::create(Semaphore(rt_sync::Semaphore::new(permits))))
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
    make_eager(semaphore, Opaque(ptr::without_provenance_mut(permits as usize)), out)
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
        let room = rt_sync::Semaphore::MAX_PERMITS - semaphore.0.available_permits();
        ensure(permits as usize <= room, RT_E_INVALID)?;
        semaphore.0.add_permits(permits as usize);
        Ok(())
    })
}

/// How many permits could be taken now.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_available(semaphore: Counted<Semaphore>) -> usize {
    quietly(|| Ok(semaphore.get()?.0.available_permits()))
}

/// Makes every request for permits, waiting or later, end with `RT_E_CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_close(semaphore: Counted<Semaphore>) {
    quietly(|| semaphore.share().map(|semaphore| semaphore.0.close()));
}

/// Returns `semaphore`, with one more reference to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_clone(semaphore: Counted<Semaphore>) -> *mut Semaphore {
    semaphore.duplicate()
}

/// Frees one reference to a semaphore.
#[unsafe(no_mangle)]
pub extern "C" fn rt_semaphore_free(semaphore: Counted<Semaphore>) {
    quietly(|| semaphore.take().map(drop));
}
