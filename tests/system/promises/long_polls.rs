//! No poll grows long by accident: a task that has spent its budget is rationed by time until it
//! waits, and a timer that is due at its first poll makes a long poll yield.

use std::pin::pin;
use std::time::Duration;

use rt::task::coop::{consume_budget, has_budget_remaining};
use rt::task::yield_now;
use rt::time::{Instant, sleep, sleep_until};

use super::harness::*;
use crate::probes::{BUDGET, poll_once, renew_budget};

/// Spends the budget on operations that take `micros` each, yields as it must, and counts them.
pub async fn spend_budget(micros: u64) -> usize {
    let mut spent = 0;
    while has_budget_remaining() {
        consume_budget().await;
        (micros > 0).then(|| work(micros));
        spent += 1;
    }
    yield_now().await;
    spent
}

#[test]
fn after_spending_its_budget_a_future_gets_what_fits_in_a_slice() {
    for venue in Venue::all() {
        let polls = venue.run(|_| async {
            [spend_budget(0).await, spend_budget(100).await, spend_budget(100).await]
        });
        assert_eq!(polls, [BUDGET, 2, 2], "{venue:?}");
    }
}

#[test]
fn a_yield_does_not_end_the_rationing() {
    let polls = |venue: Venue| {
        venue.run(|_| async {
            spend_budget(0).await;
            yield_now().await;
            spend_budget(100).await
        })
    };
    let unrationed = Vec::from_iter(Venue::all().filter(|&venue| polls(venue) != 2));
    assert!(unrationed.is_empty(), "{unrationed:?}");
}

#[test]
fn a_wait_ends_the_rationing() {
    for venue in Venue::serial().filter(|it| it.0 == 0 || matches!(it.1, Place::Task)) {
        let spent = venue.run(|_| async {
            spend_budget(0).await;
            renew_budget().await;
            spend_budget(10).await
        });
        assert_eq!(spent, BUDGET, "{venue:?}");
    }
}

#[test]
fn a_timer_that_is_due_at_its_first_poll_makes_a_long_poll_yield_once() {
    for venue in Venue::all() {
        venue.run(|_| async move {
            let mut timer = pin!(sleep_until(Instant::now()));
            work(500);
            assert!(poll_once(timer.as_mut()).await.is_pending(), "{venue:?}");
            assert!(poll_once(timer).await.is_ready(), "{venue:?}");
        });
    }
}

#[test]
fn a_timer_that_is_due_at_its_first_poll_is_ready_in_a_short_poll() {
    for venue in Venue::all() {
        at_most(0, venue, || {
            venue.run(|_| async {
                sleep(Duration::from_micros(100)).await;
                yield_now().await;
                poll_once(pin!(rt::time::sleep_until(rt::time::Instant::now())))
                    .await
                    .is_pending()
                    .into()
            })
        });
    }
}

#[test]
fn an_interval_that_is_behind_catches_up_as_an_event_and_not_as_a_yielder() {
    for venue in [Venue(0, Place::BlockOn), Venue(0, Place::LocalTask), Venue(1, Place::Task)] {
        at_most(30, (venue, "steps of yielders beside 30 rounds"), || {
            venue.run(|place| async move {
                let steps = Counter::default();
                (0..4).for_each(|_| drop(place.spawn(work_and_yield(300, steps.clone()))));
                let (start, before) = (Instant::now(), steps.get());
                for _ in 0..30 {
                    work(300);
                    sleep_until(start).await;
                }
                steps.get() - before
            })
        });
    }
}

#[test]
fn an_interval_that_is_behind_gets_time_beside_other_timers_and_not_one_round_for_all_of_theirs() {
    for venue in [Venue(0, Place::BlockOn), Venue(0, Place::LocalTask), Venue(1, Place::Task)] {
        at_most(60, (venue, "ticks of 10 others beside 30 rounds"), || {
            venue.run(|place| async move {
                let ticks = Counter::default();
                for ticks in std::iter::repeat_n(ticks.clone(), 10) {
                    place.spawn(async move {
                        loop {
                            sleep(Duration::from_micros(500)).await;
                            work(300);
                            ticks.bump();
                        }
                    });
                }
                let start = Instant::now();
                for _ in 0..30 {
                    work(300);
                    sleep_until(start).await;
                }
                ticks.get()
            })
        });
    }
}
