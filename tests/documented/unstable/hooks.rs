//! The task hooks.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, TaskMeta};
use tokio::task::{Id, LocalSet, spawn_local, yield_now};

use crate::probes::*;

/// For each task, a letter for each hook that was called, and the line of its spawn.
type Calls = Arc<Mutex<HashMap<Id, (String, u32)>>>;

fn record(builder: &mut Builder) -> Calls {
    let calls = Calls::default();
    let hook = |letter| {
        let calls = Arc::clone(&calls);
        move |task: &TaskMeta<'_>| {
            let new = (String::new(), task.spawned_at().line());
            calls.lock().unwrap().entry(task.id()).or_insert(new).0.push(letter);
        }
    };
    builder.on_task_spawn(hook('s')).on_task_terminate(hook('t'));
    builder.on_before_task_poll(hook('(')).on_after_task_poll(hook(')'));
    calls
}

#[test]
fn each_task_is_spawned_polled_and_terminated_however_it_ends() {
    for mut builder in builders() {
        let calls = record(&mut builder);
        let runtime = builder.build().unwrap();
        let (line, yields) = (line!(), runtime.spawn(yield_now()));
        let panicked = runtime.spawn(async { panic!("on purpose") });
        let [aborted, left] = [(); 2].map(|()| runtime.spawn(hold(())));
        let ids = [yields.id(), panicked.id(), aborted.id(), left.id()];
        runtime.block_on(async {
            let has_waited = |id| calls.lock().unwrap()[&id].0 == "s()";
            yield_until(|| has_waited(ids[2]) && has_waited(ids[3])).await;
            aborted.abort();
            assert!(yields.await.is_ok() && panicked.await.is_err() && aborted.await.is_err());
        });
        drop(runtime);
        let calls = calls.lock().unwrap();
        assert_eq!(ids.map(|id| &*calls[&id].0), ["s()(t)", "s(t)", "s()(t)", "s()t"]);
        assert_eq!(calls[&ids[0]].1, line);
    }
}

#[test]
fn block_on_and_the_tasks_of_a_local_set_have_no_hooks() {
    for mut builder in builders() {
        let calls = record(&mut builder);
        let runtime = builder.build().unwrap();
        LocalSet::new().block_on(&runtime, async { spawn_local(yield_now()).await.unwrap() });
        drop(runtime);
        // Tokio's workers are blocking jobs, whose ends it reports.
        assert!(calls.lock().unwrap().values().all(|it| !cfg!(feature = "rt") && it.0 == "t"));
    }
}

#[test]
fn each_hook_may_spawn() {
    type Hook = Box<dyn Fn(&TaskMeta<'_>) + Send + Sync>;
    let setters: [fn(&mut Builder, Hook) -> &mut Builder; 4] = [
        Builder::on_task_spawn,
        Builder::on_before_task_poll,
        Builder::on_after_task_poll,
        Builder::on_task_terminate,
    ];
    for set in setters {
        for mut builder in builders() {
            let (is_first, has_run) = (AtomicBool::new(true), Arc::new(AtomicBool::new(false)));
            let flag = Arc::clone(&has_run);
            let hook = move |_: &TaskMeta<'_>| {
                let flag = Arc::clone(&flag);
                if is_first.swap(false, SeqCst) {
                    tokio::spawn(async move { flag.store(true, SeqCst) });
                }
            };
            set(&mut builder, Box::new(hook)).build().unwrap().block_on(async {
                tokio::spawn(async {}).await.unwrap();
                yield_until(|| has_run.load(SeqCst)).await;
            });
        }
    }
}

#[test]
fn both_poll_hooks_get_the_time_that_the_task_was_queued_if_that_is_tracked() {
    const WAIT: Duration = Duration::from_millis(10);
    for is_tracked in [false, true] {
        let (mut builder, (sender, latencies)) = (Builder::new_current_thread(), mpsc::channel());
        let hook = move |task: &TaskMeta<'_>| sender.send(task.schedule_latency()).unwrap();
        builder.on_task_spawn(hook.clone()).on_task_terminate(hook.clone());
        builder.on_before_task_poll(hook.clone()).on_after_task_poll(hook);
        if is_tracked {
            builder.track_task_schedule_latency();
        }
        let runtime = builder.build().unwrap();
        let task = runtime.spawn(async {});
        thread::sleep(WAIT);
        runtime.block_on(task).unwrap();
        let latencies = Vec::from_iter(latencies.try_iter());
        let latency = latencies[1].filter(|&latency| latency >= WAIT);
        assert_eq!(latencies, [None, latency, None, latency]);
        assert_eq!(latency.is_some(), is_tracked);
        assert!(!runtime.metrics().schedule_latency_histogram_enabled());
    }
}

#[test]
#[cfg(feature = "rt")]
fn a_hook_that_panics_harms_nothing() {
    for mut builder in builders() {
        let hook = |_: &TaskMeta<'_>| panic!("on purpose");
        builder.on_task_spawn(hook).on_task_terminate(hook);
        let runtime = builder.on_before_task_poll(hook).on_after_task_poll(hook).build().unwrap();
        runtime.block_on(runtime.spawn(yield_now())).unwrap();
    }
}

#[test]
#[cfg(feature = "rt")]
fn they_work_beside_the_profile() {
    for mut builder in builders() {
        let calls = record(&mut builder);
        let runtime = builder.build().unwrap();
        let profiler = tokio::trace::Profiler::start(runtime.handle());
        let (site, task) = (format!("{}:{}", file!(), line!()), runtime.spawn(yield_now()));
        let id = task.id();
        runtime.block_on(task).unwrap();
        wait_until(|| calls.lock().unwrap()[&id].0 == "s()(t)");
        let profile = profiler.stop().to_string();
        assert!(profile.contains(site.rsplit('/').next().unwrap()), "{profile}");
    }
}
