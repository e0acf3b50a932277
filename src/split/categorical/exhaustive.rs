//! Trying every subset of a few levels. A subset is a bit mask, and the last level is always outside it.

use smallvec::{SmallVec, smallvec};

use super::Subset;
use crate::impurity::{CellOf, Criterion, Quadratic, Scratch, Size, add, subtract};
use crate::split::values::Level;
use crate::split::{FeatureSearch, admitted};
use crate::util::simd::{Vectorized, largest, note_run, to_float, widest};

/// Up to this many levels every subset can be tried: 2,047 of them.
pub const MAX_EXHAUSTIVE: usize = 12;
/// The subsets of this many levels are estimated together, as a block.
const BLOCK_LEVELS: usize = 6;
const BLOCK: usize = 1 << BLOCK_LEVELS;
/// An estimate is within this many tie tolerances of the exact decrease, with much to spare.
const MARGIN: f64 = 1e4;

/// The exact search, which moves from subset to subset by the levels in which they differ.
struct Exact<'a, C: Criterion> {
    search: &'a FeatureSearch<'a, C>,
    /// Each level's statistic in turn.
    bins: &'a [CellOf<C>],
    total_score: f64,
    mask: u32,
    inside: Scratch<C>,
    outside: Scratch<C>,
    best: Option<(f64, u32, [f64; 2])>,
    best_so_far: f64,
}

impl<C: Criterion> FeatureSearch<'_, C> {
    /// The best subset above `best_so_far`. The lowest mask wins a tie.
    pub(super) fn best_of_all(&self, levels: &[Level<C>], best_so_far: f64) -> Option<Subset> {
        let (criterion, n_free) = (self.criterion, levels.len() - 1);
        let mut bins: SmallVec<[_; 128]> = smallvec![Default::default(); n_free * criterion.width()];
        bins.chunks_exact_mut(criterion.width()).zip(levels).for_each(|(bin, level)| level.add_to(bin));
        let mut exact = Exact {
            search: self,
            bins: &bins,
            total_score: criterion.score(self.scored),
            mask: 0,
            inside: criterion.scratch(),
            outside: SmallVec::from_slice(self.scored),
            best: None,
            best_so_far,
        };
        match self.node_search.strategy.subset_estimates(criterion, levels.len()) {
            Some(form) if self.node_search.tolerance.is_normal() => widest(Estimates(&mut exact, form)),
            _ => {
                for mask in 1..1 << n_free {
                    if mask % 16 == 0 && self.is_cancelled() {
                        return None;
                    }
                    exact.consider(mask);
                }
            }
        }
        let is_member = |mask: u32| (0..levels.len()).map(|level| mask >> level & 1 == 1).collect();
        exact.best.map(|(decrease, mask, weights)| Subset { decrease, is_member: is_member(mask), weights })
    }
}

impl<C: Criterion> Exact<'_, C> {
    fn consider(&mut self, mask: u32) {
        let FeatureSearch { criterion, node_search, scored, .. } = *self.search;
        let (width, inside, outside) = (criterion.width(), &mut self.inside[..], &mut self.outside[..]);
        while self.mask != mask {
            let level = (self.mask ^ mask).trailing_zeros();
            let (to, from) = if mask >> level & 1 == 1 {
                (&mut *inside, &mut *outside)
            } else {
                (&mut *outside, &mut *inside)
            };
            let bin = &self.bins[level as usize * width..][..width];
            add(to, bin);
            subtract(from, bin);
            self.mask ^= 1 << level;
        }
        let Some(weights) = admitted(criterion.size(inside), criterion.size(scored), node_search.least)
        else {
            return;
        };
        let decrease = criterion.score(inside) + criterion.score(outside) - self.total_score;
        if decrease > self.best_so_far {
            (self.best, self.best_so_far) =
                (Some((decrease, mask, weights)), decrease + node_search.tolerance);
        }
    }
}

/// Estimates every subset's decrease in SIMD, and has only those near the best considered exactly.
struct Estimates<'e, 'a, C: Criterion>(&'e mut Exact<'a, C>, Quadratic);

impl<C: Criterion> Vectorized for Estimates<'_, '_, C> {
    type Output = ();

    #[inline(always)]
    fn run(self) {
        note_run("SIMD estimates of subsets");
        let Self(exact, form) = self;
        let FeatureSearch { criterion, node_search, scored, .. } = *exact.search;
        let (width, total, least) = (criterion.width(), criterion.size(scored), node_search.least);
        let (low, high) = exact.bins.split_at(exact.bins.len().min(BLOCK_LEVELS * width));
        let (n_low, n_blocks) = (1 << (low.len() / width), 1 << (high.len() / width));
        let sizes = |bins| <[_]>::chunks_exact(bins, width).map(|bin| criterion.size(bin));
        let (mut weights, mut rows, mut high_sizes) = ([0; BLOCK], [0; BLOCK], [Size::default(); BLOCK / 2]);
        subset_sums(&mut weights, sizes(low).map(|size| size.weight));
        subset_sums(&mut rows, sizes(low).map(|size| size.rows));
        subset_sums(&mut high_sizes, sizes(high));

        // For each sum that is not zero throughout, its excess over the node's mean in each subset.
        let is_used = |&sum: &usize| form.n_sums() == 1 || scored[sum].into() != 0;
        let n_used = (0..form.n_sums()).filter(is_used).count();
        let mut tables: SmallVec<[f64; 1024]> = smallvec![0.0; n_used * (n_low + n_blocks)];
        for (sum, table) in (0..form.n_sums()).filter(is_used).zip(tables.chunks_exact_mut(n_low + n_blocks))
        {
            let mean = scored[sum].into() as f64 / total.weight as f64;
            let excess =
                |bin: &[CellOf<C>]| bin[sum].into() as f64 - mean * criterion.size(bin).weight as f64;
            let (of_low, of_high) = table.split_at_mut(n_low);
            subset_sums(of_low, low.chunks_exact(width).map(excess));
            subset_sums(of_high, high.chunks_exact(width).map(excess));
        }

        let (factor, margin) = (form.factor() * total.weight as f64, MARGIN * node_search.tolerance);
        let (least, most) = (Size { weight: least.weight.max(1), ..least }, total - least);
        for (block, high_size) in high_sizes[..n_blocks].iter().enumerate() {
            let mut estimates = [f64::NEG_INFINITY; BLOCK];
            let own = &mut estimates[..n_low];
            own.fill(0.0);
            for table in tables.chunks_exact(n_low + n_blocks) {
                let high = table[n_low + block];
                own.iter_mut().zip(table).for_each(|(squares, low)| *squares += (low + high) * (low + high));
            }
            for ((squares, weight), rows) in own.iter_mut().zip(weights).zip(rows) {
                let (weight, rows) = (weight + high_size.weight, rows + high_size.rows);
                let has_weight = (weight >= least.weight) & (weight <= most.weight);
                let is_admitted = has_weight & (rows >= least.rows) & (rows <= most.rows);
                let estimate = *squares * factor / (to_float(weight) * to_float(total.weight - weight));
                *squares = if is_admitted { estimate } else { f64::NEG_INFINITY };
            }
            let top = largest(&estimates);
            if top + margin > exact.best_so_far {
                for low in (0..n_low).filter(|&low| estimates[low] >= top - 2.0 * margin) {
                    exact.consider((block * n_low + low) as u32);
                }
            }
        }
    }
}

/// Sets `sums[mask]` to the sum of the `terms` in that mask. `sums[0]` must be zero.
#[inline(always)]
fn subset_sums<T: Copy + std::ops::AddAssign>(sums: &mut [T], terms: impl Iterator<Item = T>) {
    for (level, term) in terms.enumerate() {
        let (without, with) = sums.split_at_mut(1 << level);
        for (with, &without) in with.iter_mut().zip(&*without) {
            *with = without;
            *with += term;
        }
    }
}
