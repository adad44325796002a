//! A receiver never goes back, and always learns of the latest value.

use futures::TryFutureExt;
use tokio::sync::watch::{self, Receiver};

use crate::actor::{Actor, wait};
use crate::checks::ledger::Tracked;

pub async fn latest(mut me: Actor) {
    let (rounds, crowd, audience) = (me.rounds(), me.plot.u64(1..4), me.crowd());
    let (sender, receiver) = watch::channel(Tracked::new(0));
    let last = rounds * crowd;
    let receivers =
        me.cast_many("receiver", audience, move |me, _| follow(me, receiver.clone(), last));
    let senders = me.cast_many("sender", crowd, move |mut me, _| {
        let (sender, stays) = (sender.clone(), !me.stage.plan.is_deadly());
        async move {
            for _ in 0..rounds {
                me.digress().await;
                sender.send_modify(|value| *value = Tracked::new(value.get() + 1));
            }
            // So it is the last value that wakes the receivers, and not the closing.
            if stays {
                wait!(me, sender.closed());
            }
            rounds
        }
    });
    if let (Some(sent), Some(seen)) = (me.join_all(senders).await, me.join_all(receivers).await) {
        assert_eq!(seen, sent * audience);
        me.note(format_args!("saw {seen}"));
    }
}

async fn follow(mut me: Actor, mut receiver: Receiver<Tracked>, last: u64) -> u64 {
    let mut seen = 0;
    while seen < last {
        me.pause().await;
        let newer = if me.whim.bool() {
            wait!(me, receiver.wait_for(|value| value.get() > seen).map_ok(|value| value.get()))
        } else {
            wait!(me, receiver.changed()).map(|()| receiver.borrow_and_update().get())
        };
        let Ok(newer) = newer else { break };
        assert!(newer > seen, "a change was reported twice");
        seen = newer;
    }
    seen
}
