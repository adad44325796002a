//! `spawn`, `spawn_blocking`, and their handles, ids and errors.

use std::collections::BTreeSet;
use std::error::Error;
use std::future::{poll_fn, ready};
use std::hint::black_box;
use std::panic::panic_any;
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::{io, thread};

use tokio::spawn;
use tokio::sync::oneshot;
use tokio::task::{self, spawn_blocking, yield_now};

use crate::probes::*;

#[test]
fn spawn_never_polls_inline_and_a_detached_task_runs_on() {
    on_both(async || {
        let (lock, (sender, receiver)) = (Arc::new(Mutex::new(0)), oneshot::channel());
        let theirs = lock.clone();
        {
            let mut guard = lock.lock().unwrap();
            let task = spawn(async move {
                let seen = *Rc::new(*theirs.lock().unwrap());
                yield_now().await;
                sender.send(seen)
            });
            drop((task.abort_handle(), task));
            *guard = 1;
        }
        assert_eq!(receiver.await, Ok(1));
    });
}

#[test]
fn a_task_is_dropped_before_any_handle_sees_its_end() {
    on_both(async || {
        for (aborts, watcher) in [false, true].into_iter().flat_map(|a| [(a, 0), (a, 1), (a, 2)]) {
            let log = Log::default();
            let held = log.on_drop("dropped");
            let end = if aborts { Poll::Pending } else { Poll::Ready(()) };
            let mut task = spawn(poll_fn(move |_| (&held, end).1));
            let handle = task.abort_handle().clone();
            aborts.then(|| (handle.abort(), task.abort(), handle.abort()));
            match watcher {
                0 => assert_eq!((&mut task).await.is_err(), aborts),
                1 => yield_until(|| task.is_finished()).await,
                _ => yield_until(|| handle.is_finished()).await,
            }
            assert_eq!(log.take(), "dropped");
        }
    });
}

#[tokio::test]
async fn an_abort_only_schedules_the_end_and_an_idle_task_is_not_polled_again() {
    let polls = Counter::new();
    let bump = polls.hook();
    let task = spawn(poll_fn(move |_| (bump(), Poll::<()>::Pending).1));
    yield_until(|| polls.get() == 1).await;
    task.abort();
    assert!(!task.is_finished());
    assert!(task.await.unwrap_err().is_cancelled() && polls.get() == 1);
}

#[test]
fn a_task_that_ends_without_yielding_after_an_abort_keeps_its_output() {
    let runtime = workers(1);
    let [(started, start), (release, released)] = [mpsc::channel(), mpsc::channel()];
    let task = runtime.spawn(async move { (started.send(()), released.recv(), 7).2 });
    receive(&start);
    task.abort();
    drop(release);
    wait_until(|| task.is_finished());
    task.abort();
    assert_eq!(runtime.block_on(task).unwrap(), 7);
}

#[test]
fn a_started_job_ignores_an_abort_and_a_queued_one_never_starts() {
    for mut builder in builders() {
        let runtime = builder.max_blocking_threads(1).build().unwrap();
        let [(started, start), (release, released)] = [mpsc::channel(), mpsc::channel()];
        let running = runtime.spawn_blocking(move || (started.send(()), released.recv(), 7).2);
        let queued = runtime.spawn_blocking(|| 8);
        receive(&start);
        running.abort();
        queued.abort_handle().abort();
        drop(release);
        assert_eq!(runtime.block_on(running).unwrap(), 7);
        assert!(runtime.block_on(queued).unwrap_err().is_cancelled());
    }
}

#[test]
fn a_borrowed_handle_that_loses_a_select_loses_no_output() {
    on_both(async || {
        let (sender, receiver) = oneshot::channel();
        let mut task = spawn(receiver);
        tokio::select! { biased; _ = &mut task => unreachable!(), () = ready(()) => sender.send(7).unwrap() }
        assert_eq!(task.await.unwrap(), Ok(7));
    });
}

#[test]
fn a_task_or_a_job_has_one_id_inside_in_its_destructor_and_on_its_handles() {
    on_both(async || {
        let (sender, receiver) = mpsc::channel();
        let witness = OnDrop(move || sender.send(task::try_id()).unwrap());
        let held = spawn(hold(witness));
        let tasks = [spawn(async { task::id() }), spawn_blocking(task::id)];
        let ids = BTreeSet::from([held.id(), tasks[0].id(), tasks[1].id()]);
        assert_eq!(
            BTreeSet::from_iter(ids.iter().map(|id| id.to_string().parse::<u64>().unwrap())).len(),
            3
        );
        for task in tasks {
            let ids = (task.id(), task.abort_handle().id());
            assert_eq!(ids, (task.await.unwrap(), ids.0));
        }
        let id = held.id();
        held.abort();
        assert_eq!((held.await.unwrap_err().id(), receive(&receiver)), (id, Some(id)));
        assert_eq!(task::try_id(), None);
    });
}

#[test]
fn an_error_says_which_task_ended_how_and_with_what_message() {
    on_both(async || {
        let cancelled = spawn(hold(()));
        cancelled.abort();
        let text = String::from("a \"b\"");
        for (task, display, debug) in [
            (cancelled, "was cancelled", "Cancelled(ID)"),
            (
                spawn(async { panic!("literal") }),
                r#"panicked with message "literal""#,
                r#"Panic(ID, "literal", ...)"#,
            ),
            (
                spawn_blocking(move || panic!("{text}")),
                r#"panicked with message "a \"b\"""#,
                r#"Panic(ID, "a \"b\"", ...)"#,
            ),
            (spawn(async { panic_any(7_u8) }), "panicked", "Panic(ID, ...)"),
        ] {
            let (id, error) = (task.id(), task.await.unwrap_err());
            let is_panic = debug.starts_with("Panic");
            assert_eq!((error.is_panic(), error.is_cancelled()), (is_panic, !is_panic));
            assert_eq!(error.to_string(), format!("task {id} {display}"));
            assert_eq!(
                format!("{error:?}"),
                format!("JoinError::{}", debug.replace("ID", &format!("{id:?}")))
            );
            assert!(error.source().is_none());
            let error = io::Error::from(error);
            assert_eq!(error.kind(), io::ErrorKind::Other);
            assert_eq!(
                error.to_string(),
                if is_panic { "task panicked" } else { "task was cancelled" }
            );
        }
    });
}

#[test]
fn an_error_gives_up_its_payload_or_itself() {
    on_both(async || {
        let panicked = async || spawn(async { panic_any(7_u8) }).await.err().unwrap();
        assert_eq!(panicked().await.into_panic().downcast_ref(), Some(&7_u8));
        assert_eq!(panicked().await.try_into_panic().unwrap().downcast_ref(), Some(&7_u8));
        let task = spawn(hold(()));
        task.abort();
        assert!(task.await.unwrap_err().try_into_panic().unwrap_err().is_cancelled());
    });
}

#[test]
fn a_future_that_panics_is_dropped_while_its_thread_is_panicking() {
    for runtime in runtimes() {
        let (sender, seen) = mpsc::channel();
        let future = || {
            let sender = sender.clone();
            let witness = OnDrop(move || sender.send(thread::panicking()).unwrap());
            poll_fn(move |_| -> Poll<()> { panic!("beside {} bytes", size_of_val(&witness)) })
        };
        assert!(runtime.block_on(runtime.spawn(future())).unwrap_err().is_panic());
        assert!(
            panics(|| runtime.block_on(future())) && panics(|| runtime.handle().block_on(future()))
        );
        assert_eq!(Vec::from_iter(seen.try_iter()), [true; 3]);
    }
}

#[test]
fn a_destructor_that_panics_makes_an_abort_a_panic_and_an_outputs_harms_nobody() {
    on_both(async || {
        let task = spawn(hold(OnDrop(|| panic!("future"))));
        task.abort();
        assert!(task.await.unwrap_err().is_panic());
        let task = spawn(ready(OnDrop(|| panic!("output"))));
        yield_until(|| task.is_finished()).await;
        drop((task, spawn(ready(OnDrop(|| panic!("detached"))))));
        spawn(ready(())).await.unwrap();
    });
}

#[tokio::test]
async fn a_yield_lets_the_tasks_that_are_ready_run() {
    let log = Log::default();
    let task = |name| {
        let log = log.clone();
        spawn(async move { (log.note(name), yield_now().await, log.note(name)) })
    };
    tokio::try_join!(task("a"), task("b")).unwrap();
    assert!(log.take().starts_with("a, b, "));
    futures::executor::block_on(spawn_blocking(|| futures::executor::block_on(yield_now())))
        .unwrap();
}

#[test]
fn a_large_future_does_not_overflow_the_stack() {
    let large = || async {
        let buffer = [1_u8; 100_000];
        yield_now().await;
        black_box(&buffer)[0]
    };
    for runtime in runtimes() {
        assert_eq!(
            runtime.block_on(runtime.spawn(large())).unwrap() + runtime.block_on(large()),
            2
        );
    }
}
