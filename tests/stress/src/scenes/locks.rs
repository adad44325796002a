//! A lock keeps others out, and is free once everyone has gone.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard, RwLock};

use crate::actor::{Actor, wait};

pub async fn mutex(mut me: Actor) {
    let (rounds, crowd, lock) = (me.rounds(), me.crowd() + 1, Arc::new(Mutex::new(0)));
    let users = me.cast_many("user", crowd, |mut me, _| {
        let lock = lock.clone();
        async move {
            for _ in 0..rounds {
                match me.whim.u8(..6) {
                    0 if let Ok(mut guard) = lock.try_lock() => add_one(&mut me, &mut guard).await,
                    1 => {
                        let guard = wait!(me, lock.clone().lock_owned());
                        add_one(&mut me, &mut OwnedMutexGuard::map(guard, |count| count)).await;
                    }
                    2 if me.wants_a_thread() => {
                        let lock = lock.clone();
                        let mut guard = me.on_thread(|| lock.blocking_lock_owned()).await;
                        add_one(&mut me, &mut guard).await;
                    }
                    _ => {
                        let mut guard = wait!(me, lock.lock());
                        add_one(&mut me, &mut guard).await;
                    }
                }
                me.pause().await;
            }
            rounds
        }
    });
    let added = me.join_all(users).await;
    // A dead user's blocking call may be the last to have the lock.
    let count = if added.is_some() { *lock.try_lock().unwrap() } else { *lock.lock().await };
    assert!(added.is_none_or(|added| added == count));
    me.note(format_args!("counted {count}"));
}

pub async fn rwlock(mut me: Actor) {
    let (rounds, crowd) = (me.rounds(), me.crowd() + 1);
    let few_readers = me.plot.bool().then(|| RwLock::with_max_readers(0, 2));
    let lock = Arc::new(few_readers.unwrap_or_default());
    let users = me.cast_many("user", crowd, |mut me, _| {
        let lock = lock.clone();
        async move {
            let mut added = 0;
            for _ in 0..rounds {
                if me.plot.u8(..3) == 0 {
                    let mut guard = match lock.try_write() {
                        Ok(guard) if me.whim.bool() => guard,
                        unwanted => {
                            drop(unwanted);
                            wait!(me, lock.write())
                        }
                    };
                    add_one(&mut me, &mut guard).await;
                    added += 1;
                    if me.plot.bool() {
                        let written = *guard;
                        let guard = guard.downgrade();
                        assert_eq!(hold(&mut me, &guard).await, written);
                    }
                } else {
                    let guard = wait!(me, lock.clone().read_owned());
                    hold(&mut me, &guard).await;
                }
                me.pause().await;
            }
            added
        }
    });
    let added = me.join_all(users).await;
    let count = *lock.try_write().expect("everyone has gone");
    assert!(added.is_none_or(|added| added == count));
    me.note(format_args!("counted {count}"));
}

/// Loses an update if anyone else gets in.
async fn add_one(me: &mut Actor, count: &mut u64) {
    *count = hold(me, count).await + 1;
}

async fn hold(me: &mut Actor, count: &u64) -> u64 {
    let before = *count;
    me.digress().await;
    assert_eq!(*std::hint::black_box(count), before, "a writer got in");
    before
}
