//! Finding the best splits among a few rows without sorting them.
//!
//! Most splits of a fully grown tree are at nodes of a few rows, where sorting and mispredicted branches
//! cost more than comparing every row with every other, for a vector of features at once.

use std::hint::{black_box, select_unpredictable};

use super::{CutAt, Division, Place, Sides, Splitter, shuffled};
use crate::data::{Feature, with_ranks};
use crate::numeric::{exponent, power_of_two};
use crate::params::{Impurity, MissingPolicy, Selection};
use crate::rows::Rows;
use crate::rule::Split;
use crate::simd::{Kernel, widest};
use crate::targets::Summary;

/// Some of the loaded rows, a bit for each.
pub type RowSet = u64;

pub const MAX_GLANCED_ROWS: usize = 48;
/// Each target costs an addition for every pair of rows, and registers to hold its sums.
const MAX_TARGETS: usize = 4;
/// Where a row has less of the weight than this, rounding in floats could reach the width of a tie.
const MIN_WEIGHT_SHARE: f64 = 1.0 / 1024.0;
const LANES: usize = 8;

/// A number for each feature of a group.
type Lanes = [f64; LANES];
type ByRow<T> = [T; MAX_GLANCED_ROWS];

impl Splitter<'_> {
    /// Whether every cut is admissible and worth making, and its fall is one in the labels' variance.
    pub fn allows_glances(&self) -> bool {
        let (params, task) = (self.params, self.targets.task);
        let is_plain = |feature: &Feature| {
            !feature.is_categorical && !feature.has_missing && feature.zero_rank().is_none()
        };
        matches!(self.targets.impurity, Impurity::Gini | Impurity::SquaredError)
            && (task.n_classes <= 2 && task.n_targets <= MAX_TARGETS)
            && (params.selection, params.draws_splits, params.monotonic.len()) == (Selection::Gain, false, 0)
            && (params.min_impurity_decrease, params.min_gain, self.min_weight) == (0.0, 0.0, 0.0)
            && self.min_rows <= 1.0
            && !matches!(params.missing, MissingPolicy::Surrogate(1..))
            && self.data.features.iter().all(is_plain)
    }
}

/// The search within one tiny node's rows, for that node and every node below it.
pub struct Glance<'a> {
    splitter: &'a Splitter<'a>,
    ids: Vec<u32>,
    /// The features being compared and, for each group of them in turn, each loaded row's ranks.
    features: Vec<usize>,
    ranks: Vec<Lanes>,
    /// The node being searched, with the position of each of its rows in `ids`.
    rows: Rows,
    positions: Vec<usize>,
    /// Each row's share of the node's weight, and for each target that times its distance from the mean.
    shares: ByRow<f64>,
    labels: [ByRow<f64>; MAX_TARGETS],
    /// For one group: the ranks of the node's rows, and the fall of the cut just above each.
    cuts: ByRow<Lanes>,
    falls: ByRow<Lanes>,
}

/// The width of a tie between falls, and the largest that there can be.
#[derive(Clone, Copy)]
struct Margins {
    noise: f64,
    cost: f64,
}

impl<'a> Glance<'a> {
    pub fn new(splitter: &'a Splitter<'a>) -> Self {
        Self {
            splitter,
            ids: Vec::new(),
            features: Vec::new(),
            ranks: Vec::new(),
            rows: Rows::default(),
            positions: Vec::new(),
            shares: [0.0; _],
            labels: [[0.0; _]; _],
            cuts: [[0.0; _]; _],
            falls: [[0.0; _]; _],
        }
    }

    /// Takes up a tiny node's rows, and gives the set of them all. `None` if they do not suit a glance.
    pub fn load(
        &mut self,
        rows: &Rows,
        weight: f64,
        features: impl Iterator<Item = usize>,
    ) -> Option<RowSet> {
        // A subnormal weight counts for more in `weight` than it is, so the shares would not add up to 1.
        let least = (MIN_WEIGHT_SHARE * weight).max(f64::MIN_POSITIVE);
        if rows.ids.iter().any(|&id| self.splitter.targets.weight(id) < least) {
            return None;
        }
        let all = RowSet::MAX >> (RowSet::BITS as usize - rows.len());
        self.ids.clone_from(&rows.ids);
        self.select(all);
        self.gather(features);
        Some(all)
    }

    /// Makes these rows the node to search.
    #[inline]
    pub fn select(&mut self, mut set: RowSet) -> &Rows {
        self.positions.clear();
        self.rows.ids.clear();
        while set != 0 {
            let position = set.trailing_zeros() as usize;
            self.positions.push(position);
            self.rows.ids.push(self.ids[position]);
            set &= set - 1;
        }
        &self.rows
    }

    /// Reads the node's ranks in those of `features` that vary in it.
    fn gather(&mut self, features: impl Iterator<Item = usize>) {
        self.features.clear();
        self.ranks.clear();
        for feature in features {
            let (start, lane) = (self.features.len() / LANES * self.ids.len(), self.features.len() % LANES);
            self.ranks.resize(start + self.ids.len(), Lanes::default());
            let (group, mut varies) = (&mut self.ranks[start..], false);
            with_ranks!(&self.splitter.data.features[feature].ranks, rank_of => {
                let first = rank_of(self.rows.ids[0]);
                for (&position, &id) in self.positions.iter().zip(&self.rows.ids) {
                    group[position][lane] = rank_of(id).into();
                    varies |= rank_of(id) != first;
                }
            });
            self.features.extend(varies.then_some(feature));
        }
    }

    /// The split that `Search::best` would find, and the rows of its first branch.
    #[inline]
    pub fn best(&mut self, summary: &Summary, place: Place) -> Option<(Split, RowSet)> {
        let splitter = self.splitter;
        if splitter.draws_features() {
            let mut draws = shuffled(splitter.data.features.len(), place.random);
            self.gather(draws.by_ref().take(splitter.params.max_features));
            while self.features.is_empty() {
                self.gather([draws.next()?].into_iter());
            }
        }
        let (index, low) = match self.positions[..] {
            [a, b] => self.parting(a, b)?,
            _ => match splitter.targets.task.n_targets {
                1 => widest(Best::<1>(self, summary))?,
                2 => widest(Best::<2>(self, summary))?,
                3 => widest(Best::<3>(self, summary))?,
                _ => widest(Best::<MAX_TARGETS>(self, summary))?,
            },
        };
        Some(self.cut(index, low, summary.stats.weight))
    }

    /// Any cut between two rows leaves pure branches, so the first feature that has one wins.
    #[inline]
    fn parting(&self, a: usize, b: usize) -> Option<(usize, f64)> {
        let groups = self.ranks.chunks_exact(self.ids.len());
        let pairs = groups.flat_map(|ranks| ranks[a].iter().zip(&ranks[b]));
        pairs.enumerate().find(|(_, (a, b))| a != b).map(|(index, (&a, &b))| (index, least_if(true, a, b)))
    }

    /// Sets `shares` and `labels`, in a unit that keeps their squares in range.
    #[inline(always)]
    fn centre(&mut self, summary: &Summary) -> Margins {
        let (targets, stats, ids) = (self.splitter.targets, &summary.stats, &self.rows.ids);
        let (task, per_weight) = (targets.task, 1.0 / stats.weight);
        let (mut means, mut largest) = ([0.0; MAX_TARGETS], 0.0);
        for (target, (labels, mean)) in
            self.labels.iter_mut().zip(&mut means).take(task.n_targets).enumerate()
        {
            let origin = summary.spreads.get(target).map_or(0.0, |spread| spread.centre);
            for ((label, share), &id) in labels.iter_mut().zip(&mut self.shares).zip(ids) {
                (*label, *share) = (targets.label(id, target) - origin, targets.weight(id) * per_weight);
                largest = larger(largest, label.abs());
                *mean += *label * *share;
            }
        }
        let scale = power_of_two(-exponent(largest));
        for (labels, mean) in self.labels.iter_mut().zip(means).take(task.n_targets) {
            for (label, share) in labels.iter_mut().zip(&self.shares[..ids.len()]) {
                *label = (*label - mean) * scale * share;
            }
        }
        // The Gini impurity of two classes is twice the variance of their codes.
        let factor = task.n_targets as f64 * if task.has_classes() { 0.5 } else { 1.0 };
        let scaled = |cost: f64| cost * per_weight * scale * scale * factor;
        Margins { noise: scaled(stats.noise(task)), cost: scaled(stats.cost()) }
    }

    /// Sets `cuts` and `falls` for a group, and gives each feature's largest fall, or -1 if it has no cut.
    #[inline(always)]
    fn score<const N_TARGETS: usize>(&mut self, group: usize) -> Lanes {
        let (len, ranks) = (self.positions.len(), &self.ranks[group * self.ids.len()..]);
        self.cuts.iter_mut().zip(&self.positions).for_each(|(cut, &position)| *cut = ranks[position]);
        // Two cuts share each reading of a row. An odd one out has a stale partner, which is ignored.
        let pairs = &self.cuts.as_flattened().as_chunks::<{ 2 * LANES }>().0[..len.div_ceil(2)];
        let labels: [&[f64]; N_TARGETS] = std::array::from_fn(|target| &self.labels[target][..len]);
        for (pair, falls) in
            pairs.iter().zip(self.falls.as_flattened_mut().as_chunks_mut::<{ 2 * LANES }>().0)
        {
            let (mut weights, mut sums) = ([0.0; 2 * LANES], [[0.0; 2 * LANES]; N_TARGETS]);
            for (row, (ranks, &share)) in self.cuts[..len].iter().zip(&self.shares).enumerate() {
                // With a strict test and a negative zero, this compiles to one masked addition.
                let add_if_above = |sums: &mut [f64; 2 * LANES], term: f64| {
                    for lane in 0..2 * LANES {
                        sums[lane] += if ranks[lane % LANES] > pair[lane] { term } else { -0.0 };
                    }
                };
                add_if_above(&mut weights, share);
                for target in 0..N_TARGETS {
                    add_if_above(&mut sums[target], labels[target][row]);
                }
            }
            for lane in 0..2 * LANES {
                let squares: f64 = sums.iter().map(|sums| sums[lane] * sums[lane]).sum();
                let fall = squares / (weights[lane] * (1.0 - weights[lane]));
                falls[lane] = if weights[lane] > 0.0 { fall } else { -1.0 };
            }
        }
        // Otherwise the compiler shapes the sums after the maximum, and leaves them half scalar.
        let largest = black_box(&self.falls[..len]).iter().fold([-1.0; LANES], |largest, falls| {
            std::array::from_fn(|lane| larger(largest[lane], falls[lane]))
        });
        black_box(largest)
    }

    /// The lowest cut of the scored group's feature in `lane` whose fall is at least `enough`.
    #[inline(always)]
    fn lowest_cut(&self, lane: usize, enough: f64) -> f64 {
        let cuts = self.cuts.iter().zip(&self.falls).take(self.positions.len());
        cuts.fold(f64::INFINITY, |low, (cut, fall)| least_if(fall[lane] >= enough, low, cut[lane]))
    }

    /// The cut above the rank `low` of the feature at this index in `features`.
    #[inline]
    fn cut(&self, index: usize, low: f64, weight: f64) -> (Split, RowSet) {
        let ranks = &self.ranks[index / LANES * self.ids.len()..];
        let (mut high, mut first, mut below) = (f64::INFINITY, 0, 0.0);
        for (&position, &id) in self.positions.iter().zip(&self.rows.ids) {
            let rank = ranks[position][index % LANES];
            high = least_if(rank > low, high, rank);
            first |= RowSet::from(rank <= low) << position;
            below += f64::from_bits(self.splitter.targets.weight(id).to_bits() * u64::from(rank <= low));
        }
        let division = Division::Cut {
            at: CutAt::Between([low as u32, high as u32], None),
            missing_branch: None,
            sides: Sides { weights: [below, weight - below], middle: None },
        };
        (self.splitter.split(self.features[index], &division), first)
    }
}

struct Best<'g, 'a, const N_TARGETS: usize>(&'g mut Glance<'a>, &'g Summary);

impl<const N_TARGETS: usize> Kernel for Best<'_, '_, N_TARGETS> {
    /// The index of a feature, and the rank just below its cut.
    type Output = Option<(usize, f64)>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self(glance, summary) = self;
        let Margins { noise, cost } = glance.centre(summary);
        let (mut best, mut bar) = (None, -0.5);
        for group in 0..glance.features.len().div_ceil(LANES) {
            // A spare lane holds one rank throughout, and so has no cut.
            let (falls, mut winner) = (glance.score::<N_TARGETS>(group), LANES);
            for (lane, &fall) in falls.iter().enumerate() {
                (winner, bar) = select_unpredictable(fall > bar, (lane, fall + noise), (winner, bar));
            }
            if let Some(&fall) = falls.get(winner) {
                best = Some((group * LANES + winner, glance.lowest_cut(winner, larger(fall - noise, 0.0))));
            }
            if bar >= cost && cost > 0.0 {
                break;
            }
        }
        best
    }
}

/// The lesser of two ranks if the second `counts`, or else the first. Bits take no branch to compare.
#[inline(always)]
fn least_if(counts: bool, least: f64, rank: f64) -> f64 {
    f64::from_bits(least.to_bits().min(rank.to_bits() | u64::from(!counts) << 63))
}

/// `f64::max` spends instructions on NaN.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::params::Params;
    use crate::testing::Example;
    use crate::view::HistogramRule;

    #[test]
    fn wide_vectors_give_the_portable_result() {
        let (example, params) =
            (Example::new(100, (Impurity::SquaredError, 0), true, 0).plain(), &Params::default());
        example.train(params, |training| {
            let (data, targets, histograms) = (training.data, training.targets, HistogramRule::FASTEST);
            let splitter = Splitter {
                data,
                targets,
                params,
                histograms,
                min_rows: 1.0,
                min_weight: 0.0,
                root_weight: 1.0,
                n_classes: 0,
            };
            for len in 3..=MAX_GLANCED_ROWS as u32 {
                let (rows, mut glance) = (Rows::whole((len..2 * len).collect()), Glance::new(&splitter));
                let summary = targets.summarize(&rows);
                glance.load(&rows, summary.stats.weight, 0..data.features.len()).unwrap();
                let wide =
                    (widest(Best::<1>(&mut glance, &summary)).unwrap(), glance.falls[..rows.len()].to_vec());
                assert_eq!(
                    wide,
                    (Best::<1>(&mut glance, &summary).run().unwrap(), glance.falls[..rows.len()].to_vec())
                );
            }
        });
    }
}
