//! A token's cancellation reaches all its descendants, and a tracker waits for all its tasks.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tokio::task::yield_now;

use crate::actor::{Actor, wait};
use crate::{CancellationToken, TaskTracker};

/// The tree grows, and loses inner nodes, while its root is cancelled.
pub async fn tokens(mut me: Actor) {
    let (rounds, crowd, root) = (me.rounds(), me.crowd(), CancellationToken::new());
    let trunk = root.child_token();
    let growers = me.cast_many("grower", crowd, move |mut me, _| {
        let mut branch = vec![trunk.child_token()];
        async move {
            for _ in 0..rounds {
                me.digress().await;
                let index = me.plot.usize(..branch.len());
                let child = branch[index].child_token();
                match me.plot.u8(..4) {
                    0 => branch[index] = child,
                    1 => child.cancel(),
                    _ => branch.push(child),
                }
            }
            for token in &branch {
                if me.whim.bool() {
                    wait!(me, token.cancelled());
                } else {
                    assert_eq!(wait!(me, token.run_until_cancelled(pending::<()>())), None);
                }
                assert!(token.is_cancelled() && token.child_token().is_cancelled());
            }
            branch.len() as u64
        }
    });
    let cancels = root.drop_guard();
    for _ in 0..me.plot.u64(..=rounds) {
        me.digress().await;
    }
    drop(cancels);
    let cancelled = me.join_all(growers).await;
    me.note(format_args!("cancelled {cancelled:?}"));
}

pub async fn tracker(mut me: Actor) {
    let (rounds, crowd, tracker) = (me.rounds(), me.crowd(), TaskTracker::new());
    let finished = Arc::new(AtomicU64::new(0));
    let mut actors = me.cast_many("spawner", crowd, |mut me, _| {
        let (token, finished) = (tracker.token(), finished.clone());
        async move {
            for _ in 0..rounds {
                me.digress().await;
                let (finished, yields) = (finished.clone(), me.whim.bool());
                token.task_tracker().spawn(async move {
                    if yields {
                        yield_now().await;
                    }
                    finished.fetch_add(1, Relaxed);
                });
            }
            0
        }
    });
    actors.push(me.cast("waiter", |mut me| {
        let tracker = tracker.clone();
        async move {
            wait!(me, tracker.wait());
            assert!(tracker.is_closed() && tracker.is_empty());
            finished.load(Relaxed)
        }
    }));
    tracker.close();
    let finished = me.join_all(actors).await;
    let all_ran = finished.is_none_or(|finished| finished == rounds * crowd);
    assert!(all_ran || me.stage.is_shutting_down(), "the wait ended before the tasks did");
    me.note(format_args!("finished {finished:?}"));
}
