use std::sync::mpsc;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::join_all;
use rt_core::{Wait, block_in_place, spawn};
use rt_trace::{Profiler, Recorder, Site};

use crate::probes::*;

#[test]
fn a_wait_counts_under_its_kind_whenever_it_starts_and_ends() {
    let cases = [(false, false), (false, true), (true, false), (true, true)];
    for (wait, (starts_before, ends_after)) in Wait::ALL.into_iter().zip(cases.iter().cycle()) {
        let (runtime, (release, released)) = (workers(1), oneshot::channel());
        let early = (!starts_before).then(|| Profiler::start(runtime.handle()));
        let (task, line) = here!(runtime.spawn(wait_as(wait, released)));
        until_waiting(&runtime, 1);
        let profiler = early.unwrap_or_else(|| Profiler::start(runtime.handle()));
        pause();
        if !ends_after {
            release.send(()).unwrap();
            join(task);
        }
        let profile = profiler.stop();
        let site = site(&profile, line);
        assert_eq!((site.tasks(), waits(site)), (1, vec![wait]), "{profile}");
        assert!((PAUSE..=profile.duration()).contains(&site.waiting(wait)), "{profile}");
    }
}

#[test]
fn a_poll_that_blocks_is_running_and_the_task_behind_it_is_queued() {
    let runtime = current_thread();
    let profiler = Profiler::start(runtime.handle());
    let (_, blocker) = here!(runtime.spawn(async { pause() }));
    let (task, behind) = here!(runtime.spawn(requeue(9)));
    runtime.block_on(task).unwrap();
    let profile = profiler.stop();

    let (blocker, behind) = (site(&profile, blocker), site(&profile, behind));
    assert!(blocker.running() >= PAUSE && behind.queued() >= PAUSE, "{profile}");
    assert_eq!([blocker.longest_poll(), blocker.poll_quantile(0.5)], [blocker.running(); 2]);
    assert_eq!((behind.tasks(), behind.polls(), waits(behind)), (1, 10, vec![]));
    assert!(behind.queued() + behind.running() <= profile.duration());
    assert!(profile.sites().is_sorted_by(|a, b| a.running() >= b.running()));
}

#[test]
fn quantiles_tell_one_long_poll_from_many() {
    let runtime = current_thread();
    let profiler = Profiler::start(runtime.handle());
    let work = |long: bool| async move { long.then(pause) };
    let (tasks, line) = here!((0..20).map(|i| runtime.spawn(work(i == 0))).collect::<Vec<_>>());
    runtime.block_on(join_all(tasks));
    let profile = profiler.stop();
    let site = site(&profile, line);
    assert!(site.poll_quantile(0.5) < site.poll_quantile(0.99), "{profile}");
    assert!((PAUSE..=site.longest_poll()).contains(&site.poll_quantile(0.99)), "{profile}");
}

#[test]
fn a_poll_that_is_still_stuck_counts_whenever_it_started() {
    let (runtime, (release, released), (started, start)) =
        (workers(1), mpsc::channel(), mpsc::channel());
    let early = Profiler::start(runtime.handle());
    let (_, line) = here!(runtime.spawn(async move { (started.send(()), released.recv()) }));
    start.recv().unwrap();
    let late = Profiler::start(runtime.handle());
    pause();
    for profile in [early.stop(), late.stop()] {
        let site = site(&profile, line);
        assert!(site.polls() == 1 && site.longest_poll() >= PAUSE, "{profile}");
    }
    release.send(()).unwrap();
}

#[test]
fn counts_are_exact_and_no_time_counts_twice_while_tasks_cross_workers() {
    let runtime = workers(4);
    let profiler = Profiler::start(runtime.handle());
    let parent = || async {
        let (_, line) = here!(join_all((0..50).map(|_| spawn(requeue(2)))).await);
        block_in_place(|| line)
    };
    let (parents, line) = here!((0..200).map(|_| runtime.spawn(parent())).collect::<Vec<_>>());
    let child_line = parents.into_iter().map(join).max().unwrap();
    drop(runtime);
    let profile = profiler.stop();

    let (parents, children) = (site(&profile, line), site(&profile, child_line));
    assert_eq!((parents.tasks(), children.tasks(), children.polls()), (200, 10_000, 30_000));
    assert_eq!((waits(children), profile.dropped()), (vec![], 0));
    assert!(children.running() <= 4 * profile.duration());
    assert!(parents.queued() + parents.waiting(Wait::Join) <= 200 * profile.duration());
}

#[test]
fn a_third_of_a_million_live_tasks_are_all_followed() {
    const TASKS: u32 = 333_333;
    let runtime = current_thread();
    let profiler = Profiler::start(runtime.handle());
    let (last, line) = here!((0..TASKS).fold(None, |_, _| Some(runtime.spawn(async {}))));
    pause();
    runtime.block_on(last.unwrap()).unwrap();
    let profile = profiler.stop();
    let site = site(&profile, line);
    assert_eq!((site.tasks(), site.polls(), profile.dropped()), (TASKS.into(), TASKS.into(), 0));
    assert!(site.queued() >= TASKS * PAUSE);
}

#[test]
fn sessions_overlap_and_each_sees_only_its_own_time_and_runtime() {
    let (runtime, other) = (current_thread(), current_thread());
    let run = |on: &rt_core::Runtime| {
        let (task, line) = here!(on.spawn(async {}));
        on.block_on(task).map(|()| line).unwrap()
    };
    let first = Profiler::start(runtime.handle());
    let line = run(&runtime);
    let (second, discarded) =
        (Profiler::start(runtime.handle()), Recorder::start(runtime.handle()));
    run(&runtime);
    run(&other);
    let first = first.stop();
    drop(discarded);
    run(&runtime);
    run(&runtime);
    assert_eq!([site(&first, line).tasks(), site(&second.stop(), line).tasks()], [2, 3]);
}

#[test]
fn sessions_come_and_go_on_a_busy_runtime() {
    let runtime = workers(3);
    for _ in 0..8 {
        runtime.spawn(async { while spawn(requeue(1)).await.is_ok() {} });
    }
    for _ in 0..30 {
        let profiler = Profiler::start(runtime.handle());
        std::thread::sleep(Duration::from_millis(1));
        let profile = profiler.stop();
        // A finished task that was taken for a live one would add its time to the eight parents' and
        // their eight children's.
        let time = |site: &Site| site.queued() + Wait::ALL.map(|it| site.waiting(it)).iter().sum();
        assert!(profile.sites().iter().map(time).sum::<Duration>() <= 17 * profile.duration());
    }
}

#[test]
fn a_profile_ends_with_its_runtime() {
    let start = std::time::Instant::now();
    let runtime = current_thread();
    let (profiler, handle) = (Profiler::start(runtime.handle()), runtime.handle().clone());
    drop(runtime);
    let lifetime = start.elapsed();
    pause();
    assert!(profiler.stop().duration() <= lifetime);
    let after = Profiler::start(&handle).stop();
    assert!(after.sites().is_empty() && after.duration().is_zero());
}
