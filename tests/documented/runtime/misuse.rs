//! Which calls panic, and at whose line.

use std::future::{pending, ready};
use std::pin::pin;

use tokio::runtime::{Builder, Handle, LocalOptions, LocalRuntime};
use tokio::task::{self, JoinSet, LocalSet, block_in_place, spawn_blocking, spawn_local};

use crate::probes::*;

#[test]
fn a_setting_of_zero_or_a_blank_name() {
    for mut builder in builders() {
        panics_here(|| _ = builder.worker_threads(0));
        panics_here(|| _ = builder.max_blocking_threads(0));
        panics_here(|| _ = builder.global_queue_interval(0));
        panics_here(|| _ = builder.event_interval(0));
        panics_here(|| _ = builder.max_io_events_per_tick(0));
        panics_here(|| _ = builder.max_io_events_per_busy_tick(0));
        panics_here(|| _ = builder.name(""));
        panics_here(|| _ = builder.name(" "));
    }
}

#[test]
fn what_multi_thread_cannot_build() {
    assert!(panics(|| Builder::new_multi_thread().build_local(LocalOptions::default())));
    assert!(panics(|| Builder::new_multi_thread().enable_time().start_paused(true).build()));
}

#[test]
fn spawning_outside_a_runtime() {
    panics_here(|| Handle::current());
    panics_here(|| tokio::spawn(ready(())));
    panics_here(|| spawn_blocking(|| ()));
    panics_here(|| spawn_local(ready(())));
    panics_here(|| JoinSet::new().spawn(ready(())));
    panics_here(|| JoinSet::new().spawn_blocking(|| ()));
    panics_here(|| JoinSet::new().spawn_local(ready(())));
    assert!(panics(|| JoinSet::from_iter([ready(())])));
    assert!(JoinSet::from_iter(None::<std::future::Ready<()>>).is_empty());
}

#[test]
fn spawn_local_outside_a_set_which_includes_a_task_that_the_set_spawned() {
    on_both(async || {
        assert!(panics(|| spawn_local(ready(()))));
        assert!(panics(|| JoinSet::new().spawn_local(ready(()))));
        let outside = async { tokio::spawn(async { panics(|| spawn_local(ready(()))) }).await };
        assert!(LocalSet::new().run_until(outside).await.unwrap());
    });
}

#[test]
fn spawn_local_through_a_local_runtimes_handle_on_another_thread() {
    let runtime = LocalRuntime::new().unwrap();
    let handle = runtime.handle().clone();
    let elsewhere = move || {
        let _inside = handle.enter();
        assert!(panics(|| spawn_local(ready(()))));
    };
    std::thread::spawn(elsewhere).join().unwrap();
}

#[test]
fn block_on_in_async_code_whichever_runtime_it_is_of() {
    async fn nest() {
        let (other, local) = (current_thread(), LocalRuntime::new().unwrap());
        panics_here(|| other.block_on(ready(())));
        panics_here(|| other.handle().block_on(ready(())));
        panics_here(|| Handle::current().block_on(ready(())));
        panics_here(|| local.block_on(ready(())));
        panics_here(|| LocalSet::new().block_on(&other, ready(())));
        other.shutdown_background();
        local.shutdown_background();
    }
    for runtime in runtimes() {
        runtime.block_on(nest());
        runtime.handle().block_on(nest());
        let in_task = async { futures::executor::block_on(nest()) };
        runtime.block_on(runtime.spawn(in_task)).unwrap();
    }
}

#[test]
fn block_in_place_on_current_thread() {
    let runtime = current_thread();
    runtime.block_on(async { panics_here(|| block_in_place(|| ())) });
    runtime.block_on(runtime.spawn(async { panics_here(|| block_in_place(|| ())) })).unwrap();
    LocalRuntime::new().unwrap().block_on(async { panics_here(|| block_in_place(|| ())) });
}

#[test]
fn block_in_place_in_a_local_task_however_its_set_is_run_or_dropped() {
    let runtime = workers(1);
    let blocks = || async { panics_here(|| block_in_place(|| ())) };
    LocalSet::new().block_on(&runtime, async { spawn_local(blocks()).await }).unwrap();

    let set = LocalSet::new();
    let task = set.spawn_local(blocks());
    runtime.block_on(set);
    runtime.block_on(task).unwrap();

    let (set, log) = (LocalSet::new(), Log::default());
    let noted = log.clone();
    set.spawn_local(hold(OnDrop(move || {
        noted.note(if panics(|| block_in_place(|| ())) { "panicked" } else { "ran" });
    })));
    runtime.block_on(async { drop(set) });
    assert_eq!(log.take(), "panicked");
}

#[test]
fn block_in_place_in_the_future_of_run_until() {
    LocalSet::new().block_on(&workers(1), async { panics_here(|| block_in_place(|| ())) });
}

#[test]
fn the_id_of_no_task() {
    panics_here(|| task::id());
    on_both(async || panics_here(|| task::id()));
    on_both(async || LocalSet::new().run_until(async { panics_here(|| task::id()) }).await);
}

#[test]
fn the_payload_of_a_cancellation() {
    on_both(async || {
        let task = tokio::spawn(pending::<()>());
        task.abort();
        let error = task.await.unwrap_err();
        panics_here(|| error.into_panic());
    });
}

#[test]
fn polling_a_handle_that_has_resolved() {
    on_both(async || {
        let mut task = pin!(tokio::spawn(ready(())));
        task.as_mut().await.unwrap();
        assert!(task.is_finished() && panics(|| poll_once(task)));
    });
}

#[test]
fn a_worker_that_is_not_there() {
    for metrics in runtimes().map(|runtime| runtime.metrics()) {
        let beyond = metrics.num_workers();
        assert!(panics(|| metrics.worker_total_busy_duration(beyond)));
        assert!(panics(|| metrics.worker_park_count(beyond)));
        assert!(panics(|| metrics.worker_park_unpark_count(beyond)));
    }
}

#[test]
fn guards_dropped_out_of_order() {
    let [first, second] = runtimes();
    let out_of_order = || {
        let (outer, _inner) = (first.enter(), second.enter());
        drop(outer);
    };
    assert!(std::thread::scope(|scope| scope.spawn(out_of_order).join()).is_err());
}

#[test]
fn a_task_local_outside_a_scope_or_entered_while_it_is_read() {
    tokio::task_local!(static KEY: u8);
    panics_here(|| KEY.get());
    panics_here(|| KEY.with(|_| ()));
    KEY.sync_scope(1, || {
        KEY.with(|_| panics_here(|| KEY.sync_scope(2, || ())));
        KEY.try_with(|_| panics_here(|| KEY.sync_scope(2, || ()))).unwrap();
        KEY.with(|_| assert!(panics(|| poll_once(pin!(KEY.scope(2, ready(())))))));
        assert_eq!(KEY.get(), 1);
    });
    let mut scope = pin!(KEY.scope(1, ready(())));
    assert!(poll_once(scope.as_mut()).is_ready() && panics(|| poll_once(scope)));
}

#[test]
fn a_select_with_no_branch_left_and_no_else() {
    use futures::executor::block_on;
    panics_here(|| {
        block_on(async {
            tokio::select! { () = ready(()), if false => {} }
        })
    });
    panics_here(|| {
        block_on(async {
            tokio::select! { true = ready(false) => {} }
        })
    });
    panics_here(|| {
        block_on(async {
            tokio::select! { #[cfg(false)] () = ready(()) => {} }
        })
    });
}
