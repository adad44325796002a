//! Every message is received, handed back or dropped, exactly once.

use std::sync::Barrier;
use std::thread;

use rt_sync::{broadcast, mpsc, oneshot};

use crate::probe::{MessageCounter, Probe, now};

/// The message, if it was refused, and what is left of the sender.
type Sent<T> = (Option<T>, Box<dyn Send>);

/// The two ends of a channel, with a send under way that needs no more waiting.
struct Ends<T> {
    send: Box<dyn FnOnce(T) -> Sent<T> + Send>,
    /// Closes the receiver and takes what was accepted. Dropping this drops the receiver.
    close: Box<dyn FnOnce() -> Option<T> + Send>,
}

fn every_channel<T: Send + 'static>() -> [Ends<T>; 6] {
    fn bounded<T: Send + 'static>(send: fn(&mpsc::Sender<T>, T) -> Option<T>) -> Ends<T> {
        let (tx, mut rx) = mpsc::channel(1);
        Ends {
            send: Box::new(move |message| (send(&tx, message), Box::new(tx))),
            close: Box::new(move || (rx.close(), rx.blocking_recv()).1),
        }
    }
    let (one_tx, mut one_rx) = oneshot::channel();
    let (any_tx, mut any_rx) = mpsc::unbounded_channel();
    let (held_tx, mut held_rx) = mpsc::channel(1);
    let permit = held_tx.try_reserve_owned().unwrap();
    [
        Ends {
            send: Box::new(|message| (one_tx.send(message).err(), Box::new(()))),
            close: Box::new(move || (one_rx.close(), one_rx.try_recv().ok()).1),
        },
        Ends {
            send: Box::new(|message| (any_tx.send(message).err().map(|it| it.0), Box::new(any_tx))),
            close: Box::new(move || (any_rx.close(), any_rx.try_recv().ok()).1),
        },
        Ends {
            send: Box::new(|message| (None, Box::new(permit.send(message)))),
            close: Box::new(move || (held_rx.close(), held_rx.blocking_recv()).1),
        },
        bounded(|tx, message| tx.try_send(message).err().map(|it| it.into_inner())),
        bounded(|tx, message| tx.blocking_send(message).err().map(|it| it.0)),
        bounded(|tx, message| match tx.try_reserve_many(1) {
            Ok(mut permits) => (permits.next().unwrap().send(message), None).1,
            Err(_) => Some(message),
        }),
    ]
}

/// Runs the two halves of each pair at about the same time.
fn race<A: Send, B, R: Send, S>(
    pairs: impl Iterator<Item = (A, B)>,
    there: impl FnMut(A) -> R + Send,
    here: impl FnMut(B) -> S,
) -> Vec<(R, S)> {
    let ((a, b), start): ((Vec<_>, Vec<_>), _) = (pairs.unzip(), Barrier::new(2));
    thread::scope(|scope| {
        let there = scope.spawn(|| (start.wait(), a.into_iter().map(there).collect::<Vec<_>>()).1);
        start.wait();
        let here: Vec<_> = b.into_iter().map(here).collect();
        there.join().unwrap().into_iter().zip(here).collect()
    })
}

#[test]
fn exactly_one_side_gets_a_message_that_races_with_close() {
    let ends = (0..1000).flat_map(|_| every_channel()).map(|ends| (ends.send, ends.close));
    for ((refused, _), received) in race(ends, |send| send(Box::new(1)), |close| close()) {
        assert_ne!(refused.is_some(), received.is_some());
    }
}

#[test]
fn no_message_outlives_a_receiver_whose_drop_it_races_with() {
    let counter = MessageCounter::default();
    let ends = (0..1000).flat_map(|_| every_channel()).map(|ends| (ends.send, ends.close));
    let _senders = race(ends, |send| send(counter.message()).1, drop);
    let ends = (0..1000).map(|_| broadcast::channel(1));
    let _senders = race(ends, |tx| (tx.send(counter.message()).is_ok(), tx), drop);
    assert_eq!(counter.alive(), 0);
}

#[test]
fn a_request_that_meets_no_receiver_fails_its_reply_at_once() {
    for receiver_goes_first in [false, true] {
        for Ends { send, close } in every_channel() {
            let ((reply, answer), mut close) = (oneshot::channel::<()>(), Some(close));
            close.take_if(|_| receiver_goes_first);
            let _sender = send(reply).1;
            drop(close);
            assert!(now(answer).is_err());
        }
    }
}

#[test]
fn a_send_that_was_granted_room_gets_its_message_back_from_a_receiver_that_is_gone() {
    let (tx, mut rx) = mpsc::channel(1);
    tx.try_send(1).unwrap();
    let granted = Probe::waiting(tx.send(2));
    rx.try_recv().unwrap();
    drop(rx);
    assert_eq!((granted.finish().unwrap_err().0, tx.capacity()), (2, 1));
}
