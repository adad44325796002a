use std::time::Duration;

use futures::channel::oneshot;
use futures::future::join_all;
use rt_core::{LocalSet, Wait, block_in_place, set_label, spawn, spawn_blocking, spawn_local};
use rt_trace::{Profile, Profiler, Recorder, Site};

use crate::probes::*;

fn row<'a>(profile: &'a Profile, line: u32, label: Option<&str>) -> &'a Site {
    let found = profile.sites().iter().find(|site| (site.line(), site.label()) == (line, label));
    found.unwrap_or_else(|| panic!("no row for {label:?} at line {line}\n{profile}"))
}

fn counts(profile: &Profile, line: u32, label: Option<&str>) -> (u64, u64) {
    let row = row(profile, line, label);
    (row.tasks(), row.polls())
}

#[test]
fn labels_split_one_poll_and_no_time_counts_twice() {
    let runtime = current_thread();
    let (profiler, recorder) =
        (Profiler::start(runtime.handle()), Recorder::start(runtime.handle()));
    let serve = async {
        for label in ["a", "b", "a", "a", ""] {
            set_label(label);
            pause();
        }
    };
    let (task, line) = here!(runtime.spawn(serve));
    let id = task.id().as_u64();
    runtime.block_on(task).unwrap();
    let (profile, json) = (profiler.stop(), Json::of(&recorder.stop()));

    let labels = [Some("a"), Some("b"), None];
    assert_eq!(labels.map(|label| counts(&profile, line, label)), [(3, 1), (1, 1), (1, 1)]);
    let [a, b, rest] = labels.map(|label| row(&profile, line, label).running());
    assert!(a >= 3 * PAUSE && b >= PAUSE && rest >= PAUSE, "{profile}");
    assert!(a + b + rest <= profile.duration(), "{profile}");

    let mut slices = json.events("X");
    slices.retain(|slice| slice["args"]["task"] == id);
    let (site, names) = (format!("{}:{line}", file!()), slices.iter().map(|it| &it["name"]));
    assert_eq!(Vec::from_iter(names), [&site, "a", "b", "a", "a", &site]);
    assert!(slices[1]["args"]["site"] == site && slices[5]["args"]["then"] == "finished");
    for pair in slices.windows(2) {
        assert_eq!(nanos(&pair[0]["ts"]) + nanos(&pair[0]["dur"]), nanos(&pair[1]["ts"]));
        assert_eq!(json.track(pair[0]), "worker 0");
    }
}

#[test]
fn a_wait_goes_to_the_label_in_force_whenever_that_was_set() {
    for (set_before, ends_after) in [(false, false), (false, true), (true, false), (true, true)] {
        let (runtime, (release, released)) = (workers(1), oneshot::channel());
        let start = || (Profiler::start(runtime.handle()), Recorder::start(runtime.handle()));
        let early = (!set_before).then(start);
        let serve = async {
            set_label("first");
            set_label("second");
            wait_as(Wait::Lock, released).await;
        };
        let (task, line) = here!(runtime.spawn(serve));
        until_waiting(&runtime, 1);
        let (profiler, recorder) = early.unwrap_or_else(start);
        pause();
        if !ends_after {
            release.send(()).unwrap();
            join(task);
        }
        let (profile, json) = (profiler.stop(), Json::of(&recorder.stop()));
        let (second, rest) = (row(&profile, line, Some("second")), row(&profile, line, None));
        assert_eq!((second.tasks(), rest.tasks(), waits(rest)), (1, 1, vec![]), "{profile}");
        assert!(second.waiting(Wait::Lock) >= PAUSE, "{profile}");
        let slices = json.events("X").into_iter().filter(|slice| slice["name"] == "second");
        assert_eq!(slices.count(), usize::from(!set_before) + usize::from(!ends_after));
    }
}

#[test]
fn a_task_that_was_queued_at_the_start_keeps_its_label_and_its_queue_time_goes_there() {
    let runtime = current_thread();
    let (task, line) = here!(runtime.spawn(async { (set_label("busy"), requeue(100).await) }));
    runtime.block_on(requeue(3));
    let profiler = Profiler::start(runtime.handle());
    runtime.block_on(requeue(3));
    pause();
    runtime.block_on(task).unwrap();
    let profile = profiler.stop();
    assert!(row(&profile, line, Some("busy")).queued() >= PAUSE, "{profile}");
    assert_eq!(counts(&profile, line, None), (1, 0));
}

#[test]
fn counts_are_exact_while_labelled_tasks_cross_workers() {
    let runtime = workers(4);
    let profiler = Profiler::start(runtime.handle());
    let serve = || async {
        for request in 0..30 {
            set_label(["x", "y", "z"][request % 3]);
            requeue(1).await;
        }
    };
    let (tasks, line) = here!(Vec::from_iter((0..200).map(|_| runtime.spawn(serve()))));
    runtime.block_on(join_all(tasks));
    drop(runtime);
    let profile = profiler.stop();
    for label in ["x", "y", "z"] {
        assert_eq!(counts(&profile, line, Some(label)), (2000, 4000));
    }
    assert_eq!(counts(&profile, line, None), (200, 200));
}

#[test]
fn a_label_counts_in_and_after_block_in_place() {
    let runtime = workers(2);
    let profiler = Profiler::start(runtime.handle());
    let serve = async {
        block_in_place(|| (set_label("inside"), pause()));
        set_label("after");
        pause();
    };
    let (task, line) = here!(runtime.spawn(serve));
    join(task);
    let profile = profiler.stop();
    for label in ["inside", "after"] {
        assert!(row(&profile, line, Some(label)).running() >= PAUSE, "{profile}");
    }
}

#[test]
fn a_local_task_has_its_own_label() {
    for runtime in [current_thread(), workers(1)] {
        let profiler = Profiler::start(runtime.handle());
        let line = LocalSet::new().block_on(&runtime, async {
            let (task, line) = here!(spawn_local(async { (set_label("local"), requeue(2).await) }));
            task.await.map(|_| line).unwrap()
        });
        let profile = profiler.stop();
        assert_eq!(counts(&profile, line, Some("local")), (1, 3));
        assert_eq!(profile.sites().iter().filter_map(Site::label).count(), 1, "{profile}");
    }
}

#[test]
fn only_a_task_has_a_label_and_none_inherits_one() {
    for runtime in [current_thread(), workers(1)] {
        let profiler = Profiler::start(runtime.handle());
        set_label("thread");
        let parent = async {
            set_label("parent");
            spawn_blocking(|| set_label("job")).await.unwrap();
            spawn(requeue(1)).await.unwrap();
        };
        runtime.block_on(async { (set_label("block_on"), spawn(parent).await.unwrap()) });
        let profile = profiler.stop();
        assert_eq!(Vec::from_iter(profile.sites().iter().filter_map(Site::label)), ["parent"]);
    }
}

#[test]
fn labels_stay_text_and_keep_the_table_in_shape() {
    const ODD: &str = "\"}],\\ {} %s\n\0\u{1b}[0m\u{202e}";
    let (runtime, long) = (current_thread(), format!("x{}", "é".repeat(500)));
    let (profiler, recorder) =
        (Profiler::start(runtime.handle()), Recorder::start(runtime.handle()));
    let labels = [ODD.to_owned(), "任务".to_owned(), long.clone(), format!("{long}!")];
    let (task, line) =
        here!(runtime.spawn(async move { labels.iter().for_each(|it| set_label(it)) }));
    runtime.block_on(task).unwrap();
    let (profile, json) = (profiler.stop(), Json::of(&recorder.stop()));

    // The 200th byte is half of a character.
    let cut = &long[..199];
    assert_eq!(counts(&profile, line, Some(cut)), (2, 1));
    for label in [ODD, "任务", cut] {
        assert!(json.events("X").iter().any(|slice| slice["name"] == label), "{label:?}");
    }
    let table = profile.to_string();
    assert!(!table.contains(['\0', '\u{1b}', '\u{202e}']) && table.contains(&format!("{ODD:?}")));
    assert_eq!(table.lines().count(), 2 + profile.sites().len());
    let width = |line: &str| line.chars().count() + line.matches(['任', '务']).count();
    let widths = Vec::from_iter(table.lines().skip(1).filter(|it| !it.contains('é')).map(width));
    assert!(widths.iter().all(|&width| width == widths[0] && width < 220), "{table}");
}

#[test]
fn a_profile_has_rows_for_a_thousand_labels_and_loses_no_count() {
    let runtime = workers(2);
    let profiler = Profiler::start(runtime.handle());
    let serve = || async { (0..1200).for_each(|path| set_label(&format!("/{path}"))) };
    let (tasks, line) = here!([serve(), serve(), serve()].map(|task| runtime.spawn(task)));
    runtime.block_on(join_all(tasks));
    let profile = profiler.stop();
    assert_eq!(profile.sites().iter().filter_map(Site::label).count(), 1001);
    assert_eq!(counts(&profile, line, Some("/999")), (3, 3));
    assert_eq!(counts(&profile, line, Some("(too many labels)")), (600, 3));
    assert!(profile.sites().iter().map(Site::running).sum::<Duration>() <= 2 * profile.duration());
}
