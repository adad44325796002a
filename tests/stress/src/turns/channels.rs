//! Turns at the channels.

use std::fmt::Debug;

use fastrand::Rng;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::{Hand, calls, deal, pick};
use crate::checks::ledger::Tracked;

fn message(rng: &mut Rng) -> Tracked {
    Tracked::new(rng.u64(..1000))
}

/// Gives a result in a form that both runtimes print alike.
fn plain<E: Debug>(result: Result<Tracked, E>) -> Result<u64, String> {
    result.map(|message| message.get()).map_err(|error| format!("{error:?}"))
}

struct Producer {
    sender: mpsc::Sender<Tracked>,
    permits: Vec<mpsc::OwnedPermit<Tracked>>,
}

struct Consumer(mpsc::Receiver<Tracked>);

pub fn mpsc(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let (sender, receiver) = mpsc::channel(rng.usize(1..6));
    let mut hands = deal(players - 1, |_| Producer { sender: sender.clone(), permits: vec![] });
    hands.insert(rng.usize(..players), Box::new(Consumer(receiver)));
    hands
}

calls!(Producer, |me, rng| {
    6 => me.sender.send(message(&mut rng)).await.is_ok(),
    2 => me.sender.try_send(message(&mut rng)).map_err(|e| matches!(e, mpsc::error::TrySendError::Full(_))),
    2 => me.sender.clone().reserve_owned().await.map(|permit| me.permits.push(permit)).is_ok(),
    1 => me.sender.try_reserve_many(rng.usize(..4)).map(Iterator::count).ok(),
    3 => pick(&mut rng, &mut me.permits).map(|permit| drop(permit.send(message(&mut rng)))),
    1 => pick(&mut rng, &mut me.permits).map(drop),
    1 => me.sender.closed().await,
    // Once it is closed, rt drops what a permit sends, and Tokio keeps it.
    2 => (!me.sender.is_closed()).then(|| me.sender.capacity()),
});

calls!(Consumer, |me, rng| {
    60 => me.0.recv().await.map(|message| message.get()),
    20 => plain(me.0.try_recv()),
    20 => (me.0.len(), me.0.is_closed(), me.0.sender_strong_count()),
    1 => me.0.close(),
});

struct Caller(Vec<oneshot::Sender<Tracked>>, Vec<oneshot::Receiver<Tracked>>);

/// Each player has some senders, whose receivers the next one has.
pub fn oneshot(_: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let bundle = |_| (0..20).map(|_| oneshot::channel()).unzip();
    let (mut senders, mut receivers): (Vec<_>, Vec<_>) = (0..players).map(bundle).unzip();
    receivers.rotate_left(1);
    deal(players, |_| Caller(senders.pop().unwrap(), receivers.pop().unwrap()))
}

calls!(Caller, |me, rng| {
    4 => me.0.pop().map(|sender| sender.send(message(&mut rng)).is_ok()),
    1 => me.0.pop().map(|sender| sender.is_closed()),
    1 => if let Some(sender) = me.0.last_mut() { sender.closed().await },
    4 => if let Some(receiver) = me.1.pop() { Some(receiver.await.map(|m| m.get()).ok()) } else { None },
    1 => me.1.pop().map(|mut receiver| (receiver.is_empty(), plain(receiver.try_recv()))),
    1 => me.1.last_mut().map(oneshot::Receiver::close),
});

struct Radio(Option<broadcast::Sender<Tracked>>, broadcast::Receiver<Tracked>);

pub fn broadcast(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let sender = broadcast::Sender::new(rng.usize(1..9));
    deal(players, |_| Radio(Some(sender.clone()), sender.subscribe()))
}

calls!(Radio, |me, rng| {
    8 => me.0.as_ref().map(|sender| sender.send(message(&mut rng)).ok()),
    3 => me.0.as_ref().map(|sender| (sender.len(), sender.receiver_count())),
    16 => plain(me.1.recv().await),
    4 => plain(me.1.try_recv()),
    3 => (me.1.len(), me.1.is_closed()),
    1 => me.1 = me.1.resubscribe(),
    1 => me.0 = None,
});

struct Watcher(Option<watch::Sender<Tracked>>, watch::Receiver<Tracked>);

pub fn watch(rng: &mut Rng, players: usize) -> Vec<Box<dyn Hand>> {
    let sender = watch::Sender::new(message(rng));
    deal(players, |_| Watcher(Some(sender.clone()), sender.subscribe()))
}

calls!(Watcher, |me, rng| {
    4 => me.0.as_ref().map(|sender| sender.send_replace(message(&mut rng)).get()),
    2 => me.0.as_ref().map(|sender| sender.send_if_modified(|_| rng.bool())),
    8 => me.1.changed().await.is_ok(),
    4 => me.1.wait_for(|value| value.get() % 3 == 0).await.map(|value| value.get()).ok(),
    3 => me.1.has_changed().ok(),
    3 => me.1.borrow_and_update().get(),
    2 => me.1.borrow().has_changed(),
    1 => me.1.mark_changed(),
    1 => me.1.mark_unchanged(),
    1 => me.0 = None,
});
