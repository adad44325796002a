//! The groups that have goals of their own, and a group's mean.

use crate::Line;

/// The goals of the rows whose names start with `name/`.
pub struct Group {
    /// The part of its rows' names before the `/`.
    pub name: &'static str,
    /// The least geometric mean of the ratios, over all the flavours that have goals.
    pub mean: Option<f64>,
    /// The least ratio of any row.
    pub worst: f64,
}

/// The groups with goals of their own, in the table's order. A row of any other must not lose.
pub const GROUPS: &[Group] = &[
    Group { name: "tasks", mean: Some(6.0), worst: 3.0 },
    Group { name: "sync", mean: Some(5.0), worst: 2.5 },
    Group { name: "time", mean: Some(3.0), worst: 1.5 },
    Group { name: "blocking", mean: Some(15.0), worst: 4.0 },
    Group { name: "service", mean: Some(4.0), worst: 3.0 },
    Group { name: "network", mean: Some(1.1), worst: 1.03 },
    Group { name: "parallel", mean: None, worst: 0.95 },
    Group { name: "http", mean: None, worst: 1.1 },
    Group { name: "tail", mean: Some(20.0), worst: 10.0 },
    Group { name: "many", mean: Some(2.0), worst: 0.8 },
];

impl Group {
    /// The group of this name, if it has goals.
    pub fn named(name: &str) -> Option<&'static Self> {
        GROUPS.iter().find(|group| group.name == name)
    }
}

/// A group's lines on some flavours, without those of its extra rows.
pub struct Summary<'a> {
    /// How many there are.
    pub lines: usize,
    /// The geometric mean of their ratios.
    pub mean: f64,
    /// The one with the least ratio.
    pub worst: &'a Line,
}

impl<'a> Summary<'a> {
    /// Sums up the group's lines that `wanted` accepts, if there are any.
    pub fn of(lines: &'a [Line], group: &str, wanted: impl Fn(&Line) -> bool) -> Option<Self> {
        let counts = |line: &&Line| line.group() == group && !line.extra && wanted(line);
        let counted = || lines.iter().filter(counts);
        let worst = counted().min_by(|a, b| a.ratio.total_cmp(&b.ratio))?;
        let (lines, logs) = (counted().count(), counted().map(|line| line.ratio.ln()).sum::<f64>());
        Some(Self { lines, mean: (logs / lines as f64).exp(), worst })
    }

    /// Sums up the flavours that have goals. This is the mean that the group's goal is for.
    pub fn judged(lines: &'a [Line], group: &str) -> Option<Self> {
        Self::of(lines, group, Line::is_judged)
    }

    /// Whether the mean is as high as the group's goal, if it has one.
    pub fn meets_goal(&self) -> Option<bool> {
        Some(self.mean >= Group::named(self.worst.group())?.mean?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_is_geometric_over_the_flavours_with_goals_and_leaves_out_extras() {
        let line =
            |ratio| Line { row: "tasks/a".into(), ratio, goals: "any".into(), ..Line::default() };
        let met = |a, b| {
            let lines = [
                line(a),
                Line { workers: Some(2), ..line(b) },
                Line { workers: Some(8), goals: String::new(), ..line(0.1) },
                Line { extra: true, ..line(0.1) },
            ];
            let summary = Summary::judged(&lines, "tasks").unwrap();
            assert_eq!((summary.lines, summary.worst.ratio), (2, a));
            summary.meets_goal()
        };
        assert_eq!(met(4.0, 16.0), Some(true));
        assert_eq!(met(2.0, 16.0), Some(false));
    }
}
