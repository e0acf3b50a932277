//! Prefix sums for criteria of one sum of labels. Cuts get the same scores as in the scalar scan, to the bit.

use std::ops::Range;

use super::{BLOCK, Block, PrefixSums, Sizes};
use crate::impurity::{CellOf, Criterion, MeanDifference, MeanDifferences, Sample, Size, StepRule};
use crate::split::values::Known;
use crate::util::batched_loads::batched;
use crate::util::simd::{small_to_float, to_float};
use crate::util::sort::Entry;

/// This many gradients or hessians of 32 bits have a sum that `small_to_float` can take.
pub const MAX_GRADIENT_ROWS: i64 = 1 << 20;

/// Each branch's sum of labels, and each one's weight.
type Branches = ([f64; 2], [f64; 2]);

pub trait Scores {
    fn limit(&self, best_so_far: f64) -> f64;
    fn may_pass(&self, branches: Branches, limit: f64) -> bool;
    fn decrease(&self, branches: Branches) -> f64;
}

impl Scores for MeanDifferences {
    #[inline(always)]
    fn limit(&self, best_so_far: f64) -> f64 {
        Self::limit(best_so_far, self.per_decrease)
    }

    #[inline(always)]
    fn may_pass(&self, (sums, weights): Branches, limit: f64) -> bool {
        MeanDifference::between(sums, weights).may_pass(limit)
    }

    #[inline(always)]
    fn decrease(&self, (sums, weights): Branches) -> f64 {
        MeanDifference::between(sums, weights).decrease(self.per_decrease)
    }
}

pub struct NewtonSteps {
    pub rule: StepRule,
    pub total_score: f64,
}

impl Scores for NewtonSteps {
    #[inline(always)]
    fn limit(&self, best_so_far: f64) -> f64 {
        best_so_far + self.total_score
    }

    #[inline(always)]
    fn may_pass(&self, (sums, weights): Branches, limit: f64) -> bool {
        self.rule.may_reach(sums, weights, limit)
    }

    #[inline(always)]
    fn decrease(&self, (sums, weights): Branches) -> f64 {
        self.rule.score(sums[0], weights[0]) + self.rule.score(sums[1], weights[1]) - self.total_score
    }
}

pub struct OneSum<'a, C, T> {
    criterion: &'a C,
    scores: T,
    /// The sum and the size of the first branch so far, and the sum and the weight of the node.
    first: (i64, Size),
    total: [i64; 2],
    sums: Block<i64>,
}

impl<'a, C: Criterion, T> OneSum<'a, C, T> {
    #[inline(always)]
    pub fn new(scores: T, first: &[CellOf<C>], total: &[CellOf<C>], criterion: &'a C) -> Self {
        let (first, total) =
            ((first[0].into(), criterion.size(first)), [total[0].into(), criterion.size(total).weight]);
        Self { criterion, scores, first, total, sums: [0; _] }
    }

    #[inline(always)]
    fn branches(&self, at: usize, weight: i64) -> Branches {
        let both = |first: i64, total: i64, is_small: bool| match is_small {
            true => [small_to_float(first), total as f64 - small_to_float(first)],
            false => [to_float(first), to_float(total.wrapping_sub(first))],
        };
        let is_narrow = C::Sample::IS_GRADIENT_PAIR || size_of::<CellOf<C>>() == 4;
        (
            both(self.sums[at], self.total[0], is_narrow),
            both(weight, self.total[1], is_narrow || C::Sample::IS_COUNTED),
        )
    }
}

impl<C: Criterion, T: Scores> PrefixSums<C> for OneSum<'_, C, T> {
    #[inline(always)]
    fn advance(&mut self, known: &Known<C>, steps: Range<usize>, sizes: &mut Sizes) {
        let ((mut sum, mut size), mut at) = (self.first, 0);
        let mut push = |label: i64, more: Size| {
            sum += label;
            size += more;
            (self.sums[at % BLOCK], sizes.weights[at % BLOCK]) = (sum, size.weight);
            if C::Sample::COUNTS_ROWS_APART {
                sizes.rows[at % BLOCK] = size.rows;
            }
            at += 1;
        };
        match known {
            Known::Histogram(bins) => {
                let (criterion, width) = (self.criterion, self.criterion.width());
                let bins = bins[steps.start * width..steps.end * width].chunks_exact(width);
                bins.take(BLOCK).for_each(|bin| push(bin[0].into(), criterion.size(bin)));
            }
            Known::Sorted(entries, node) => {
                let samples = node.samples.as_slice();
                let read = move |entry: Entry| samples[entry.row()];
                batched::<4, _, _>(&entries[steps], read, |sample| push(sample.label(), sample.size()));
            }
            Known::Sparse(..) => unreachable!(),
        }
        self.first = (sum, size);
    }

    #[inline(always)]
    fn limit(&self, best_so_far: f64) -> f64 {
        self.scores.limit(best_so_far)
    }

    #[inline(always)]
    fn may_pass(&self, at: usize, weight: i64, limit: f64) -> bool {
        self.scores.may_pass(self.branches(at, weight), limit)
    }

    #[inline(always)]
    fn decrease(&self, at: usize, weight: i64) -> f64 {
        self.scores.decrease(self.branches(at, weight))
    }
}
