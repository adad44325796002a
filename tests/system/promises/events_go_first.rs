//! A task that a socket, a timer or another thread wakes runs before bulk work, however long the
//! backlog. So do the tasks that it wakes or spawns, for a slice.

use std::sync::Arc;
use std::time::Duration;

use rt::task::yield_now;
use rt::time::{Instant, sleep_until};

use super::harness::*;

fn spawn_backlog(place: Place, event: &Arc<Event>) {
    for event in std::iter::repeat_n(Arc::clone(event), 1000) {
        place.spawn(async move { event.step(200) });
    }
}

#[test]
fn an_event_waits_for_a_few_jobs_of_a_long_backlog() {
    for venue in Venue::all() {
        for source in SOURCES {
            at_most(5 * venue.threads(), (venue, source), || {
                venue.run(|place| async move {
                    let (event, wait) = Event::new(source).await;
                    spawn_backlog(place, &event);
                    wait.await;
                    event.steps_since()
                })
            });
        }
    }
}

#[test]
fn what_an_event_spawns_or_wakes_goes_before_the_backlog_too() {
    for venue in Venue::serial().chain([Venue(4, Place::Task)]) {
        for source in SOURCES {
            at_most(5 * venue.threads(), (venue, source), || {
                venue.run(|place| async move {
                    let (event, wait) = Event::new(source).await;
                    let ((wake, woken), seen) = (rt::sync::oneshot::channel(), Arc::clone(&event));
                    let waiter =
                        place.spawn(async move { woken.await.map(|()| seen.steps_since()) });
                    spawn_backlog(place, &event);
                    wait.await;
                    place.spawn(async { wake.send(()) });
                    waiter.await.unwrap().unwrap()
                })
            });
        }
    }
}

#[test]
fn an_event_waits_for_a_few_long_steps_of_a_task_whose_polls_were_quick_until_now() {
    for venue in Venue::serial() {
        for source in [Source::Socket, Source::Thread] {
            at_most(5, (venue, source), || {
                venue.run(|place| async move {
                    let (event, wait) = Event::new(source).await;
                    let steps = Arc::clone(&event);
                    place.spawn(async move {
                        for _ in 0..10_000 {
                            yield_now().await;
                        }
                        loop {
                            steps.step(2000);
                            yield_now().await;
                        }
                    });
                    wait.await;
                    event.steps_since()
                })
            });
        }
    }
}

#[test]
fn an_event_waits_for_a_few_rounds_of_an_interval_that_is_always_behind() {
    for venue in Venue::serial() {
        for source in SOURCES {
            at_most(5, (venue, source), || {
                venue.run(|place| async move {
                    let (event, wait) = Event::new(source).await;
                    let rounds = Arc::clone(&event);
                    place.spawn(async move {
                        let mut interval = rt::time::interval(Duration::from_micros(500));
                        loop {
                            interval.tick().await;
                            rounds.step(700);
                        }
                    });
                    wait.await;
                    event.steps_since()
                })
            });
        }
    }
}

#[test]
fn a_sets_events_do_not_each_wait_for_its_runtimes_yielders() {
    at_most(60, "steps of yielders beside 20 events", || {
        Venue(0, Place::RunUntil).run(|place| async move {
            let (steps, due) = (Counter::default(), Instant::now() + Duration::from_millis(20));
            let events = Vec::from_iter((0..20).map(|_| {
                let steps = steps.clone();
                place.spawn(async move { (sleep_until(due).await, work(30), steps.get()).2 })
            }));
            (0..50).for_each(|_| _ = rt::spawn(work_and_yield(10, steps.clone())));
            let seen = futures::future::try_join_all(events).await.unwrap();
            seen.iter().max().unwrap() - seen.iter().min().unwrap()
        })
    });
}

#[test]
fn a_sets_events_do_not_each_take_turns_with_its_runtimes() {
    at_most(3, "events of the runtime's among 10 of the set's", || {
        Venue(0, Place::RunUntil).run(|place| async move {
            let (ticks, due) = (Counter::default(), Instant::now() + Duration::from_millis(20));
            let events = Vec::from_iter((0..10).map(|_| {
                let ticks = ticks.clone();
                place.spawn(async move { (sleep_until(due).await, work(1), ticks.get()).2 })
            }));
            for ticks in std::iter::repeat_n(ticks, 4) {
                rt::spawn(async move {
                    loop {
                        rt::time::sleep(Duration::from_micros(140)).await;
                        work(1);
                        ticks.bump();
                    }
                });
            }
            let seen = futures::future::try_join_all(events).await.unwrap();
            seen.iter().max().unwrap() - seen.iter().min().unwrap()
        })
    });
}
