//! The driver: runs each seed's mix on both runtimes in turn, and reports the cliffs.
#![forbid(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use cliffs::figure::Figure;
use cliffs::judge::{Comparison, RUNS, Verdict};
use cliffs::mix::{Mix, Only};
use cliffs::sys::PATIENCE;
use harness::Result;

const HELP: &str = "\
Runs random mixes of load on rt and on Tokio. Fails if rt's figure for one is twice Tokio's.

usage: bench/cliffs/run [options]

  --seed N          the first seed (1)
  --seeds N         how many seeds (1)
  --only 1,3        keep only these ingredients
  --verbose         print each mix and all of its figures, cliff or not
  --ours PROGRAM    run this in place of cliffs-on-rt
  --peer PROGRAM    run this in place of cliffs-on-tokio

One side alone: bench/target/release/cliffs-on-rt --seed N [--only 1,3] [--repeat N]
";

struct Options {
    seed: u64,
    seeds: u64,
    only: Option<Only>,
    verbose: bool,
    ours: Option<PathBuf>,
    peer: Option<PathBuf>,
}

fn main() -> ExitCode {
    search().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn search() -> Result<ExitCode> {
    let mut arguments = pico_args::Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        print!("{HELP}");
        return Ok(ExitCode::SUCCESS);
    }
    let options = Options {
        seed: arguments.opt_value_from_str("--seed")?.unwrap_or(1),
        seeds: arguments.opt_value_from_str("--seeds")?.unwrap_or(1),
        only: arguments.opt_value_from_str("--only")?,
        verbose: arguments.contains("--verbose"),
        ours: arguments.opt_value_from_str("--ours")?,
        peer: arguments.opt_value_from_str("--peer")?,
    };
    if let Some(word) = arguments.finish().first() {
        return Err(format!("unexpected argument {}; see --help", word.display()).into());
    }
    let programs =
        [program(&options.ours, "cliffs-on-rt")?, program(&options.peer, "cliffs-on-tokio")?];

    let mut found = Vec::new();
    for seed in (0..options.seeds).map(|i| options.seed.wrapping_add(i)) {
        if examine(seed, &programs, &options)? {
            found.push(seed);
        }
    }
    println!("\n{} of {} seeds have a cliff, a hang or a crash.", found.len(), options.seeds);
    if found.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    println!("They are {found:?}.");
    Ok(ExitCode::FAILURE)
}

/// The program that was chosen, or else the one named `usual` beside this one.
fn program(chosen: &Option<PathBuf>, usual: &str) -> Result<PathBuf> {
    let path = chosen.clone().unwrap_or(std::env::current_exe()?.with_file_name(usual));
    path.canonicalize().map_err(|error| format!("{}: {error}", path.display()).into())
}

/// Runs a seed and prints the outcome. Returns whether that is a finding.
fn examine(seed: u64, programs: &[PathBuf; 2], options: &Options) -> Result<bool> {
    let mix = Mix::new(seed, options.only.as_ref())?;
    let mut arguments = vec!["--seed".to_owned(), seed.to_string()];
    arguments.extend(options.only.iter().flat_map(|only| ["--only".into(), only.to_string()]));

    let outcome = compare(&mix, programs, &arguments);
    let (found, summary) = match &outcome {
        Ok(comparisons) => summarise(&mix, comparisons),
        Err(error) => (true, format!("FAILED: {error}")),
    };
    println!("seed {seed:<5} {:<15} {summary}", mix.runtime());
    if found || options.verbose {
        print!("{mix}");
        outcome.iter().flatten().for_each(|comparison| print_figure(&mix, comparison));
    }
    if found {
        for (option, path) in [("--ours", &options.ours), ("--peer", &options.peer)] {
            arguments.extend(path.iter().map(|path| format!("{option} {}", path.display())));
        }
        println!("    replay: bench/cliffs/run {} --verbose", arguments.join(" "));
    }
    Ok(found)
}

/// Runs both sides, and again for as long as some figure may be a cliff.
fn compare(mix: &Mix, programs: &[PathBuf; 2], arguments: &[String]) -> Result<Vec<Comparison>> {
    let empty = |figure| Comparison { figure, ours: Vec::new(), peer: Vec::new() };
    let mut comparisons = Vec::from_iter(Figure::all(mix).into_iter().map(empty));
    for run in 0..RUNS {
        // Neither side always goes first.
        for side in [run % 2, 1 - run % 2] {
            let values = measure(&programs[side], arguments, comparisons.len())?;
            for (it, value) in comparisons.iter_mut().zip(values) {
                [&mut it.ours, &mut it.peer][side].push(value);
            }
        }
        if !comparisons.iter().any(|it| it.is_suspect(mix)) {
            break;
        }
    }
    Ok(comparisons)
}

/// Runs `program`, which must print `count` lines that each start with a value.
fn measure(program: &Path, arguments: &[String], count: usize) -> Result<Vec<f64>> {
    let output = Command::new(program).args(arguments).output()?;
    let name = program.file_name().unwrap_or_default().display();
    if output.status.signal() == Some(libc::SIGALRM) {
        return Err(format!("{name} hung for {PATIENCE:?}").into());
    }
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{name} crashed ({})\n{}", output.status, message.trim()).into());
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let value = |line: &str| line.split_whitespace().next()?.parse::<u64>().ok();
    let values = text.lines().map(|line| Some(value(line)? as f64)).collect::<Option<Vec<_>>>();
    let values = values.filter(|values| values.len() == count);
    values.ok_or_else(|| format!("{name} printed {text:?}, and not {count} figures").into())
}

/// Whether there is a cliff, and the words for the seed's line.
fn summarise(mix: &Mix, comparisons: &[Comparison]) -> (bool, String) {
    let describe = |it: &Comparison| format!("{} {:.1}x", it.figure, it.ratio());
    let with = |verdict| comparisons.iter().filter(move |it| it.verdict(mix) == verdict);
    let list = |verdict| Vec::from_iter(with(verdict).map(describe)).join(", ");
    if with(Verdict::Cliff).next().is_some() {
        return (true, format!("CLIFF: {}", list(Verdict::Cliff)));
    }
    let worst = with(Verdict::Level).max_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    let mut summary = format!("ok, at worst {}", worst.map(describe).unwrap_or_default());
    if with(Verdict::GaveWay).next().is_some() {
        summary += &format!("; gave way: {}", list(Verdict::GaveWay));
    }
    (false, summary)
}

fn print_figure(mix: &Mix, comparison: &Comparison) {
    let Comparison { figure, ours, peer } = comparison;
    let show = |values: &[f64]| Vec::from_iter(values.iter().map(|&it| figure.show(it))).join(" ");
    let verdict = match comparison.verdict(mix) {
        Verdict::Level => "",
        Verdict::GaveWay => "gave way",
        Verdict::Cliff => "CLIFF",
    };
    let ratio = comparison.ratio();
    println!("    {figure:<10} {ratio:>7.2}x {verdict:<8}  ours {}", show(ours));
    println!("    {:<28}  peer {}", "", show(peer));
}
