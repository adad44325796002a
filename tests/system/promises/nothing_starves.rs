//! Events, bulk work and yielders each get a fifth of a worker that they all want, and a consumer that
//! is cheaper than its producers keeps up with them.

use std::time::{Duration, Instant};

use rt::sync::mpsc;
use rt::task::yield_now;
use rt::time::sleep;

use super::harness::*;

/// It spins, as sleeps this short are not of equal length.
fn step(steps: &Counter) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(50) {}
    steps.bump();
}

/// A job that spawns its successor.
fn bulk(place: Place, steps: Counter) {
    place.spawn(async move { (step(&steps), bulk(place, steps)).0 });
}

/// Each kind has steps of the same length. A sixth of them leaves room for the cost of the polls.
fn each_kind_gets_its_share(queued_jobs: usize) {
    for venue in Venue::serial().filter(|it| matches!(it.1, Place::Task | Place::LocalTask)) {
        at_most(0, (venue, "thousandths short of a sixth"), || {
            venue.run(|place| async move {
                let kinds = [(); 3].map(|()| Counter::default());
                for steps in std::iter::repeat_n(kinds[0].clone(), 32) {
                    place.spawn(async move {
                        loop {
                            sleep(Duration::from_micros(100)).await;
                            step(&steps);
                        }
                    });
                }
                for steps in std::iter::repeat_n(kinds[1].clone(), 64) {
                    place.spawn(async move {
                        loop {
                            yield_now().await;
                            step(&steps);
                        }
                    });
                }
                (0..queued_jobs).for_each(|_| bulk(place, kinds[2].clone()));
                while kinds.iter().map(Counter::get).sum::<usize>() < 2000 {
                    sleep(Duration::from_millis(5)).await;
                }
                let steps = kinds.map(|steps| steps.get());
                println!("{venue:?}: steps of events, yielders and bulk work: {steps:?}");
                166_usize.saturating_sub(
                    1000 * steps.iter().min().unwrap() / steps.iter().sum::<usize>(),
                )
            })
        });
    }
}

#[test]
fn events_yielders_and_a_short_queue_of_bulk_work_each_get_their_share() {
    each_kind_gets_its_share(2);
}

#[test]
fn events_yielders_and_a_long_queue_of_bulk_work_each_get_their_share() {
    each_kind_gets_its_share(200);
}

#[test]
fn a_task_that_sleeps_and_yields_finishes_beside_a_queue_that_only_grows() {
    /// It only bounds a failure.
    const JOBS: usize = 10_000;
    fn multiply(place: Place, ran: Counter) {
        place.spawn(async move {
            work(20);
            if ran.bump() < JOBS {
                multiply(place, ran.clone());
                multiply(place, ran);
            }
        });
    }
    let jobs_meanwhile = |venue: Venue| {
        let ran = Counter::default();
        let jobs = ran.clone();
        venue.run(|place| async move {
            multiply(place, jobs);
            for _ in 0..5 {
                sleep(Duration::from_micros(100)).await;
                yield_now().await;
            }
        });
        ran.get()
    };
    Venue::all().for_each(|venue| at_most(JOBS - 1, venue, || jobs_meanwhile(venue)));
}

/// The longest backlog of a logger, to which `tasks` each send a `batch` of lines and yield, for so
/// many `rounds`.
fn longest_backlog<T: Send + 'static>(
    venue: Venue,
    (tasks, rounds, batch): (usize, usize, usize),
    line: fn() -> T,
) -> usize {
    venue.run(|place| async move {
        let (log, mut lines) = mpsc::unbounded_channel();
        for log in std::iter::repeat_n(log, tasks) {
            place.spawn(async move {
                for _ in 0..rounds {
                    (0..batch).for_each(|_| log.send(line()).unwrap());
                    yield_now().await;
                }
            });
        }
        let mut longest = 0;
        while lines.recv().await.is_some() {
            longest = longest.max(lines.len());
        }
        longest
    })
}

#[test]
fn a_logger_keeps_up_with_a_thousand_tasks_that_send_between_yields() {
    for venue in Venue::serial() {
        at_most(4000, (venue, "the longest backlog, of 20,000"), || {
            longest_backlog(venue, (1000, 20, 1), || ())
        });
    }
}

#[test]
fn a_logger_keeps_up_with_tasks_that_each_send_many_lines_between_yields() {
    const ROUNDS: usize = 100;
    for (venue, tasks) in Venue::serial().flat_map(|venue| [(venue, 20), (venue, 300)]) {
        // The logger does less for a line than its sender.
        let line = || (0..4).map(|n| std::hint::black_box(n).to_string().len()).sum::<usize>();
        at_most(tasks * 10 * ROUNDS / 8, (venue, tasks, "the longest backlog"), || {
            longest_backlog(venue, (tasks, ROUNDS, 10), line)
        });
    }
}

#[test]
fn pausing_time_does_not_prolong_an_events_slice() {
    /// It only bounds a failure.
    const LINKS: usize = 100_000;
    fn chain(links: Counter) {
        rt::spawn(async move {
            match links.bump() {
                1 => rt::time::pause(),
                LINKS => return,
                _ => {}
            }
            chain(links);
        });
    }
    // The real clock must be far ahead of the counted one, which starts at zero.
    let links = Venue(0, Place::BlockOn).run(|_| async {
        sleep(Duration::from_millis(200)).await;
        work(100);
        let links = Counter::default();
        chain(links.clone());
        yield_now().await;
        links.get()
    });
    assert!(links < LINKS / 10, "{links}");
}

#[test]
fn a_task_that_spends_its_budget_gets_time_and_not_one_slice_for_each_long_step_of_a_yielder() {
    for venue in [Venue(0, Place::Task), Venue(0, Place::LocalTask), Venue(1, Place::Task)] {
        at_most(25, (venue, "steps of 5 ms beside 100 operations"), || {
            venue.run(|place| async move {
                let steps = Counter::default();
                place.spawn(work_and_yield(5000, steps.clone()));
                // The first steps show that they are long.
                while steps.get() < 8 {
                    rt::task::coop::consume_budget().await;
                }
                for _ in 0..100 {
                    work(50);
                    rt::task::coop::consume_budget().await;
                }
                steps.get() - 8
            })
        });
    }
}
