//! One thread of control in a scene. It may be a task, a blocking job or a plain thread, and it may
//! die at any `.await`, so whatever it owes to others is paid by a destructor.

mod cast;
mod child;
mod death;
mod interlude;
mod patience;
mod place;
mod relay;

use std::fmt::Arguments;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use crate::checks::transcript;
use crate::plan::{Ingredient, Kind, spread};
use crate::stage::{Host, Stage};

pub use death::{AbortOnDrop, Pact, Planned, die};
pub(crate) use patience::wait;
use place::Place;

pub struct Actor {
    /// For choices that shape the result. In a tame program, no race may decide how often it is used.
    pub plot: Rng,
    /// For choices that must make no difference to the result.
    pub whim: Rng,
    pub stage: Arc<Stage>,
    name: String,
    children: u32,
    host: usize,
    place: Place,
    /// How many digressions it is inside.
    depth: u32,
    /// It has an interlude at one pause in this many.
    haste: u32,
}

impl Actor {
    /// The main thread, which casts the rest.
    pub fn first(stage: Arc<Stage>) -> Self {
        let mut whim = Rng::with_seed(!stage.plan.seed);
        let (plot, name, place) = (whim.fork(), String::new(), Place::Thread);
        Self { plot, whim, stage, name, children: 0, host: 0, place, depth: 0, haste: 2 }
    }

    pub fn has(&self, ingredient: Ingredient) -> bool {
        self.stage.plan.has(ingredient)
    }

    /// Tosses a coin for something that would let a race decide the result.
    pub fn dares(&mut self) -> bool {
        self.stage.plan.kind == Kind::Wild && self.plot.bool()
    }

    /// Chooses the length of a scene. The more rounds, the rarer its interludes.
    pub fn rounds(&mut self) -> u64 {
        let burst = self.has(Ingredient::Bursts) && self.plot.u8(..6) == 0;
        let rounds = if burst { self.plot.u32(200..2500) } else { self.plot.u32(1..12) };
        self.haste = 2 + rounds / 10;
        rounds.into()
    }

    /// A time of up to about a millisecond.
    pub fn moment(&mut self) -> Duration {
        Duration::from_micros(spread(&mut self.whim, 10) as u64 - 1)
    }

    /// Records something that Tokio must agree with, if the program is tame.
    pub fn note(&self, what: Arguments) {
        transcript::note(&self.name, what);
    }

    fn host(&self) -> &Host {
        &self.stage.hosts[self.host]
    }
}
