//! Panics in each kind of user code that a task runs, and use while a thread exits.

use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};
use std::task::{Poll, RawWaker, RawWakerVTable, Wake, Waker};
use std::{ptr, thread};

use rt_task::{JoinHandle, park, yield_now};

use crate::memory::leaks_nothing;
use crate::{Executor, Tally};

/// Panics without the hook, whose report would stay allocated in the harness.
fn fail(message: &'static str) -> ! {
    resume_unwind(Box::new(message))
}

struct FailsOnDrop(&'static str);

impl Drop for FailsOnDrop {
    fn drop(&mut self) {
        fail(self.0);
    }
}

fn panic_of<T>(mut handle: JoinHandle<T>) -> &'static str {
    *handle.try_join().unwrap().err().unwrap().into_panic().downcast().unwrap()
}

/// A future that holds `value` until it is dropped, even after it is ready.
fn holding<V, T>(value: V, mut poll: impl FnMut() -> Poll<T>) -> impl Future<Output = T> {
    poll_fn(move |_| {
        let _held = &value;
        poll()
    })
}

#[test]
fn the_handle_gets_the_first_panic_of_a_poll_a_futures_drop_and_an_outputs() {
    leaks_nothing(|executor| {
        let future = || FailsOnDrop("future");
        let all = executor.spawn(holding(future(), || -> Poll<()> { fail("poll") }));
        let ready = executor.spawn(holding(future(), || Poll::Ready(FailsOnDrop("output"))));
        let aborted = executor.spawn(holding(future(), || Poll::<()>::Pending));
        aborted.abort();
        executor.run();
        assert_eq!(
            [panic_of(all), panic_of(ready), panic_of(aborted)],
            ["poll", "future", "future"]
        );
    });
}

#[test]
fn an_unclaimed_output_or_payload_may_panic_when_dropped() {
    for detached in [false, true] {
        leaks_nothing(|executor| {
            let output = executor.spawn(async { FailsOnDrop("output") });
            let payload = executor.spawn(async {
                let panics_again = FailsOnDrop("payload");
                resume_unwind(Box::new(panics_again))
            });
            let handles = (!detached).then_some((output, payload));
            assert_eq!(executor.run(), 2);
            drop(handles);
        });
    }
}

#[test]
fn a_payload_that_panics_with_another_is_dropped_unless_that_never_ends() {
    struct Endless;
    impl Drop for Endless {
        fn drop(&mut self) {
            resume_unwind(Box::new(Self));
        }
    }
    leaks_nothing(|_| {
        rt_task::contain(|| resume_unwind(Box::new(FailsOnDrop("again"))));
        rt_task::contain(|| drop(Endless));
    });
}

#[test]
fn a_future_is_dropped_as_the_thread_panics_only_if_it_panicked() {
    struct Witness(mpsc::Sender<bool>);
    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.send(thread::panicking()).unwrap();
        }
    }
    let (executor, (send, seen)) = (Executor::default(), mpsc::channel());
    executor.spawn(holding(Witness(send.clone()), || -> Poll<()> { fail("poll") }));
    executor.spawn(holding(Witness(send.clone()), || Poll::Ready(())));
    executor.spawn(holding(Witness(send), || Poll::<()>::Pending)).abort();
    executor.run();
    assert_eq!(Vec::from_iter(seen), [true, false, false]);
}

#[test]
fn an_errors_payload_may_panic_as_the_error_is_unwrapped() {
    let executor = Executor::default();
    let mut handle = executor.spawn(async { resume_unwind(Box::new(FailsOnDrop("payload"))) });
    executor.run();
    let result: Result<(), _> = handle.try_join().unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| result.unwrap())).unwrap_err().is::<String>());
}

#[test]
fn a_joiner_that_panics_when_woken_and_again_when_dropped_spares_the_runner() {
    struct FailsOnWake(#[expect(dead_code)] FailsOnDrop);
    impl Wake for FailsOnWake {
        fn wake(self: Arc<Self>) {
            fail("wake");
        }
    }
    leaks_nothing(|executor| {
        let mut handle = executor.spawn(async { 1 });
        let joiner = Arc::new(FailsOnWake(FailsOnDrop("drop")));
        assert!(handle.poll_finished(&joiner.into()).is_pending());
        executor.run();
        assert_eq!(handle.try_join().unwrap().unwrap(), 1);
    });
}

#[test]
fn a_joiner_that_panics_when_cloned_or_dropped_leaves_the_handle_whole() {
    static UNCLONABLE: RawWakerVTable = RawWakerVTable::new(|_| fail("clone"), drop, drop, drop);
    static UNDROPPABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &UNDROPPABLE), drop, drop, |_| fail("drop"));
    // SAFETY: none of the functions uses the pointer.
    let waker = |vtable| std::mem::ManuallyDrop::new(unsafe { Waker::new(ptr::null(), vtable) });
    let panics = |step: &mut dyn FnMut()| catch_unwind(AssertUnwindSafe(step)).is_err();
    leaks_nothing(|executor| {
        let (mut handle, joiner) = (executor.spawn(async { 1 }), Tally::new());
        assert!(handle.poll_finished(&waker(&UNDROPPABLE)).is_pending());
        assert!(panics(&mut || _ = handle.poll_finished(&joiner.waker())));
        assert!(panics(&mut || _ = handle.poll_finished(&waker(&UNCLONABLE))));
        assert!(handle.poll_finished(&joiner.waker()).is_pending());

        let mut detached = Some(executor.spawn(async {}));
        assert!(detached.as_mut().unwrap().poll_finished(&waker(&UNDROPPABLE)).is_pending());
        assert!(panics(&mut || {
            let _dropped_by_the_unwind = detached.take();
            fail("owner");
        }));

        assert_eq!((executor.run(), joiner.wakes()), (2, 1));
        assert_eq!(handle.try_join().unwrap().unwrap(), 1);
    });
}

#[test]
fn a_joiner_may_drop_the_handle_from_inside_its_wake() {
    struct Holder(std::sync::Mutex<Option<JoinHandle<Arc<Tally>>>>);
    impl Wake for Holder {
        fn wake(self: Arc<Self>) {
            self.0.lock().unwrap().take();
        }
    }
    leaks_nothing(|executor| {
        let (output, holder) = (Tally::new(), Arc::new(Holder(None.into())));
        let mut handle = executor.spawn(std::future::ready(output.clone()));
        assert!(handle.poll_finished(&holder.clone().into()).is_pending());
        *holder.0.lock().unwrap() = Some(handle);
        executor.run();
        assert_eq!(output.clones(), 0);
    });
}

#[test]
fn tasks_work_in_a_thread_locals_destructor() {
    struct AtExit(mpsc::Sender<(u8, bool)>);
    impl Drop for AtExit {
        fn drop(&mut self) {
            let executor = Executor::default();
            let (answer, stuck) = (executor.spawn(async { 7 }), executor.spawn(pending::<()>()));
            let driving = park::Driving::begin();
            executor.run();
            executor.roster.abort_all();
            executor.run();
            drop(driving);
            let both = async {
                yield_now().await;
                yield_now().await;
                (answer.await.unwrap(), stuck.await.is_err())
            };
            self.0.send(park::block_on(both)).unwrap();
        }
    }
    thread_local!(static AT_EXIT: RefCell<Option<AtExit>> = const { RefCell::new(None) });
    let (send, results) = mpsc::channel();
    let early = AtExit(send.clone());
    // Destructors run in reverse, so whatever the first use sets up is gone by the second.
    let thread = thread::spawn(move || {
        AT_EXIT.set(Some(AtExit(send)));
        drop(early);
    });
    thread.join().unwrap();
    assert_eq!(Vec::from_iter(results), [(7, true); 2]);
}
