//! Turns at the locks, which show who is served first.

use std::sync::Arc;

use fastrand::Rng;
use tokio::sync::{
    Mutex, OwnedMutexGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, OwnedSemaphorePermit,
    RwLock, Semaphore,
};

use super::{Hand, calls, deal, pick};

struct Locker(Arc<Mutex<u32>>, Option<OwnedMutexGuard<u32>>);

pub fn mutex(_: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let lock = Arc::new(Mutex::new(0));
    deal(players, |_| Locker(lock.clone(), None))
}

calls!(Locker, |me, rng| {
    3 => { let guard = me.0.clone().lock_owned().await; **me.1.insert(guard) },
    1 => me.0.try_lock().map(|guard| *guard).ok(),
    4 => me.1.take().map(|mut guard| *guard += 1),
});

struct Sharer {
    lock: Arc<RwLock<u32>>,
    reads: Vec<OwnedRwLockReadGuard<u32>>,
    write: Option<OwnedRwLockWriteGuard<u32>>,
}

pub fn rwlock(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let lock = Arc::new(RwLock::with_max_readers(0, rng.u32(1..8)));
    deal(players, |_| Sharer { lock: lock.clone(), reads: vec![], write: None })
}

calls!(Sharer, |me, rng| {
    3 => me.reads.push(me.lock.clone().read_owned().await),
    3 => { let guard = me.lock.clone().write_owned().await; **me.write.insert(guard) },
    1 => me.lock.try_read().map(|guard| *guard).ok(),
    1 => me.lock.try_write().map(|guard| *guard).ok(),
    6 => me.reads.pop().map(|guard| *guard),
    4 => me.write.take().map(|mut guard| *guard += 1),
    2 => me.write.take().map(|guard| me.reads.push(guard.downgrade())),
});

struct Holder(Arc<Semaphore>, Vec<OwnedSemaphorePermit>);

pub fn semaphore(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let semaphore = Arc::new(Semaphore::new(rng.usize(..8)));
    deal(players, |_| Holder(semaphore.clone(), vec![]))
}

calls!(Holder, |me, rng| {
    80 => me.0.clone().acquire_many_owned(rng.u32(..5)).await.map(|p| me.1.push(p)).is_ok(),
    20 => me.0.clone().try_acquire_many_owned(rng.u32(..4)).map(|permit| me.1.push(permit)),
    80 => pick(&mut rng, &mut me.1).map(|permit| permit.num_permits()),
    10 => me.1.last_mut().map(|permit| permit.split(1).is_some()),
    10 => me.1.pop().map(OwnedSemaphorePermit::forget),
    15 => me.0.add_permits(rng.usize(..4)),
    10 => me.0.forget_permits(rng.usize(..3)),
    30 => me.0.available_permits(),
    1 => me.0.close(),
});
