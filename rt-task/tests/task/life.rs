//! A task from spawn to free. Each test ends with nothing allocated.

use std::future::pending;
use std::sync::mpsc;
use std::task::{Poll, Waker};

use rt_task::{Id, JoinHandle, Ran, is_task_waker, try_id, yield_now};

use crate::memory::{held, leaks_nothing};
use crate::{Executor, Tally, any_wake, own_waker};

/// A task that waits for one wake and then gives `output`, and its waker.
fn waiting<T: Send + 'static>(executor: &Executor, output: T) -> (JoinHandle<T>, Waker) {
    let (send, receive) = mpsc::channel();
    let handle = executor.spawn(async move {
        send.send(own_waker().await).unwrap();
        drop(send);
        any_wake().await;
        output
    });
    assert_eq!(executor.run(), 1);
    (handle, receive.try_recv().unwrap())
}

#[test]
fn any_number_of_wakes_queue_a_task_once_and_a_finished_one_never() {
    leaks_nothing(|executor| {
        let (mut handle, waker) = waiting(executor, 7);
        assert!(is_task_waker(&waker) && !is_task_waker(Waker::noop()));
        assert!(!handle.is_finished() && handle.try_join().is_none());
        (0..3).for_each(|_| waker.wake_by_ref());
        assert_eq!(executor.run(), 1);
        waker.wake_by_ref();
        waker.wake();
        assert_eq!(executor.run(), 0);
        assert_eq!(handle.try_join().unwrap().unwrap(), 7);
        assert!(handle.try_join().is_none());
    });
}

#[test]
fn a_poll_answers_the_wakes_before_it() {
    leaks_nothing(|executor| {
        let (send, receive) = mpsc::channel();
        let handle = executor.spawn(async move {
            send.send(own_waker().await).unwrap();
            pending::<()>().await;
        });
        executor.run();
        let waker = receive.try_recv().unwrap();
        for wakes in 1..4 {
            (0..wakes).for_each(|_| waker.wake_by_ref());
            assert_eq!(executor.run(), 1);
        }
        handle.abort();
        assert_eq!(executor.run(), 1);
    });
}

#[test]
fn a_wake_during_a_poll_brings_one_more_poll_whoever_makes_it() {
    fn from_another_task(waker: Waker) {
        let inner = Executor::default();
        inner.spawn(async { waker.wake() });
        inner.run();
    }
    let twice = |waker: Waker| [waker.clone(), waker].into_iter().for_each(from_another_task);
    for wake in [Waker::wake, |waker: Waker| waker.wake_by_ref(), from_another_task, twice] {
        leaks_nothing(|executor| {
            let handle = executor.spawn(async move {
                let _kept = own_waker().await;
                wake(own_waker().await);
                pending::<()>().await;
            });
            assert_eq!(executor.run(), 2);
            handle.abort();
            assert_eq!(executor.run(), 1);
        });
    }
}

#[test]
fn the_last_claim_frees_the_cell_whichever_it_is_and_whenever_the_task_ends() {
    const STEPS: usize = 4;
    let orders = (0..STEPS.pow(4)).map(|n| [0, 1, 2, 3].map(|place| n / STEPS.pow(place) % STEPS));
    for order in orders.filter(|order| (0..STEPS).all(|step| order.contains(&step))) {
        leaks_nothing(|executor| {
            let output = Tally::new();
            let (handle, waker) = waiting(executor, output.clone());
            waker.wake_by_ref();
            let abort = handle.abort_handle();
            drop(abort.clone());
            let (mut handle, mut waker, mut abort) = (Some(handle), Some(waker), Some(abort));
            let mut ran = false;
            for (place, step) in order.into_iter().enumerate() {
                let before = held();
                match step {
                    0 => drop(handle.take()),
                    1 => drop(waker.take()),
                    2 => drop(abort.take()),
                    _ => ran = executor.run() == 1,
                }
                assert_eq!(held() < before, place == STEPS - 1, "{order:?}");
                assert_eq!(output.clones() == 0, ran && handle.is_none(), "{order:?}");
            }
        });
    }
}

#[test]
fn a_waker_that_a_task_clones_in_its_last_poll_keeps_the_cell() {
    for (detached, yields) in [(false, false), (true, false), (false, true), (true, true)] {
        leaks_nothing(|executor| {
            let (send, receive) = mpsc::sync_channel(2);
            let handle = executor.spawn(async move {
                send.try_send(own_waker().await).unwrap();
                if yields {
                    yield_now().await;
                }
                send.try_send(own_waker().await).unwrap();
            });
            let (handle, before) = ((!detached).then_some(handle), held());
            executor.run();
            drop((handle, receive.try_recv()));
            assert_eq!(held(), before);
            receive.try_recv().unwrap().wake();
            assert!(held() < before);
        });
    }
}

#[test]
fn only_the_latest_joiner_is_woken_and_none_is_kept() {
    for detaches in [false, true] {
        leaks_nothing(|executor| {
            let (mut handle, waker) = waiting(executor, ());
            let (first, second) = (Tally::new(), Tally::new());
            for joiner in [&first, &second, &second] {
                assert!(handle.poll_finished(&joiner.waker()).is_pending());
            }
            assert_eq!((first.clones(), second.clones()), (0, 1));
            let handle = (!detaches).then_some(handle);
            waker.wake();
            executor.run();
            assert_eq!((first.wakes(), second.wakes()), (0, usize::from(!detaches)));
            assert_eq!(second.clones(), 0);
            if let Some(mut handle) = handle {
                assert_eq!(handle.poll_finished(&first.waker()), Poll::Ready(()));
            }
        });
    }
}

#[test]
fn an_abort_drops_the_future_in_place_of_its_next_poll() {
    for (polls, aborts) in [(0, 1), (1, 1), (0, 2), (1, 2)] {
        leaks_nothing(|executor| {
            let held = Tally::new();
            let guard = held.clone();
            let mut handle = executor.spawn(async move {
                any_wake().await;
                drop(guard);
            });
            (0..polls).for_each(|_| assert_eq!(executor.run(), 1));
            let abort = handle.abort_handle();
            (0..aborts).for_each(|_| abort.abort());
            assert!(held.clones() == 1 && !abort.is_finished());
            assert_eq!(executor.run(), 1);
            assert!(held.clones() == 0 && abort.is_finished());
            let error = handle.try_join().unwrap().unwrap_err();
            assert!(error.is_cancelled() && error.id() == abort.id());
        });
    }
}

#[test]
fn an_abort_after_the_end_keeps_the_result_and_a_dropped_task_is_cancelled() {
    leaks_nothing(|executor| {
        let (mut finished, mut dropped) = (executor.spawn(async { 1 }), executor.spawn(async {}));
        assert!(matches!(executor.pop().unwrap().run(&executor.roster), Ran::Finished));
        finished.abort();
        drop(executor.pop());
        assert_eq!(finished.try_join().unwrap().unwrap(), 1);
        assert!(dropped.try_join().unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn a_task_has_its_id_in_its_polls_and_its_destructors() {
    struct Report(mpsc::Sender<Option<Id>>);
    impl Drop for Report {
        fn drop(&mut self) {
            self.0.send(try_id()).unwrap();
        }
    }
    let (executor, (send, ids)) = (Executor::default(), mpsc::channel());
    let handle = executor.spawn(async move {
        drop(Report(send.clone()));
        yield_now().await;
        Report(send)
    });
    let id = handle.id();
    executor.run();
    drop(handle);
    assert_eq!((Vec::from_iter(ids), try_id()), (vec![Some(id); 2], None));
}

#[test]
fn ids_never_repeat_and_a_block_is_one_threads() {
    let ids = || Vec::from_iter((0..5000).map(|_| rt_task::job(|| ()).1.id()));
    let (ours, theirs) = (ids(), std::thread::spawn(ids).join().unwrap());
    assert!(ours.is_sorted_by(|a, b| a < b) && theirs.is_sorted_by(|a, b| a < b));
    let blocks =
        |ids: Vec<Id>| std::collections::BTreeSet::from_iter(ids.into_iter().map(Id::block));
    let (ours, theirs) = (blocks(ours), blocks(theirs));
    assert!(ours.is_disjoint(&theirs) && (2..=3).contains(&ours.len()));
}

#[test]
fn a_future_gets_the_alignment_that_it_asks_for() {
    #[repr(align(256))]
    struct Aligned(u8);
    leaks_nothing(|executor| {
        let mut handle = executor.spawn(async {
            let value = Aligned(3);
            yield_now().await;
            ((&raw const value).addr() % 256, Aligned(value.0))
        });
        executor.run();
        assert!(matches!(handle.try_join(), Some(Ok((0, Aligned(3))))));
    });
}
