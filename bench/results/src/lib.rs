//! What a run of the benchmarks measured, and the file that keeps it.
#![forbid(unsafe_code)]

mod group;

use std::error::Error;
use std::path::Path;

use serde::{Deserialize, Serialize, Serializer};

pub use group::{GROUPS, Group, Summary};

/// A result whose error is shown to the user.
pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// What a cost counts.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub enum Unit {
    /// Time, for one operation.
    #[default]
    Nanoseconds,
    /// Memory.
    Bytes,
    /// Steps, wake-ups or messages. Only this cost may be zero.
    Count,
}

impl Unit {
    /// One cost over another. Counts are each raised by one first, so that zero has a ratio too.
    pub fn ratio(self, above: f64, below: f64) -> f64 {
        if self == Self::Count { (above + 1.0) / (below + 1.0) } else { above / below }
    }

    /// A cost, to three or four figures.
    pub fn show(self, cost: f64) -> String {
        match (self, cost) {
            (Self::Bytes, _) => format!("{cost:.0} B"),
            (Self::Count, _) => ((cost * 10.0).round() / 10.0).to_string(),
            (Self::Nanoseconds, ..1e2) => format!("{cost:.1} ns"),
            (Self::Nanoseconds, ..1e4) => format!("{cost:.0} ns"),
            (Self::Nanoseconds, ..1e6) => format!("{:.1} µs", cost / 1e3),
            (Self::Nanoseconds, _) => format!("{:.2} ms", cost / 1e6),
        }
    }
}

/// A ratio, as in `2.50x`.
pub fn times(ratio: f64) -> String {
    let decimals = [10.0, 100.0].iter().filter(|&&limit| ratio < limit).count();
    format!("{ratio:.decimals$}x")
}

/// One row on one flavour.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Line {
    /// The row's name, as `group/name`.
    pub row: String,
    /// Whether the row is outside its group's mean.
    pub extra: bool,
    /// The number of workers, or none for `current_thread`.
    pub workers: Option<usize>,
    /// What the costs count.
    pub unit: Unit,
    /// The peer's median cost.
    #[serde(serialize_with = "rounded")]
    pub peer: f64,
    /// Our median cost.
    #[serde(serialize_with = "rounded")]
    pub ours: f64,
    /// The median of the pairs' ratios, each the peer's cost over ours.
    #[serde(serialize_with = "rounded")]
    pub ratio: f64,
    /// The least of those ratios.
    #[serde(serialize_with = "rounded")]
    pub least: f64,
    /// The greatest of them.
    #[serde(serialize_with = "rounded")]
    pub greatest: f64,
    /// Whether the pairs disagree on which side is ahead.
    pub tie: bool,
    /// Our speed on two workers over that on one, if the row measures it.
    pub speed_up: Option<f64>,
    /// The row's goals, in words. It is empty on a flavour that has none.
    pub goals: String,
    /// Whether any of them was missed.
    pub missed: bool,
    /// How long each run was to measure for.
    pub millis: Option<u64>,
    /// How it was measured, in words. A later figure is merged into a file only if it agrees in this.
    pub method: String,
    /// What it was measured on. This is filled in when the line is published.
    pub machine: String,
}

/// Five significant digits are more than any figure is good for, and keep the file readable.
fn rounded<S: Serializer>(figure: &f64, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_f64(format!("{figure:.4e}").parse().unwrap_or(*figure))
}

impl Line {
    /// The part of the row's name before the `/`.
    pub fn group(&self) -> &str {
        group_of(&self.row)
    }

    /// Whether the goals apply to this flavour.
    pub fn is_judged(&self) -> bool {
        !self.goals.is_empty()
    }

    /// Whether every pair had the peer ahead.
    pub fn loses(&self) -> bool {
        self.ratio < 1.0 && !self.tie
    }
}

/// The part of a row's name before the `/`.
pub fn group_of(row: &str) -> &str {
    row.split_once('/').map_or(row, |(group, _)| group)
}

/// The items in their order, without repeats.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// Writes `lines` as CSV.
pub fn save(lines: &[Line], path: &Path) -> Result<()> {
    let write = || -> csv::Result<()> {
        let mut file = csv::Writer::from_path(path)?;
        lines.iter().try_for_each(|line| file.serialize(line))?;
        Ok(file.flush()?)
    };
    write().map_err(|error| format!("could not write {}: {error}", path.display()).into())
}

/// Reads what [`save`] wrote.
pub fn load(path: &Path) -> Result<Vec<Line>> {
    let lines = csv::Reader::from_path(path).and_then(|mut file| file.deserialize().collect());
    lines.map_err(|error| format!("could not read {}: {error}", path.display()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_zero_has_a_ratio_and_is_shown() {
        let ratios = [(0.0, 0.0), (3.0, 0.0), (0.0, 1.0)].map(|(a, b)| Unit::Count.ratio(a, b));
        assert_eq!(ratios, [1.0, 4.0, 0.5]);
        assert_eq!([0.0, 2.5, 3.33].map(|count| Unit::Count.show(count)), ["0", "2.5", "3.3"]);
    }

    #[test]
    fn lines_come_back_as_they_were_saved() {
        let goals = "≥ 2.00x, speed-up ≥ 1.80x".to_owned();
        let lines = [
            Line { row: "a/b".into(), workers: Some(2), ratio: 0.1, goals, ..Line::default() },
            Line { unit: Unit::Bytes, speed_up: Some(1.9), ..Line::default() },
        ];
        let path = std::env::temp_dir().join(format!("rt-results-{}.csv", std::process::id()));
        save(&lines, &path).unwrap();
        assert_eq!(load(&path).unwrap(), lines);
        std::fs::remove_file(&path).unwrap();
        assert!(load(&path).unwrap_err().to_string().contains("rt-results-"));
    }
}
