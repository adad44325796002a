use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};

use rt_sync::mpsc::error::{SendError, TryRecvError, TrySendError};
use rt_sync::mpsc::{channel, unbounded_channel};

use crate::probe::{Flag, MessageCounter, OnDrop, Probe, hooked_waker, now};

#[test]
fn a_channel_holds_exactly_its_capacity() {
    for capacity in [1, 2, 3, 127, 512, 513, 2000] {
        let (tx, mut rx) = channel(capacity);
        (0..capacity).for_each(|n| tx.try_send(n).unwrap());
        for n in 0..capacity {
            assert_eq!(tx.try_send(0), Err(TrySendError::Full(0)));
            assert_eq!((rx.len(), rx.try_recv()), (capacity, Ok(n)));
            tx.try_send(capacity + n).unwrap();
        }
    }
}

#[test]
fn empty_and_large_messages_cross_chunks_in_order() {
    let (tx, mut rx) = channel(2000);
    (0..2000).for_each(|_| tx.try_send(()).unwrap());
    assert!(tx.try_send(()).is_err());
    assert_eq!(now(rx.recv_many(&mut Vec::new(), usize::MAX)), 2000);

    let (tx, mut rx) = unbounded_channel();
    (0..1000).for_each(|n| tx.send([n; 512]).unwrap());
    (0..1000_u64).for_each(|n| assert_eq!(rx.try_recv(), Ok([n; 512])));
}

#[test]
fn a_dropped_waiter_sends_nothing_and_passes_on_its_room() {
    for method in 0..4 {
        for granted in [false, true] {
            let (tx, mut rx) = channel(1);
            tx.try_send(0).unwrap();
            let first = Probe::waiting(async {
                match method {
                    0 => tx.send(1).await.is_ok(),
                    1 => tx.reserve().await.is_ok(),
                    2 => tx.reserve_many(1).await.is_ok(),
                    _ => tx.clone().reserve_owned().await.is_ok(),
                }
            });
            let (second, flag) = (Probe::waiting(tx.send(2)), first.flag.clone());
            if granted {
                assert_eq!(rx.try_recv(), Ok(0));
                assert!(first.is_woken() && !second.is_woken());
            }
            drop(first);
            assert_eq!(Arc::strong_count(&flag), 1, "its waker was kept");
            if !granted {
                assert_eq!(rx.try_recv(), Ok(0));
            }
            second.finish().unwrap();
            assert_eq!((rx.try_recv(), tx.capacity(), tx.strong_count()), (Ok(2), 1, 1));
        }
    }
}

#[test]
fn a_dropped_receive_loses_no_message() {
    for (many, woken) in [(false, false), (false, true), (true, false), (true, true)] {
        let (tx, mut rx) = channel(1);
        let mut buffer = Vec::new();
        let receive = Probe::waiting(async {
            if many { rx.recv_many(&mut buffer, 4).await } else { rx.recv().await.unwrap() }
        });
        if woken {
            tx.try_send(7).unwrap();
            assert!(receive.is_woken());
        }
        drop(receive);
        assert!(buffer.is_empty());
        if woken {
            assert_eq!(now(rx.recv()), Some(7));
        }
        let receive = Probe::waiting(rx.recv());
        tx.try_send(8).unwrap();
        assert_eq!(receive.finish(), Some(8));
    }
}

#[test]
fn only_the_latest_waker_is_woken_and_none_outlives_the_receiver() {
    let (tx, mut rx) = unbounded_channel();
    let (old, new) = (Arc::<Flag>::default(), Arc::<Flag>::default());
    for flag in [&old, &old, &new, &new] {
        assert!(flag.poll(|cx| rx.poll_recv(cx)).is_pending());
    }
    tx.send(1).unwrap();
    assert!(new.is_set() && !old.is_set());
    assert_eq!(new.poll(|cx| rx.poll_recv(cx)), Poll::Ready(Some(1)));
    assert!(new.poll(|cx| rx.poll_recv(cx)).is_pending());
    drop(rx);
    assert_eq!((Arc::strong_count(&old), Arc::strong_count(&new)), (1, 1));
}

#[test]
fn after_close_the_end_waits_for_every_permit() {
    let (tx, mut rx) = channel(3);
    tx.try_send(1).unwrap();
    let (used, unused) = (tx.try_reserve().unwrap(), tx.clone().try_reserve_owned().unwrap());
    let (waiting, closed) = (Probe::waiting(tx.send(9)), Probe::waiting(tx.closed()));
    assert!(!tx.is_closed() && !rx.is_closed());
    rx.close();
    closed.finish();
    assert_eq!(waiting.finish(), Err(SendError(9)));
    assert!(tx.is_closed() && rx.is_closed());
    assert_eq!((rx.try_recv(), rx.try_recv()), (Ok(1), Err(TryRecvError::Empty)));
    let receive = Probe::waiting(rx.recv());
    used.send(2);
    assert_eq!(receive.finish(), Some(2));
    let receive = Probe::waiting(rx.recv());
    drop(unused);
    assert_eq!(receive.finish(), None);
    assert_eq!(rx.try_recv(), Err(TryRecvError::Disconnected));
}

#[test]
fn a_receiver_that_has_waited_sees_its_own_close() {
    let (_tx, mut rx) = channel::<()>(1);
    let flag = Arc::<Flag>::default();
    assert!(flag.poll(|cx| rx.poll_recv(cx)).is_pending());
    rx.close();
    assert_eq!(flag.poll(|cx| rx.poll_recv(cx)), Poll::Ready(None));
}

#[test]
fn no_message_outlives_the_receiver() {
    let counter = MessageCounter::default();
    let (tx, mut rx) = channel(2000);
    (0..2000).for_each(|_| tx.try_send(counter.message()).unwrap());
    rx.try_recv().unwrap();
    let (granted, waiting) = (tx.try_reserve().unwrap(), Probe::waiting(tx.reserve_many(2)));
    drop(rx);
    assert_eq!(counter.alive(), 0);
    assert!(waiting.finish().is_err());
    granted.send(counter.message());
    assert_eq!((counter.alive(), tx.capacity()), (0, 2000));
}

/// Hand-written `poll` methods do this, and would hang if the drop took the waker back.
#[test]
fn a_receive_that_is_made_polled_and_dropped_leaves_the_task_to_be_woken() {
    let ((tx, mut rx), flag) = (channel(1), Arc::<Flag>::default());
    assert!(flag.poll(|cx| pin!(rx.recv()).poll(cx)).is_pending());
    tx.try_send(1).unwrap();
    assert!(flag.is_set() && Arc::strong_count(&flag) == 1);
}

#[test]
fn a_message_that_panics_in_drop_takes_no_other_with_it() {
    let counter = MessageCounter::default();
    let (tx, rx) = unbounded_channel();
    for n in 0..2000 {
        tx.send((counter.message(), OnDrop(move || assert!(n != 3)))).unwrap();
    }
    assert!(catch_unwind(AssertUnwindSafe(|| drop(rx))).is_err());
    assert!(tx.is_closed() && counter.alive() == 0);
}

struct Faulty;

impl Wake for Faulty {
    fn wake(self: Arc<Self>) {
        panic!("a faulty waker");
    }
}

#[test]
fn a_senders_waker_that_panics_costs_the_receiver_no_message_and_no_room() {
    let (tx, mut rx) = channel(3);
    (0..3).for_each(|n| tx.try_send(n).unwrap());
    // The first receive collects from the queue, and the others read what it collected.
    for n in 0..9 {
        let mut faulty = pin!(tx.send(n + 3));
        let waker = Arc::new(Faulty).into();
        assert!(faulty.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        let received = catch_unwind(AssertUnwindSafe(|| rx.try_recv()));
        now(faulty).unwrap();
        assert_eq!((rx.len(), tx.capacity()), (3, 0));
        assert_eq!(received.ok(), Some(Ok(n)));
    }
}

#[test]
fn more_than_the_capacity_is_too_much_even_for_a_closed_channel() {
    let (tx, _) = channel::<()>(2);
    assert_eq!(tx.try_reserve_many(3).err(), Some(TrySendError::Full(())));
    assert_eq!(tx.try_reserve_many(2).err(), Some(TrySendError::Closed(())));
}

#[test]
fn a_waker_that_panics_does_not_cut_the_receivers_drop_short() {
    let (counter, (tx, rx)) = (MessageCounter::default(), channel(1));
    tx.try_send(counter.message()).unwrap();
    let mut faulty = pin!(tx.reserve());
    assert!(faulty.as_mut().poll(&mut Context::from_waker(&Arc::new(Faulty).into())).is_pending());
    let (next, closed) = (Probe::waiting(tx.reserve()), Probe::waiting(tx.closed()));
    assert!(catch_unwind(|| drop(rx)).is_err());
    closed.finish();
    assert!(next.finish().is_err() && counter.alive() == 0);
}

#[test]
fn messages_and_wakers_may_use_their_own_channel() {
    let (tx, mut rx) = channel::<Box<dyn Send>>(1);
    let visitor = || {
        let tx = tx.clone();
        move || assert!(tx.capacity() <= 1)
    };
    let [waker, other] = [visitor(), visitor()].map(|visit| hooked_waker(move |_| visit()));
    for waker in [&waker, &other] {
        assert!(rx.poll_recv(&mut Context::from_waker(waker)).is_pending());
    }
    tx.try_send(Box::new(OnDrop(visitor()))).unwrap();
    let mut send = pin!(tx.send(Box::new(OnDrop(visitor()))));
    let mut cx = Context::from_waker(&waker);
    assert!(send.as_mut().poll(&mut cx).is_pending());
    rx.try_recv().unwrap();
    assert!(send.poll(&mut cx).is_ready());
    drop(rx);
}

#[test]
fn many_permits_are_granted_together_and_returned_unused() {
    let (tx, mut rx) = channel(3);
    assert!(now(tx.reserve_many(4)).is_err());
    assert!(matches!(tx.try_reserve_many(usize::MAX), Err(TrySendError::Full(()))));
    tx.try_send(0).unwrap();
    let many = Probe::waiting(tx.reserve_many(3));
    assert_eq!((tx.capacity(), now(tx.reserve_many(0)).unwrap().len()), (0, 0));
    rx.try_recv().unwrap();
    let mut permits = many.finish().unwrap();
    permits.next().unwrap().send(1);
    assert_eq!(permits.len(), 2);
    drop(permits);
    assert_eq!((rx.capacity(), rx.max_capacity(), rx.len()), (2, 3, 1));
    rx.close();
    assert!(matches!(tx.try_reserve_many(0), Err(TrySendError::Closed(()))));
}

#[test]
fn an_owned_permit_is_a_sender() {
    let (tx, mut rx) = channel(1);
    let (other, _rx) = channel(1);
    let permit = tx.clone().try_reserve_owned().unwrap();
    assert!(permit.same_channel_as_sender(&tx) && !permit.same_channel_as_sender(&other));
    assert!(!permit.same_channel(&other.try_reserve_owned().unwrap()));
    drop(tx.try_reserve_owned().unwrap_err().into_inner());
    assert_eq!(rx.try_recv(), Err(TryRecvError::Empty));
    drop(permit.release().try_reserve_owned().unwrap().send(1));
    assert_eq!((now(rx.recv()), now(rx.recv())), (Some(1), None));
}

#[test]
fn weak_senders_do_not_keep_the_channel_open() {
    let (tx, mut rx) = unbounded_channel();
    let weak = [tx.downgrade(), tx.downgrade().clone()];
    assert_eq!((rx.sender_strong_count(), rx.sender_weak_count()), (1, 2));
    let second = weak[0].upgrade().unwrap();
    assert!(second.same_channel(&tx) && weak[1].strong_count() == 2);
    drop(tx);
    second.send(1).unwrap();
    assert_eq!(now(rx.recv()), Some(1));
    let receive = Probe::waiting(rx.recv());
    drop(second);
    assert_eq!(receive.finish(), None);
    assert!(rx.is_closed() && weak[0].upgrade().is_none() && weak[0].weak_count() == 2);
}

#[test]
fn a_dropped_wait_for_closing_does_not_affect_another() {
    let (tx, rx) = unbounded_channel();
    let [early, late, kept] = [(); 3].map(|()| Probe::waiting(tx.closed()));
    drop((early, rx, late));
    kept.finish();
    now(tx.closed());
    assert_eq!(tx.send(1), Err(SendError(1)));
}

#[test]
fn receiving_no_messages_does_not_wait() {
    let (_tx, mut rx) = channel::<()>(1);
    assert_eq!(now(rx.recv_many(&mut Vec::new(), 0)), 0);
}
