use std::cell::Cell;
use std::sync::Arc;
use std::thread;

use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::sync::broadcast::{Sender, channel};

use crate::probe::{OnDrop, now, panics_here, waiting};

#[test]
fn the_capacity_is_from_one_to_half_of_a_word() {
    for capacity in [0, usize::MAX / 2 + 1] {
        panics_here(|| channel::<()>(capacity));
        panics_here(|| Sender::<()>::new(capacity));
    }
}

#[test]
fn each_receiver_gets_what_is_sent_after_it_subscribed() {
    let (tx, mut first) = channel(4);
    assert_eq!(tx.send(1).unwrap(), 1);
    let (mut second, mut third) = (tx.subscribe(), first.resubscribe());
    assert_eq!((first.len(), second.len(), third.is_empty()), (1, 0, true));
    assert_eq!(second.try_recv(), Err(TryRecvError::Empty));
    let (kept, dropped) = (waiting(second.recv()), waiting(third.recv()));
    assert_eq!((tx.clone().send(2).unwrap(), tx.receiver_count()), (3, 3));
    drop(dropped);
    assert_eq!([kept.finish(), third.blocking_recv()], [Ok(2), Ok(2)]);
    assert_eq!([first.try_recv(), first.try_recv()], [Ok(1), Ok(2)]);
}

#[test]
fn a_receiver_lags_only_beyond_the_next_power_of_two() {
    for (capacity, kept) in [(1, 1), (3, 4), (10, 16), (64, 64)] {
        for missed in [0, 1, 100] {
            let (tx, mut rx) = channel(capacity);
            let mut other = tx.subscribe();
            (0..kept + missed).for_each(|n| assert!(tx.send(n).is_ok()));
            assert_eq!((rx.len(), tx.len()), (kept + missed, kept));
            if missed > 0 {
                assert_eq!(now(rx.recv()), Err(RecvError::Lagged(missed as u64)));
                assert_eq!(other.try_recv(), Err(TryRecvError::Lagged(missed as u64)));
            }
            for n in missed..kept + missed {
                assert_eq!((rx.len(), rx.try_recv()), (kept + missed - n, Ok(n)));
            }
            assert!(rx.is_empty() && !tx.is_empty());
        }
    }
}

#[test]
fn a_receiver_can_lag_again_before_it_reads() {
    let (tx, mut rx) = channel(1);
    tx.send(0).unwrap();
    for n in 1..3 {
        tx.send(n).unwrap();
        assert_eq!(rx.blocking_recv(), Err(RecvError::Lagged(1)));
    }
    assert_eq!(rx.try_recv(), Ok(2));
}

#[test]
fn a_message_is_held_until_all_have_read_it_or_left_or_it_is_evicted() {
    for ending in ["read", "leave", "evict"] {
        let ((tx, mut fast), message) = (channel(1), Arc::new(()));
        let mut slow = tx.subscribe();
        tx.send(Some(message.clone())).unwrap();
        let _late = tx.subscribe();
        fast.try_recv().unwrap();
        assert_eq!((Arc::strong_count(&message), tx.len()), (2, 1));
        match ending {
            "read" => drop(slow.try_recv()),
            "leave" => drop(slow),
            _ => drop(tx.send(None)),
        }
        assert_eq!((Arc::strong_count(&message), tx.is_empty()), (1, ending != "evict"));
    }
}

#[test]
fn the_end_comes_after_the_messages_and_a_weak_sender_does_not_put_it_off() {
    let (tx, mut behind) = channel(1);
    (0..2).for_each(|n| drop(tx.send(n)));
    let (weak, mut current) = (tx.downgrade(), tx.subscribe());
    let (strong, receive) = (weak.clone().upgrade().unwrap(), waiting(current.recv()));
    assert_eq!([tx.strong_count(), weak.strong_count(), behind.sender_strong_count()], [2; 3]);
    assert_eq!([tx.weak_count(), weak.weak_count(), behind.sender_weak_count()], [1; 3]);
    assert!(strong.same_channel(&tx) && !tx.same_channel(&Sender::new(1)) && !behind.is_closed());
    drop((tx, strong));
    assert_eq!(receive.finish(), Err(RecvError::Closed));
    assert!(behind.is_closed() && weak.upgrade().is_none());
    assert!(behind.same_channel(&current) && !behind.same_channel(&channel(1).1));
    assert_eq!([now(behind.recv()), now(behind.recv())], [Err(RecvError::Lagged(1)), Ok(1)]);
    assert_eq!((behind.len(), behind.try_recv()), (0, Err(TryRecvError::Closed)));
    assert_eq!(now(behind.resubscribe().recv()), Err(RecvError::Closed));
}

#[test]
fn with_no_receiver_a_send_fails_until_one_subscribes() {
    let tx = Sender::new(1);
    for _ in 0..2 {
        now(tx.closed());
        assert_eq!((tx.send(1).unwrap_err().0, tx.receiver_count(), tx.len()), (1, 0, 0));
        let (mut rx, other) = (tx.subscribe(), tx.subscribe());
        let mut closed = waiting(tx.closed());
        assert_eq!((tx.send(2).unwrap(), rx.try_recv()), (2, Ok(2)));
        drop(rx);
        closed.still_waits();
        drop(other);
        closed.finish();
    }
}

#[test]
fn a_message_need_not_be_sync_so_it_is_cloned_by_one_thread_at_a_time() {
    struct Counted(Cell<usize>);
    impl Clone for Counted {
        fn clone(&self) -> Self {
            let earlier = self.0.get();
            thread::yield_now();
            self.0.set(earlier + 1);
            Self(Cell::new(earlier))
        }
    }
    let tx = Sender::<Counted>::new(1);
    let threads = [(); 4].map(|()| tx.subscribe());
    let threads = threads.map(|mut rx| thread::spawn(move || rx.blocking_recv().unwrap().0.get()));
    assert!(tx.send(Counted(Cell::new(0))).is_ok());
    let mut turns = threads.map(|thread| thread.join().unwrap());
    turns.sort();
    assert_eq!(turns, [0, 1, 2, 3]);
}

#[test]
fn a_messages_destructor_may_use_its_channel() {
    type Message = Arc<OnDrop<Box<dyn FnMut() + Send + Sync>>>;
    let (tx, mut rx) = channel::<Message>(1);
    let send = || {
        let visited = tx.clone();
        let visit = move || assert!(visited.len() <= 1 && visited.receiver_count() <= 1);
        assert!(tx.send(Arc::new(OnDrop(Box::new(visit)))).is_ok());
    };
    // They are dropped by an eviction, by a read and by the receiver's drop.
    (0..2).for_each(|_| send());
    assert!(rx.try_recv().is_err() && rx.try_recv().is_ok());
    send();
    drop(rx);
    assert_eq!(tx.strong_count(), 1);
}
