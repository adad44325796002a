//! Draws a mix from a seed. Nothing here depends on the machine, so a seed replays anywhere.
#![forbid(unsafe_code)]

use std::ops::RangeInclusive;

use fastrand::Rng;
use harness::Flavour;

use crate::mix::{Handler, Ingredient, LONG_POLL, Mix, SPAN, Shape};

/// `0` stands for `current_thread`. The flavours that most programs run on come up most often.
const WORKERS: [usize; 14] = [0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 8, 16, 32, 64];

/// The share of the workers' time that a whole mix may ask for: from nearly idle to overloaded.
const LOADS: [f64; 8] = [0.01, 0.05, 0.2, 0.5, 0.7, 0.9, 1.0, 1.2];

/// A mix needs no more cores than this, provided that its long polls sleep.
const CORES: u64 = 2;

/// About what these cost in microseconds of CPU, apart from their work. They only size the loads.
const MESSAGE: f64 = 0.3;
const TASK: f64 = 0.8;
const WAKE_UP: f64 = 10.0;

pub(crate) fn mix(seed: u64) -> Mix {
    let mut rng = Rng::with_seed(seed);
    let flavour = match pick(&mut rng, WORKERS) {
        0 => Flavour::Current,
        workers => Flavour::Workers(workers),
    };
    let (load, has_local_set) = (pick(&mut rng, LOADS), rng.u8(..5) == 0);
    let weights = Vec::from_iter((0..rng.u8(1..=5)).map(|_| f64::from(rng.u8(1..=8))));
    let total: f64 = weights.iter().sum();
    let ingredients = (1..).zip(weights).map(|(number, weight)| {
        let local = has_local_set && rng.u8(..3) > 0;
        let threads = if local { 1 } else { flavour.threads() as u64 };
        let time = SPAN as f64 * load * weight / total;
        let draw = Draw { rng: rng.fork(), threads, time, work: 0, cost: 0.0 };
        draw.ingredient(number, local, flavour)
    });
    Mix { flavour, ingredients: ingredients.collect() }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.u64(..N as u64) as usize]
}

/// One ingredient, while it is being drawn.
struct Draw {
    rng: Rng,
    /// How many threads may run its tasks.
    threads: u64,
    /// The microseconds that it may take of each.
    time: f64,
    /// The microseconds of work in one operation.
    work: u64,
    /// That, and the runtime's own cost.
    cost: f64,
}

impl Draw {
    fn ingredient(mut self, number: usize, local: bool, flavour: Flavour) -> Ingredient {
        let (shape, operations) = self.shape();
        let local = local && !matches!(shape, Shape::BlockOn { .. } | Shape::RemoteSpawns { .. });
        let threads = if local { 1 } else { flavour.threads() as u64 };
        let load = match shape {
            // No task runs on this thread, so the ingredient takes time from none.
            Shape::BlockOn { main_thread, .. } if !main_thread || flavour.has_workers() => 0.0,
            _ => operations as f64 * self.cost / (SPAN * threads) as f64,
        };
        Ingredient { number, shape, work: self.work, local, load }
    }

    /// A shape, and its number of operations.
    fn shape(&mut self) -> (Shape, u64) {
        let all = self.threads;
        match self.rng.u8(..18) {
            0..=2 => {
                let (connections, calls) = (self.size(1..=64), self.size(1..=200));
                let (handler, overhead) = match self.rng.u8(..3) {
                    0 => (Handler::Inline, 0.0),
                    1 => (Handler::Spawned, TASK),
                    _ => (Handler::Calls(calls), calls as f64 * MESSAGE),
                };
                let count = self.operations(connections, WAKE_UP + overhead, 100..=2500);
                (Shape::Requests { count, connections, handler }, count)
            }
            3 => {
                let count = self.operations(1, WAKE_UP, 100..=1500);
                (Shape::BlockOn { count, main_thread: self.rng.bool() }, count)
            }
            4 | 5 => {
                let count = self.operations(all, 2.0 * TASK, 50..=10_000);
                let (beats, tasks) = self.rounds(count, 200, 1);
                (Shape::Heartbeats { tasks, beats }, tasks * beats)
            }
            6 => {
                let channels = self.size(1..=5000);
                let count = self.operations(channels, WAKE_UP, 100..=5000);
                let (rounds, burst) = self.rounds(count, 2000, 1);
                (Shape::Wakes { rounds, burst, channels }, rounds * burst)
            }
            7 => {
                let count = self.operations(all, WAKE_UP, 100..=5000);
                let (rounds, burst) = self.rounds(count, 2000, 1);
                (Shape::RemoteSpawns { rounds, burst }, rounds * burst)
            }
            8 => {
                let count = self.operations(all, 2.0 * WAKE_UP, 50..=2000);
                let burst = self.size(1..=50).max(count.div_ceil(200));
                self.cost = TASK;
                (Shape::PoolJobs { rounds: count / burst, burst }, count)
            }
            9 => {
                self.work = self.size(1000..=(self.time as u64).clamp(1000, 100_000));
                self.cost = self.work as f64;
                let count = self.size(1..=((self.time * all as f64 / self.cost) as u64).max(1));
                (Shape::BlockingPolls { count }, count)
            }
            10 => {
                let count = self.operations(1, 2.0 * MESSAGE, 20..=400_000);
                let clients = self.size(1..=count.min(500));
                (Shape::Actor { clients, calls: count / clients }, count)
            }
            11 | 12 => {
                let count = self.operations(all, TASK, 2..=50_000);
                let (rounds, width) = self.rounds(count, 100, 2);
                (Shape::FanOuts { rounds, width }, rounds * width)
            }
            13 => {
                let width = self.size(2..=6);
                let count = self.operations(all, 2.0 * TASK, width * width..=50_000);
                let (rounds, leaves) = self.rounds(count, 100, width * width);
                let depth = leaves.ilog(width);
                (Shape::Trees { rounds, width, depth }, rounds * width.pow(depth))
            }
            14 if self.rng.bool() => {
                let count = self.operations(1, MESSAGE, 20..=600_000);
                let (producers, capacity) = (self.size(1..=count.min(64)), self.size(1..=4096));
                (Shape::Stream { producers, messages: count / producers, capacity }, count)
            }
            14 => {
                let producers = self.size(1..=1000);
                let count = self.operations(producers, MESSAGE, 2 * producers..=600_000);
                (Shape::Log { producers, messages: count / producers }, count)
            }
            15 | 16 => {
                let tasks = if self.rng.bool() { all } else { self.size(1..=200) };
                let count = self.operations(tasks, MESSAGE, 2 * tasks..=600_000);
                (Shape::Yielders { tasks, steps: count / tasks }, count)
            }
            _ => {
                let yields = self.rng.bool();
                // The tiny phases take a quarter of the time, and the long ones the rest.
                let tiny = (self.time / 4.0 / if yields { MESSAGE } else { TASK }) as u64;
                self.time *= 0.75;
                let count = self.operations(if yields { 1 } else { all }, TASK, 2..=2000);
                let (rounds, long) = self.rounds(count, 50, 2);
                (Shape::Phases { rounds, tiny: tiny / rounds, long, yields }, rounds * long)
            }
        }
    }

    /// Draws the work of an operation, and returns how many fit in the ingredient's time when
    /// `tasks` can run at once. The work is cut until the least of `counts` fits.
    fn operations(&mut self, tasks: u64, overhead: f64, counts: RangeInclusive<u64>) -> u64 {
        self.work = if self.rng.u8(..5) == 0 { 0 } else { self.size(1..=5000) };
        loop {
            self.cost = self.work as f64 + overhead;
            let sleeps = self.threads > CORES && self.work >= LONG_POLL;
            let cpu = if sleeps { 2.0 * WAKE_UP + overhead } else { self.cost };
            let at_once = tasks.min(self.threads);
            let rate = (at_once as f64 / self.cost).min(at_once.min(CORES) as f64 / cpu);
            let count = (self.time * rate) as u64;
            if count >= *counts.start() || self.work == 0 {
                return count.clamp(*counts.start(), *counts.end());
            }
            self.work /= 2;
        }
    }

    /// Splits `count` operations into at most `most` rounds of at least `least` each, which leave
    /// time for an operation between one round and the next.
    fn rounds(&mut self, count: u64, most: u64, least: u64) -> (u64, u64) {
        let most = most.min(count / least).min(SPAN / 2 / self.work.max(1));
        let rounds = if self.rng.u8(..3) == 0 { most } else { self.size(1..=most) };
        (rounds, count / rounds)
    }

    /// A number in `range`, with each power of two about as likely as any other.
    fn size(&mut self, range: RangeInclusive<u64>) -> u64 {
        let (least, most) = range.into_inner();
        let power = 1 << self.rng.u32(least.ilog2()..=most.ilog2());
        self.rng.u64(least.max(power)..=most.min(2 * power - 1))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::mem::discriminant;

    use super::*;

    #[test]
    fn a_seed_always_draws_the_same_mix() {
        assert!((0..1000).all(|seed| mix(seed) == mix(seed) && mix(seed) != mix(seed + 1)));
        // A change to this text means that seeds noted elsewhere no longer replay.
        assert_eq!(mix(7).runtime(), "8 workers");
        assert_eq!(
            Vec::from_iter(mix(7).ingredients.iter().map(Ingredient::to_string)),
            [
                "7 tasks with a heartbeat of 697 µs every 27777 µs (load 2%)",
                "2 polls that block for 1443 µs (load 0%)",
                "100 TCP requests of 0 µs, served in block_on on another thread (load 0%)",
                "100 requests of 12 µs on 19 TCP connections, each with 186 calls to an actor (load 0%)",
            ]
        );
    }

    #[test]
    fn a_few_hundred_seeds_draw_every_shape_and_flavour_from_idle_to_saturated() {
        let mixes = Vec::from_iter((1..=300).map(mix));
        let ingredients = || mixes.iter().flat_map(|mix| &mix.ingredients);
        let shapes: HashSet<_> = ingredients().map(|it| discriminant(&it.shape)).collect();
        let flavours: HashSet<_> = mixes.iter().map(|mix| mix.flavour).collect();
        assert_eq!((shapes.len(), flavours.len()), (14, 9));
        assert!(ingredients().any(|it| it.local));
        let loads = || mixes.iter().map(|mix| mix.ingredients.iter().map(|it| it.load).sum());
        assert!(loads().any(|load: f64| load < 0.01) && loads().any(|load| load > 1.0));
    }

    #[test]
    fn every_ingredient_has_something_to_measure_and_an_end() {
        for ingredient in (0..100_000).flat_map(|seed| mix(seed).ingredients) {
            assert!(ingredient.shape.samples() > 0 && ingredient.load < 1.3, "{ingredient}");
        }
    }

    #[test]
    fn a_part_of_a_mix_keeps_its_numbers_and_sizes() {
        let seed = (0..).find(|&seed| mix(seed).ingredients.len() == 3).unwrap();
        let part = |only: &str| Mix::new(seed, Some(&only.parse().unwrap()));
        assert_eq!(part("3,2").unwrap().ingredients, mix(seed).ingredients[1..]);
        assert!(part("0").is_err() && part("4").is_err());
    }
}
