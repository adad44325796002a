//! No worker idles beside waiting work, even behind a poll that blocks. Work that is worth sharing
//! also reaches workers that have only yielders.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use rt::runtime::Runtime;
use rt::spawn;
use rt::task::yield_now;

use super::harness::*;
use crate::probes::workers;

async fn run_tiny_tasks() {
    for _ in 0..20 {
        try_join_all((0..100).map(|_| spawn(async {}))).await.unwrap();
    }
}

#[test]
fn a_fan_out_is_shared_among_workers_that_all_compute_and_yield() {
    at_most(300, "the most that one worker ran, of 800", || {
        Venue(8, Place::Task).run(|_| async {
            let steps = Counter::default();
            (0..8).for_each(|_| drop(spawn(work_and_yield(500, steps.clone()))));
            while steps.get() < 100 {
                yield_now().await;
            }
            let job = |_| spawn(async { (work(200), std::thread::current().id()).1 });
            let ran = try_join_all((0..800).map(job)).await.unwrap();
            ran.iter().map(|one| ran.iter().filter(|&other| one == other).count()).max().unwrap()
        })
    });
}

#[test]
fn a_rescuer_with_long_polls_takes_all_of_a_blocked_workers_tiny_tasks_within_a_few() {
    at_most(10, "steps until 200 tasks have run", || {
        Venue(2, Place::Task).run(|_| async {
            let (steps, (signal, signals)) = (Counter::default(), mpsc::channel());
            spawn(work_and_yield(2000, steps.clone()));
            wait_until(|| steps.get() > 2);
            for (signal, steps) in std::iter::repeat_n((signal, steps.clone()), 200) {
                spawn(async move { signal.send(steps.get()) });
            }
            let before = steps.get();
            let last = (0..200).map(|_| signals.recv_timeout(PATIENCE).unwrap()).max();
            last.unwrap().saturating_sub(before)
        })
    });
}

#[test]
fn a_fan_out_of_long_jobs_that_follows_tiny_tasks_starts_them_all_before_any_ends() {
    at_most(0, "jobs that started after the first had ended", || {
        Venue(16, Place::Task).run(|_| async {
            run_tiny_tasks().await;
            let job =
                |ended: Counter| spawn(async move { (ended.get(), work(5000), ended.bump()).0 });
            let jobs = std::iter::repeat_n(Counter::default(), 15).map(job);
            try_join_all(jobs).await.unwrap().into_iter().filter(|&ended| ended > 0).count()
        })
    });
}

#[test]
fn an_event_is_served_beside_a_poll_that_blocks_whatever_ran_before() {
    for venue in [2, 4, 16].map(|workers| Venue(workers, Place::Task)) {
        for (source, after_tiny_tasks) in
            SOURCES.into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            at_most(8, (venue, source, after_tiny_tasks), || {
                venue.run(|_| async move {
                    if after_tiny_tasks {
                        run_tiny_tasks().await;
                    }
                    let (event, wait) = Event::new(source).await;
                    let (steps, served) = (Arc::clone(&event), Counter::default());
                    let seen = served.clone();
                    spawn(async move { wait_until(|| (steps.step(100), seen.get() > 0).1) });
                    wait.await;
                    (event.steps_since(), served.bump()).0
                })
            });
        }
    }
}

fn rescues(runtime: &Runtime) -> usize {
    let metrics = runtime.metrics();
    (0..metrics.num_workers()).map(|worker| metrics.worker_rescue_count(worker) as usize).sum()
}

#[test]
fn no_rescue_is_counted_unless_a_poll_is_stuck() {
    for count in [1, 2, 4] {
        at_most(0, count, || {
            let runtime = workers(count);
            Place::Task.run(&runtime, async {
                for _ in 0..20 {
                    try_join_all([(); 4].map(|()| spawn(yield_now()))).await.unwrap();
                    rt::time::sleep(Duration::from_micros(200)).await;
                }
            });
            rescues(&runtime)
        });
    }
}

#[test]
fn a_rescue_is_counted_when_a_poll_that_should_have_been_quick_is_stuck() {
    for count in [2, 4] {
        at_most(0, (count, "no rescue was counted"), || {
            let runtime = workers(count);
            Place::Task.run(&runtime, async {
                // The scheduler learns that this task and its children are quick.
                for round in 0..=200 {
                    let child = spawn(async {});
                    if round == 200 {
                        wait_until(|| child.is_finished());
                    }
                    child.await.unwrap();
                }
            });
            (rescues(&runtime) == 0).into()
        });
    }
}

#[test]
fn a_worker_that_lives_on_steals_still_looks_at_sockets() {
    /// It only bounds a failure.
    const JOBS: usize = 100;
    at_most(4, "jobs before the socket was read", || {
        workers(2).block_on(async {
            let (event, wait) = Event::new(Source::Socket).await;
            let theirs = Arc::clone(&event);
            let reader = spawn(async move { (wait.await, theirs.steps_since()).1 });
            let producer = spawn(async move {
                for event in std::iter::repeat_n(event, JOBS) {
                    if reader.is_finished() {
                        break;
                    }
                    let (started, start) = mpsc::channel();
                    spawn(async move { (started.send(()), event.step(2000)) });
                    start.recv().unwrap();
                }
                reader.await.unwrap()
            });
            producer.await.unwrap()
        })
    });
}

#[test]
fn a_park_hook_that_blocks_holds_up_no_new_task() {
    let (hooks, (release, released)) = (Counter::default(), mpsc::channel::<()>());
    let armed = Arc::new(std::sync::Mutex::new(None));
    let (theirs, blocked) = (Arc::clone(&armed), hooks.clone());
    let runtime = rt::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .on_thread_park(move || {
            let is_ours = |it: &mut (_, _)| it.0 == std::thread::current().id();
            let gate: Option<(_, mpsc::Receiver<()>)> = theirs.lock().unwrap().take_if(is_ours);
            gate.into_iter().for_each(|gate| _ = (blocked.bump(), gate.1.recv_timeout(PATIENCE)));
        })
        .build()
        .unwrap();
    runtime.spawn(async move {
        work(20_000);
        *armed.lock().unwrap() = Some((std::thread::current().id(), released));
    });
    wait_until(|| hooks.get() == 1);
    let (ran, runs) = mpsc::channel();
    runtime.spawn(async move { ran.send(()) });
    runs.recv_timeout(PATIENCE / 2).unwrap();
    drop(release);
}

#[test]
fn a_task_that_blocks_needs_no_rescue_a_second_time_though_its_site_is_quick() {
    const ROUNDS: usize = 20;
    at_most(ROUNDS / 4, "rescues", || {
        let runtime = workers(2);
        Place::Task.run(&runtime, async {
            // Each has work, so that the site is never taken for tiny.
            let [quick, blocking] = [false, true].map(|blocks| {
                let (calls, mut called) =
                    rt::sync::mpsc::channel::<rt::sync::oneshot::Sender<()>>(1);
                spawn(async move {
                    while let Some(reply) = called.recv().await {
                        reply.send(()).unwrap();
                        let start = Instant::now();
                        while start.elapsed() < Duration::from_micros(4) {}
                        blocks.then(|| work(6000));
                    }
                });
                calls
            });
            for _ in 0..ROUNDS {
                for calls in std::iter::repeat_n(&quick, 30).chain([&blocking]) {
                    let (reply, replied) = rt::sync::oneshot::channel();
                    calls.send(reply).await.unwrap();
                    replied.await.unwrap();
                }
                rt::time::sleep(Duration::from_millis(8)).await;
            }
        });
        rescues(&runtime)
    });
}
