use std::pin::Pin;
use std::sync::Arc;

use tokio::sync::oneshot::channel;
use tokio::sync::oneshot::error::TryRecvError::{Closed, Empty};

use crate::probe::{Flag, now, panics, waiting};

#[test]
fn the_receiver_gets_the_value_or_learns_that_none_will_come() {
    for (value, is_polled) in [(Some(1), true), (Some(1), false), (None, true), (None, false)] {
        let (tx, mut rx) = channel();
        assert!(rx.try_recv() == Err(Empty) && rx.is_empty() && !rx.is_terminated());
        let flag = waiting(&mut rx).flag;
        assert!(value.map(|value| tx.send(value)).is_none_or(|sent| sent.is_ok()) && flag.is_set());
        assert_eq!((rx.is_empty(), rx.is_terminated()), (value.is_none(), false));
        assert_eq!(if is_polled { now(&mut rx).ok() } else { rx.try_recv().ok() }, value);
        assert!(rx.is_empty() && rx.is_terminated());
        rx.close();
        assert_eq!(rx.try_recv(), Err(Closed));
        panics(|| now(&mut rx));
    }
}

#[test]
fn a_close_or_a_drop_tells_the_sender_and_refuses_the_value() {
    for drops in [false, true] {
        let (mut tx, mut rx) = channel();
        assert!(!tx.is_closed());
        let closed = waiting(tx.closed());
        if drops {
            drop(rx);
        } else {
            (0..2).for_each(|_| rx.close());
            assert!(!rx.is_terminated() && rx.is_empty() && now(rx).is_err());
        }
        closed.finish();
        now(tx.closed());
        assert_eq!((tx.is_closed(), tx.send(1)), (true, Err(1)));
    }
}

#[test]
fn a_closed_receiver_with_no_value_has_its_result() {
    let (_tx, mut rx) = channel::<()>();
    rx.close();
    assert!(rx.try_recv() == Err(Closed) && rx.is_terminated());
}

#[test]
fn a_value_survives_a_close_and_goes_with_the_receiver() {
    for is_taken in [false, true] {
        let ((tx, mut rx), value) = (channel(), Arc::new(()));
        tx.send(value.clone()).unwrap();
        rx.close();
        assert!(Arc::strong_count(&value) == 2 && !rx.is_empty());
        assert!(!is_taken || rx.try_recv().is_ok());
        drop(rx);
        assert_eq!(Arc::strong_count(&value), 1);
    }
}

#[test]
fn only_the_latest_poll_of_either_end_is_woken() {
    let [first, last] = [Flag::new(), Flag::new()];
    let (mut tx, rx) = channel::<()>();
    assert!([&first, &last].iter().all(|it| it.poll(|cx| tx.poll_closed(cx)).is_pending()));
    drop(rx);
    assert!(last.is_set() && !first.is_set() && last.poll(|cx| tx.poll_closed(cx)).is_ready());

    let (tx, mut rx) = channel::<()>();
    assert!([&first, &last].iter().all(|it| it.poll(|cx| Pin::new(&mut rx).poll(cx)).is_pending()));
    drop(tx);
    assert!(last.is_set() && !first.is_set());
}

#[test]
fn an_end_that_leaves_takes_its_waker_with_it() {
    for sends in [false, true] {
        let ((mut tx, _rx), flag) = (channel(), Flag::new());
        assert!(flag.poll(|cx| tx.poll_closed(cx)).is_pending());
        sends.then(move || tx.send(()));
        assert_eq!(Arc::strong_count(&flag), 1);
    }
    let (_tx, rx) = channel::<()>();
    let flag = waiting(rx).flag.clone();
    assert_eq!(Arc::strong_count(&flag), 1);
}
