//! Finding a tiny node's best split without sorting.
//!
//! Most splits of a fully grown tree are at nodes of a few rows, where sorting and mispredicted branches
//! cost more than comparing every row with every other.

use std::hint::black_box;

use super::{Candidate, CutAt, Division, Search, Sides, Splitter};
use crate::data::{Feature, with_ranks};
use crate::impurity::{Criterion, Sample};
use crate::params::{Impurity, Selection};
use crate::simd::{Kernel, widest};
use crate::view::{Column, View};

pub const MAX_GLANCED_ROWS: usize = 32;
const LANES: usize = 8;
/// Where a row has less of the weight than this, rounding in floats could reach the width of a tie.
const MIN_WEIGHT_SHARE: f64 = 1.0 / 1024.0;

impl Splitter<'_> {
    /// Whether every cut is admissible, and its fall is one in the variance of the samples' labels.
    pub fn allows_glances<C: Criterion>(&self) -> bool {
        let params = self.params;
        let is_plain = |feature: &Feature| {
            !feature.is_categorical && !feature.has_missing && feature.zero_rank().is_none()
        };
        C::IS_NARROW
            && !C::IS_BOOSTING
            && matches!(self.targets.impurity, Impurity::Gini | Impurity::SquaredError)
            && (params.selection, params.draws_splits, params.monotonic.len()) == (Selection::Gain, false, 0)
            && (self.min_rows <= 1.0 && self.min_weight == 0.0)
            && self.data.features.iter().all(is_plain)
    }
}

impl<C: Criterion> Search<'_, C> {
    /// As `best_in_turn`, or `None` if the node does not suit a glance.
    #[inline]
    pub(super) fn best_at_a_glance(&self, columns: &mut [Column<C>]) -> Option<Option<Candidate>> {
        if !(C::IS_NARROW && self.splitter.glances) {
            return None;
        }
        let is_tiny = self.node.samples.len() <= MAX_GLANCED_ROWS;
        is_tiny.then(|| widest(Glance { search: self, columns }))?
    }
}

struct Glance<'a, C: Criterion> {
    search: &'a Search<'a, C>,
    columns: &'a mut [Column<C>],
}

/// A number for each row, in groups of one vector. Each row stands for the cut just above its rank.
type Lanes = [[f64; LANES]; MAX_GLANCED_ROWS / LANES];

impl<C: Criterion> Kernel for Glance<'_, C> {
    type Output = Option<Option<Candidate>>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self { search, columns } = self;
        let (node, features) = (search.node, &search.splitter.data.features);
        let (sum, total) = (node.total[0].into() as f64, node.total[1].into() as f64);
        // Each row's weight, and its weighted label less its share of their sum.
        let mut rows = [(0.0, 0.0); MAX_GLANCED_ROWS];
        let rows = &mut rows[..node.samples.len()];
        for (row, sample) in rows.iter_mut().zip(&node.samples) {
            let weight = sample.weight() as f64;
            *row = (weight, sample.label() as f64 - weight * (sum / total));
        }
        if C::Sample::IS_WEIGHTED && rows.iter().any(|row| row.0 < MIN_WEIGHT_SHARE * total) {
            return None;
        }
        let factor = total * if search.splitter.targets.impurity == Impurity::Gini { 2.0 } else { 1.0 };

        // The ranks and the falls of the best column so far, and of the one being tried.
        let mut tables = [([[f64::INFINITY; LANES]; _], Lanes::default()); 2];
        let (mut best, mut bar, mut spare) = (None, -0.5, 0);
        for column in columns {
            let (ranks, falls) = &mut tables[spare];
            with_ranks!(&features[column.feature].ranks, rank_of => {
                ranks.as_flattened_mut().iter_mut().zip(&node.rows.ids).for_each(|(rank, &id)| *rank = rank_of(id).into());
            });
            let fall = score_cuts(ranks, rows, total, factor, falls);
            if fall < 0.0 {
                column.view = View::Constant;
            }
            let is_better = fall > bar;
            (best, bar, spare) = std::hint::select_unpredictable(
                is_better,
                (Some((column.feature, fall)), fall + search.noise, 1 - spare),
                (best, bar, spare),
            );
            if bar >= search.cost && search.cost > 0.0 {
                break;
            }
        }
        let Some((feature, fall)) = best else { return Some(None) };
        let (ranks, falls) = &tables[1 - spare];
        let (ranks, enough) = (&ranks.as_flattened()[..rows.len()], (fall - search.noise).max(0.0));
        let low = least(ranks.iter().zip(falls.as_flattened()).map(|(&rank, &fall)| (rank, fall >= enough)));
        let high = least(ranks.iter().map(|&rank| (rank, rank > low)));
        let first: i64 = ranks
            .iter()
            .zip(&node.samples)
            .map(|(&rank, sample)| i64::from(rank <= low) * sample.weight())
            .sum();
        let sides = Sides { weights: [first as f64, (node.total[1].into() - first) as f64], middle: None };
        let division = Division::Cut {
            at: CutAt::Between([low as u32, high as u32], None),
            missing_branch: None,
            sides,
        };
        Some(Some(Candidate { feature, fall, division }))
    }
}

/// The least of the ranks that are flagged.
#[inline(always)]
fn least(ranks: impl Iterator<Item = (f64, bool)>) -> f64 {
    ranks
        .map(|(rank, is_flagged)| rank.to_bits() | if is_flagged { 0 } else { 1 << 63 })
        .min()
        .map_or(0.0, f64::from_bits)
}

/// Writes the fall of each cut, or -1 if nothing lies above it, and returns the largest.
#[inline(always)]
fn score_cuts(ranks: &Lanes, rows: &[(f64, f64)], total: f64, factor: f64, falls: &mut Lanes) -> f64 {
    let mut largest = [-1.0; LANES];
    for (cuts, falls) in ranks.iter().zip(falls).take(rows.len().div_ceil(LANES)) {
        let (mut weights, mut sums) = ([0.0; LANES], [0.0; LANES]);
        for (&rank, &(weight, label)) in ranks.as_flattened().iter().zip(rows) {
            for lane in 0..LANES {
                let is_first = rank <= cuts[lane];
                weights[lane] += if is_first { weight } else { 0.0 };
                sums[lane] += if is_first { label } else { 0.0 };
            }
        }
        for lane in 0..LANES {
            let rest = total - weights[lane];
            let fall = factor * sums[lane] * sums[lane] / (weights[lane] * rest);
            falls[lane] = if rest > MIN_WEIGHT_SHARE / 2.0 * total { fall } else { -1.0 };
        }
        // Otherwise the compiler shapes the sums after the maximum, and leaves them half scalar.
        let falls = black_box(falls);
        (0..LANES).for_each(|lane| largest[lane] = larger(largest[lane], falls[lane]));
    }
    let [a, b, c, d, e, f, g, h] = *black_box(&largest);
    larger(larger(larger(a, e), larger(c, g)), larger(larger(b, f), larger(d, h)))
}

/// `f64::max` spends instructions on NaN.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Random;

    struct Falls<'a>(Lanes, &'a [(f64, f64)]);

    impl Kernel for Falls<'_> {
        type Output = (f64, Lanes);

        #[inline(always)]
        fn run(self) -> Self::Output {
            let mut falls = Lanes::default();
            (score_cuts(&self.0, self.1, self.1.iter().map(|row| row.0).sum(), 1.0, &mut falls), falls)
        }
    }

    #[test]
    fn wide_vectors_give_the_portable_result() {
        let mut random = Random(0);
        for len in 2..=MAX_GLANCED_ROWS {
            let rows = Vec::from_iter((0..len).map(|_| (0.5 + random.fraction(), random.fraction() - 0.5)));
            let mut ranks = [[f64::INFINITY; LANES]; _];
            ranks.as_flattened_mut()[..len].fill_with(|| random.below(6) as f64);
            assert_eq!(widest(Falls(ranks, &rows)), Falls(ranks, &rows).run());
        }
    }
}
