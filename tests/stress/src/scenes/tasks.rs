//! Each task and job ends once, and its handle says how.

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{hint, thread};

use fastrand::Rng;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::task::{self, JoinError, JoinSet, spawn_blocking, yield_now};

use crate::actor::{Actor, Planned, die, wait};
use crate::checks::ledger::Tracked;
use crate::checks::watchdog;

tokio::task_local! {
    static NUMBER: Tracked;
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Returns,
    Panics,
    /// Waits until it is aborted.
    Aborted,
    /// Likewise, and then its destructor panics.
    Explodes,
    /// Returns while it is being aborted.
    Races,
}

/// A value whose destructor may panic.
struct Mine {
    value: Tracked,
    armed: bool,
}

impl Drop for Mine {
    fn drop(&mut self) {
        if self.armed && !thread::panicking() {
            die();
        }
    }
}

pub async fn join_set(mut me: Actor) {
    use Fate::*;

    let (mut set, mut fates) = (JoinSet::new(), HashMap::new());
    for number in 0..me.rounds() {
        me.digress().await;
        let wild = me.dares();
        let choices = [Returns, Returns, Returns, Panics, Aborted, Explodes, Races];
        let fate = choices[me.plot.usize(..if wild { 7 } else { 5 })];
        // Of several sizes, as the runtime keeps freed tasks by size.
        let abort = match me.whim.u8(..4) {
            0 => set.spawn(meet::<300>(fate, number, wild)),
            1 => set.spawn(meet::<5000>(fate, number, wild)),
            _ => set.spawn(meet::<0>(fate, number, wild)),
        };
        assert!(fates.insert(abort.id(), (fate, number)).is_none(), "an id is used twice");
        match fate {
            Aborted | Explodes | Races if number < 20 => me.abort_soon(abort),
            Aborted | Explodes | Races => abort.abort(),
            Returns | Panics => {}
        }
    }
    let leaves = if me.dares() { me.plot.usize(..=fates.len()) } else { 0 };
    let mut ends = Vec::new();
    while set.len() > leaves {
        me.pause().await;
        let result = wait!(me, set.join_next_with_id()).unwrap();
        let id = result.as_ref().map_or_else(JoinError::id, |(id, _)| *id);
        let (fate, number) = fates.remove(&id).expect("a task is joined twice");
        let end = match result {
            Ok((_, mut output)) => {
                output.armed = false;
                assert_eq!(output.value.get(), number);
                Returns
            }
            Err(error) if error.is_cancelled() => Aborted,
            Err(error) => error.into_panic().downcast::<Planned>().map(|_| Panics).unwrap(),
        };
        let allowed =
            matches!((fate, end), (Races, Returns | Aborted) | (Explodes, Panics | Aborted));
        let cut_short = end == Aborted && me.stage.is_shutting_down();
        assert!(end == fate || allowed || cut_short, "a task that {fate:?} ended as {end:?}");
        ends.push((number, end));
    }
    ends.sort_by_key(|&(number, _)| number);
    me.note(format_args!("{ends:?}"));
    match me.whim.u8(..3) {
        0 => set.detach_all(),
        _ => drop(set),
    }
}

async fn meet<const SIZE: usize>(fate: Fate, number: u64, armed: bool) -> Mine {
    let (ballast, id) = ([number as u8; SIZE], task::id());
    let mine = Mine { value: Tracked::new(number), armed: fate == Fate::Explodes };
    NUMBER
        .scope(Tracked::new(number), async {
            for _ in 0..number % 3 {
                yield_now().await;
            }
            assert_eq!((NUMBER.with(Tracked::get), task::id()), (number, id));
        })
        .await;
    assert!(*hint::black_box(&ballast) == [number as u8; SIZE]);
    match fate {
        Fate::Returns | Fate::Races => Mine { value: mine.value.clone(), armed },
        Fate::Panics => die(),
        Fate::Aborted | Fate::Explodes => pending().await,
    }
}

/// Small tasks that spawn more, for workers to steal.
pub async fn tree(mut me: Actor) {
    let size = me.rounds() * 4;
    let counted = branch(size, me.plot.fork()).await;
    match counted {
        Ok(counted) => assert_eq!(counted, size),
        Err(error) => assert!(error.is_cancelled() && me.stage.is_shutting_down()),
    }
    me.note(format_args!("counted {size}"));
}

fn branch(size: u64, mut rng: Rng) -> BoxFuture<'static, Result<u64, JoinError>> {
    let own = Tracked::new(1);
    async move {
        watchdog::progress();
        let (mut left, mut children) = (size - 1, FuturesUnordered::new());
        let most = rng.u64(1..=size);
        while left > 0 {
            let share = rng.u64(1..=left.min(most));
            children.push(tokio::spawn(branch(share, rng.fork())));
            left -= share;
        }
        let mut counted = own.get();
        while let Some(child) = children.next().await {
            counted += child??;
        }
        Ok(counted)
    }
    .boxed()
}

/// A job either runs to its end or never starts.
pub async fn jobs(mut me: Actor) {
    let (mut jobs, aborts) = (Vec::new(), me.dares());
    for number in 0..me.rounds().min(300) {
        me.digress().await;
        let (ran, value) = (Arc::new(AtomicBool::new(false)), Tracked::new(number));
        let (panics, nap) = (me.plot.u8(..8) == 0, (number < 8).then(|| me.moment()));
        let job = spawn_blocking({
            let ran = ran.clone();
            move || {
                assert!(!ran.swap(true, Relaxed));
                thread::sleep(nap.unwrap_or_default());
                if panics { die() } else { value }
            }
        });
        if aborts && me.whim.bool() {
            job.abort();
        }
        jobs.push((job, ran));
    }
    let mut sum = 0;
    for (mut job, ran) in jobs {
        let result = wait!(me, &mut job);
        let cancelled = result.as_ref().is_err_and(JoinError::is_cancelled);
        assert_eq!(ran.load(Relaxed), !cancelled);
        assert!(!cancelled || aborts || me.stage.is_shutting_down());
        sum += result.map_or(0, |value| value.get());
    }
    me.note(format_args!("summed {sum}"));
}
