//! Exactly one side ends up with the value.

use tokio::sync::oneshot;

use crate::actor::{Actor, wait};
use crate::checks::ledger::Tracked;

pub async fn races(mut me: Actor) {
    let (rounds, closes) = (me.rounds(), me.dares());
    let (senders, receivers): (Vec<_>, Vec<_>) = (0..rounds).map(|_| oneshot::channel()).unzip();
    let sender = me.cast("sender", |mut me| async move {
        let mut sent = 0;
        for (round, mut sender) in (0..).zip(senders) {
            me.digress().await;
            match me.plot.u8(..8) {
                _ if is_abandoned(round) => wait!(me, sender.closed()),
                0 => drop(sender),
                _ => sent += u64::from(sender.send(Tracked::new(round)).is_ok()),
            }
        }
        sent
    });
    let receiver = me.cast("receiver", |mut me| async move {
        let mut received = 0;
        for (round, mut receiver) in (0..).zip(receivers) {
            me.digress().await;
            let value = if is_abandoned(round) {
                None
            } else if closes && me.whim.bool() {
                receiver.close();
                receiver.try_recv().ok()
            } else if me.wants_a_thread() {
                me.on_thread(|| receiver.blocking_recv().ok()).await
            } else {
                wait!(me, &mut receiver).ok()
            };
            received += u64::from(value.inspect(|value| assert_eq!(value.get(), round)).is_some());
        }
        received
    });
    if let (Some(sent), Some(received)) = (me.join(sender).await, me.join(receiver).await) {
        assert_eq!(sent, received);
        me.note(format_args!("received {received}"));
    }
}

/// In these rounds the receiver is dropped, and the sender waits for that.
fn is_abandoned(round: u64) -> bool {
    round % 5 == 3
}
