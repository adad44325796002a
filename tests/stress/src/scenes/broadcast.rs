//! Each receiver gets every message in order, or is told how many it missed.

use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self, Receiver};

use crate::actor::{Actor, wait};
use crate::checks::ledger::Tracked;
use crate::plan::spread;

pub async fn fan_out(mut me: Actor) {
    let (rounds, crowd, audience) = (me.rounds(), me.plot.u64(1..4), me.crowd());
    let (sender, first) = broadcast::channel(spread(&mut me.plot, 6));
    let receivers = me.cast_many("receiver", audience, |me, _| receive(me, sender.subscribe()));
    let senders = me.cast_many("sender", crowd, move |mut me, index| {
        let sender = sender.clone();
        async move {
            for round in 0..rounds {
                me.digress().await;
                // A receiver that comes and goes must let go of what was kept for it.
                let _passing = (me.whim.u8(..4) == 0).then(|| sender.subscribe());
                _ = sender.send(Tracked::new(index << 32 | round));
            }
            rounds
        }
    });
    drop(first);
    if let (Some(sent), Some(seen)) = (me.join_all(senders).await, me.join_all(receivers).await) {
        assert_eq!(seen, sent * audience);
        me.note(format_args!("received or missed {seen}"));
    }
}

async fn receive(mut me: Actor, mut receiver: Receiver<Tracked>) -> u64 {
    let (mut next, mut seen, mut missed) = ([0; 4], 0, 0);
    loop {
        me.pause().await;
        match wait!(me, receiver.recv()).map(|message| message.get()) {
            Ok(number) => {
                let (next, round) = (&mut next[(number >> 32) as usize], number as u32);
                assert!(round == *next || round > *next && missed > 0, "a message is out of order");
                *next = round + 1;
                seen += 1;
            }
            Err(RecvError::Lagged(count)) => missed += count,
            Err(RecvError::Closed) => return seen + missed,
        }
    }
}
