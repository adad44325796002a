//! Task-locals, with no runtime.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::panic::{RefUnwindSafe, UnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;

use futures::executor::block_on;
use rt_task::{LocalKey, TaskLocalFuture, task_local};

task_local! {
    static NUMBER: u32;
    /// Attributes and visibility are kept, and the last semicolon is optional.
    pub(crate) static SHARED: Rc<()>;
    #[cfg(false)]
    static ABSENT: Unknown
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Reports what `NUMBER` holds when it is dropped.
struct Witness(mpsc::Sender<Option<u32>>);

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.send(NUMBER.try_get().ok()).unwrap();
    }
}

#[test]
fn scopes_nest_and_keys_are_apart() {
    block_on(NUMBER.scope(1, async {
        assert_eq!(NUMBER.scope(2, async { NUMBER.sync_scope(3, || NUMBER.get()) }).await, 3);
        assert_eq!(NUMBER.with(|a| NUMBER.with(|b| a + b)), 2);
        assert!(SHARED.try_with(|_| ()).is_err());
        NUMBER.with(|_| SHARED.sync_scope(Rc::new(()), || assert!(SHARED.try_get().is_ok())));
    }));
    assert_eq!(NUMBER.try_get().unwrap_err().to_string(), "task-local value not set");
}

#[test]
fn the_value_is_there_only_during_a_poll_on_whichever_thread() {
    let seen = &mut Vec::new();
    let mut future = pin!(NUMBER.scope(
        4,
        poll_fn(|_| {
            seen.push(NUMBER.get());
            if seen.len() < 2 { Poll::Pending } else { Poll::Ready(seen.clone()) }
        })
    ));
    assert!(poll(future.as_mut()).is_pending());
    assert!(NUMBER.try_get().is_err());
    let second = thread::scope(|scope| scope.spawn(|| poll(future)).join().unwrap());
    assert_eq!(second, Poll::Ready(vec![4, 4]));
}

#[test]
fn the_futures_destructor_sees_the_value_however_it_ends() {
    let (sender, seen) = mpsc::channel();
    for (polled, ready) in [(false, false), (true, false), (true, true)] {
        let witness = Witness(sender.clone());
        let inner = poll_fn(move |_| {
            let _ = &witness;
            if ready { Poll::Ready(()) } else { Poll::Pending }
        });
        let mut future = Box::pin(NUMBER.scope(5, inner));
        if polled {
            assert_eq!(poll(future.as_mut()).is_ready(), ready);
        }
        NUMBER.sync_scope(6, || NUMBER.with(|outer| (drop(future), assert_eq!(*outer, 6))));
        assert_eq!(seen.try_iter().collect::<Vec<_>>(), [Some(5)]);
    }
}

#[test]
fn the_value_is_dropped_with_its_scope() {
    let value = Rc::new(());
    block_on(SHARED.scope(Rc::clone(&value), async {}));
    drop(SHARED.scope(Rc::clone(&value), pending::<()>()));
    SHARED.sync_scope(Rc::clone(&value), || assert_eq!(Rc::strong_count(&value), 2));
    assert_eq!(Rc::strong_count(&value), 1);
}

#[test]
fn a_value_can_be_taken_once_before_or_after_the_end() {
    let mut done = pin!(NUMBER.scope(7, async {}));
    assert!(poll(done.as_mut()).is_ready());
    assert_eq!(format!("{done:?}"), "TaskLocalFuture { value: 7 }");
    assert_eq!([done.as_mut().take_value(), done.take_value()], [Some(7), None]);

    let mut unpolled = pin!(NUMBER.scope(8, async { NUMBER.try_get().ok() }));
    assert_eq!(unpolled.as_mut().take_value(), Some(8));
    assert_eq!(NUMBER.sync_scope(9, || poll(unpolled)), Poll::Ready(None));
}

#[test]
fn a_panic_puts_the_outer_value_back() {
    NUMBER.sync_scope(1, || {
        catch_unwind(|| NUMBER.sync_scope(2, || NUMBER.with(|_| panic!()))).unwrap_err();
        catch_unwind(|| block_on(NUMBER.scope(3, async { panic!() }))).unwrap_err();
        assert_eq!((NUMBER.get(), NUMBER.sync_scope(4, || NUMBER.get())), (1, 4));
    });
}

#[test]
fn misuse_panics_and_names_the_fix() {
    let misuses: [(fn(), &str); 4] = [
        (|| _ = NUMBER.get(), "set it with `scope`"),
        (
            || NUMBER.sync_scope(1, || NUMBER.with(|_| NUMBER.sync_scope(2, || ()))),
            "take the value",
        ),
        (
            || NUMBER.sync_scope(1, || NUMBER.with(|_| block_on(NUMBER.scope(2, async {})))),
            "take the value",
        ),
        (
            || {
                let mut future = pin!(NUMBER.scope(1, async {}));
                while poll(future.as_mut()).is_ready() {}
            },
            "after it was done",
        ),
    ];
    for (misuse, advice) in misuses {
        let panic = catch_unwind(misuse).unwrap_err();
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap();
        assert!(text.contains(advice), "{text}");
    }
}

#[test]
fn a_scope_works_in_a_thread_locals_destructor() {
    thread_local! {
        static AT_EXIT: RefCell<Option<Pin<Box<dyn Future<Output = ()>>>>> = RefCell::default();
    }
    let (sender, seen) = mpsc::channel();
    let witness = Witness(sender);
    let thread = thread::spawn(|| {
        AT_EXIT.set(Some(Box::pin(NUMBER.scope(1, async move { drop(witness) }))));
        NUMBER.sync_scope(2, || ());
    });
    thread.join().unwrap();
    assert_eq!(seen.recv(), Ok(Some(1)));
}

const _: () = {
    const fn is_send<T: Send>() {}
    const fn is_shareable<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    is_shareable::<LocalKey<Rc<Cell<u8>>>>();
    is_send::<TaskLocalFuture<Cell<u8>, Cell<u8>>>();
};
