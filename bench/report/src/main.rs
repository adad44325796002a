//! Writes the results of a full run into `README.md`, `docs/performance.md` and its chart.
//!
//! `bench/run` calls it in the repository's root, with the results of a later run if it is to merge
//! them in first.
#![forbid(unsafe_code)]

mod chart;
mod headline;
mod tables;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use results::{Line, Result};

const RESULTS: &str = "bench/target/results.csv";
const MACHINE: &str = "bench/target/machine.txt";
const FOOTPRINT: &str = "bench/target/footprint.md";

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
    let mut lines = results::load(RESULTS.as_ref())?;
    if let Some(later) = env::args_os().nth(1) {
        merge(&mut lines, results::load(Path::new(&later))?)?;
        results::save(&lines, RESULTS.as_ref())?;
    }
    let machine = read(MACHINE)?;
    let results = Results::new(&lines, machine.trim())?;
    let page = [
        ("summary", tables::summary(&results)),
        ("run", tables::run(&results)),
        ("footprint", read(FOOTPRINT)?),
        ("weakest", tables::weakest(&results)),
        ("rows", tables::every_row(&results)),
    ];
    let headline = [("headline", headline::text(&results))];
    let files = [
        ("README.md", fill(&read("README.md")?, &headline)?),
        ("docs/performance.md", fill(&read("docs/performance.md")?, &page)?),
        ("docs/performance.svg", chart::draw(&results)),
    ];
    for (path, text) in files {
        fs::write(path, text).map_err(|error| format!("could not write {path}: {error}"))?;
        println!("wrote {path}");
    }
    Ok(())
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(path).map_err(|error| format!("could not read {path}: {error}").into())
}

/// A full run.
struct Results<'a> {
    lines: &'a [Line],
    machine: &'a str,
    /// The number of workers that is one for each core.
    cores: usize,
}

impl<'a> Results<'a> {
    fn new(lines: &'a [Line], machine: &'a str) -> Result<Self> {
        // A few rows are judged on flavours of their own, and all the rest on this one.
        let judged = || lines.iter().filter(|line| line.is_judged()).filter_map(|it| it.workers);
        let cores = judged().max_by_key(|&workers| judged().filter(|&it| it == workers).count());
        Ok(Self { lines, machine, cores: cores.ok_or("the results are not those of a full run")? })
    }

    fn line(&self, row: &str, workers: Option<usize>) -> Option<&'a Line> {
        self.lines.iter().find(|line| line.row == row && line.workers == workers)
    }
}

/// Puts each later line in the place of the one that it repeats, whether it is better or worse.
fn merge(lines: &mut Vec<Line>, later: Vec<Line>) -> Result<()> {
    for line in later {
        if let Some(first) = lines.first().filter(|first| first.method != line.method) {
            return Err(
                format!("cannot merge \"{}\" into \"{}\"", line.method, first.method).into()
            );
        }
        match lines.iter_mut().find(|old| old.row == line.row && old.workers == line.workers) {
            Some(old) => *old = line,
            None => lines.push(line),
        }
    }
    Ok(())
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
    fn a_merge_takes_worse_figures_too_and_refuses_another_method() {
        let line = |row: &str, ratio| Line { row: row.into(), ratio, ..Line::default() };
        let mut lines = vec![line("a", 2.0), line("b", 2.0)];
        merge(&mut lines, vec![line("b", 1.0), line("c", 3.0)]).unwrap();
        let merged = Vec::from_iter(lines.iter().map(|line| line.ratio));
        assert_eq!(merged, [2.0, 1.0, 3.0]);
        assert!(
            merge(&mut lines, vec![Line { method: "seeded".into(), ..line("a", 9.0) }]).is_err()
        );
    }
}
