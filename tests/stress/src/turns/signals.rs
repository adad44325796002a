//! Turns at the primitives that carry no value.

use std::pin::Pin;
use std::sync::Arc;

use fastrand::Rng;
use tokio::sync::futures::OwnedNotified;
use tokio::sync::{Barrier, Notify};

use super::{Hand, calls, deal, pick};
use crate::{CancellationToken, TaskTracker};

struct Listener(Arc<Notify>, Vec<Pin<Box<OwnedNotified>>>);

pub fn notify(_: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let notify = Arc::new(Notify::new());
    deal(players, |_| Listener(notify.clone(), vec![]))
}

calls!(Listener, |me, rng| {
    6 => me.0.notified().await,
    3 => me.0.notify_one(),
    1 => me.0.notify_last(),
    1 => me.0.notify_waiters(),
    2 => me.1.push(Box::pin(me.0.clone().notified_owned())),
    2 => me.1.last_mut().map(|notified| notified.as_mut().enable()),
    1 => pick(&mut rng, &mut me.1).map(drop),
    1 => if let Some(notified) = pick(&mut rng, &mut me.1) { notified.await },
});

struct Member(Arc<Barrier>);

pub fn barrier(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let barrier = Arc::new(Barrier::new(rng.usize(..=players)));
    deal(players, |_| Member(barrier.clone()))
}

calls!(Member, |me, rng| {
    1 => me.0.wait().await.is_leader(),
});

struct Canceller(Vec<CancellationToken>);

/// All players start with the same tree.
pub fn tokens(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let mut tree = vec![CancellationToken::new()];
    for _ in 0..30 {
        tree.push(rng.choice(&tree).unwrap().child_token());
    }
    deal(players, |_| Canceller(tree.clone()))
}

impl Canceller {
    fn any(&self, rng: &mut Rng) -> CancellationToken {
        rng.choice(&self.0).cloned().unwrap_or_default()
    }
}

calls!(Canceller, |me, rng| {
    1 => me.any(&mut rng).cancel(),
    4 => me.any(&mut rng).cancelled_owned().await,
    2 => me.any(&mut rng).run_until_cancelled_owned(async {}).await,
    3 => me.0.push(me.any(&mut rng).child_token()),
    6 => pick(&mut rng, &mut me.0).map(|token| token.is_cancelled()),
});

struct Tracker(TaskTracker, Vec<Box<dyn Send>>);

pub fn tracker(_: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let tracker = TaskTracker::new();
    deal(players, |_| Tracker(tracker.clone(), vec![]))
}

calls!(Tracker, |me, rng| {
    2 => me.1.push(Box::new(me.0.token())),
    6 => me.1.pop().map(drop),
    2 => me.0.close(),
    2 => me.0.reopen(),
    4 => me.0.wait().await,
    1 => (me.0.len(), me.0.is_closed()),
});
