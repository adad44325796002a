//! Where each task waits, for what, and for how long.

use std::future::pending;
use std::path::Path;
use std::sync::{Arc, mpsc as std_mpsc};
use std::time::Duration;

use rt::runtime::{TaskState, Wait};
use rt::sync::{Mutex, Notify, RwLock, Semaphore, mpsc};
use rt::task::LocalSet;
use rt::time::{sleep, timeout};

use super::*;

async fn outer() {
    inner().await;
}

const INNER: u32 = line!() + 2;
async fn inner() {
    sleep(NEVER).await;
}

#[test]
fn a_stack_has_the_users_async_functions_with_their_lines_and_no_others() {
    everywhere(async |stage| {
        let task = stage.spawn(outer());
        let dump = stage.dump().await;
        let [wait] = &task_of(&dump, &task).waits[..] else { panic!("{dump}") };
        assert_eq!((wait.kind, functions(&wait.stack)), (Wait::Timer, vec!["inner", "outer"]));
        let frame = &wait.stack.as_ref().unwrap().frames()[0];
        let file = frame.file.as_deref().unwrap();
        // Wine has another name for the folder in which this was built, so the path stays whole.
        assert!(Path::new(file) == Path::new(file!()) || cfg!(rt_wine) && file.ends_with(file!()));
        assert_eq!(frame.line, Some(INNER));
        assert!(dump.to_string().contains(&format!("inner at {file}:{INNER}\n")), "{dump}");
    });
}

#[test]
fn a_block_on_that_waits_for_anothers_worker_has_a_stack() {
    let (runtime, stop) = (Stage::CurrentThread.runtime(), rt::sync::CancellationToken::new());
    std::thread::scope(|scope| {
        runtime.block_on(async {
            let _stop = stop.clone().drop_guard();
            scope.spawn(|| runtime.block_on(stop.run_until_cancelled(outer())));
            let has_stack = |call: &TaskDump| call.waits.iter().any(|wait| wait.stack.is_some());
            let is_waiting = |call: &TaskDump| !call.waits.is_empty();
            for attempt in 0.. {
                sleep(Duration::from_millis(1)).await;
                let dump = Handle::current().dump();
                if dump.block_ons().iter().any(has_stack) {
                    break;
                }
                assert!(attempt < 30 || !dump.block_ons().iter().any(is_waiting), "{dump}");
            }
        });
    });
}

#[test]
fn every_wait_of_a_task_is_listed_though_it_is_another_crates() {
    everywhere(async |stage| {
        let (_sender, mut receiver) = mpsc::channel::<()>(1);
        let (_foreign, foreign) = futures::channel::oneshot::channel::<()>();
        let task = stage.spawn(async move {
            let permits = Semaphore::new(0);
            rt::select! {
                _ = receiver.recv() => {}
                _ = foreign => {}
                _ = timeout(NEVER, permits.acquire()) => {}
            }
        });
        let dump = stage.dump().await;
        let task = task_of(&dump, &task);
        let mut kinds = Vec::from_iter(task.waits.iter().map(|wait| wait.kind.to_string()));
        kinds.sort();
        assert_eq!(kinds, ["channel", "lock", "other", "timer"], "{dump}");
        assert_eq!(task.state, TaskState::Waiting(Wait::Lock));
    });
}

#[test]
fn equal_stacks_are_grouped_whatever_the_order_of_polling_and_others_are_not() {
    everywhere(async |stage| {
        for number in 0..43 {
            stage.spawn(async move {
                let (notify, permits) = (Notify::new(), Semaphore::new(0));
                match number {
                    0 => rt::task::set_label("one\nof its own"),
                    1 | 2 => outer().await,
                    _ => {}
                }
                rt::select! { () = notify.notified() => {}, _ = permits.acquire() => {} }
            });
        }
        let dump = stage.dump().await;
        let counts = Vec::from_iter(dump.by_stack().iter().map(|group| group.count));
        assert_eq!(counts[..3], [40, 2, 1], "{dump}");
        assert!(dump.to_string().contains(r#"label "one\nof its own""#), "{dump}");
    });
}

#[test]
fn a_wait_is_timed_from_its_own_start_and_no_dump_restarts_that() {
    everywhere(async |stage| {
        let (signal, pause) = (Arc::new(Notify::new()), Duration::from_millis(30));
        let heard = Arc::clone(&signal);
        let task = stage.spawn(async move {
            heard.notified().await;
            outer().await;
        });
        stage.dump().await;
        sleep(pause).await;
        signal.notify_one();
        let is_asleep = |dump: &Dump| task_of(dump, &task).state == TaskState::Waiting(Wait::Timer);
        stage.dump_when(is_asleep).await;
        sleep(pause).await;
        for _ in 0..2 {
            let dump = stage.dump().await;
            let (age, waited) =
                (task_of(&dump, &task).age.unwrap(), task_of(&dump, &task).waited.unwrap());
            assert!(waited >= pause / 2 && age >= waited + pause / 2, "{stage:?}: {dump}");
        }
    });
}

#[test]
fn each_holder_is_named_with_the_line_that_took_it() {
    everywhere(async |stage| {
        let shared = Arc::new((Mutex::new(()), RwLock::new(()), Semaphore::new(2)));
        let spawn_holder = |locks: bool| {
            let shared = Arc::clone(&shared);
            stage.spawn(async move {
                let _held = (
                    locks.then(|| shared.0.try_lock()),
                    shared.1.read().await,
                    shared.2.acquire().await,
                );
                pending().await
            })
        };
        let holders = [spawn_holder(true), spawn_holder(false)].map(|task| Some(task.id()));
        stage.dump().await;
        let task = stage.spawn(async move {
            _ = rt::join!(biased; shared.0.lock(), shared.1.write(), shared.2.acquire());
        });
        let dump = stage.dump().await;
        for (wait, count) in task_of(&dump, &task).waits.iter().zip([1, 2, 2]) {
            let mut ids = Vec::from_iter(wait.holders.iter().map(|holder| holder.id));
            ids.sort();
            assert_eq!(ids, holders[..count], "{dump}");
            assert!(wait.holders.iter().all(|holder| holder.site.unwrap().file() == file!()));
        }
        assert!(dump.findings().is_empty(), "{dump}");
    });
}

#[test]
fn holders_are_named_among_many_and_after_their_threads_have_gone() {
    let permits = Arc::new(Semaphore::new(20_000));
    let take =
        || Vec::from_iter((0..1000).map(|_| Arc::clone(&permits).try_acquire_owned().unwrap()));
    let mut held = Vec::new();
    for _ in 0..40 {
        // Records are closed by another thread than opened them, and used again.
        held.truncate(19);
        held.push(std::thread::scope(|scope| scope.spawn(take).join().unwrap()));
    }
    Stage::Workers.runtime().block_on(async {
        let task = rt::spawn(async move { drop(permits.acquire().await) });
        let dump = Stage::Workers.dump().await;
        assert_eq!(task_of(&dump, &task).waits[0].holders.len(), 20_000);
        assert!(dump.to_string().contains("held by another thread, which took it at"), "{dump}");
        assert!(dump.to_string().contains("; and 19997 more"), "{dump}");
    });
}

#[test]
fn the_future_of_block_on_has_a_stack_too() {
    for (stage, in_set) in
        [Stage::Workers, Stage::CurrentThread].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let (runtime, (stop, stopped)) = (stage.runtime(), rt::sync::oneshot::channel::<()>());
        let handle = runtime.handle().clone();
        let dumper = std::thread::spawn(move || {
            let _stop = stop;
            let waits = |dump: &Dump| {
                dump.block_ons().iter().flat_map(|it| &it.waits).any(|it| it.stack.is_some())
            };
            std::iter::repeat_with(|| handle.dump()).find(waits).unwrap()
        });
        let main = async {
            rt::select! { biased; () = outer() => {}, _ = stopped => {} }
        };
        if in_set {
            LocalSet::new().block_on(&runtime, main)
        } else {
            runtime.block_on(main)
        };
        let dump = dumper.join().unwrap();
        let ([call], []) = (dump.block_ons(), dump.tasks()) else { panic!("{dump}") };
        assert_eq!((call.waits.len(), call.site.file()), (2, file!()), "{dump}");
        assert_eq!(functions(&call.waits[0].stack)[..2], ["inner", "outer"]);
        assert!(runtime.handle().dump().block_ons().is_empty());
    }
}

#[test]
fn a_runtime_that_nobody_is_running_has_stacks() {
    let runtime = Stage::CurrentThread.runtime();
    let task = runtime.spawn(outer());
    runtime.block_on(rt::task::yield_now());
    let dump = runtime.handle().dump();
    assert_eq!(functions(&task_of(&dump, &task).waits[0].stack), ["inner", "outer"]);
}

fn hold_the_thread(entered: &std_mpsc::Sender<()>, lock: &std::sync::Mutex<()>) {
    entered.send(()).unwrap();
    drop(lock.lock());
}

#[test]
fn with_every_worker_stuck_there_are_stacks_though_some_polls_block_too() {
    let (runtime, lock) = (Stage::Workers.runtime(), Arc::new(std::sync::Mutex::new(())));
    let asleep = runtime.spawn(outer());
    let taken = Arc::clone(&lock);
    let blocks = runtime.spawn(std::future::poll_fn(move |_| {
        (drop(taken.lock()), std::task::Poll::<()>::Pending).1
    }));
    runtime.block_on(Stage::Workers.dump());

    let (_held, (entered, entries)) = (lock.lock().unwrap(), std_mpsc::channel());
    let stuck = [(); 2].map(|()| {
        let (entered, lock) = (entered.clone(), Arc::clone(&lock));
        runtime.spawn(async move {
            rt::task::set_label("stuck");
            hold_the_thread(&entered, &lock);
        })
    });
    assert_eq!(entries.iter().take(2).count(), 2);
    let dump = runtime.handle().dump();
    assert_eq!(functions(&task_of(&dump, &asleep).waits[0].stack), ["inner", "outer"]);
    // It takes a signal to get another thread's stack.
    assert_eq!(dump.to_string().contains("its poll blocks"), cfg!(unix), "{dump}");
    assert_eq!(task_of(&dump, &blocks).stack.is_some(), cfg!(unix));
    for task in stuck.iter().map(|task| task_of(&dump, task)) {
        assert!(cfg!(windows) || functions(&task.stack).contains(&"hold_the_thread"), "{dump}");
        assert_eq!(task.label.unwrap().text(), "stuck");
    }
}

#[test]
#[cfg(unix)]
fn a_block_on_that_is_stuck_in_its_first_poll_shows_its_stack() {
    #[inline(never)]
    fn stuck_at_startup(gate: &std::sync::Barrier) {
        (0..2).for_each(|_| _ = gate.wait());
    }
    keep_symbols();
    let (runtime, gate) = (Stage::Workers.runtime(), std::sync::Barrier::new(2));
    let shows_it = |task: &TaskDump| {
        task.stack.is_some() && functions(&task.stack).contains(&"stuck_at_startup")
    };
    let is_shown = std::thread::scope(|threads| {
        threads.spawn(|| runtime.block_on(async { stuck_at_startup(&gate) }));
        gate.wait();
        let is_shown = (0..20).any(|_| runtime.handle().dump().block_ons().iter().any(shows_it));
        gate.wait();
        is_shown
    });
    assert!(is_shown);
}
