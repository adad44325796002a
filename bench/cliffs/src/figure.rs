//! The figures that a run of a mix gives. For each of them, less is better.
#![forbid(unsafe_code)]

use std::fmt;
use std::time::Duration;

use crate::mix::{Ingredient, Mix};

/// A percentile is used only if this many samples lie above it.
const TAIL: u64 = 5;

/// Something that is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// An ingredient's [`percentile`] or time to finish, in nanoseconds.
    Time(Ingredient),
    /// The process's CPU time, less that of generating load, in nanoseconds.
    Cpu,
    /// The peak of the process's heap and stacks, in bytes.
    Memory,
}

impl Figure {
    /// The figures of `mix`, in the order that a run prints them.
    pub fn all(mix: &Mix) -> Vec<Self> {
        mix.ingredients.iter().copied().map(Self::Time).chain([Self::Cpu, Self::Memory]).collect()
    }

    /// A value of this figure, with its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Memory => format!("{:.2}MiB", value / f64::from(1 << 20)),
            _ => format!("{:.1?}", Duration::from_nanos(value as u64)),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(ingredient) => match ingredient.shape.samples() {
                1 => f.pad(&format!("time of {}", ingredient.number)),
                samples => f.pad(&format!("p{} of {}", percentile(samples), ingredient.number)),
            },
            Self::Cpu => f.pad("CPU"),
            Self::Memory => f.pad("memory"),
        }
    }
}

/// The highest percentile that so many samples support.
pub fn percentile(samples: u64) -> u64 {
    [99, 95, 90, 75].into_iter().find(|share| samples * (100 - share) >= TAIL * 100).unwrap_or(50)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fewer_samples_give_a_lower_percentile() {
        assert_eq!([500, 499, 100, 99, 49, 19, 1].map(percentile), [99, 95, 95, 90, 75, 50, 50]);
    }
}
