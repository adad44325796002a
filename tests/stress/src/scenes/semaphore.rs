//! No more permits are out than there are, and all come back.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::actor::{Actor, wait};

struct Pool {
    semaphore: Arc<Semaphore>,
    total: u32,
    in_use: AtomicU32,
}

/// Counts permits as in use for a little less time than they are held.
struct InUse<'a>(&'a Pool, u32);

pub async fn permits(mut me: Actor) {
    let (rounds, crowd, total) = (me.rounds(), me.crowd() + 1, me.plot.u32(1..8));
    let semaphore = Arc::new(Semaphore::new(total as usize));
    let pool = Arc::new(Pool { semaphore, total, in_use: AtomicU32::new(0) });
    let users = me.cast_many("user", crowd, |me, _| take_turns(me, pool.clone(), rounds));
    if me.dares() && me.plot.bool() {
        me.digress().await;
        pool.semaphore.close();
    }
    let taken = me.join_all(users).await;
    assert_eq!(pool.semaphore.available_permits(), total as usize, "permits do not add up");
    me.note(format_args!("took {taken:?}"));
}

async fn take_turns(mut me: Actor, pool: Arc<Pool>, rounds: u64) -> u64 {
    let mut taken = 0;
    for _ in 0..rounds {
        let count = me.plot.u32(1..=pool.total);
        let Some(mut permit) = acquire(&mut me, &pool.semaphore, count).await else { break };
        assert_eq!(permit.num_permits(), count as usize);
        let in_use = InUse::new(&pool, count);
        me.digress().await;
        drop(in_use);
        match me.whim.u8(..6) {
            0 => {
                permit.forget();
                pool.semaphore.add_permits(count as usize);
            }
            1 => {
                drop(permit.split(1));
                me.pause().await;
            }
            _ => {}
        }
        taken += u64::from(count);
    }
    taken
}

async fn acquire(
    me: &mut Actor,
    semaphore: &Arc<Semaphore>,
    count: u32,
) -> Option<OwnedSemaphorePermit> {
    me.pause().await;
    if me.whim.u8(..4) == 0
        && let Ok(permit) = semaphore.clone().try_acquire_many_owned(count)
    {
        return Some(permit);
    }
    let permit = wait!(me, semaphore.clone().acquire_many_owned(count)).ok();
    assert!(permit.is_some() || semaphore.is_closed());
    permit
}

impl<'a> InUse<'a> {
    fn new(pool: &'a Pool, count: u32) -> Self {
        assert!(pool.in_use.fetch_add(count, Relaxed) + count <= pool.total, "too many are out");
        Self(pool, count)
    }
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.0.in_use.fetch_sub(self.1, Relaxed);
    }
}
