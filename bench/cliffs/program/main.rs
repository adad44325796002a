//! Runs one mix in this process, and prints its figures. This source is built twice: `tokio` means
//! Tokio in `cliffs-on-tokio`, and rt in `cliffs-on-rt`.
#![forbid(unsafe_code)]

mod actor;
mod bulk;
mod context;
mod events;
mod requests;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use cliffs::figure::{Figure, percentile};
use cliffs::mix::{Mix, Only, Shape};
use cliffs::sys;
use futures::future::join_all;
use harness::{Flavour, Result, cpu_time, quantile};
use tokio::runtime::Builder;
use tokio::task::LocalSet;

use context::{Context, Samples};

const USAGE: &str = "the options are --seed N [--only 1,3] [--repeat N]";

/// The time that ingredients have to open their sockets and start their tasks.
const SET_UP: Duration = Duration::from_millis(22);

/// Each ingredient begins this long after the last. Were two loads due at the same instant, as no
/// program's are, a figure would show only which of them a runtime happened to take first.
const STAGGER: Duration = Duration::from_millis(1);

fn main() -> ExitCode {
    // A runtime would catch a task's panic, and a failed check must end the run.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::exit(101);
    }));
    act().unwrap_or_else(|error| {
        eprintln!("error: {error}; {USAGE}");
        ExitCode::from(2)
    })
}

fn act() -> Result<ExitCode> {
    let mut arguments = pico_args::Arguments::from_env();
    let only: Option<Only> = arguments.opt_value_from_str("--only")?;
    let mix = Mix::new(arguments.value_from_str("--seed")?, only.as_ref())?;
    let repeat: u64 = arguments.opt_value_from_str("--repeat")?.unwrap_or(1);
    if let Some(word) = arguments.finish().first() {
        return Err(format!("unexpected argument {}", word.display()).into());
    }
    for _ in 0..repeat {
        sys::die_if_hung();
        for (figure, value) in Figure::all(&mix).into_iter().zip(measure(&mix)) {
            println!("{value:>12.0}  {figure:<10} {}", figure.show(value));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The values of [`Figure::all`].
fn measure(mix: &Mix) -> Vec<f64> {
    let sleeps = mix.flavour.threads() > Flavour::per_core().threads();
    if sleeps {
        sys::remove_timer_slack();
    }
    let cpu = || cpu_time() - context::load_generators_cpu();
    let before = cpu();
    let runtime = match mix.flavour {
        Flavour::Current => Builder::new_current_thread().enable_all().build(),
        Flavour::Workers(n) => Builder::new_multi_thread().worker_threads(n).enable_all().build(),
    };
    let runtime = runtime.expect("the runtime starts");
    let start = Instant::now() + SET_UP;
    let lag = runtime.block_on(context::lag_before(start));
    let all = join_all(mix.ingredients.iter().zip(0..).map(|(it, place)| async move {
        let start = start + STAGGER * place;
        let cx = Context { start, lag, work: it.work, local: it.local, sleeps };
        match it.shape {
            Shape::BlockOn { main_thread: true, .. } => run(cx, it.shape).await,
            _ => cx.spawn(run(cx, it.shape)).await.unwrap(),
        }
    }));
    let samples = if mix.ingredients.iter().any(|it| it.local) {
        LocalSet::new().block_on(&runtime, all)
    } else {
        runtime.block_on(all)
    };
    drop(runtime);
    let costs = [(cpu() - before).as_nanos() as f64, sys::peak_memory() as f64];

    let times = mix.ingredients.iter().zip(samples).map(|(ingredient, samples)| {
        let count = ingredient.shape.samples();
        assert_eq!(samples.len() as u64, count, "the samples of: {ingredient}");
        quantile(samples.iter().map(|it| it.as_nanos() as f64), percentile(count) as f64 / 100.0)
    });
    times.chain(costs).collect()
}

async fn run(cx: Context, shape: Shape) -> Samples {
    use Shape::*;
    match shape {
        Requests { count, connections, handler } => {
            requests::in_tasks(cx, count, connections, handler).await
        }
        BlockOn { count, main_thread } => requests::in_block_on(cx, count, main_thread).await,
        Heartbeats { tasks, beats } => events::heartbeats(cx, tasks, beats).await,
        Wakes { rounds, burst, channels } => events::wakes(cx, rounds, burst, channels).await,
        RemoteSpawns { rounds, burst } => events::remote_spawns(cx, rounds, burst).await,
        PoolJobs { rounds, burst } => events::pool_jobs(cx, rounds, burst).await,
        BlockingPolls { count } => events::blocking_polls(cx, count).await,
        Actor { clients, calls } => bulk::actor(cx, clients, calls).await,
        FanOuts { rounds, width } => bulk::trees(cx, rounds, width, 1).await,
        Trees { rounds, width, depth } => bulk::trees(cx, rounds, width, depth).await,
        Stream { producers, messages, capacity } => {
            bulk::stream(cx, producers, messages, capacity).await
        }
        Log { producers, messages } => bulk::log(cx, producers, messages).await,
        Yielders { tasks, steps } => bulk::yielders(cx, tasks, steps).await,
        Phases { rounds, tiny, long, yields } => bulk::phases(cx, rounds, tiny, long, yields).await,
    }
}
