//! `Notify`, `Barrier` and the cells: everyone who waits is released, and nobody too soon.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use futures::FutureExt;
use tokio::sync::{Barrier, Notify, OnceCell, SetOnce};
use tokio::task::coop::unconstrained;

use crate::actor::{Actor, Pact, wait};
use crate::checks::ledger::Tracked;

/// One notification goes round, like a lock. A cancelled wait must neither lose it nor copy it.
pub async fn baton(mut me: Actor) {
    struct Held<'a>(&'a (Notify, AtomicBool));

    impl Drop for Held<'_> {
        fn drop(&mut self) {
            let (notify, held) = self.0;
            held.store(false, Relaxed);
            if fastrand::bool() { notify.notify_one() } else { notify.notify_last() }
        }
    }

    let (rounds, crowd) = (me.rounds(), me.crowd() + 1);
    let baton = Arc::new((Notify::new(), AtomicBool::new(false)));
    let runners = me.cast_many("runner", crowd, |mut me, _| {
        let baton = baton.clone();
        async move {
            for _ in 0..rounds {
                wait!(me, baton.0.notified());
                assert!(!baton.1.swap(true, Relaxed), "there are two batons");
                let held = Held(&baton);
                me.digress().await;
                drop(held);
                me.pause().await;
            }
            rounds
        }
    });
    baton.0.notify_one();
    let laps = me.join_all(runners).await;
    assert!(unconstrained(baton.0.notified()).now_or_never().is_some());
    me.note(format_args!("ran {laps:?}"));
}

/// `notify_waiters` reaches every future that was made before it, polled or not.
pub async fn waves(mut me: Actor) {
    #[derive(Default)]
    struct Sea {
        wave: Notify,
        all_ready: Notify,
        ready: AtomicU64,
    }

    let (rounds, crowd, pact) = (me.rounds(), me.crowd(), Pact::default());
    let sea = Arc::new(Sea::default());
    let mut actors = me.cast_many("swimmer", crowd, |mut me, _| {
        let sea = sea.clone();
        pact.bind(async move {
            let Sea { wave, all_ready, ready } = &*sea;
            for round in 1..=rounds {
                let mut next = pin!(wave.notified());
                if ready.fetch_add(1, AcqRel) + 1 == round * crowd {
                    all_ready.notify_one();
                }
                me.digress().await;
                wait!(me, next.as_mut());
                assert!(ready.load(Relaxed) >= round * crowd, "released before the wave");
            }
            rounds
        })
    });
    actors.push(me.cast("moon", |mut me| {
        pact.bind(async move {
            for _ in 0..rounds {
                wait!(me, sea.all_ready.notified());
                me.digress().await;
                sea.wave.notify_waiters();
            }
            0
        })
    }));
    let ridden = me.join_all(actors).await;
    me.note(format_args!("rode {ridden:?}"));
}

pub async fn barrier(mut me: Actor) {
    let (rounds, crowd, pact) = (me.rounds(), me.crowd(), Pact::default());
    let meeting = Arc::new((Barrier::new(crowd as usize), AtomicU64::new(0)));
    let members = me.cast_many("member", crowd, |mut me, _| {
        let meeting = meeting.clone();
        pact.bind(async move {
            let (barrier, arrivals) = &*meeting;
            let mut led = 0;
            for round in 1..=rounds {
                me.digress().await;
                arrivals.fetch_add(1, Relaxed);
                led += u64::from(barrier.wait().await.is_leader());
                assert!(arrivals.load(Relaxed) >= round * crowd, "released before all had come");
            }
            led
        })
    });
    let leaders = me.join_all(members).await;
    assert!(leaders.is_none_or(|leaders| leaders == rounds));
    me.note(format_args!("had {leaders:?} leaders"));
}

/// Initialisers fail, die and are cancelled, and one value wins.
pub async fn once(mut me: Actor) {
    let (crowd, pact) = (me.crowd() + 1, Pact::default());
    let cells = Arc::new((OnceCell::new(), SetOnce::new()));
    let mut actors = me.cast_many("rival", crowd, |mut me, index| {
        let cells = cells.clone();
        pact.bind(async move {
            let (cell, announcement) = &*cells;
            let winner = loop {
                let (patience, fails) = (me.patience(), me.whim.bool());
                let attempt = cell.get_or_try_init(|| async {
                    me.pause().await;
                    if fails { Err(()) } else { Ok(Tracked::new(index)) }
                });
                if let Some(Ok(winner)) = patience.attempt(attempt).await {
                    break winner.get();
                }
            };
            let announced = announcement.set(Tracked::new(winner)).is_ok();
            assert_eq!(wait!(me, announcement.wait()).get(), winner);
            u64::from(announced)
        })
    });
    actors.push(me.cast("listener", |mut me| {
        pact.bind(async move {
            let winner = wait!(me, cells.1.wait()).get();
            assert_eq!(cells.0.get().map(Tracked::get), Some(winner));
            0
        })
    }));
    let announcements = me.join_all(actors).await;
    assert!(announcements.is_none_or(|announcements| announcements == 1));
    me.note(format_args!("announced {announcements:?}"));
}
