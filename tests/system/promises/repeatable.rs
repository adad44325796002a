//! On `current_thread`, tasks that were spawned or woken by tasks keep their order. Under a seed or a
//! paused clock, nothing depends on real time.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::try_join_all;
use rt::runtime::{Builder, Runtime};
use rt::sync::oneshot;
use rt::task::yield_now;
use rt::time::sleep;

use super::harness::*;
use super::long_polls::spend_budget;
use crate::probes::{BUDGET, poll_once};

fn paused() -> Runtime {
    Builder::new_current_thread().start_paused(true).build().unwrap()
}

fn seeded(seed: u64) -> Runtime {
    Builder::new_current_thread().seed(seed).build().unwrap()
}

#[test]
fn tasks_that_tasks_spawn_or_wake_keep_their_order_however_long_they_take() {
    const TASKS: usize = 600;
    for place in PLACES {
        for after_an_event in [false, true] {
            Venue(0, place).run(|place| async move {
                let pause = async || {
                    if after_an_event {
                        sleep(Duration::from_millis(1)).await;
                    }
                };
                let (started, woken) = (Counter::default(), Counter::default());
                let spawn = |number: usize| {
                    let (started, woken) = (started.clone(), woken.clone());
                    let (wake, wait) = oneshot::channel();
                    let task = place.spawn(async move {
                        let first = started.bump();
                        wait.await.unwrap();
                        number.is_multiple_of(50).then(|| work(200));
                        assert_eq!([first, woken.bump()], [number; 2], "{place:?}");
                    });
                    (wake, task)
                };
                pause().await;
                let (wakes, tasks): (Vec<_>, Vec<_>) = (1..=TASKS).map(spawn).unzip();
                while started.get() < TASKS {
                    yield_now().await;
                }
                pause().await;
                wakes.into_iter().for_each(|wake| wake.send(()).unwrap());
                try_join_all(tasks).await.unwrap();
            });
        }
    }
}

/// The order of the steps of a mixed load, of which every `slow`th takes longer than a slice.
fn schedule(runtime: &Runtime, place: Place, with_timers: bool, slow: usize) -> Vec<usize> {
    place.run(runtime, async move {
        let log = Arc::new(Mutex::new(Vec::new()));
        let task = |number: usize| {
            let log = Arc::clone(&log);
            place.spawn(async move {
                for round in 0..4 {
                    match (number + round) % 4 {
                        0 => _ = spend_budget(0).await,
                        1 => place.spawn(async {}).await.unwrap(),
                        2 if with_timers => sleep(Duration::from_millis(number as u64 % 3)).await,
                        _ => yield_now().await,
                    }
                    let mut log = log.lock().unwrap();
                    log.push(number);
                    log.len().is_multiple_of(slow).then(|| work(200));
                }
            })
        };
        try_join_all((0..150).map(task)).await.unwrap();
        log.lock().unwrap().clone()
    })
}

#[test]
fn under_a_paused_clock_the_schedule_does_not_depend_on_how_long_polls_take() {
    for place in PLACES {
        let [quick, slow] = [usize::MAX, 17].map(|slow| schedule(&paused(), place, true, slow));
        assert!(quick == slow, "{place:?}");
    }
}

#[test]
fn under_a_seed_the_schedule_does_not_depend_on_how_long_polls_take() {
    for (place, seed) in PLACES.into_iter().zip(1..) {
        let [quick, slow] =
            [usize::MAX, 17].map(|slow| schedule(&seeded(seed), place, false, slow));
        assert!(quick == slow, "{place:?}");
    }
}

#[test]
fn under_a_seed_or_a_paused_clock_a_long_poll_keeps_its_budget_and_its_due_timers() {
    for place in PLACES {
        for runtime in [paused(), seeded(1)] {
            place.run(&runtime, async move {
                work(500);
                assert!(
                    poll_once(pin!(rt::time::sleep_until(rt::time::Instant::now())))
                        .await
                        .is_ready(),
                    "{place:?}"
                );
                spend_budget(0).await;
                assert_eq!(spend_budget(10).await, BUDGET, "{place:?}");
            });
        }
    }
}
