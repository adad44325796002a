//! Seeded random programs, built against rt and against Tokio. `scripts/stress` runs them.
//!
//! A seed gives a [`plan`]. Most plans set a [`stage`] of runtimes and threads, and play [`scenes`]
//! on it, in which [`actor`]s share a primitive. The rest take [`turns`] under a paused clock, or
//! make [`io`] calls. Every program ends by construction, with no help from a time-out or from
//! shutdown, so one that stops has lost a wake-up. The [`checks`] are what all of them must satisfy.

#![deny(unsafe_code)]

mod actor;
mod checks;
mod io;
mod plan;
mod scenes;
mod stage;
mod turns;

use std::time::{Duration, Instant};
use std::{env, iter, panic, process};

use tokio::signal::unix::{SignalKind, signal};
#[cfg(feature = "rt")]
use tokio::{sync::CancellationToken, task::TaskTracker};
#[cfg(not(feature = "rt"))]
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use checks::census::Census;
use checks::{ledger, transcript, watchdog};
use plan::{Kind, Plan};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [mode, seed, last] = &arguments[..] else { usage() };
    let Ok(seed) = seed.parse::<u64>() else { usage() };

    // A panic that the program plans goes past this hook. Any other is a failure, even if caught.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        transcript::print_last_notes();
        process::abort();
    }));

    let seeds = (0..).map(|offset| seed.wrapping_add(offset));
    let amount = || last.parse::<u64>().unwrap_or_else(|_| usage());
    match mode.as_str() {
        "run" => run_for(Duration::from_secs(amount()), seeds),
        "replay" => run_for(Duration::from_secs(amount()), iter::repeat(seed)),
        "transcribe" => transcribe(amount() as usize, seeds),
        "subprocess" => io::subprocess::main(seed, last.as_ref()),
        _ => usage(),
    }
}

fn usage() -> ! {
    eprintln!("expected `run SEED SECONDS`, `replay SEED SECONDS` or `transcribe SEED PROGRAMS`");
    process::exit(2);
}

/// Starts what stays with the process: the watchdog, and the runtime's means of hearing a child end.
fn prepare() -> Census {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { drop(signal(SignalKind::child()).unwrap()) });
    drop(runtime);
    Census::around(watchdog::start)
}

fn run_for(duration: Duration, seeds: impl Iterator<Item = u64>) {
    let (start, before) = (Instant::now(), prepare());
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
    let before = prepare();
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
        Kind::Io(subject) => io::play(subject, plan.seed),
    }
    before.await_return();
    ledger::close()
}
