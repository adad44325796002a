//! A task that a socket, a timer or another thread wakes runs before bulk work, however long the
//! backlog. So do the tasks that it wakes or spawns, for a slice.

use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use rt::io::AsyncReadExt;
use rt::sync::oneshot;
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
                    let ((wake, woken), seen) = (oneshot::channel(), Arc::clone(&event));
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

/// Those in which the test's future is one of a worker's own tasks.
const ON_A_WORKER: [Venue; 3] =
    [Venue(0, Place::BlockOn), Venue(0, Place::Task), Venue(1, Place::Task)];

#[test]
fn a_wake_from_a_thread_waits_for_a_few_of_a_crowd_of_timers() {
    for venue in ON_A_WORKER {
        at_most(10, venue, || {
            venue.run(|place| async move {
                let (event, wait) = Event::new(Source::Thread).await;
                let due = Instant::now() + Duration::from_millis(10);
                for event in std::iter::repeat_n(Arc::clone(&event), 100) {
                    place.spawn(async move { (sleep_until(due).await, event.step(200)) });
                }
                wait.await;
                event.steps_since()
            })
        });
    }
}

#[test]
fn a_socket_or_a_timer_waits_for_a_few_of_a_crowd_of_wakes_from_a_thread() {
    for venue in ON_A_WORKER {
        for source in [Source::Socket, Source::Timer] {
            at_most(10, (venue, source), || {
                venue.run(|place| async move {
                    let (event, wait) = Event::new(source).await;
                    let wakes = Vec::from_iter((0..200).map(|_| {
                        let ((wake, woken), event) = (oneshot::channel::<()>(), Arc::clone(&event));
                        place.spawn(async move { (woken.await, event.step(200)) });
                        wake
                    }));
                    sleep_until(Instant::now() + Duration::from_millis(2)).await;
                    std::thread::spawn(|| drop(wakes)).join().unwrap();
                    wait.await;
                    event.steps_since()
                })
            });
        }
    }
}

#[test]
fn a_socket_that_keeps_spending_its_budget_shares_time_with_a_backlog_as_an_event() {
    for venue in Venue::serial() {
        // The first time that it runs out, it waits for 64. A yielder would do so for each slice.
        at_most(0, (venue, "jobs short of 80, or over 160"), || {
            let jobs = venue.run(|place| async move {
                let (mut socket, mut ran) = (socket_with(128 + 120), None);
                while socket.read_u8().await.is_ok() {
                    ran.get_or_insert_with(|| backlog(place, 200, 200));
                    work(200);
                }
                ran.unwrap().get()
            });
            jobs.abs_diff(jobs.clamp(80, 160))
        });
    }
}

#[test]
fn a_connection_that_is_behind_stays_an_event_while_it_spawns_a_task_for_each_request() {
    for venue in Venue::serial() {
        at_most(30, (venue, "jobs beside 30 requests"), || {
            venue.run(|place| async move {
                let (mut socket, ran) = (socket_with(30), backlog(place, 1000, 200));
                sleep_until(Instant::now() + Duration::from_millis(10)).await;
                let before = ran.get();
                while socket.read_u8().await.is_ok() {
                    place.spawn(async { work(200) }).await.unwrap();
                }
                ran.get() - before
            })
        });
    }
}

#[test]
fn an_event_waits_for_a_few_reads_of_many_sockets_that_are_always_ready() {
    for venue in Venue::serial() {
        for source in SOURCES {
            at_most(20, (venue, source), || {
                venue.run(|place| async move {
                    let (events, started) =
                        (Arc::new(OnceLock::<Arc<Event>>::new()), Counter::default());
                    for (events, started) in
                        std::iter::repeat_n((Arc::clone(&events), started.clone()), 30)
                    {
                        place.spawn(async move {
                            let mut socket = socket_with(50_000);
                            for read in 0.. {
                                socket.read_u8().await.unwrap();
                                (read == 400).then(|| started.bump());
                                events.get().into_iter().for_each(|event| event.step(100));
                            }
                        });
                    }
                    while started.get() < 30 {
                        yield_now().await;
                    }
                    let (event, wait) = Event::new(source).await;
                    events.get_or_init(|| Arc::clone(&event));
                    wait.await;
                    event.steps_since()
                })
            });
        }
    }
}

#[test]
fn what_run_until_spawns_goes_first_even_if_it_finds_its_event_before_the_wake_comes() {
    at_most(5, "no wake", || {
        Venue(1, Place::RunUntil).run(|place| async move {
            let ran = backlog(place, 1000, 200);
            let has_happened = |_: &mut Context<'_>| match ran.get() {
                ..10 => Poll::Pending,
                jobs => Poll::Ready(jobs),
            };
            let before = poll_fn(has_happened).await;
            place.spawn(async move { ran.get() - before }).await.unwrap()
        })
    });
}
