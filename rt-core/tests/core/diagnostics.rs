use std::sync::{Arc, Mutex, mpsc};
use std::task::Wake;
use std::time::Duration;

use futures::executor::block_on;
use rt_core::driver::{self, Observer, PollEnd, Service};
use rt_core::{
    Builder, Handle, Id, LocalSet, TaskBuilder, TaskState, Wait, block_in_place, spawn,
    spawn_blocking, yield_now,
};
use rt_task::TaskInfo;

use crate::probes::*;

#[test]
fn metrics_count_tasks_wherever_they_start_and_end() {
    for runtime in all_runtimes() {
        let metrics = runtime.metrics();
        let outer = runtime.spawn(hold(()));
        let inner = in_task(&runtime, async { [spawn(hold(())), spawn(hold(()))] });
        wait_until(|| metrics.num_alive_tasks() == 3);
        assert_eq!(metrics.spawned_tasks_count(), 4);
        outer.abort();
        runtime.block_on(outer).unwrap_err();
        runtime.block_on(yield_until(|| metrics.num_alive_tasks() == 2));
        drop((runtime, inner));
        assert_eq!(metrics.num_alive_tasks(), 0);
    }
}

#[test]
fn metrics_count_polls_parks_busy_time_and_budget_yields() {
    let runtime = workers(1);
    let metrics = runtime.metrics();
    in_task(&runtime, async {
        std::thread::sleep(Duration::from_millis(5));
        // The second poll is rationed, but to no fewer than two operations.
        for _ in 0..128 + 1 {
            rt_task::coop::consume_budget().await;
        }
        yield_now().await;
    });
    wait_until(|| metrics.worker_park_unpark_count(0) % 2 == 1);
    assert_eq!((metrics.worker_poll_count(0), metrics.budget_forced_yield_count()), (3, 1));
    assert!(metrics.worker_total_busy_duration(0) >= Duration::from_millis(5));
    assert!(metrics.worker_park_count(0) >= 1 && metrics.num_workers() == 1);
    assert!(panic_message(|| metrics.worker_park_count(1)).contains("no worker 1"));
}

#[test]
fn metrics_show_queues_and_the_pool() {
    let runtime = Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    let (metrics, (release, released)) = (runtime.metrics(), mpsc::channel::<()>());
    runtime.spawn(async {});
    assert_eq!(metrics.global_queue_depth(), 1);
    runtime.block_on(async {
        spawn(async {});
        assert_eq!((metrics.global_queue_depth(), metrics.worker_local_queue_depth(0)), (0, 2));
    });
    runtime.spawn_blocking(move || released.recv());
    runtime.spawn_blocking(|| ());
    let pool = || {
        let threads = (metrics.num_blocking_threads(), metrics.num_idle_blocking_threads());
        (threads, metrics.blocking_queue_depth())
    };
    wait_until(|| pool() == ((1, 0), 1));
    drop(release);
    wait_until(|| pool() == ((1, 1), 0));
}

#[test]
fn a_thread_in_block_in_place_is_not_idle() {
    let (runtime, (release, released)) = (workers(1), mpsc::channel::<()>());
    let metrics = runtime.metrics();
    let threads = || (metrics.num_blocking_threads(), metrics.num_idle_blocking_threads());
    runtime.spawn(async move { block_in_place(|| released.recv()) });
    wait_until(|| metrics.num_blocking_threads() == 1);
    in_task(&runtime, async {});
    assert_eq!(threads(), (1, 0));
    drop(release);
    wait_until(|| threads() == (1, 1));
}

#[test]
fn a_task_behind_a_stuck_worker_counts_as_stolen_or_rescued() {
    let runtime = workers(2);
    in_task(&runtime, async {
        let (signal, signals) = mpsc::channel();
        spawn(async move { signal.send(()) });
        receive(&signals);
    });
    let metrics = runtime.metrics();
    let moved = |worker| metrics.worker_steal_count(worker) + metrics.worker_rescue_count(worker);
    assert!(moved(0) + moved(1) >= 1);
}

#[test]
fn a_dump_says_what_each_task_waits_for_and_groups_them_by_site() {
    for runtime in all_runtimes() {
        let ((socket, _peer), (release, released)) =
            (socket_pair(runtime.handle()), mpsc::channel::<()>());
        let dump = runtime.block_on(async {
            let (sleepers, line) = ([(); 3].map(|()| spawn(hold(()))), line!());
            let joiner =
                TaskBuilder::new().name("line\nbreak").spawn(futures::future::join_all(sleepers));
            spawn(async move { read_byte(&socket, &Counter::default()).await });
            spawn(spawn_blocking(move || released.recv()));
            yield_until(|| {
                let dump = runtime.handle().dump();
                dump.tasks().len() == 7
                    && dump.tasks().iter().all(|it| it.state != TaskState::Running)
            })
            .await;
            let dump = runtime.handle().dump();
            let largest = &dump.by_site()[0];
            assert_eq!((largest.count, largest.oldest.site.line()), (3, line));
            let named = dump.tasks().iter().find(|task| task.name.is_some()).unwrap();
            assert_eq!(
                (named.id, named.state),
                (joiner.unwrap().id(), TaskState::Waiting(Wait::Join))
            );
            dump
        });
        drop(release);
        let text = dump.to_string();
        let tasks = |text: &str| text.matches(" (task ").count();
        assert!(text.starts_with("6 tasks pending\n") && tasks(&text) == 5, "{text}");
        for part in
            ["waiting: io", "waiting: blocking", "blocking job", r#""line\nbreak""#, file!()]
        {
            assert!(text.contains(part), "{text}");
        }
        assert_eq!(tasks(&format!("{dump:#}")), 7);
    }
}

/// The joiner's waker runs as soon as the handle has resolved, before the runner does anything else.
#[test]
fn a_task_is_in_no_dump_and_no_count_once_its_handle_has_resolved() {
    struct Look(Handle, mpsc::Sender<(usize, usize, usize)>);
    impl Wake for Look {
        fn wake(self: Arc<Self>) {
            let (dump, alive) = (self.0.dump(), self.0.metrics().num_alive_tasks());
            self.1.send((dump.tasks().len(), dump.pending(), alive)).unwrap();
        }
    }
    for kind in ["task", "in place", "job", "local", "task at shutdown", "local at shutdown"] {
        let (runtime, set) = (workers(1), LocalSet::new());
        let (release, released) = futures::channel::oneshot::channel::<()>();
        let wait = async { _ = released.await };
        let mut task = match kind {
            "task" | "task at shutdown" => runtime.spawn(wait),
            "in place" => runtime.spawn(async { block_in_place(|| block_on(wait)) }),
            "job" => runtime.spawn_blocking(|| block_on(wait)),
            _ => set.spawn_local(wait),
        };
        let (send, seen) = mpsc::channel();
        let look = Arc::new(Look(runtime.handle().clone(), send));
        assert!(task.poll_finished(&look.into()).is_pending());
        set.block_on(&runtime, yield_now());
        if kind.ends_with("at shutdown") {
            drop((set, runtime));
        } else {
            drop(release);
            runtime.block_on(set);
        }
        assert_eq!(receive(&seen), (0, 0, 0), "{kind}");
    }
}

#[test]
fn a_dump_gives_ages_and_what_held_a_shutdown() {
    let (runtime, (release, released)) = (workers(2), mpsc::channel::<()>());
    let handle = runtime.handle().clone();
    runtime.spawn(hold(()));
    wait_until(|| handle.dump().oldest_age() >= Some(Duration::from_millis(20)));
    let released = Arc::new(Mutex::new(released));
    let block = move || released.lock().unwrap().recv().is_err();
    let in_place = block.clone();
    let held = [
        runtime.spawn(async move { block() }),
        runtime.spawn(async { rt_core::block_in_place(in_place) }),
    ];
    let running = || -> Vec<_> {
        let dump = handle.dump();
        dump.tasks().iter().filter(|it| it.state == TaskState::Running).map(|it| it.id).collect()
    };
    wait_until(|| running().len() == 2);
    assert!(!runtime.shutdown_within(Some(Duration::from_millis(1))));
    wait_until(|| handle.dump().pending() == 2 && running() == held.each_ref().map(|it| it.id()));
    drop(release);
    assert!(runtime.shutdown_within(None));
    assert_eq!(handle.dump().to_string(), "0 tasks pending");
}

#[test]
fn a_stall_is_reported_once_while_the_poll_is_still_stuck() {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let (report, reports) = mpsc::channel();
        let threshold = Duration::from_millis(5);
        // On a loaded machine any poll can stall, so only those of the named task are passed on.
        let hook = move |stall: &rt_core::Stall| {
            drop(stall.name.is_some().then(|| report.send(stall.clone())))
        };
        let runtime = builder.worker_threads(1).on_stall(threshold, hook).build().unwrap();
        std::thread::sleep(4 * threshold);
        let stuck =
            async move { (receive(&reports), reports.recv_timeout(4 * threshold).is_err()) };
        let (task, line) =
            (TaskBuilder::new().name("slow").spawn_on(stuck, runtime.handle()), line!());
        let (id, (stall, once)) =
            task.map(|task| (task.id(), runtime.block_on(task).unwrap())).unwrap();
        assert_eq!((stall.id, stall.site.line(), stall.worker), (Some(id), line, 0));
        assert!(once && stall.elapsed >= threshold && stall.to_string().contains(r#""slow" from"#));
    }
}

#[derive(Default)]
struct Recorder(Mutex<Vec<(Option<Id>, String)>>);

impl Recorder {
    fn note(&self, task: Option<Id>, event: impl Into<String>) {
        self.0.lock().unwrap().push((task, event.into()));
    }

    fn of(&self, task: Option<Id>) -> Vec<String> {
        let events = self.0.lock().unwrap();
        events.iter().filter(|event| event.0 == task).map(|event| event.1.clone()).collect()
    }
}

impl Service for Recorder {
    fn open(_: &Handle) -> Self {
        Self::default()
    }
}

impl Observer for Recorder {
    fn spawned(&self, worker: Option<usize>, task: TaskInfo) {
        self.note(Some(task.id), format!("spawned on {worker:?}"));
    }

    fn woken(&self, worker: Option<usize>, task: &rt_task::Task) {
        self.note(Some(task.id()), format!("woken on {worker:?}"));
    }

    fn poll_started(&self, _: Option<usize>, task: TaskInfo, _: Option<rt_task::Label>) {
        self.note(Some(task.id), "poll");
    }

    fn poll_ended(&self, _: Option<usize>, task: TaskInfo, end: PollEnd) {
        self.note(Some(task.id), format!("{end:?}"));
    }

    fn named(&self, _: Option<usize>, task: Id, name: &str) {
        self.note(Some(task), name);
    }

    fn close(&self) {
        self.note(None, "closed");
    }
}

#[test]
fn an_observer_hears_a_tasks_whole_life_while_it_is_on() {
    let runtime = current_thread();
    let handle = runtime.handle().clone();
    let recorder = driver::observer::<Recorder>(&handle);
    let live = || {
        let life = async { (yield_now().await, spawn(async {}).await.unwrap()) };
        let task = TaskBuilder::new().name("name").spawn_on(life, &handle).unwrap();
        let id = task.id();
        runtime.block_on(task).unwrap();
        recorder.of(Some(id)).join(", ")
    };
    assert_eq!(live(), "");
    driver::set_observing(&handle, true);
    let life = "spawned on None, poll, name, Queued, poll, Waiting({Join}), woken on Some(0), poll, Finished";
    assert_eq!(live(), life);
    driver::set_observing(&handle, false);
    assert_eq!(live(), "");
    drop(runtime);
    assert_eq!(recorder.of(None), ["closed"]);
}

#[test]
fn a_dump_lists_a_local_sets_tasks_while_the_set_is_with_the_runtime() {
    let set = LocalSet::new();
    let waiting = TaskBuilder::new().name("local").spawn_local_on(hold(()), &set).unwrap();
    let runtimes = serial_runtimes();
    for runtime in &runtimes {
        let handle = runtime.handle().clone();
        let running =
            set.spawn_local(async move { (rt_core::spawn_local(async {}), handle.dump()) });
        let id = running.id();
        let (queued, dump) = set.block_on(runtime, running).unwrap();
        let tasks: Vec<_> = dump.tasks().iter().map(|task| (task.id, task.state)).collect();
        assert_eq!(
            tasks,
            [(waiting.id(), TaskState::Waiting(Wait::Other)), (id, TaskState::Running)]
        );
        assert_eq!((dump.pending(), dump.tasks()[0].name.as_deref()), (3, Some("local")));
        assert!(dump.oldest_age() < Some(PATIENCE));
        set.block_on(runtime, queued).unwrap();
    }
    let pending = || runtimes.each_ref().map(|runtime| runtime.handle().dump().pending());
    assert_eq!(pending(), [0, 1]);
    drop(set);
    assert_eq!(pending(), [0, 0]);
}

#[test]
fn an_observer_hears_of_a_local_task_wherever_it_is_woken() {
    for runtime in serial_runtimes() {
        let (recorder, set) = (driver::observer::<Recorder>(runtime.handle()), LocalSet::new());
        driver::set_observing(runtime.handle(), true);
        let id = set.block_on(&runtime, async {
            let (go, gone) = futures::channel::oneshot::channel::<()>();
            let task = rt_core::spawn_local(async { (gone.await, hold(()).await) });
            yield_now().await;
            std::thread::spawn(|| drop(go)).join().unwrap();
            yield_now().await;
            task.id()
        });
        drop(set);
        let wait = "poll, Waiting({}), woken on None";
        let life = format!("spawned on None, {wait}, {wait}, poll, Finished");
        assert_eq!(recorder.of(Some(id)).join(", "), life);
    }
}
