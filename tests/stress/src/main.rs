//! Seeded random programs, built against rt and against Tokio. `scripts/stress` runs them.
//!
//! A seed gives a [`plan`]. Most plans set a [`stage`] of runtimes and threads, and play [`scenes`]
//! on it, in which [`actor`]s share a primitive. The rest take [`turns`] under a paused clock.
//! Every program ends by construction, with no help from a time-out or from shutdown, so one that
//! stops has lost a wake-up. The [`checks`] are what all of them must satisfy.

#![forbid(unsafe_code)]

mod actor;
mod checks;
mod plan;
mod scenes;
mod stage;
mod turns;

use std::time::{Duration, Instant};
use std::{env, iter, panic, process};

#[cfg(feature = "rt")]
use tokio::{sync::CancellationToken, task::TaskTracker};
#[cfg(not(feature = "rt"))]
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use checks::census::Census;
use checks::{ledger, transcript, watchdog};
use plan::{Kind, Plan};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [mode, seed, amount] = &arguments[..] else { usage() };
    let (Ok(seed), Ok(amount)) = (seed.parse::<u64>(), amount.parse::<u64>()) else { usage() };

    // A panic that the program plans goes past this hook. Any other is a failure, even if caught.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));

    let seeds = (0..).map(|offset| seed.wrapping_add(offset));
    match mode.as_str() {
        "run" => run_for(Duration::from_secs(amount), seeds),
        "replay" => run_for(Duration::from_secs(amount), iter::repeat(seed)),
        "transcribe" => transcribe(amount as usize, seeds),
        _ => usage(),
    }
}

fn usage() -> ! {
    eprintln!("expected `run SEED SECONDS`, `replay SEED SECONDS` or `transcribe SEED PROGRAMS`");
    process::exit(2);
}

fn run_for(duration: Duration, seeds: impl Iterator<Item = u64>) {
    let (start, before) = (Instant::now(), Census::around(watchdog::start));
    let (mut programs, mut values) = (0, 0);
    for seed in seeds {
        values += run(Plan::new(seed), before);
        programs += 1;
        if start.elapsed() >= duration {
            break;
        }
    }
    let seconds = start.elapsed().as_secs();
    println!("{programs} programs passed in {seconds} s, and dropped {values} values once each");
}

/// Prints what each of the first `programs` that have a determined result observes.
fn transcribe(programs: usize, seeds: impl Iterator<Item = u64>) {
    // Tokio's first runtime opens descriptors that stay with the process.
    drop(tokio::runtime::Builder::new_current_thread().enable_all().build());
    let before = Census::around(watchdog::start);
    transcript::enable();
    for plan in seeds.map(Plan::new).filter(|plan| plan.kind != Kind::Wild).take(programs) {
        run(plan, before);
        print!("{}", transcript::take());
    }
}

/// Runs and checks one program, and returns how many values it tracked.
fn run(plan: Plan, before: Census) -> usize {
    // First, so that the script can name the program whatever kills the process.
    println!("seed {}", plan.seed);
    watchdog::watch(&plan);
    match plan.kind {
        Kind::Wild | Kind::Tame => stage::perform(plan, before),
        Kind::Paused => turns::play(plan.seed),
    }
    before.await_return();
    ledger::close()
}
