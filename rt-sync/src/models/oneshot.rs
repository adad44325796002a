use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use rt_task::loom::{Plain, model, thread};
use rt_task::park::block_on;

use super::race::poll_once;
use crate::oneshot::channel;

/// A waker whose wake must come after its making.
struct Witness(Plain);

impl Wake for Witness {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

#[test]
fn a_receiver_that_changes_its_waker_gets_the_value_or_the_error() {
    for sent in [false, true] {
        model(move || {
            let (tx, mut rx) = channel();
            thread::spawn(move || sent.then(|| tx.send(1).unwrap()));
            let result = match poll_once(&mut rx) {
                Poll::Ready(result) => result,
                Poll::Pending => block_on(rx),
            };
            assert_eq!(result.ok(), sent.then_some(1));
        });
    }
}

#[test]
fn each_waker_is_released_once_however_the_ends_race() {
    model(|| {
        let (mut tx, mut rx) = channel::<()>();
        let witnesses = [(); 3].map(|()| Arc::new(Witness(Plain::new())));
        let [first, second, senders] = witnesses.clone();
        let sender = thread::spawn(move || {
            senders.0.bump();
            let _ = tx.poll_closed(&mut Context::from_waker(&Waker::from(senders)));
        });
        for witness in [first, second] {
            witness.0.bump();
            let waker = Waker::from(witness);
            if Pin::new(&mut rx).poll(&mut Context::from_waker(&waker)).is_ready() {
                break;
            }
        }
        drop(rx);
        sender.join().unwrap();
        assert!(witnesses.iter().all(|witness| Arc::strong_count(witness) == 1));
    });
}

/// Loom tries a load against a later write only if the loader is not the first to run.
#[test]
fn a_sender_that_runs_first_meets_a_receiver_that_comes_and_goes() {
    model(|| {
        let ((tx, mut rx), value) = (channel(), Arc::new(()));
        let receiver = thread::spawn(move || {
            if poll_once(&mut rx).is_pending() {
                rx.close();
            }
        });
        drop(tx.send(value.clone()));
        receiver.join().unwrap();
        assert_eq!(Arc::strong_count(&value), 1);
    });
}

#[test]
fn exactly_one_side_gets_a_value_that_races_with_close() {
    model(|| {
        let (tx, mut rx) = channel();
        let sender = thread::spawn(move || tx.send(1).is_ok());
        rx.close();
        let received = rx.try_recv().is_ok();
        assert_eq!(received, sender.join().unwrap());
    });
}

#[test]
fn a_value_that_races_with_the_receivers_drop_is_dropped_once() {
    model(|| {
        let ((tx, rx), value) = (channel(), Arc::new(()));
        let receiver = thread::spawn(move || drop(rx));
        drop(tx.send(value.clone()));
        receiver.join().unwrap();
        assert_eq!(Arc::strong_count(&value), 1);
    });
}

#[test]
fn a_sender_learns_of_a_close_and_sees_what_came_before() {
    model(|| {
        let ((mut tx, mut rx), before) = (channel::<()>(), Plain::new());
        let after = before.clone();
        let receiver = thread::spawn(move || {
            before.bump();
            rx.close();
            rx
        });
        let _ = poll_once(tx.closed());
        block_on(tx.closed());
        after.bump();
        receiver.join().unwrap();
    });
}
