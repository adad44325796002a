//! How figures and tables are written.

use results::{Line, times};

pub fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let top = [heads, ["---"; N]].map(|row| row.map(String::from));
    top.into_iter().chain(rows).map(|row| format!("| {} |\n", row.join(" | "))).collect()
}

pub fn flavour(workers: Option<usize>) -> String {
    match workers {
        None => "`current_thread`".into(),
        Some(1) => "1 worker".into(),
        Some(count) => format!("{count} workers"),
    }
}

pub fn ratio(line: &Line) -> String {
    let figure = bold_if(line.missed, times(line.ratio));
    if line.tie { format!("tie ({figure})") } else { figure }
}

pub fn bold_if(missed: bool, figure: String) -> String {
    if missed { format!("**{figure}**") } else { figure }
}

/// "LEAST to GREATEST", if there are any figures.
pub fn span(
    figures: impl Iterator<Item = f64> + Clone,
    show: impl Fn(f64) -> String,
) -> Option<String> {
    let (least, most) = (show(figures.clone().reduce(f64::min)?), show(figures.reduce(f64::max)?));
    Some(if least == most { least } else { format!("{least} to {most}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_can_still_miss_its_goal() {
        let shown = |tie, missed| ratio(&Line { ratio: 0.9, tie, missed, ..Line::default() });
        assert_eq!(shown(true, true), "tie (**0.90x**)");
        assert_eq!(shown(false, false), "0.90x");
    }
}
