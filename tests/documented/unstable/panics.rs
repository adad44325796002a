//! `unhandled_panic`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::runtime::{Builder, Runtime, UnhandledPanic};
use tokio::task::{LocalSet, spawn_blocking, spawn_local, yield_now};

use crate::probes::*;

fn strict() -> Runtime {
    Builder::new_current_thread().unhandled_panic(UnhandledPanic::ShutdownRuntime).build().unwrap()
}

fn failure<T>(run: impl FnOnce() -> T) -> String {
    let panic = catch_unwind(AssertUnwindSafe(run)).err().unwrap();
    let literal = panic.downcast_ref::<&str>().map(|&text| text.to_owned());
    literal.unwrap_or_else(|| *panic.downcast().unwrap())
}

#[test]
fn a_panic_drops_the_other_tasks_and_fails_this_and_later_block_ons() {
    let (runtime, held) = (strict(), Arc::new(()));
    let message = failure(|| {
        runtime.block_on(async {
            tokio::spawn(hold(Arc::clone(&held)));
            tokio::spawn(async { panic!("on purpose") });
            let held = Arc::clone(&held);
            tokio::spawn(async move { std::mem::forget(held) });
            hold(()).await;
        })
    });
    assert!(message.contains("the runtime is configured to shut down on unhandled panic"));
    assert_eq!(Arc::strong_count(&held), 1);
    assert_eq!(failure(|| runtime.block_on(yield_now())), message);
    assert!(runtime.spawn(async {}).is_finished());
}

#[test]
fn joining_the_task_does_not_handle_its_panic() {
    assert!(panics(|| strict().block_on(async { tokio::spawn(async { panic!("x") }).await })));
}

#[test]
fn an_abort_and_the_panic_of_a_job_or_of_a_sets_task_do_not_count() {
    LocalSet::new().block_on(&strict(), async {
        let aborted = tokio::spawn(hold(()));
        aborted.abort();
        assert!(aborted.await.unwrap_err().is_cancelled());
        assert!(spawn_blocking(|| panic!("on purpose")).await.is_err());
        assert!(spawn_local(async { panic!("on purpose") }).await.is_err());
        yield_now().await;
    });
}

#[test]
fn only_current_thread_can_shut_down() {
    Builder::new_multi_thread().unhandled_panic(UnhandledPanic::Ignore);
    assert!(panics(|| {
        Builder::new_multi_thread().unhandled_panic(UnhandledPanic::ShutdownRuntime);
    }));
}

#[test]
fn a_set_shuts_down_by_itself() {
    for runtime in runtimes() {
        let (mut set, held) = (LocalSet::new(), Arc::new(()));
        set.unhandled_panic(UnhandledPanic::ShutdownRuntime);
        set.spawn_local(hold(Arc::clone(&held)));
        set.spawn_local(async { panic!("on purpose") });
        let message = failure(|| set.block_on(&runtime, hold(())));
        assert!(message.contains("the LocalSet is configured to shutdown on unhandled panic"));
        assert_eq!(Arc::strong_count(&held), 1);
        assert_eq!(failure(|| set.block_on(&runtime, yield_now())), message);
        runtime.block_on(runtime.spawn(async {})).unwrap();
    }
}

#[test]
fn a_set_that_has_started_cannot_be_configured() {
    let mut set = LocalSet::new();
    set.spawn_local(hold(()));
    set.block_on(&current_thread(), yield_now());
    assert!(panics(|| _ = set.unhandled_panic(UnhandledPanic::Ignore)));
}

#[tokio::test(unhandled_panic = "shutdown_runtime")]
#[should_panic(expected = "unhandled panic")]
async fn the_attribute_can_shut_down() {
    _ = tokio::spawn(async { panic!("on purpose") }).await;
}

#[tokio::test(unhandled_panic = "ignore")]
async fn the_attribute_can_ignore() {
    assert!(tokio::spawn(async { panic!("on purpose") }).await.is_err());
}
