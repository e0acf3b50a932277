//! Scoring every cut of a node, a group of features at a time.

use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;

use super::terms::{Batch, Buffers, N_CUTS, Node, Sums, Terms, add_if_picked};
use super::{AllPairs, ByRow, LANES, Lanes, MIN_WEIGHT_SHARE, RowSet, groups};
use crate::data::targets::Summary;
use crate::model::tree::Task;
use crate::params::COUNT_TOLERANCE;
use crate::util::simd::{Vectorized, larger};

/// In place of a decrease, where there is no admissible cut.
const NO_CUT: f64 = -1.0;
/// Every cut beats this.
pub const NO_BEST: f64 = -0.5;
/// A bound from the labels costs as much as a group, so it pays only among this many,
const MIN_BOUNDED_GROUPS: usize = 4;
/// and is seldom reached in a node of more rows than this.
const MAX_BOUNDED_ROWS: usize = 12;

/// The memory of the search, reused from node to node.
pub struct Scratch {
    buffers: Buffers,
    /// For the current group, and for the best group so far.
    scored: [Scored; 2],
    values: ByRow<Lanes>,
    /// The weight or the number of the rows above each cut.
    sizes: ByRow<Lanes>,
}

/// One group's cuts. Each row gives one, just above its own value.
struct Scored {
    /// A rank or, for a categorical feature, the mean of the row's level.
    cuts: ByRow<Lanes>,
    /// With missing values in the second branch and, if `has_missing`, in the first.
    decreases: [ByRow<Lanes>; 2],
    has_missing: bool,
}

/// All decreases are in the units of the terms.
pub struct Found {
    /// A position in `AllPairs::features`, the rows of one branch of its best split, and the decrease.
    pub best: Option<(usize, RowSet, f64)>,
    pub tolerance: f64,
    /// The node's weight × impurity.
    pub cost: f64,
}

impl Scratch {
    pub const EMPTY: Self = Self {
        buffers: Buffers::EMPTY,
        scored: [const { Scored { cuts: [[0.0; _]; _], decreases: [[[0.0; _]; _]; _], has_missing: false } };
            _],
        values: [[0.0; _]; _],
        sizes: [[0.0; _]; _],
    };
}

/// Also lists the categorical features for which it finds only a bound, in `AllPairs::bounded`.
pub struct Search<'g, 'a, T>(pub &'g mut AllPairs<'a>, pub &'g Summary, pub PhantomData<T>);

impl<'g, T: Terms<'g>> Vectorized for Search<'g, '_, T> {
    type Output = Found;

    #[inline(always)]
    fn run(self) -> Found {
        let Self(all_pairs, summary, _) = self;
        let AllPairs { splitter, targets, ids, ranks, groups: kinds, loaded, positions, set, .. } = all_pairs;
        let (Scratch { buffers, scored, values, sizes }, bounded) =
            (&mut all_pairs.scratch, &mut all_pairs.bounded);
        let (task, len) = (targets.task, positions.len());
        let terms = T::new(Node { loaded, positions, summary, task }, buffers);
        let (tolerance, cost) =
            (terms.scaled(summary.stats.tie_tolerance(task)), terms.scaled(summary.stats.cost()));
        let limit = (splitter.min_rows > 1.0).then(|| {
            RowLimit::new(splitter.min_rows, len, targets.weights.is_none().then(|| terms.total_weight()))
        });
        let mut most = cost;
        if task == Task::NUMBER && kinds.len() >= MIN_BOUNDED_GROUPS && len <= MAX_BOUNDED_ROWS {
            // No split beats the best cut of the labels themselves. Among a few rows, some feature soon equals it.
            let Scored { cuts, decreases: [decreases, _], .. } = &mut scored[0];
            cuts.iter_mut().zip(&*positions).for_each(|(cut, &at)| *cut = [loaded.labels[0][at]; _]);
            score(&terms, &cuts[..len], cuts, decreases, sizes);
            most = largest_of(&decreases[..len], [NO_CUT; _])[0] + tolerance / 2.0;
        }
        let (mut best, mut best_decrease, mut best_so_far, mut spare) = (usize::MAX, 0.0, NO_BEST, 0);
        for (number, (ranks, group)) in groups(ranks, ids.len()).zip(&*kinds).enumerate() {
            let Scored { cuts, decreases, has_missing } = &mut scored[spare];
            cuts.iter_mut().zip(&*positions).for_each(|(cut, &position)| *cut = ranks[position]);
            let levels = match group.has_levels != [0; _] {
                true => Some(replace_by_means(&terms, cuts, len, group.has_levels, values)),
                false => None,
            };
            *has_missing = group.missing_rows & *set != 0;
            let (mut largest, mut unlimited) = ([NO_CUT; LANES], [NO_CUT; LANES]);
            for (is_missing_first, decreases) in [false, true].into_iter().zip(decreases) {
                if is_missing_first {
                    if !*has_missing {
                        break;
                    }
                    for (values, cuts) in values.iter_mut().zip(&cuts[..len]) {
                        *values =
                            lanes(|at| if cuts[at] == group.missing_ranks[at] { -1.0 } else { cuts[at] });
                        black_box(());
                    }
                }
                let values = &if is_missing_first { &*values } else { &*cuts }[..len];
                // An unused lane holds one rank throughout, and so has no cut.
                score(&terms, values, cuts, decreases, sizes);
                unlimited = largest_of(&decreases[..len], unlimited);
                largest = match limit {
                    Some(limit) => largest_of(limit.apply(values, cuts, decreases, sizes), largest),
                    None => unlimited,
                };
            }
            if let Some(Levels { multiway, vary }) = levels {
                // With one mean for each level, no subset beats the best cut between the means.
                let bounds = if task.predicts_one_number() { unlimited } else { multiway };
                let is_open = |at: usize| {
                    let is_exact = (largest[at] > tolerance) & (bounds[at] <= largest[at] + tolerance);
                    u32::from((group.has_levels[at] != 0) & vary[at] & !is_exact) << at
                };
                let mut open = (0..LANES).fold(0, |open, at| open | is_open(at));
                while open != 0 {
                    let at = open.trailing_zeros() as usize % LANES;
                    bounded.push((number * LANES + at, larger(bounds[at], 0.0) + tolerance / 2.0));
                    (largest[at], open) = (NO_CUT, open & (open - 1));
                }
            }
            let before = best;
            for (slot, decrease) in (number * LANES..).zip(largest) {
                (best, best_decrease, best_so_far) = select_unpredictable(
                    decrease > best_so_far,
                    (slot, decrease, decrease + tolerance),
                    (best, best_decrease, best_so_far),
                );
            }
            spare ^= usize::from(best != before);
            if best_so_far >= most && cost > 0.0 {
                break;
            }
        }
        let best = (best != usize::MAX).then(|| {
            let (enough, missing_rank) =
                (larger(best_decrease - tolerance, 0.0), kinds[best / LANES].missing_ranks[best % LANES]);
            (best, scored[spare ^ 1].first_rows(best % LANES, enough, missing_rank, positions), best_decrease)
        });
        Found { best, tolerance, cost }
    }
}

impl Scored {
    /// The first branch of the lowest cut whose decrease is `enough`. In a tie, missing values go second.
    #[inline(always)]
    fn first_rows(&self, lane: usize, enough: f64, missing_rank: f64, positions: &[usize]) -> RowSet {
        let cuts = &self.cuts[..positions.len()];
        let lowest = |decreases: &[Lanes]| {
            cuts.iter().zip(decreases).fold(f64::INFINITY, |low, (cuts, decreases)| {
                // Selecting among the bits keeps it branchless.
                let bits = [cuts[lane], f64::INFINITY].map(f64::to_bits);
                let cut = f64::from_bits(select_unpredictable(decreases[lane] >= enough, bits[0], bits[1]));
                if cut < low { cut } else { low }
            })
        };
        let second = lowest(&self.decreases[0]);
        let first = if self.has_missing { lowest(&self.decreases[1]) } else { f64::INFINITY };
        let (low, also) = if first < second { (first, missing_rank) } else { (second, f64::NAN) };
        let is_first = |cut: f64| RowSet::from((cut <= low) | (cut == also));
        cuts.iter().zip(positions).fold(0, |rows, (cuts, position)| rows | is_first(cuts[lane]) << position)
    }
}

/// For each categorical feature of a group.
struct Levels {
    /// The decrease of a branch for each level, which no subset exceeds.
    multiway: Lanes,
    /// Whether the node has two levels or more.
    vary: [bool; LANES],
}

/// In the lanes that `has_levels` masks, replaces each of the first `len` of `cuts` by the mean of its level.
#[inline(always)]
fn replace_by_means<'a>(
    terms: &impl Terms<'a>,
    cuts: &mut ByRow<Lanes>,
    len: usize,
    has_levels: [u64; LANES],
    ranks: &mut ByRow<Lanes>,
) -> Levels {
    let n_cuts = len.next_multiple_of(N_CUTS);
    ranks[..n_cuts].copy_from_slice(&cuts[..n_cuts]);
    let (mut multiway, mut first_weights) = ([0.0; LANES], [0.0; LANES]);
    for (number, batch) in batches_mut(cuts, len).enumerate().rev() {
        let Sums { weights, excesses, squares } =
            terms.sums(&ranks[..len], batch, |rank, level| rank == level);
        let mut parts: Batch = [0.0; _];
        for lane in 0..batch.len() {
            let per_weight = 1.0 / weights[lane];
            let (mask, mean) = (has_levels[lane % LANES], excesses[lane] * per_weight);
            batch[lane] = f64::from_bits(mean.to_bits() & mask | batch[lane].to_bits() & !mask);
            parts[lane] = squares[lane] * per_weight * per_weight;
        }
        // Each row adds its share of its level's part.
        for (parts, share) in
            black_box(&parts).as_chunks::<LANES>().0.iter().zip(&terms.shares()[number * N_CUTS..len])
        {
            multiway = lanes(|at| multiway[at] + share * parts[at]);
        }
        first_weights = lanes(|at| weights[at]);
    }
    let most = terms.total_weight() * (1.0 - MIN_WEIGHT_SHARE / 2.0);
    Levels { multiway, vary: std::array::from_fn(|at| first_weights[at] < most) }
}

/// Sets the decrease of each row's cut, and the weight of the `values` above it.
#[inline(always)]
fn score<'a>(
    terms: &impl Terms<'a>,
    values: &[Lanes],
    cuts: &ByRow<Lanes>,
    decreases: &mut ByRow<Lanes>,
    sizes: &mut ByRow<Lanes>,
) {
    let (total, len) = (terms.total_weight(), values.len());
    let results = batches_mut(decreases, len).zip(batches_mut(sizes, len));
    for (batch, (decreases, sizes)) in cuts.as_flattened().as_chunks().0.iter().zip(results) {
        let Sums { weights, squares, .. } = terms.sums(values, batch, |value, cut| value > cut);
        for lane in 0..decreases.len() {
            let decrease = squares[lane] / (weights[lane] * (total - weights[lane]));
            decreases[lane] = if weights[lane] > 0.0 { decrease } else { NO_CUT };
        }
        *sizes = weights;
    }
}

/// `min_samples_leaf`, as a range for the size of the rows above a cut.
#[derive(Clone, Copy)]
struct RowLimit {
    range: [f64; 2],
    /// Whether rows differ in weight, so that they must be counted.
    must_count: bool,
}

impl RowLimit {
    /// `weight` is that of all `len` rows, if they weigh the same.
    #[inline(always)]
    fn new(min_rows: f64, len: usize, weight: Option<f64>) -> Self {
        // Half a row short, so that rounding cannot matter.
        let (least, len) = ((min_rows - COUNT_TOLERANCE).ceil() - 0.5, len as f64);
        let row = weight.map_or(1.0, |weight| weight / len);
        Self { range: [least * row, (len - least) * row], must_count: weight.is_none() }
    }

    /// The decreases, less those of the cuts that leave a branch too few rows.
    #[inline(always)]
    fn apply<'d>(
        self,
        values: &[Lanes],
        cuts: &ByRow<Lanes>,
        decreases: &'d mut ByRow<Lanes>,
        sizes: &mut ByRow<Lanes>,
    ) -> &'d [Lanes] {
        let len = values.len();
        if self.must_count {
            for (batch, sizes) in cuts.as_flattened().as_chunks().0.iter().zip(batches_mut(sizes, len)) {
                let mut counts = [0.0; _];
                values.iter().for_each(|row| add_if_picked(&mut counts, 1.0, row, batch, |it, cut| it > cut));
                *sizes = counts;
            }
        }
        for (decrease, &size) in decreases[..len].as_flattened_mut().iter_mut().zip(sizes.as_flattened()) {
            *decrease = if (size > self.range[0]) & (size < self.range[1]) { *decrease } else { NO_CUT };
        }
        &decreases[..len]
    }
}

/// The batches that hold the first `len` rows. The last is filled up with stale ones, which are ignored.
#[inline(always)]
fn batches_mut(rows: &mut ByRow<Lanes>, len: usize) -> std::slice::IterMut<'_, Batch> {
    rows.as_flattened_mut().as_chunks_mut().0[..len.div_ceil(N_CUTS)].iter_mut()
}

#[inline(always)]
fn largest_of(decreases: &[Lanes], least: Lanes) -> Lanes {
    // Without `black_box`, the compiler fuses the sums with this maximum and leaves them half scalar.
    let rows = black_box(decreases).iter();
    black_box(rows.fold(least, |largest, decreases| lanes(|at| larger(largest[at], decreases[at]))))
}

#[inline(always)]
fn lanes(of: impl Fn(usize) -> f64) -> Lanes {
    [of(0), of(1), of(2), of(3)]
}
