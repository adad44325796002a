//! Programs under a paused clock, in which every result and its time are determined.
//!
//! A few tasks share a few primitives. Each acts only at its own point in a round, so no two act at
//! once: it makes one random call, waits some rounds for the answer, and notes what came and when.
//! Whatever it is granted it keeps for a later turn.

mod channels;
mod locks;
mod signals;
mod tasks;

use std::time::Duration;

use fastrand::Rng;
use futures::future::BoxFuture;
use tokio::runtime::Builder;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::checks::{transcript, watchdog};
use crate::plan::spread;

/// Times are whole milliseconds, to which Tokio rounds.
const ROUND: Duration = Duration::from_secs(1);
/// Each player's part of a round. It acts at the start, and gives up waiting at the very end.
const SLOT: Duration = Duration::from_millis(100);
const MILLISECOND: Duration = Duration::from_millis(1);

/// One player's side of a primitive.
trait Hand: Send {
    fn play(&mut self, rng: Rng) -> Call<'_>;
}

/// The text of a call, and a future that makes it and prints its result.
type Call<'a> = (&'static str, BoxFuture<'a, String>);

/// Makes a primitive, and a hand for each of some number of players.
type Deal = fn(&mut Rng, usize) -> Vec<Box<dyn Hand>>;

const DEALS: &[Deal] = &[
    channels::broadcast,
    channels::mpsc,
    channels::oneshot,
    channels::watch,
    locks::mutex,
    locks::rwlock,
    locks::semaphore,
    signals::barrier,
    signals::notify,
    signals::tokens,
    signals::tracker,
    tasks::join_set,
    tasks::timers,
];

pub fn play(seed: u64) {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let (mut rng, start) = (Rng::with_seed(!seed), Instant::now());
        let mut players: Vec<Vec<_>> = (0..rng.usize(2..=6)).map(|_| Vec::new()).collect();
        for _ in 0..spread(&mut rng, 2) {
            let hands = rng.choice(DEALS).unwrap()(&mut rng, players.len());
            players.iter_mut().zip(hands).for_each(|(player, hand)| player.push(hand));
        }
        let spawn = |(seat, hands)| tokio::spawn(take_turns(seat, hands, rng.fork(), start));
        for player in (0..).zip(players).map(spawn).collect::<Vec<_>>() {
            player.await.unwrap();
        }
    });
}

async fn take_turns(seat: u32, mut hands: Vec<Box<dyn Hand>>, mut rng: Rng, start: Instant) {
    // Some games are slow enough to use the far levels of a timer wheel.
    let pace = if rng.u8(..8) == 0 { spread(&mut rng, 16) as u32 } else { 1 };
    let next_turn = || start + ROUND * (start.elapsed().as_secs() as u32 + pace) + SLOT * seat;
    for _ in 0..rng.u32(10..80) {
        watchdog::progress();
        let turn = next_turn();
        sleep_until(turn).await;
        let deadline = turn + ROUND * rng.u32(..4) + SLOT - MILLISECOND;
        let hand = rng.usize(..hands.len());
        let (call, answer) = hands[hand].play(rng.fork());
        let answer = timeout_at(deadline, answer).await.ok();
        // Nothing happens at a deadline, so an answer that is first seen then was due earlier.
        assert_eq!(answer.is_none(), Instant::now() == deadline, "`{call}` was not woken");
        let (asked, answered) = (turn - start, start.elapsed());
        // Named so that the transcript is in the order of the calls.
        let observer = format!("{:012} ms", asked.as_millis());
        let (call, answer) = (call.replace('\n', " "), answer.unwrap_or("no answer".into()));
        transcript::note(&observer, format_args!("`{call}`: {answer} at {answered:?}"));
    }
    sleep_until(next_turn()).await;
}

fn deal<H: Hand + 'static>(players: usize, hand: impl FnMut(usize) -> H) -> Vec<Box<dyn Hand>> {
    (0..players).map(hand).map(|hand| Box::new(hand) as _).collect()
}

/// Removes one at random.
fn pick<T>(rng: &mut Rng, items: &mut Vec<T>) -> Option<T> {
    (!items.is_empty()).then(|| items.remove(rng.usize(..items.len())))
}

/// Implements [`Hand`] by choosing among calls, each with a weight.
macro_rules! calls {
    ($hand:ty, |$me:ident, $rng:ident| { $($weight:literal => $call:expr,)* }) => {
        impl super::Hand for $hand {
            fn play(&mut self, mut $rng: fastrand::Rng) -> super::Call<'_> {
                let ($me, mut choice) = (self, $rng.i32(0..0 $(+ $weight)*));
                $(
                    choice -= $weight;
                    if choice < 0 {
                        let answer = async move {
                            let result = $call;
                            format!("{result:?}")
                        };
                        return (stringify!($call), Box::pin(answer));
                    }
                )*
                unreachable!()
            }
        }
    };
}
use calls;
