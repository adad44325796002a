//! Turns at tasks and timers, which each player has to itself.

use std::pin::Pin;
use std::time::Duration;

use fastrand::Rng;
use tokio::task::{AbortHandle, JoinError, JoinSet};
use tokio::time::{Instant, Interval, MissedTickBehavior, Sleep, interval, sleep, timeout};

use super::{Hand, MILLISECOND, ROUND, calls, deal, pick};
use crate::actor::die;
use crate::checks::ledger::Tracked;

#[derive(Default)]
struct Parent {
    set: JoinSet<Tracked>,
    aborts: Vec<AbortHandle>,
    spawned: u32,
}

pub fn join_set(_: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    deal(players, |_| Parent::default())
}

impl Parent {
    /// Each task ends at a different point in its parent's slot.
    fn spawn(&mut self, rng: &mut Rng) -> u32 {
        self.spawned += 1;
        let delay = ROUND * rng.u32(..8) + MILLISECOND * self.spawned;
        let (output, panics) = (Tracked::new(self.spawned.into()), rng.u8(..6) == 0);
        self.aborts.push(self.set.spawn(async move {
            sleep(delay).await;
            if panics { die() } else { output }
        }));
        self.spawned
    }
}

fn end(result: Result<Tracked, JoinError>) -> Result<u64, &'static str> {
    let cause = |error: JoinError| if error.is_panic() { "panicked" } else { "cancelled" };
    result.map(|output| output.get()).map_err(cause)
}

calls!(Parent, |me, rng| {
    12 => me.spawn(&mut rng),
    6 => me.set.join_next().await.map(end),
    2 => me.set.try_join_next().map(end),
    3 => pick(&mut rng, &mut me.aborts).map(|task| (task.is_finished(), task.abort())),
    1 => me.set.len(),
    1 => me.set.shutdown().await,
});

struct Sleeper {
    start: Instant,
    sleep: Pin<Box<Sleep>>,
    ticks: Interval,
}

pub fn timers(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    deal(players, |_| {
        use MissedTickBehavior::*;
        let mut ticks = interval(time(rng));
        ticks.set_missed_tick_behavior(rng.choice([Burst, Delay, Skip]).unwrap());
        Sleeper { start: Instant::now(), sleep: Box::pin(sleep(time(rng))), ticks }
    })
}

/// In tens of milliseconds, so that it never ends just as a player gives up.
fn time(rng: &mut Rng) -> Duration {
    MILLISECOND * 10 * rng.u32(1..400)
}

calls!(Sleeper, |me, rng| {
    4 => me.sleep.as_mut().await,
    3 => me.sleep.as_mut().reset(Instant::now() + time(&mut rng)),
    1 => me.sleep.as_mut().reset(me.start),
    1 => me.sleep.deadline() - me.start,
    2 => timeout(time(&mut rng), me.sleep.as_mut()).await.is_ok(),
    6 => me.ticks.tick().await - me.start,
    1 => me.ticks.reset(),
    1 => me.ticks.reset_immediately(),
    1 => me.ticks.reset_after(time(&mut rng)),
});
