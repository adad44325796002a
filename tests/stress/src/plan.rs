//! What a seed decides before its program starts.

use fastrand::Rng;

use crate::io::Subject;

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub kind: Kind,
    /// Each program has only some. One with all would be so busy that a stray wake-up would
    /// usually make up for a lost one.
    pub mix: Vec<Ingredient>,
    pub runtimes: Vec<RuntimePlan>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Races decide the result, and the program relies on promises that only rt makes.
    Wild,
    /// Runs in parallel, but has only one right result.
    Tame,
    /// Tasks take turns under a paused clock, so even the time of each event is determined.
    Paused,
    /// Makes I/O calls one at a time, each with only one right result.
    Io(Subject),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ingredient {
    Yields,
    Sleeps,
    /// Polls that compute for long enough to be worth sharing.
    Work,
    /// Polls that put their thread to sleep.
    Naps,
    Jobs,
    BlockInPlace,
    ForeignWakes,
    /// Actors that are polled with a new foreign waker each time.
    Relays,
    /// Actors on plain threads and in blocking jobs.
    Threads,
    LocalSets,
    /// Scenes that an actor plays in the middle of its own.
    Digressions,
    /// Waits that are cancelled and begun again.
    Impatience,
    /// Thousands of rounds, which overflow queues, spend budgets and bias locks.
    Bursts,
    /// Tasks that only shutdown will end.
    Lingerers,
    /// Dumps and metrics, which look at tasks from outside as they run.
    Inspections,
    /// Actors that hold a worker for as long as they last.
    StuckWorkers,
    Aborts,
    Panics,
    EarlyShutdown,
}

#[derive(Clone, Debug)]
pub struct RuntimePlan {
    /// None for `current_thread`.
    pub workers: Option<usize>,
    /// A cap on the blocking pool.
    pub pool: Option<usize>,
    /// Whether idle blocking threads end almost at once.
    pub brief_threads: bool,
    /// Settings for `global_queue_interval` and `event_interval`.
    pub intervals: Option<(u32, u32)>,
    /// How many more threads go in and out of its `block_on` at first.
    pub visitors: usize,
    /// The step of the program at which it is shut down, if the program lasts that long.
    pub last_step: Option<u64>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Drop,
    Timeout,
    Background,
    DropInOwnTask,
    DropInOwnJob,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        use Ingredient::*;

        let rng = &mut Rng::with_seed(seed);
        let unstaged = |kind| Self { seed, kind, mix: vec![], runtimes: vec![] };
        let kind = match rng.u8(..10) {
            _ if seed.is_multiple_of(4) => return unstaged(Kind::Io(Subject::choose(rng))),
            0..6 => Kind::Wild,
            6..8 => Kind::Tame,
            _ => return unstaged(Kind::Paused),
        };
        let mut mix = vec![Yields, Sleeps, Work, Naps, Jobs, BlockInPlace, ForeignWakes, Relays];
        mix.extend([Threads, LocalSets, Digressions, Impatience, Bursts, Lingerers]);
        if kind == Kind::Wild {
            mix.extend([Inspections, StuckWorkers, Aborts, Panics, EarlyShutdown]);
        }
        let richness = rng.u8(1..8);
        mix.retain(|_| rng.u8(..8) < richness);

        let mut plan = Self { seed, kind, mix, runtimes: vec![] };
        for index in 0..rng.usize(..5).max(2) - 1 {
            // Only one is large, to stay within the usual limit on descriptors.
            let runtime = plan.runtime(rng, if index == 0 { 64 } else { 8 });
            plan.runtimes.push(runtime);
        }
        plan
    }

    pub fn has(&self, ingredient: Ingredient) -> bool {
        self.mix.contains(&ingredient)
    }

    /// Whether an actor may come to an early end.
    pub fn is_deadly(&self) -> bool {
        use Ingredient::*;
        self.has(Aborts) || self.has(Panics) || self.has(EarlyShutdown)
    }

    fn runtime(&self, rng: &mut Rng, most_workers: usize) -> RuntimePlan {
        let workers = match rng.u8(..16) {
            0..4 => None,
            4..14 => Some(rng.usize(1..=4)),
            14 => Some(rng.usize(5..=most_workers.min(16))),
            _ => Some(rng.usize(5..=most_workers)),
        };
        // Actors that each hold a thread of a small pool could rightly wait for one another.
        let pool = (!self.has(Ingredient::Threads) && rng.bool()).then(|| rng.usize(1..4));
        let ending = match rng.u8(..8) {
            _ if self.kind == Kind::Tame => Ending::Drop,
            0 => Ending::Timeout,
            1 => Ending::Background,
            2 if workers.is_some() => Ending::DropInOwnTask,
            3 if pool.is_none() => Ending::DropInOwnJob,
            _ => Ending::Drop,
        };
        let ends_early = self.has(Ingredient::EarlyShutdown) && rng.u8(..4) > 0;
        let last_step = ends_early.then(|| spread(rng, 10) as u64);
        RuntimePlan {
            workers,
            pool,
            brief_threads: rng.bool(),
            intervals: (rng.u8(..4) == 0).then(|| (spread(rng, 8) as u32, spread(rng, 8) as u32)),
            visitors: if self.has(Ingredient::Threads) { rng.usize(..3) } else { 0 },
            last_step,
            ending,
        }
    }
}

/// A number from 1 to `2^bits`, as likely to be of one order of magnitude as of another.
pub fn spread(rng: &mut Rng, bits: u32) -> usize {
    let most = 1 << rng.u32(..=bits);
    rng.usize(most / 2 + 1..=most)
}
