//! Writes the figures of `docs/performance.csv` into `README.md`, `docs/performance.md` and the
//! charts. `bench/run` calls it in the repository's root.
//!
//! ```text
//! report                          from the data file as it is
//! report --new MACHINE FILE...    first replace the data file by these results
//! report --merge MACHINE FILE...  first put these results into the data file
//! ```
#![forbid(unsafe_code)]

mod chart;
mod headline;
mod losses;
mod markdown;
mod sections;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use results::{Line, Result};

const DATA: &str = "docs/performance.csv";
const REASONS: &str = "bench/workloads/README.md";

fn main() -> ExitCode {
    match report() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn report() -> Result<()> {
    match &Vec::from_iter(env::args().skip(1))[..] {
        [] => {}
        [action, machine, files @ ..] if action == "--new" => publish(load(machine, files)?)?,
        [action, machine, files @ ..] if action == "--merge" => {
            publish(merge(results::load(DATA.as_ref())?, load(machine, files)?)?)?;
        }
        _ => return Err("usage: report [--new|--merge MACHINE FILE...]".into()),
    }
    for (path, text) in documents(Path::new(""))? {
        fs::write(path, text).map_err(|error| format!("could not write {path}: {error}"))?;
        println!("wrote {path}");
    }
    Ok(())
}

/// The results in `files`, which were measured on `machine`.
fn load(machine: &str, files: &[String]) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for file in files {
        lines.extend(results::load(file.as_ref())?);
    }
    Ok(lines.into_iter().map(|line| Line { machine: machine.into(), ..line }).collect())
}

fn publish(lines: Vec<Line>) -> Result<()> {
    // Results that no page can be made of must not replace the published ones.
    Results::new(&lines)?;
    results::save(&lines, DATA.as_ref())?;
    println!("wrote {DATA}");
    Ok(())
}

/// Each file under `root` that shows figures, and what it should hold.
fn documents(root: &Path) -> Result<[(&'static str, String); 4]> {
    let read = |path| {
        fs::read_to_string(root.join(path)).map_err(|why| format!("could not read {path}: {why}"))
    };
    let lines = results::load(&root.join(DATA))?;
    let results = Results::new(&lines)?;
    let page = [
        ("run", sections::run(&results)),
        ("latency", sections::latency(&results)),
        ("groups", sections::groups(&results)),
        ("costs", sections::costs(&results)),
        ("footprint", sections::footprint(&results)),
        ("peers", sections::peers(&results)),
        ("overheads", sections::overheads(&results)),
        ("losses", losses::section(&results, &read(REASONS)?)),
    ];
    Ok([
        ("README.md", fill(&read("README.md")?, &[("headline", headline::text(&results))])?),
        ("docs/performance.md", fill(&read("docs/performance.md")?, &page)?),
        ("docs/performance.svg", chart::groups(&results)),
        ("docs/latency.svg", chart::latency(&results)),
    ])
}

/// A full run.
struct Results<'a> {
    lines: &'a [Line],
    machine: &'a str,
    /// The number of workers that is one for each core.
    cores: usize,
}

impl<'a> Results<'a> {
    fn new(lines: &'a [Line]) -> Result<Self> {
        // A few rows are judged on flavours of their own, and all the rest on this one.
        let judged = || lines.iter().filter(|line| line.is_judged()).filter_map(|it| it.workers);
        let cores = judged().max_by_key(|&workers| judged().filter(|&it| it == workers).count());
        let cores = cores.ok_or("the results are not those of a full run")?;
        Ok(Self { lines, machine: &lines[0].machine, cores })
    }

    fn line(&self, row: &str, workers: Option<usize>) -> Option<&'a Line> {
        self.lines.iter().find(|line| line.row == row && line.workers == workers)
    }

    /// A group's lines on the flavours that have goals.
    fn judged(&self, group: &str) -> impl Iterator<Item = &'a Line> + Clone {
        self.lines.iter().filter(move |line| line.group() == group && line.is_judged())
    }
}

/// Puts each later line in the place of the one that it repeats, whether it is better or worse.
fn merge(mut lines: Vec<Line>, later: Vec<Line>) -> Result<Vec<Line>> {
    let setting = |line: &Line| format!("{}, on {}", line.method, line.machine);
    for line in later {
        if let Some(first) = lines.first().map(setting).filter(|first| *first != setting(&line)) {
            return Err(format!("cannot merge \"{}\" into \"{first}\"", setting(&line)).into());
        }
        match lines.iter_mut().find(|old| old.row == line.row && old.workers == line.workers) {
            Some(old) => *old = line,
            None => lines.push(line),
        }
    }
    Ok(lines)
}

/// Replaces what lies between each `<!-- bench:NAME -->` and its `<!-- /bench:NAME -->`.
fn fill(page: &str, parts: &[(&str, String)]) -> Result<String> {
    parts.iter().try_fold(page.to_owned(), |page, (name, text)| {
        let (open, close) = (format!("<!-- bench:{name} -->"), format!("<!-- /bench:{name} -->"));
        let around = page.split_once(&open).and_then(|(a, b)| Some((a, b.split_once(&close)?.1)));
        let (before, after) = around.ok_or(format!("a page lacks `{open}` or `{close}`"))?;
        Ok(format!("{before}{open}\n\n{}\n\n{close}{after}", text.trim()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_text_between_the_markers_changes() {
        let page = |text| format!("a\n<!-- bench:x -->\n\n{text}\n\n<!-- /bench:x -->\nb\n");
        assert_eq!(fill(&page("old"), &[("x", "new\n".into())]).unwrap(), page("new"));
        let error = fill(&page("old"), &[("y", String::new())]).unwrap_err();
        assert!(error.to_string().contains("bench:y"));
    }

    #[test]
    fn a_merge_takes_worse_figures_too_and_refuses_another_method_or_machine() {
        let line = |row: &str, ratio| Line { row: row.into(), ratio, ..Line::default() };
        let into_two = |later| merge(vec![line("a", 2.0), line("b", 2.0)], later);
        let merged = into_two(vec![line("b", 1.0), line("c", 3.0)]).unwrap();
        assert_eq!(Vec::from_iter(merged.iter().map(|line| line.ratio)), [2.0, 1.0, 3.0]);
        assert!(into_two(vec![Line { method: "seeded".into(), ..line("a", 9.0) }]).is_err());
        assert!(into_two(vec![Line { machine: "faster".into(), ..line("a", 9.0) }]).is_err());
    }

    #[test]
    fn the_published_figures_are_those_of_the_data_file() {
        let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
        for (path, text) in documents(root).unwrap() {
            let published = fs::read_to_string(root.join(path)).unwrap();
            assert!(published == text, "{path} is stale: run `bench/run --redraw`");
        }
    }
}
