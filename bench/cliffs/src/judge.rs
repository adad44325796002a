//! Decides whether a figure is a cliff.
#![forbid(unsafe_code)]

use harness::quantile;

use crate::figure::Figure;
use crate::mix::{Ingredient, Kind, Mix};

/// How many runs of each side must bear a cliff out. Fewer let noise through; more hide a cliff
/// that only some runs fall off.
pub const RUNS: usize = 7;

/// So many times the peer's figure is a cliff.
const CLIFF: f64 = 2.0;

/// A figure within this factor of a cliff is measured again. It trades time for fewer cliffs
/// hidden by a slow run of the peer's.
const MARGIN: f64 = 1.33;

/// Each kind of work is promised a fifth of a worker, so giving way may cost it this factor.
const GIVING_WAY: f64 = 5.0;

/// Other kinds compete with an ingredient if they need this share of its threads' time.
const COMPETITION: f64 = 0.1;

/// What the runs so far say of a figure, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Less than twice the peer's, or too near it to tell from noise.
    Level,
    /// Bulk work that gave way to other kinds, by no more than is promised.
    GaveWay,
    /// A cliff, if it still is one after [`RUNS`] runs.
    Cliff,
}

/// Both sides' values of one figure, one for each run.
#[derive(Debug)]
pub struct Comparison {
    /// What was measured.
    pub figure: Figure,
    /// rt's values.
    pub ours: Vec<f64>,
    /// Tokio's values.
    pub peer: Vec<f64>,
}

impl Comparison {
    /// Our best value, and the peer's median. A busy machine can thus not make a cliff unless it
    /// slows every run of ours.
    pub fn values(&self) -> (f64, f64) {
        (best(&self.ours), quantile(self.peer.iter().copied(), 0.5))
    }

    /// Our value over the peer's.
    pub fn ratio(&self) -> f64 {
        let (ours, peer) = self.values();
        ours / peer
    }

    /// Judges the figure, which is one of `mix`'s.
    pub fn verdict(&self, mix: &Mix) -> Verdict {
        let (ours, peer) = self.values();
        self.judge(ours, peer, mix)
    }

    /// Whether more runs could show a cliff: it is one, or nearly one beside the peer's best run.
    pub fn is_suspect(&self, mix: &Mix) -> bool {
        self.judge(MARGIN * best(&self.ours), best(&self.peer), mix) == Verdict::Cliff
    }

    fn judge(&self, ours: f64, peer: f64, mix: &Mix) -> Verdict {
        match self.figure {
            _ if ours < CLIFF * peer || ours - peer < floor(self.figure) => Verdict::Level,
            Figure::Time(it) if ours <= GIVING_WAY * peer && may_give_way(it, mix) => {
                Verdict::GaveWay
            }
            _ => Verdict::Cliff,
        }
    }
}

fn best(values: &[f64]) -> f64 {
    quantile(values.iter().copied(), 0.0)
}

/// A smaller difference than this is noise.
fn floor(figure: Figure) -> f64 {
    match figure {
        Figure::Time(_) => 50e3,
        Figure::Cpu | Figure::Memory => 0.0,
    }
}

fn may_give_way(ingredient: Ingredient, mix: &Mix) -> bool {
    let kind = ingredient.shape.kind();
    // Beside workers, a `LocalSet` has a thread to itself.
    let shares_threads = |it: &Ingredient| mix.flavour.is_current() || it.local == ingredient.local;
    let rivals = mix.ingredients.iter().filter(|it| it.shape.kind() != kind && shares_threads(it));
    kind != Kind::Events && rivals.map(|it| it.load).sum::<f64>() >= COMPETITION
}

#[cfg(test)]
mod tests {
    use harness::Flavour;

    use super::Verdict::*;
    use super::*;
    use crate::mix::Shape;

    const EVENTS: Ingredient = ingredient(Shape::Heartbeats { tasks: 10, beats: 100 });
    const BULK: Ingredient = ingredient(Shape::FanOuts { rounds: 1, width: 100 });
    const YIELDERS: Ingredient = ingredient(Shape::Yielders { tasks: 2, steps: 100 });

    const fn ingredient(shape: Shape) -> Ingredient {
        Ingredient { number: 1, shape, work: 10, local: false, load: 0.3 }
    }

    /// The values are in millions: milliseconds or megabytes.
    fn judge(figure: Figure, ingredients: &[Ingredient], ours: &[f64], peer: &[f64]) -> Verdict {
        let [ours, peer] = [ours, peer].map(|side| side.iter().map(|it| it * 1e6).collect());
        let mix = Mix { flavour: Flavour::Workers(2), ingredients: ingredients.to_vec() };
        Comparison { figure, ours, peer }.verdict(&mix)
    }

    /// The verdict on the first ingredient.
    fn slower(ingredients: &[Ingredient], ratio: f64) -> Verdict {
        judge(Figure::Time(ingredients[0]), ingredients, &[10.0 * ratio], &[10.0])
    }

    #[test]
    fn twice_the_peers_figure_is_a_cliff() {
        for figure in [Figure::Time(EVENTS), Figure::Cpu, Figure::Memory] {
            let verdict = |ours| judge(figure, &[EVENTS, BULK, YIELDERS], &[ours], &[10.0]);
            assert_eq!([1.0, 19.9, 20.0].map(verdict), [Level, Level, Cliff]);
        }
    }

    #[test]
    fn a_difference_below_the_floor_is_noise() {
        let verdict = |ours| judge(Figure::Time(EVENTS), &[EVENTS], &[ours], &[0.01]);
        assert_eq!([0.059, 0.061].map(verdict), [Level, Cliff]);
    }

    #[test]
    fn one_odd_run_neither_makes_a_cliff_nor_hides_one_behind_a_slow_peer() {
        let verdict = |ours, peer| judge(Figure::Cpu, &[BULK], ours, peer);
        assert_eq!(verdict(&[90.0, 10.0], &[10.0, 10.0]), Level);
        assert_eq!(verdict(&[30.0, 30.0, 30.0], &[10.0, 30.0, 30.0]), Level);
        assert_eq!(verdict(&[30.0, 30.0, 30.0], &[10.0, 10.0, 90.0]), Cliff);
    }

    #[test]
    fn what_is_or_may_become_a_cliff_is_run_again() {
        let mix = Mix { flavour: Flavour::Current, ingredients: vec![BULK] };
        let suspect = |ours, peer| Comparison { figure: Figure::Cpu, ours, peer }.is_suspect(&mix);
        assert!(suspect(vec![20.0], vec![10.0]) && suspect(vec![16.0], vec![10.0]));
        assert!(suspect(vec![30.0, 30.0], vec![10.0, 90.0]));
        assert!(!suspect(vec![14.0], vec![10.0]) && !suspect(vec![90.0, 10.0], vec![10.0, 10.0]));
    }

    #[test]
    fn bulk_work_may_give_way_to_other_kinds_down_to_a_fifth() {
        for mix in [[BULK, EVENTS], [BULK, YIELDERS], [YIELDERS, BULK], [YIELDERS, EVENTS]] {
            assert_eq!([1.9, 5.0, 5.1].map(|ratio| slower(&mix, ratio)), [Level, GaveWay, Cliff]);
        }
    }

    #[test]
    fn nothing_else_is_excused() {
        assert_eq!(slower(&[BULK], 2.0), Cliff);
        assert_eq!(slower(&[BULK, BULK], 2.0), Cliff);
        assert_eq!(slower(&[EVENTS, BULK, YIELDERS], 2.0), Cliff);
        assert_eq!(slower(&[BULK, Ingredient { load: 0.09, ..EVENTS }], 2.0), Cliff);
        assert_eq!(slower(&[BULK, Ingredient { local: true, ..EVENTS }], 2.0), Cliff);
    }
}
