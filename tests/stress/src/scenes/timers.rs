//! A timer fires, and never early, wherever it was made and however it was moved.

use std::future::pending;
use std::time::Duration;

use futures::future::{join_all, poll_immediate};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until, timeout};

use crate::actor::{Actor, wait};

const HOUR: Duration = Duration::from_secs(3600);

pub async fn deadlines(mut me: Actor) {
    let (rounds, crowd) = (me.rounds(), me.crowd());
    let mut sleepers = Vec::new();
    for _ in 0..crowd {
        // Started here, and then reset and awaited by another actor, perhaps of another runtime.
        let mut timer = Box::pin(sleep(HOUR));
        assert!(poll_immediate(&mut timer).await.is_none());
        sleepers.push(me.cast("sleeper", |mut me| async move {
            for _ in 0..rounds.min(4) {
                let deadline = Instant::now() + me.moment();
                timer.as_mut().reset(deadline);
                me.digress().await;
                if me.whim.bool() {
                    _ = poll_immediate(&mut timer).await;
                    timer.as_mut().reset(deadline + me.moment());
                }
                wait!(me, &mut timer);
                assert!(Instant::now() >= timer.deadline(), "a timer fired early");
                something_else(&mut me, rounds).await;
            }
            1
        }));
    }
    let woken = me.join_all(sleepers).await;
    me.note(format_args!("woke {woken:?}"));
}

async fn something_else(me: &mut Actor, rounds: u64) {
    let (start, moment) = (Instant::now(), me.moment());
    match me.whim.u8(..4) {
        0 => {
            timeout(moment, pending::<()>()).await.unwrap_err();
            assert!(start.elapsed() >= moment, "a timeout fired early");
        }
        1 => timeout(HOUR, sleep(moment)).await.unwrap(),
        2 => {
            use MissedTickBehavior::*;
            let mut ticks = interval(moment + Duration::from_micros(1));
            ticks.set_missed_tick_behavior(me.whim.choice([Burst, Delay, Skip]).unwrap());
            for _ in 0..3 {
                assert!(wait!(me, ticks.tick()) <= Instant::now(), "a tick came early");
                me.pause().await;
            }
        }
        _ => {
            let deadlines = (0..rounds).map(|_| start + me.moment() * 2);
            join_all(deadlines.map(|deadline| async move {
                sleep_until(deadline).await;
                assert!(Instant::now() >= deadline, "one of many timers fired early");
            }))
            .await;
        }
    }
}
