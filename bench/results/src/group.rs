//! The groups that have goals of their own, and a group's mean.

use crate::Line;

/// The goals of the rows whose names start with `name/`.
pub struct Group {
    /// The part of its rows' names before the `/`.
    pub name: &'static str,
    /// The least geometric mean of the ratios, on each flavour.
    pub mean: Option<f64>,
    /// The least ratio of any row.
    pub worst: f64,
}

/// The groups with goals of their own, in the table's order. A row of any other must not lose.
pub const GROUPS: &[Group] = &[
    Group { name: "tasks", mean: Some(3.0), worst: 2.0 },
    Group { name: "sync", mean: Some(3.0), worst: 1.5 },
    Group { name: "time", mean: Some(2.5), worst: 1.5 },
    Group { name: "blocking", mean: Some(4.0), worst: 2.0 },
    Group { name: "service", mean: Some(3.0), worst: 2.5 },
    Group { name: "network", mean: Some(1.3), worst: 1.1 },
    Group { name: "parallel", mean: None, worst: 0.95 },
];

impl Group {
    /// The group of this name, if it has goals.
    pub fn named(name: &str) -> Option<&'static Self> {
        GROUPS.iter().find(|group| group.name == name)
    }
}

/// A group's rows on one flavour, without its extra rows.
pub struct Summary<'a> {
    /// How many there are.
    pub rows: usize,
    /// The geometric mean of their ratios.
    pub mean: f64,
    /// The one with the least ratio.
    pub worst: &'a Line,
}

impl<'a> Summary<'a> {
    /// Sums up those of `lines` that count, if any do.
    pub fn of(lines: &'a [Line], group: &str, workers: Option<usize>) -> Option<Self> {
        let counts = |line: &&Line| line.group() == group && !line.extra && line.workers == workers;
        let counted = || lines.iter().filter(counts);
        let worst = counted().min_by(|a, b| a.ratio.total_cmp(&b.ratio))?;
        let (rows, logs) = (counted().count(), counted().map(|line| line.ratio.ln()).sum::<f64>());
        Some(Self { rows, mean: (logs / rows as f64).exp(), worst })
    }

    /// Whether the mean is as high as the group's goal, if it has one on this flavour.
    pub fn meets_goal(&self) -> Option<bool> {
        let least = Group::named(self.worst.group())?.mean?;
        self.worst.is_judged().then_some(self.mean >= least)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_is_geometric_and_leaves_out_extras_and_other_flavours() {
        let line =
            |ratio| Line { row: "tasks/a".into(), ratio, goals: "any".into(), ..Line::default() };
        let met = |a, b| {
            let (extra, other) = (Line { extra: true, ..line(0.1) }, line(0.1));
            let lines = [line(a), line(b), extra, Line { workers: Some(2), ..other }];
            let summary = Summary::of(&lines, "tasks", None).unwrap();
            assert_eq!((summary.rows, summary.worst.ratio), (2, a));
            summary.meets_goal()
        };
        assert_eq!(met(2.0, 8.0), Some(true));
        assert_eq!(met(1.0, 8.0), Some(false));
    }
}
