//! Reports what one crate's rustdoc pages promise and another's do not: modules, items, fields,
//! variants, signatures, trait impls and auto traits, each with its bounds.
//!
//! Rustdoc does not show the auto traits of a future that has no public name, so neither does this.
#![forbid(unsafe_code)]

/// A regular expression that is compiled once.
macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($pattern).unwrap());
        &*REGEX
    }};
}

mod page;
mod promise;

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

use promise::Promise;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    compare().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn compare() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [theirs, ours, allowed, system] = &arguments[..] else {
        return Err("usage: compare-api THEIR_PAGES OUR_PAGES ALLOWED_FILE SYSTEM".into());
    };
    let (theirs, ours) = (read_crate(theirs)?, read_crate(ours)?);
    let allowed = fs::read_to_string(allowed).map_err(|error| format!("{allowed}: {error}"))?;
    let allowed = allowed_on(system, &allowed);

    let found = differences(&theirs, &ours);
    found.difference(&allowed).for_each(|line| println!("{line}"));
    allowed.difference(&found).for_each(|line| println!("allowed, but not found: {line}"));
    if found != allowed {
        return Err("the differences are not those of the allow-list".into());
    }
    println!("{} declarations compared; {} differ, as allowed", theirs.len(), found.len());
    Ok(())
}

/// The lines of `list` but for those under a heading, such as `[linux macos]`, that leaves out `system`.
fn allowed_on(system: &str, list: &str) -> BTreeSet<String> {
    let (mut allowed, mut applies) = (BTreeSet::new(), true);
    for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(systems) => applies = systems.split(' ').any(|name| name == system),
            None => allowed.extend(applies.then(|| line.to_owned())),
        }
    }
    allowed
}

/// A line for each of their promises that none of ours keeps.
fn differences(theirs: &[Promise], ours: &[Promise]) -> BTreeSet<String> {
    let difference = |wanted: &Promise| {
        let offers = ours.iter().filter(|offer| offer.subject == wanted.subject);
        let extras = offers.map(|offer| offer.conditions_beyond(wanted));
        match extras.min_by_key(Vec::len) {
            None => Some(format!("{}  is missing", wanted.subject)),
            Some(extra) if extra.is_empty() => None,
            Some(extra) => Some(format!("{}  also needs {}", wanted.subject, extra.join(", "))),
        }
    };
    theirs.iter().filter_map(difference).collect()
}

fn read_crate(root: &str) -> Result<Vec<Promise>> {
    let mut promises = Vec::new();
    read_module(Path::new(root), "", &mut promises).map_err(|error| format!("{root}: {error}"))?;
    // If rustdoc's markup changes, finding nothing must not pass for agreement.
    for landmark in ["runtime::Runtime: impl Send for Runtime", "runtime::Runtime: fn handle("] {
        if !promises.iter().any(|promise| promise.subject.starts_with(landmark)) {
            return Err(format!("{root}: found no `{landmark}`; has rustdoc changed?").into());
        }
    }
    Ok(promises)
}

fn read_module(folder: &Path, prefix: &str, promises: &mut Vec<Promise>) -> Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().join("index.html").exists() {
            promises.push(Promise::exists(&format!("{prefix}{name}"), "mod"));
            read_module(&entry.path(), &format!("{prefix}{name}::"), promises)?;
        } else if let Some(item) = regex!(r"^(\w+)\.(\w+)\.html$").captures(&name) {
            let html = fs::read_to_string(entry.path())?;
            promises.extend(page::read(&format!("{prefix}{}", &item[2]), &item[1], &html));
        }
    }
    Ok(())
}

#[test]
fn a_heading_limits_the_lines_under_it_to_its_systems() {
    let list = "# A comment.\nall\n\n[linux macos]\nunix\n[macos]\napple\n";
    assert_eq!(Vec::from_iter(allowed_on("linux", list)), ["all", "unix"]);
    assert_eq!(Vec::from_iter(allowed_on("macos", list)), ["all", "apple", "unix"]);
    assert_eq!(Vec::from_iter(allowed_on("mac", list)), ["all"]);
}
