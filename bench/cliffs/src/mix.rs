//! A mix: a runtime's flavour, and the ingredients that load it at the same time.
#![forbid(unsafe_code)]

use std::fmt;
use std::str::FromStr;

use harness::{Flavour, Result};

/// The microseconds over which requests, timers and rounds are spread.
pub const SPAN: u64 = 250_000;

/// A poll of this many microseconds sleeps in place of computing, if workers outnumber cores.
/// A shorter sleep would be mostly the cost of switching threads.
pub const LONG_POLL: u64 = 50;

/// What one run does.
#[derive(Clone, Debug, PartialEq)]
pub struct Mix {
    /// The runtime to build.
    pub flavour: Flavour,
    /// The loads to run on it.
    pub ingredients: Vec<Ingredient>,
}

/// One load, with a fixed amount of work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ingredient {
    /// Its place among those that the seed drew, from 1.
    pub number: usize,
    /// What it does.
    pub shape: Shape,
    /// The microseconds of work in each request, job, message or step.
    pub work: u64,
    /// Whether its tasks are in a `LocalSet`.
    pub local: bool,
    /// The share of the workers' time, or the `LocalSet`'s, that it needs during [`SPAN`]. This is
    /// an estimate from its sizes.
    pub load: f64,
}

/// What an ingredient does, and how much of it. `Display` for [`Ingredient`] puts each into words.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs)]
pub enum Shape {
    Requests { count: u64, connections: u64, handler: Handler },
    BlockOn { count: u64, main_thread: bool },
    Heartbeats { tasks: u64, beats: u64 },
    Wakes { rounds: u64, burst: u64, channels: u64 },
    RemoteSpawns { rounds: u64, burst: u64 },
    PoolJobs { rounds: u64, burst: u64 },
    BlockingPolls { count: u64 },
    Actor { clients: u64, calls: u64 },
    FanOuts { rounds: u64, width: u64 },
    Trees { rounds: u64, width: u64, depth: u32 },
    Stream { producers: u64, messages: u64, capacity: u64 },
    Log { producers: u64, messages: u64 },
    Yielders { tasks: u64, steps: u64 },
    Phases { rounds: u64, tiny: u64, long: u64, yields: bool },
}

/// Where a request's work is done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handler {
    /// In its connection's task.
    Inline,
    /// In a task of its own.
    Spawned,
    /// In its connection's task, after this many calls to an actor.
    Calls(u64),
}

/// The kinds of work among which the scheduler shares a worker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Tasks woken by a socket, a timer or another thread.
    Events,
    /// Tasks that were spawned, from any thread, or woken by other tasks.
    Bulk,
    /// Tasks that yield.
    Yielders,
}

impl Shape {
    /// The kind of most of its polls.
    pub fn kind(self) -> Kind {
        use Shape::*;
        match self {
            Requests { .. } | BlockOn { .. } | Heartbeats { .. } | Wakes { .. } => Kind::Events,
            PoolJobs { .. } | BlockingPolls { .. } => Kind::Events,
            RemoteSpawns { .. } => Kind::Bulk,
            Log { .. } | Yielders { .. } | Phases { yields: true, .. } => Kind::Yielders,
            Actor { .. } | FanOuts { .. } | Trees { .. } | Stream { .. } | Phases { .. } => {
                Kind::Bulk
            }
        }
    }

    /// How many times it measures. If only once, that is its time to finish.
    pub fn samples(self) -> u64 {
        use Shape::*;
        match self {
            Requests { count, .. } | BlockOn { count, .. } | BlockingPolls { count } => count,
            Heartbeats { tasks, beats } => tasks * beats,
            Wakes { rounds, burst, .. } => rounds * burst,
            RemoteSpawns { rounds, burst } | PoolJobs { rounds, burst } => rounds * burst,
            FanOuts { rounds, .. } | Trees { rounds, .. } | Phases { rounds, .. } => rounds,
            Actor { .. } | Stream { .. } | Log { .. } | Yielders { .. } => 1,
        }
    }
}

/// The numbers of the ingredients to keep, written as `1,3`.
#[derive(Clone, Debug)]
pub struct Only(Vec<usize>);

impl FromStr for Only {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        text.split(',').map(str::parse).collect::<std::result::Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Only {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(usize::to_string)).join(","))
    }
}

impl Mix {
    /// The mix of `seed`, or `only` a part of it. The ingredients that stay keep their sizes.
    pub fn new(seed: u64, only: Option<&Only>) -> Result<Self> {
        let mut mix = crate::draw::mix(seed);
        if let Some(Only(numbers)) = only {
            let count = mix.ingredients.len();
            if let Some(number) = numbers.iter().find(|number| !(1..=count).contains(number)) {
                return Err(
                    format!("seed {seed} has ingredients 1 to {count}, not {number}").into()
                );
            }
            mix.ingredients.retain(|ingredient| numbers.contains(&ingredient.number));
        }
        Ok(mix)
    }

    /// The flavour, in words.
    pub fn runtime(&self) -> String {
        match self.flavour {
            Flavour::Current => "current_thread".into(),
            Flavour::Workers(1) => "1 worker".into(),
            Flavour::Workers(workers) => format!("{workers} workers"),
        }
    }
}

/// One line for each ingredient.
impl fmt::Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ingredients.iter().try_for_each(|it| writeln!(f, "    {}. {it}", it.number))
    }
}

impl fmt::Display for Ingredient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Shape::*;
        let work = format!("{} µs", self.work);
        let words = match self.shape {
            Requests { count, connections, handler } => {
                let how = match handler {
                    Handler::Inline => String::new(),
                    Handler::Spawned => ", each in a new task".into(),
                    Handler::Calls(calls) => format!(", each with {calls} calls to an actor"),
                };
                format!("{count} requests of {work} on {connections} TCP connections{how}")
            }
            BlockOn { count, main_thread } => {
                let thread = if main_thread { "the main" } else { "another" };
                format!("{count} TCP requests of {work}, served in block_on on {thread} thread")
            }
            Heartbeats { tasks, beats } => {
                format!("{tasks} tasks with a heartbeat of {work} every {} µs", SPAN / beats)
            }
            Wakes { rounds, burst, channels } => format!(
                "a thread sends {rounds} bursts of {burst} messages of {work} to {channels} tasks"
            ),
            RemoteSpawns { rounds, burst } => {
                format!("a thread spawns {rounds} bursts of {burst} tasks of {work}")
            }
            PoolJobs { rounds, burst } => {
                format!("{rounds} bursts of {burst} spawn_blocking jobs of {work}")
            }
            BlockingPolls { count } => format!("{count} polls that block for {work}"),
            Actor { clients, calls } => {
                format!("{clients} clients each make {calls} calls of {work} to an actor")
            }
            FanOuts { rounds, width } => format!("{rounds} fan-outs of {width} jobs of {work}"),
            Trees { rounds, width, depth } => {
                format!("{rounds} task trees, {width} wide and {depth} deep, with leaves of {work}")
            }
            Stream { producers, messages, capacity } => format!(
                "{producers} tasks each stream {messages} messages through a channel of \
                 {capacity}, to a consumer that takes {work} for each"
            ),
            Log { producers, messages } => format!(
                "{producers} tasks each take {messages} steps of {work}, and between them send to \
                 a logger and yield"
            ),
            Yielders { tasks, steps } => {
                format!("{tasks} tasks each take {steps} steps of {work}, and yield between them")
            }
            Phases { rounds, tiny, long, yields: true } => {
                format!("{rounds} rounds of {tiny} quick yields, then {long} steps of {work}")
            }
            Phases { rounds, tiny, long, yields: false } => {
                format!("{rounds} rounds of {tiny} tiny tasks, then a fan-out of {long} of {work}")
            }
        };
        let place = if self.local { ", in a LocalSet" } else { "" };
        write!(f, "{words}{place} (load {:.0}%)", self.load * 100.0)
    }
}
