//! Every message that a channel accepts arrives, once and in its sender's order.

use tokio::sync::mpsc::error::{SendTimeoutError, TrySendError};
use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver};

use crate::actor::{Actor, wait};
use crate::checks::ledger::Tracked;
use crate::plan::spread;

/// What the receiver does after some number of messages.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Stay,
    Close(u64),
    Leave(u64),
}

pub async fn bounded(mut me: Actor) {
    let (rounds, crowd) = (me.rounds(), me.crowd());
    let exit = Exit::choose(&mut me, rounds * crowd);
    let (sender, receiver) = mpsc::channel(spread(&mut me.plot, 8));
    let receiver = me.cast("receiver", |me| receive_bounded(me, receiver, crowd, exit));
    let senders = me.cast_many("sender", crowd, move |mut me, index| {
        let sender = sender.clone();
        async move {
            for round in 0..rounds {
                me.digress().await;
                if !send(&mut me, &sender, index << 32 | round).await {
                    assert!(sender.is_closed());
                    return round;
                }
            }
            rounds
        }
    });
    let (sent, received) = (me.join_all(senders).await, me.join(receiver).await);
    exit.compare(&me, sent, received);
}

pub async fn unbounded(mut me: Actor) {
    let (rounds, crowd) = (me.rounds(), me.crowd());
    let exit = Exit::choose(&mut me, rounds * crowd);
    let (sender, receiver) = mpsc::unbounded_channel();
    let receiver = me.cast("receiver", |me| receive_unbounded(me, receiver, crowd, exit));
    let senders = me.cast_many("sender", crowd, move |mut me, index| {
        let mut sender = sender.clone();
        async move {
            for round in 0..rounds {
                me.digress().await;
                sender = sender.downgrade().upgrade().expect("this sender is alive");
                if sender.send(Tracked::new(index << 32 | round)).is_err() {
                    return round;
                }
            }
            rounds
        }
    });
    let (sent, received) = (me.join_all(senders).await, me.join(receiver).await);
    exit.compare(&me, sent, received);
}

/// Only one message is ever in flight, so nothing can make up for a lost wake-up.
pub async fn ping_pong(mut me: Actor) {
    let rounds = me.rounds();
    let ((ping, mut pings), (pong, mut pongs)) = (mpsc::channel(1), mpsc::unbounded_channel());
    let server = me.cast("server", |mut me| async move {
        let mut served = 0;
        while let Some(ball) = wait!(me, pings.recv()) {
            me.digress().await;
            served += u64::from(pong.send(ball).is_ok());
        }
        served
    });
    for round in 0..rounds {
        let sent = ping.send(Tracked::new(round)).await;
        me.need(sent);
        me.digress().await;
        let ball = wait!(me, pongs.recv());
        assert_eq!(me.need(ball.ok_or("the server has gone")).get(), round);
    }
    drop(ping);
    let served = me.join(server).await;
    assert!(served.is_none_or(|served| served == rounds));
    me.note(format_args!("served {served:?}"));
}

/// Sends in one of the ways that there are, and says whether the channel accepted it.
async fn send(me: &mut Actor, sender: &Sender<Tracked>, number: u64) -> bool {
    let message = || Tracked::new(number);
    match me.whim.u8(..12) {
        0 => match sender.try_send(message()) {
            Err(TrySendError::Full(_)) => {}
            result => return result.is_ok(),
        },
        1 => match sender.send_timeout(message(), me.moment()).await {
            Err(SendTimeoutError::Timeout(_)) => {}
            result => return result.is_ok(),
        },
        2 => {
            let Ok(permit) = wait!(me, sender.reserve()) else { return false };
            me.pause().await;
            permit.send(message());
            return true;
        }
        3 => {
            let Ok(permit) = wait!(me, sender.clone().reserve_owned()) else { return false };
            me.pause().await;
            // Given back unused.
            drop(permit);
        }
        4 => {
            let count = me.whim.usize(1..=sender.max_capacity());
            let Ok(mut permits) = wait!(me, sender.reserve_many(count)) else { return false };
            permits.next().unwrap().send(message());
            return true;
        }
        5 if me.wants_a_thread() => {
            let (sender, message) = (sender.clone(), message());
            return me.on_thread(move || sender.blocking_send(message).is_ok()).await;
        }
        _ => {}
    }
    wait!(me, sender.send(message())).is_ok()
}

/// The two receivers have the same methods, but no trait in common.
macro_rules! receive {
    ($name:ident, $receiver:ty, $check_at_end:expr) => {
        async fn $name(mut me: Actor, mut receiver: $receiver, senders: u64, exit: Exit) -> u64 {
            let (mut next, mut received) = (vec![0; senders as usize], 0);
            let mut batch = Vec::new();
            loop {
                me.pause().await;
                match exit {
                    Exit::Close(after) if received >= after => receiver.close(),
                    Exit::Leave(after) if received >= after => return received,
                    _ => {}
                }
                let limit = spread(&mut me.whim, 6);
                match me.whim.u8(..4) {
                    0 => _ = wait!(me, receiver.recv_many(&mut batch, limit)),
                    1 if let Ok(message) = receiver.try_recv() => batch.push(message),
                    _ => batch.extend(wait!(me, receiver.recv())),
                }
                assert!(batch.len() <= limit);
                if batch.is_empty() {
                    assert!(receiver.is_closed() && receiver.is_empty());
                    assert!(exit != Exit::Stay || $check_at_end(&receiver), "capacity was lost");
                    return received;
                }
                for number in batch.drain(..).map(|message| message.get()) {
                    let next = &mut next[(number >> 32) as usize];
                    assert_eq!(number as u32, *next, "a message is lost, repeated or out of order");
                    *next += 1;
                    received += 1;
                }
            }
        }
    };
}

receive!(receive_bounded, Receiver<Tracked>, |r: &Receiver<_>| r.capacity() == r.max_capacity());
receive!(receive_unbounded, UnboundedReceiver<Tracked>, |_| true);

impl Exit {
    fn choose(me: &mut Actor, messages: u64) -> Self {
        let after = me.plot.u64(..=messages);
        match (me.dares(), me.plot.bool()) {
            (false, _) => Self::Stay,
            (true, false) => Self::Close(after),
            (true, true) => Self::Leave(after),
        }
    }

    fn compare(self, me: &Actor, sent: Option<u64>, received: Option<u64>) {
        let (Some(sent), Some(received)) = (sent, received) else { return };
        match self {
            Self::Leave(_) => assert!(received <= sent),
            Self::Stay | Self::Close(_) => assert_eq!(received, sent),
        }
        me.note(format_args!("received {received}"));
    }
}
