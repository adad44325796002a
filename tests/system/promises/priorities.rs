//! Priorities: who inherits one, and what share each gets.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rt::runtime::{Builder, Handle, worker_index};
use rt::sync::oneshot;
use rt::task::Priority::{self, High, Low, Normal};
use rt::task::coop::{unconstrained, yield_if_due};
use rt::task::{JoinHandle, JoinSet, LocalSet, TaskTracker, priority, spawn_blocking, yield_now};

use super::harness::{
    Counter, Event, Place, SOURCES, Source, Venue, at_most, wait_until, work, work_and_yield,
};
use crate::probes::{current_thread, poll_once, workers};

const PAIRS: [(Priority, Priority); 3] = [(High, Normal), (High, Low), (Normal, Low)];

#[track_caller]
fn spawn_at<F: Future<Output: Send> + Send + 'static>(
    place: Place,
    priority: Priority,
    task: F,
) -> JoinHandle<F::Output> {
    let handle = Handle::current().with_priority(priority);
    let _entered = handle.enter();
    place.spawn(task)
}

fn venues() -> impl Iterator<Item = Venue> {
    Venue::serial().chain([Venue(2, Place::Task), Venue(16, Place::Task)])
}

/// Works in steps, and yields after each, until `steps` have reached `end`.
async fn work_until(end: usize, steps: Counter, each: impl Fn(usize)) {
    while steps.get() < end {
        work(100);
        each(steps.bump());
        yield_now().await;
    }
}

#[test]
fn a_lower_priority_gets_a_sixteenth_however_many_tasks_either_has() {
    for (venue, (higher, lower)) in venues().zip(PAIRS.into_iter().cycle()) {
        for (above, below) in [(2, 40), (40, 2)] {
            let steps = 600 * venue.threads();
            // How many thousandths of the steps the share is off by.
            at_most(25, (venue, higher, lower, above, below), || {
                let low_steps = venue.run(|place| async move {
                    let (high, low) = (Counter::default(), Counter::default());
                    for _ in 0..below * venue.threads() {
                        spawn_at(place, lower, work_and_yield(100, low.clone()));
                    }
                    let marks = Arc::new(Mutex::new(Vec::new()));
                    let tasks = Vec::from_iter((0..above * venue.threads()).map(|_| {
                        let (low, marks) = (low.clone(), marks.clone());
                        let mark = move |step| {
                            if step == steps / 2 || step == steps * 3 / 2 {
                                marks.lock().unwrap().push(low.get());
                            }
                        };
                        spawn_at(place, higher, work_until(steps * 3 / 2, high.clone(), mark))
                    }));
                    futures::future::try_join_all(tasks).await.unwrap();
                    let marks = marks.lock().unwrap();
                    marks[1] - marks[0]
                });
                (1000 * low_steps / (steps + low_steps)).abs_diff(62)
            });
        }
    }
}

#[test]
fn shares_hold_between_a_local_set_and_its_runtime() {
    for (local, other) in [(Low, Normal), (High, Normal), (Normal, High), (Normal, Low)] {
        at_most(3, (local, other), || {
            let (steps, low_steps) = (Counter::default(), Counter::default());
            let spawn = |place, own: Priority| {
                let low = (own == local.min(other)).then(|| low_steps.clone());
                spawn_at(
                    place,
                    own,
                    work_until(1000, steps.clone(), move |_| _ = low.as_ref().map(Counter::bump)),
                )
            };
            LocalSet::new().block_on(&current_thread(), async {
                let tasks = [(Place::LocalTask, local), (Place::Task, other)].repeat(3);
                let tasks = Vec::from_iter(tasks.into_iter().map(|(place, own)| spawn(place, own)));
                futures::future::try_join_all(tasks).await.unwrap();
            });
            (low_steps.get() / 10).abs_diff(6)
        });
    }
}

#[test]
fn yielders_and_low_work_get_their_turns_across_many_short_calls_of_block_on() {
    for own in [Normal, Low] {
        let (runtime, steps) = (current_thread(), Counter::default());
        runtime.handle().with_priority(own).spawn(work_and_yield(0, steps.clone()));
        let mut calls = 0..1_000_000;
        while steps.get() < 20 {
            assert!(calls.next().is_some(), "{own} work has had {} turns", steps.get());
            runtime.block_on(runtime.spawn(async {})).unwrap();
        }
    }
}

#[test]
fn low_work_alone_gets_every_worker_and_none_stays_on_it_while_higher_work_waits() {
    for (count, (higher, lower)) in [1, 2, 16].into_iter().flat_map(|n| PAIRS.map(|it| (n, it))) {
        at_most(10, (count, higher, lower), || {
            let (runtime, seen) = (workers(count), Arc::new(Mutex::new(HashSet::new())));
            let (high, low) = (Counter::default(), Counter::default());
            for _ in 0..3 * count {
                let seen = seen.clone();
                let note = move |_| _ = seen.lock().unwrap().insert(worker_index());
                runtime.handle().with_priority(lower).spawn(work_until(
                    usize::MAX,
                    low.clone(),
                    note,
                ));
            }
            wait_until(|| seen.lock().unwrap().len() == count);
            // All of the higher work starts on one worker.
            let (steps, before) = (300 * count, low.clone());
            let fan_out = runtime.handle().with_priority(higher).spawn(async move {
                let start = before.get();
                let tasks = (0..2 * count).map(|_| work_until(steps, high.clone(), drop));
                JoinSet::from_iter(tasks).join_all().await;
                before.get() - start
            });
            100 * runtime.block_on(fan_out).unwrap() / steps
        });
    }
}

#[test]
fn a_low_holder_of_a_lock_lets_a_high_waiter_through() {
    for venue in venues() {
        venue.run(|place| async move {
            let lock = Arc::new(rt::sync::Mutex::new(0));
            let (mut held, (start, started)) =
                (lock.clone().lock_owned().await, oneshot::channel());
            for priority in [High, Normal].repeat(2 * venue.threads()) {
                spawn_at(place, priority, work_and_yield(100, Counter::default()));
            }
            spawn_at(place, Low, async move {
                started.await.unwrap();
                work_until(10, Counter::default(), drop).await;
                *held = 1;
            });
            let waiter = spawn_at(place, High, async move {
                start.send(()).unwrap();
                *lock.lock().await
            });
            assert_eq!(waiter.await.unwrap(), 1, "{venue:?}");
        });
    }
}

#[test]
#[cfg_attr(rt_wine, ignore = "under Wine, std's write and read of one byte take over half a slice")]
fn an_event_and_its_calls_to_another_priority_go_before_the_bulk_work_of_their_own() {
    for (venue, source) in Venue::serial().zip(SOURCES.into_iter().cycle()) {
        for (own, other) in [(Normal, High), (High, Normal), (Low, Normal)] {
            at_most(40, (venue, source, own), || {
                venue.run(|place| async move {
                    let (call, called) = oneshot::channel::<oneshot::Sender<()>>();
                    spawn_at(place, other, async { called.await.unwrap().send(()).unwrap() });
                    let request = spawn_at(place, own, async move {
                        let (event, wait) = Event::new(source).await;
                        for event in vec![event.clone(); 3000] {
                            place.spawn(async move { event.step(20) });
                        }
                        wait.await;
                        let (reply, replied) = oneshot::channel();
                        call.send(reply).unwrap();
                        replied.await.unwrap();
                        event.steps_since()
                    });
                    request.await.unwrap()
                })
            });
        }
    }
}

#[test]
fn work_that_events_hand_down_leaves_a_lower_priority_time_for_its_own_events() {
    for venue in Venue::serial() {
        at_most(20, venue, || {
            venue.run(|place| async move {
                place.spawn(work_and_yield(100, Counter::default()));
                let (event, wait) = Event::new(Source::Timer).await;
                let handed_down = event.clone();
                place.spawn(async move {
                    loop {
                        rt::time::sleep(Duration::from_micros(200)).await;
                        let event = handed_down.clone();
                        spawn_at(place, Low, async move { event.step(100) });
                    }
                });
                let timer = spawn_at(place, Low, async move {
                    // The first wait lets the hand-downs begin.
                    wait.await;
                    let before = event.steps_since();
                    rt::time::sleep(Duration::from_millis(2)).await;
                    event.steps_since() - before
                });
                let patience = rt::time::timeout(Duration::from_millis(500), timer);
                patience.await.map_or(usize::MAX, Result::unwrap)
            })
        });
    }
}

#[test]
fn the_tasks_of_one_priority_keep_their_order_on_current_thread() {
    let (runtime, order) = (current_thread(), Arc::new(Mutex::new(Vec::new())));
    runtime.block_on(async {
        rt::time::sleep(Duration::from_millis(1)).await;
        let tasks = (0..3000).map(|number| {
            let order = order.clone();
            let task = async move { order.lock().unwrap().push((priority(), number)) };
            spawn_at(Place::Task, Priority::ALL[number % 3], task)
        });
        futures::future::try_join_all(Vec::from_iter(tasks)).await.unwrap();
    });
    for (first, priority) in Priority::ALL.into_iter().enumerate() {
        let order = order.lock().unwrap();
        let own = order.iter().filter(|it| it.0 == priority).map(|it| it.1);
        assert!(own.eq((first..3000).step_by(3)), "{priority}");
    }
}

/// The priority that each way of spawning gives.
async fn of_children(place: Place) -> Vec<Priority> {
    let (child, tracker, mut set) = (async || priority(), TaskTracker::new(), JoinSet::new());
    set.spawn(child());
    set.spawn_blocking(priority);
    let tasks = [
        place.spawn(child()),
        rt::spawn(async move { rt::spawn(child()).await.unwrap() }),
        Handle::current().spawn(child()),
        rt::task::Builder::new().name("child").spawn(child()).unwrap(),
        tracker.spawn(child()),
        tracker.spawn_blocking(priority),
        spawn_blocking(move || Handle::current().block_on(rt::spawn(child())).unwrap()),
    ];
    let tasks = futures::future::try_join_all(tasks).await.unwrap();
    [vec![priority()], tasks, set.join_all().await].concat()
}

#[test]
fn whatever_a_task_spawns_inherits_its_priority() {
    assert_eq!(priority(), Normal);
    for (venue, own) in venues().flat_map(|venue| Priority::ALL.map(|it| (venue, it))) {
        let (parent, after) = venue.run(|place| async move {
            (spawn_at(place, own, of_children(place)).await.unwrap(), of_children(place).await)
        });
        assert_eq!((parent, after), (vec![own; 10], vec![Normal; 10]), "{venue:?}");
    }
}

#[test]
fn a_builder_outranks_a_handle_and_a_handle_outranks_the_spawner() {
    let (runtime, set) = (workers(2), LocalSet::new());
    let (low, child) = (runtime.handle().with_priority(Low), async || priority());
    let high = || rt::task::Builder::new().priority(High);
    let (tracker, mut group) = (TaskTracker::new(), JoinSet::new());
    group.spawn_on(child(), &low);
    group.spawn_blocking_on(priority, &low);
    low.block_on(set.run_until(async {
        let grandchild = async move { Handle::current().spawn(child()).await.unwrap() };
        let built = [
            high().spawn(child()),
            high().name("named").spawn_on(child(), &low),
            high().spawn_local(grandchild),
            high().spawn_local_on(child(), &set),
            high().spawn_blocking(priority),
            high().spawn_blocking_on(priority, &low),
        ];
        assert_eq!(
            futures::future::try_join_all(built.map(Result::unwrap)).await.unwrap(),
            [High; 6]
        );
        assert_eq!(of_children(Place::RunUntil).await, [Low; 10]);
        assert_eq!(group.join_all().await, [Low; 2]);
    }));
    let from_high = async move { tracker.spawn_on(child(), &low).await.unwrap() };
    let from_high = high().spawn_on(from_high, runtime.handle()).unwrap();
    assert_eq!((runtime.block_on(from_high).unwrap(), priority()), (Low, Normal));
}

#[test]
fn queued_jobs_start_in_order_of_priority_and_fifteen_at_most_pass_a_lower_one() {
    let runtime = Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    let ((release, released), (note, order)) = (mpsc::channel::<()>(), mpsc::channel());
    runtime.spawn_blocking(move || released.recv());
    wait_until(|| runtime.metrics().blocking_queue_depth() == 0);
    for (own, count) in [(Low, 3), (Normal, 2), (High, 20)] {
        for note in vec![note.clone(); count] {
            runtime.handle().with_priority(own).spawn_blocking(move || note.send(priority()));
        }
    }
    drop((release, note));
    let expected = [&[High; 15][..], &[Normal, Low], &[High; 5], &[Normal, Low, Low]].concat();
    assert_eq!(Vec::from_iter(order), expected);
}

#[test]
fn yield_if_due_yields_once_a_slice_and_only_where_there_is_a_budget() {
    for venue in Venue::all() {
        at_most(0, venue, || {
            venue.run(|_| async {
                let yields = async || poll_once(std::pin::pin!(yield_if_due())).await.is_pending();
                for _ in 0..10 {
                    yield_now().await;
                }
                let at_once = yields().await;
                work(300);
                assert!(!unconstrained(yields()).await);
                let mut calls = 1;
                while !yields().await {
                    calls += 1;
                }
                usize::from(at_once) + calls / 5
            })
        });
    }
    work(300);
    assert!(futures::FutureExt::now_or_never(yield_if_due()).is_some());
}

#[test]
fn yield_if_due_repeats_exactly_under_a_paused_clock() {
    let rounds_before_another_task_runs = |micros| {
        let runtime =
            Builder::new_current_thread().start_paused(true).enable_all().build().unwrap();
        runtime.block_on(async {
            let (other, mut rounds) = (rt::spawn(async {}), 0);
            while !other.is_finished() {
                work(micros);
                rounds += 1;
                yield_if_due().await;
            }
            rounds
        })
    };
    assert_eq!(rounds_before_another_task_runs(0), rounds_before_another_task_runs(300));
}

#[test]
fn dumps_profiles_and_metrics_show_priorities() {
    let runtime = workers(1);
    let (metrics, profiler) = (runtime.metrics(), rt::trace::Profiler::start(runtime.handle()));
    let ((release, released), polled) = (mpsc::channel::<()>(), Counter::default());
    let spawn = |priority, step: Box<dyn FnOnce() + Send>| {
        let polled = polled.clone();
        runtime.handle().with_priority(priority).spawn(async move {
            polled.bump();
            step();
            std::future::pending::<()>().await;
        })
    };
    spawn(Low, Box::new(move || _ = released.recv()));
    wait_until(|| polled.get() == 1);
    for priority in [High, High, Low] {
        spawn(priority, Box::new(|| work(100)));
    }
    assert_eq!(Priority::ALL.map(|it| metrics.priority_queue_depth(it)), [2, 0, 1]);
    assert!(runtime.handle().dump().to_string().contains(", low priority)"));

    drop(release);
    wait_until(|| polled.get() == 4 && metrics.worker_park_unpark_count(0) % 2 == 1);
    let dump = runtime.handle().dump();
    let groups = Vec::from_iter(dump.by_site().iter().map(|it| (it.oldest.priority, it.count)));
    assert_eq!(HashSet::from_iter(groups), HashSet::from([(Low, 2), (High, 2)]));
    let ran = Priority::ALL.map(|it| metrics.priority_busy_duration(it).as_micros() >= 100);
    assert_eq!([ran[0], ran[2]], [true, true]);
    let profile = profiler.stop();
    let rows = HashSet::from_iter(profile.sites().iter().map(|it| (it.priority(), it.tasks())));
    assert_eq!(rows, HashSet::from([(Low, 2), (High, 2)]));
    assert!(profile.to_string().contains(" (high) "), "{profile}");
}
