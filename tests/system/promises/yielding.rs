//! A task that yields or spends its budget runs again after those that were ready then, or 64 of a
//! long queue, and after a look at events. The others then get time, and not one poll each.

use std::io::Write;

use rt::io::AsyncReadExt;
use rt::sync::{mpsc, oneshot};
use rt::task::coop::{consume_budget, has_budget_remaining};
use rt::task::yield_now;

use super::harness::*;
use crate::probes::{BUDGET, blocking_pair, register, renew_budget};

/// How many of the tasks that were `queued` run before one that gave way runs again.
fn passed_by(venue: Venue, queued: usize, by_budget: bool) -> usize {
    venue.run(|place| async move {
        let ran = backlog(place, queued, 20);
        if by_budget {
            while has_budget_remaining() {
                consume_budget().await;
            }
            consume_budget().await;
        } else {
            yield_now().await;
        }
        ran.get()
    })
}

#[test]
fn a_yield_waits_for_all_of_a_short_queue_and_for_64_but_not_all_of_a_long_one() {
    for venue in Venue::serial() {
        for by_budget in [false, true] {
            for queued in [1, 10, 64] {
                assert_eq!(passed_by(venue, queued, by_budget), queued, "{venue:?} {by_budget}");
            }
            let passed = passed_by(venue, 2000, by_budget);
            assert!((64..500).contains(&passed), "{venue:?} {by_budget}: {passed}");
        }
    }
}

#[test]
fn a_yield_with_nothing_else_to_run_looks_at_sockets() {
    let misses = |venue: Venue| {
        venue.run(|_| async move {
            let (ours, mut peer) = blocking_pair();
            let (ours, mut misses) = (register(ours), 0);
            for _ in 0..100 {
                assert!(ours.try_read(&mut [0]).is_err());
                peer.write_all(&[1]).unwrap();
                yield_now().await;
                while ours.try_read(&mut [0]).is_err() {
                    misses += 1;
                    ours.readable().await.unwrap();
                }
            }
            misses
        })
    };
    let venues = PLACES.map(|place| Venue(0, place)).into_iter().chain([Venue(1, Place::Task)]);
    let missed = Vec::from_iter(venues.map(|it| (it, misses(it))).filter(|it| it.1 > 0));
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn two_hundred_calls_to_an_actor_wait_for_few_steps_of_tasks_that_compute_and_yield() {
    for venue in Venue::serial().chain([Venue(2, Place::Task), Venue(4, Place::Task)]) {
        at_most(25 * venue.threads(), venue, || {
            venue.run(|place| async move {
                let (steps, (actor, mut calls)) = (Counter::default(), mpsc::unbounded_channel());
                for _ in 0..venue.threads() {
                    place.spawn(work_and_yield(1000, steps.clone()));
                }
                place.spawn(async move {
                    while let Some(reply) = calls.recv().await {
                        oneshot::Sender::send(reply, ()).unwrap();
                    }
                });
                rt::time::sleep(std::time::Duration::from_millis(5)).await;
                let before = steps.get();
                for _ in 0..200 {
                    let (reply, replied) = oneshot::channel();
                    actor.send(reply).unwrap();
                    replied.await.unwrap();
                }
                steps.get() - before
            })
        });
    }
}

#[test]
fn a_sockets_task_that_first_spends_its_budget_gives_way_like_any_other() {
    for venue in Venue::serial() {
        at_most(0, (venue, "ready tasks that it passed"), || {
            venue.run(|place| async move {
                let mut socket = socket_with(1000);
                socket.readable().await.unwrap();
                renew_budget().await;
                let ran = backlog(place, 50, 20);
                for _ in 0..=BUDGET {
                    socket.read_u8().await.unwrap();
                }
                50 - ran.get()
            })
        });
    }
}
