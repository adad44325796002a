use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use futures::channel::oneshot;
use rt_core::{Builder, LocalSet, TaskBuilder, Wait, block_in_place};
use rt_trace::{Profiler, Recorder};

use crate::probes::*;

#[test]
fn each_poll_is_a_slice_and_each_wake_an_arrow_to_it() {
    let (runtime, (release, released)) = (workers(1), oneshot::channel());
    let recorder = Recorder::start(runtime.handle());
    let (sleeper, sleeper_line) = here!(runtime.spawn(wait_as(Wait::Lock, released)));
    until_waiting(&runtime, 1);
    let (_, waker_line) = here!(runtime.spawn(async { (pause(), release.send(())) }));
    let id = sleeper.id().as_u64();
    join(sleeper);
    drop(runtime);
    let json = Json::of(&recorder.stop());

    let [first, second] = json.slices(file!(), sleeper_line)[..] else { panic!("{}", json.0) };
    assert_eq!([&first["args"]["then"], &second["args"]["then"]], ["waiting: lock", "finished"]);
    assert_eq!((json.track(first), first["args"]["task"].as_u64()), ("worker 0", Some(id)));
    let source = |slice: &serde_json::Value| {
        let head = json.events("f").into_iter().find(|head| head["ts"] == slice["ts"]).unwrap();
        json.events("s").into_iter().find(|tail| tail["id"] == head["id"]).unwrap()
    };
    assert_eq!(json.track(source(first)), "other threads");

    let (waker, wake) = (json.slices(file!(), waker_line)[0], source(second));
    let after_the_pause = nanos(&waker["ts"]) + PAUSE.as_nanos() as u64;
    let within = after_the_pause..=nanos(&waker["ts"]) + nanos(&waker["dur"]);
    assert!(wake["tid"] == waker["tid"] && within.contains(&nanos(&wake["ts"])), "{}", json.0);
    assert_eq!(json.0["otherData"]["dropped_events"], 0);
}

#[test]
fn names_stay_text_even_if_they_were_given_before_the_start() {
    const NAME: &str = "\"}],\\ {} %s\n\0\u{1b}[0m 任务";
    let runtime = Builder::new_multi_thread().worker_threads(1).name(NAME).build().unwrap();
    let (named, (release, released)) = (|| TaskBuilder::new().name(NAME), oneshot::channel());
    let (old, old_line) = here!(named().spawn_on(released, runtime.handle()).unwrap());
    until_waiting(&runtime, 1);
    let recorder = Recorder::start(runtime.handle());
    let (_, new_line) = here!(named().spawn_on(async { release.send(()) }, runtime.handle()));
    join(old).unwrap();
    let json = Json::of(&recorder.stop());
    for line in [old_line, new_line] {
        assert_eq!(json.slices(file!(), line)[0]["args"]["name"], NAME);
    }
}

#[test]
fn a_full_timeline_keeps_its_latest_events_and_says_what_it_dropped() {
    let runtime = current_thread();
    let recorder = Recorder::with_capacity(runtime.handle(), 200);
    let (_, line) = here!(runtime.block_on(requeue(999)));
    let timeline = recorder.stop();
    let json = Json::of(&timeline);
    let slices = json.slices(file!(), line);
    assert_eq!((slices.len(), timeline.dropped()), (100, 900));
    assert_eq!(slices[99]["args"]["then"], "finished");
    assert_eq!(json.0["otherData"]["dropped_events"], 900);
    assert!(json.events("M")[0].to_string().contains("900 oldest events dropped"));
}

#[test]
fn names_are_bounded_too() {
    let (runtime, name) = (current_thread(), "x".repeat(3000));
    let recorder = Recorder::with_capacity(runtime.handle(), 200);
    for _ in 0..5 {
        let task = TaskBuilder::new().name(&name).spawn_on(async {}, runtime.handle());
        runtime.block_on(task.unwrap()).unwrap();
    }
    assert_eq!(recorder.stop().dropped(), 4);
}

#[test]
fn every_worker_has_a_track_on_which_slices_never_overlap() {
    let runtime = workers(3);
    let recorder = Recorder::start(runtime.handle());
    let work = || async {
        requeue(20).await;
        // The worker must go on without this poll, as the poll waits for another task.
        block_in_place(|| join(rt_core::spawn(async {})));
    };
    (0..30).map(|_| runtime.spawn(work())).collect::<Vec<_>>().into_iter().for_each(join);
    drop(runtime);
    let json = Json::of(&recorder.stop());

    let mut busy_until = HashMap::new();
    for slice in json.events("X") {
        let (start, duration) = (nanos(&slice["ts"]), nanos(&slice["dur"]));
        assert!(
            busy_until.insert(slice["tid"].as_u64(), start + duration) <= Some(start),
            "{slice}"
        );
    }
    assert_eq!((json.events("X").len(), json.events("f").len()), (30 * 22, 60));
    let tracks: HashSet<_> =
        json.events("M").iter().map(|it| it["args"]["name"].as_str()).collect();
    assert!(["worker 0", "worker 1", "worker 2"].iter().all(|it| tracks.contains(&Some(it))));
}

#[test]
fn a_poll_in_block_in_place_goes_beside_its_worker() {
    let runtime = workers(1);
    let recorder = Recorder::start(runtime.handle());
    let work = async { block_in_place(|| join(rt_core::spawn(async {}))) };
    let (_, line) = here!(join(runtime.spawn(work)));
    let json = Json::of(&recorder.stop());
    assert_eq!(json.track(json.slices(file!(), line)[0]), "worker 0, in block_in_place");
}

#[test]
fn local_tasks_on_more_threads_than_lanes_have_rows_and_slices_that_never_overlap() {
    const THREADS: usize = 20;
    let (runtime, all_inside) = (workers(1), Arc::new(Barrier::new(THREADS)));
    let (profiler, recorder) =
        (Profiler::start(runtime.handle()), Recorder::start(runtime.handle()));
    let run = || {
        let (set, all_inside) = (LocalSet::new(), Arc::clone(&all_inside));
        let (task, line) =
            here!(async { set.spawn_local(async move { _ = all_inside.wait() }).await });
        runtime.block_on(set.run_until(task)).map(|()| line).unwrap()
    };
    let line = thread::scope(|scope| {
        [(); THREADS].map(|()| scope.spawn(run)).map(|it| it.join().unwrap())
    })[0];
    let (profile, json) = (profiler.stop(), Json::of(&recorder.stop()));

    assert_eq!((site(&profile, line).tasks(), site(&profile, line).polls()), (20, 20));
    let slices = json.slices(file!(), line);
    assert!(slices.iter().all(|slice| json.track(slice) == "local tasks"));
    assert_eq!(slices.iter().map(|it| it["tid"].as_u64()).collect::<HashSet<_>>().len(), THREADS);
}

#[test]
fn a_poll_that_is_still_stuck_is_shown() {
    let (runtime, (release, released), (started, start)) =
        (workers(1), mpsc::channel(), mpsc::channel());
    let recorder = Recorder::start(runtime.handle());
    let (_, line) = here!(runtime.spawn(async move { (started.send(()), released.recv()) }));
    start.recv().unwrap();
    let json = Json::of(&recorder.stop());
    release.send(()).unwrap();
    assert_eq!(json.slices(file!(), line)[0]["args"]["then"], "still running");
}

#[test]
fn a_failed_write_is_an_error_and_loses_nothing() {
    let runtime = current_thread();
    let recorder = Recorder::start(runtime.handle());
    runtime.block_on(async {});
    let timeline = recorder.stop();
    let missing = concat!(env!("CARGO_TARGET_TMPDIR"), "/missing/run.json");
    assert_eq!(timeline.save(missing).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(timeline.write_json(FullDisk).unwrap_err().kind(), ErrorKind::StorageFull);
    assert_eq!(Json::of(&timeline).events("X").len(), 1);
}

#[test]
#[should_panic = "capacity must be 1 or more"]
fn a_capacity_of_zero_is_refused() {
    let _ = Recorder::with_capacity(current_thread().handle(), 0);
}
