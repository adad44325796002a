use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use rt_core::{Builder, LocalSet, Runtime, UnhandledPanic, spawn, spawn_local, yield_now};

use crate::probes::*;

fn strict() -> Builder {
    let mut builder = Builder::new_current_thread();
    builder.unhandled_panic(UnhandledPanic::ShutdownRuntime);
    builder
}

fn strict_set() -> LocalSet {
    let mut set = LocalSet::new();
    set.unhandled_panic(UnhandledPanic::ShutdownRuntime);
    set
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("in a destructor");
    }
}

#[test]
fn the_failure_names_the_task_its_site_its_message_and_the_seed() {
    let runtime = strict().seed(7).build().unwrap();
    let (line, task) = (line!(), runtime.spawn(async { panic!("{} left", 3) }));
    let message = panic_message(|| runtime.block_on(hold(())));
    let start = format!("task {}, spawned at {}:{line}:", task.id(), file!());
    assert!(message.contains(&start), "{message}");
    assert!(message.ends_with(r#"panicked with message "3 left", with RT_SEED=7"#), "{message}");
    assert!(runtime.handle().block_on(task).unwrap_err().is_panic());
}

#[test]
fn a_panic_in_the_destructor_of_an_aborted_task_counts_and_so_does_one_with_no_text() {
    let runtime = strict().build().unwrap();
    runtime.spawn(hold(PanicsOnDrop)).abort();
    assert!(panic_message(|| runtime.block_on(hold(()))).contains("in a destructor"));

    let runtime = strict().build().unwrap();
    runtime.spawn(async { std::panic::panic_any(1) });
    assert!(panic_message(|| runtime.tick()).ends_with("panicked"));
}

#[test]
fn the_future_of_block_on_keeps_its_own_panic_and_is_dropped_inside_the_runtime() {
    let runtime = strict().build().unwrap();
    assert_eq!(panic_message(|| runtime.block_on(async { panic!("mine") })), "mine");

    struct Inside(mpsc::Sender<bool>);
    impl Drop for Inside {
        fn drop(&mut self) {
            self.0.send(rt_core::Handle::try_current().is_ok()).unwrap();
        }
    }
    let (sender, was_inside) = mpsc::channel();
    runtime.spawn(async { panic!("theirs") });
    assert!(panic_message(|| runtime.block_on(hold(Inside(sender)))).contains("theirs"));
    assert_eq!(was_inside.try_recv(), Ok(true));
}

#[test]
fn every_thread_in_block_on_fails() {
    let (runtime, (arrive, arrivals)) = (strict().build().unwrap(), mpsc::channel());
    let arrive_and_wait = async || {
        arrive.send(()).unwrap();
        hold(()).await
    };
    let wait = || panic_message(|| runtime.block_on(arrive_and_wait()));
    thread::scope(|scope| {
        let threads = [(); 3].map(|()| scope.spawn(wait));
        assert_eq!(arrivals.iter().take(3).count(), 3);
        runtime.spawn(async { panic!("on purpose") });
        assert!(threads.into_iter().all(|it| it.join().unwrap().contains("on purpose")));
    });
}

#[test]
fn a_local_runtime_drops_its_tasks_before_it_fails() {
    let (runtime, held) = (strict().build_local(Default::default()).unwrap(), Rc::new(()));
    runtime.spawn_local(hold(Rc::clone(&held)));
    runtime.spawn_local(async { panic!("on purpose") });
    assert!(panic_message(|| runtime.block_on(hold(()))).contains("on purpose"));
    assert_eq!(Rc::strong_count(&held), 1);
}

#[test]
fn a_set_fails_from_a_run_inside_one_of_its_own_tasks() {
    let (set, runtime) = (Rc::new(strict_set()), Runtime::new().unwrap());
    let same = Rc::clone(&set);
    set.spawn_local(async move {
        spawn_local(async { panic!("the first") });
        same.run_until(hold(())).await;
    });
    assert!(panic_message(|| set.block_on(&runtime, hold(()))).ends_with(r#""the first""#));
    assert_eq!(Rc::strong_count(&set), 1);
}

#[test]
fn a_set_fails_only_for_its_own_tasks() {
    strict_set().block_on(&Builder::new_current_thread().build().unwrap(), async {
        assert!(spawn(async { panic!("the runtime's") }).await.is_err());
        let inner = async { spawn_local(async { panic!("another set's") }).await.is_err() };
        assert!(spawn_local(async { LocalSet::new().run_until(inner).await }).await.unwrap());
        yield_now().await;
    });
}
