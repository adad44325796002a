//! A bounded channel's capacity, and the permits that hold it.

use std::sync::Arc;
use std::task::{Context, Wake};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::sync::mpsc::error::TrySendError::{Closed, Full};
use tokio::sync::mpsc::error::{SendError, SendTimeoutError, TryRecvError};
use tokio::sync::mpsc::{Receiver, Sender, channel, unbounded_channel};
use tokio::time::Instant;

use crate::probe::{Flag, now, panics, panics_here, waiting};

fn full(capacity: usize) -> (Sender<usize>, Receiver<usize>) {
    let (tx, rx) = channel(capacity);
    (0..capacity).for_each(|n| tx.try_send(n).unwrap());
    (tx, rx)
}

#[test]
fn the_capacity_is_from_one_to_the_most_permits() {
    panics_here(|| channel::<()>(0));
    panics(|| channel::<()>(Semaphore::MAX_PERMITS + 1));
    assert_eq!(channel::<u64>(Semaphore::MAX_PERMITS).0.capacity(), Semaphore::MAX_PERMITS);
}

#[test]
fn messages_and_permits_use_capacity_until_they_are_received_or_dropped() {
    let (tx, mut rx) = channel(3);
    now(tx.send(1)).unwrap();
    let (used, unused) = (now(tx.reserve()).unwrap(), tx.try_reserve().unwrap());
    assert_eq!((tx.capacity(), rx.capacity(), rx.len()), (0, 0, 1));
    assert_eq!((tx.max_capacity(), rx.max_capacity()), (3, 3));
    assert_eq!((tx.try_send(9), tx.try_reserve().err()), (Err(Full(9)), Some(Full(()))));
    used.send(2);
    drop(unused);
    assert_eq!((tx.capacity(), rx.len()), (1, 2));
    assert_eq!((rx.try_recv(), tx.capacity()), (Ok(1), 2));
    assert_eq!((now(rx.recv_many(&mut Vec::new(), 9)), rx.capacity()), (1, 3));
}

#[test]
fn sends_and_reservations_share_one_line() {
    let (tx, mut rx) = full(2);
    let (send, mut many) = (waiting(tx.send(2)), waiting(tx.reserve_many(2)));
    let (mut one, mut owned) = (waiting(tx.reserve()), waiting(tx.clone().reserve_owned()));
    assert_eq!((rx.try_recv(), rx.try_recv()), (Ok(0), Ok(1)));
    assert_eq!((tx.try_send(9), tx.capacity()), (Err(Full(9)), 0));
    one.still_waits();
    many.still_waits();
    send.finish().unwrap();
    assert_eq!(rx.try_recv(), Ok(2));
    let mut permits = many.finish().unwrap();
    drop(permits.next());
    owned.still_waits();
    drop(one.finish().unwrap());
    owned.finish().unwrap();
}

#[test]
fn a_dropped_send_drops_its_message_and_passes_its_turn_on() {
    for had_its_turn in [false, true] {
        let ((tx, mut rx), message) = (channel(1), Arc::new(()));
        tx.try_send(None).unwrap();
        let (dropped, next) = (waiting(tx.send(Some(message.clone()))), waiting(tx.send(None)));
        let dropped = had_its_turn.then_some(dropped);
        rx.try_recv().unwrap();
        drop(dropped);
        next.finish().unwrap();
        assert_eq!((Arc::strong_count(&message), rx.try_recv(), rx.len()), (1, Ok(None), 0));
    }
}

#[test]
fn every_way_to_send_hands_back_what_a_closed_channel_refuses() {
    for drops in [false, true] {
        let (tx, mut rx) = full(1);
        let (send, reserve) = (waiting(tx.send(7)), waiting(tx.reserve()));
        if drops {
            drop(rx)
        } else {
            rx.close()
        }
        assert_eq!(
            (send.finish(), reserve.finish().err()),
            (Err(SendError(7)), Some(SendError(())))
        );
        assert_eq!([now(tx.send(7)), tx.blocking_send(7)], [Err(SendError(7)); 2]);
        assert_eq!((tx.try_send(7), tx.try_reserve().err()), (Err(Closed(7)), Some(Closed(()))));
        for n in [0, 1] {
            assert_eq!(tx.try_reserve_many(n).err(), Some(Closed(())));
            assert!(now(tx.reserve_many(n)).is_err());
        }
        assert!(now(tx.clone().reserve_owned()).is_err());
        assert!(matches!(tx.clone().try_reserve_owned(), Err(Closed(it)) if it.same_channel(&tx)));
    }
    let (tx, _) = unbounded_channel();
    assert_eq!(tx.send(7), Err(SendError(7)));
}

#[test]
fn many_permits_come_all_or_none_and_go_back_unused() {
    let (tx, mut rx) = channel(3);
    assert_eq!(tx.try_reserve_many(4).err(), Some(Full(())));
    assert!(now(tx.reserve_many(4)).is_err() && now(tx.reserve_many(usize::MAX)).is_err());
    let mut permits = tx.try_reserve_many(2).unwrap();
    assert_eq!((tx.try_reserve_many(2).err(), tx.capacity()), (Some(Full(())), 1));
    assert_eq!((permits.len(), permits.size_hint()), (2, (2, Some(2))));
    permits.next().unwrap().send(1);
    drop(permits);
    assert_eq!((tx.capacity(), rx.try_recv()), (2, Ok(1)));
    let mut permits = now(tx.reserve_many(3)).unwrap();
    assert!(now(tx.reserve_many(0)).unwrap().next().is_none());
    assert!(tx.try_reserve_many(0).unwrap().next().is_none());
    assert!(permits.by_ref().count() == 3 && permits.next().is_none());
    assert_eq!(tx.capacity(), 3);
}

#[test]
fn an_owned_permit_is_a_sender_and_gives_it_back() {
    let (tx, mut rx) = channel(2);
    let [a, b] = [(); 2].map(|()| tx.clone().try_reserve_owned().unwrap());
    let (other, _open) = channel(1);
    assert!(
        a.same_channel(&b) && a.same_channel_as_sender(&tx) && !a.same_channel_as_sender(&other)
    );
    assert!(!a.same_channel(&other.try_reserve_owned().unwrap()));
    let Err(Full(tx)) = tx.try_reserve_owned() else { panic!("there was room") };
    drop(tx);
    assert_eq!((rx.sender_strong_count(), a.send(1).capacity()), (2, 0));
    assert_eq!((rx.try_recv(), rx.try_recv()), (Ok(1), Err(TryRecvError::Empty)));
    assert_eq!(b.release().capacity(), 2);
    assert_eq!(now(rx.recv()), None);
}

#[test]
fn after_a_close_the_end_waits_for_each_kind_of_permit() {
    type Hold = fn(&Sender<u8>) -> Box<dyn FnOnce() + '_>;
    let holds: [Hold; 5] = [
        |tx| later(tx.try_reserve().unwrap(), drop),
        |tx| later(tx.try_reserve_many(2).unwrap(), drop),
        |tx| later(tx.clone().try_reserve_owned().unwrap(), drop),
        |tx| later(tx.clone().try_reserve_owned().unwrap(), |it| drop(it.release())),
        |tx| later(tx.try_reserve().unwrap(), |it| it.send(1)),
    ];
    fn later<'a, T: 'a>(it: T, end: fn(T)) -> Box<dyn FnOnce() + 'a> {
        Box::new(move || end(it))
    }
    for (hold, last) in holds.into_iter().zip([None, None, None, None, Some(1)]) {
        let (tx, mut rx) = channel(2);
        let end = hold(&tx);
        rx.close();
        assert!(rx.is_closed() && rx.try_recv() == Err(TryRecvError::Empty));
        drop(waiting(rx.recv_many(&mut Vec::new(), 1)));
        let receive = waiting(rx.recv());
        end();
        assert_eq!((receive.finish(), rx.try_recv()), (last, Err(TryRecvError::Disconnected)));
    }
}

#[test]
fn room_that_a_waiter_never_used_does_not_keep_a_closed_channel_from_ending() {
    for (wanted, is_polled) in [(1, false), (1, true), (2, false), (2, true)] {
        let (tx, mut rx) = full(2);
        let mut reserve = waiting(tx.reserve_many(wanted));
        rx.try_recv().unwrap();
        rx.close();
        rx.try_recv().unwrap();
        let flag = Flag::new();
        let early = flag.poll(|cx| rx.poll_recv(cx));
        assert!(!is_polled || reserve.poll().is_ready());
        drop(reserve);
        assert!(early.is_ready() || flag.is_set());
        assert_eq!(now(rx.recv()), None);
    }
}

#[test]
fn a_permit_is_spent_even_if_the_receivers_waker_panics() {
    struct Faulty;
    impl Wake for Faulty {
        fn wake(self: Arc<Self>) {
            panic!("in a waker");
        }
    }
    let sends: [fn(&Sender<u8>); 2] = [
        |tx| tx.try_reserve().unwrap().send(1),
        |tx| drop(tx.clone().try_reserve_owned().unwrap().send(1)),
    ];
    for send in sends {
        let ((tx, mut rx), waker) = (channel(1), Arc::new(Faulty).into());
        assert!(rx.poll_recv(&mut Context::from_waker(&waker)).is_pending());
        panics(|| send(&tx));
        assert_eq!((tx.capacity(), rx.try_recv(), tx.capacity()), (0, Ok(1), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_timed_send_hands_its_message_back() {
    let ((tx, mut rx), limit, start) = (full(1), Duration::from_secs(5), Instant::now());
    assert_eq!(tx.send_timeout(7, limit).await, Err(SendTimeoutError::Timeout(7)));
    assert_eq!(start.elapsed().as_secs(), 5);
    let (sent, first) = tokio::join!(biased; tx.send_timeout(8, Duration::MAX), rx.recv());
    assert_eq!((sent, first, rx.recv().await), (Ok(()), Some(0), Some(8)));
    assert_eq!(tx.send_timeout(9, Duration::ZERO).await, Ok(()));
    let (sent, ()) = tokio::join!(biased; tx.send_timeout(7, limit), async { rx.close() });
    assert_eq!((sent, start.elapsed().as_secs()), (Err(SendTimeoutError::Closed(7)), 5));
}

#[test]
fn a_timed_send_needs_a_runtime() {
    let (tx, _rx) = channel(1);
    panics(|| now(tx.send_timeout(1, Duration::ZERO)));
}
