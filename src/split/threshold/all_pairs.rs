//! The all-pairs kernel: the best split of a few rows, without sorting them.
//!
//! Most nodes of a fully grown tree have few rows. There, sorting and mispredicted branches cost more than
//! taking each row as a cut and comparing every other row with it, for four features at once in SIMD.

mod terms;

use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;

use crate::data::rows::Rows;
use crate::data::targets::{Summary, Targets};
use crate::data::with_ranks;
use crate::model::rule::Split;
use crate::split::even::{MAX_PEELED, nearest_half};
use crate::split::{CutAt, Division, NodeContext, Sides, Splitter, shuffled};
use crate::util::numeric::{exponent, power_of_two};
use crate::util::simd::{Vectorized, note_run, widest};
use terms::{Centred, MAX_PACKED_WEIGHT, N_CUTS, Packed, Separate, Terms};

/// Some of the loaded rows, a bit for each.
pub type RowSet = u64;

pub const MAX_ROWS: usize = 48;
/// Each target costs an addition for every pair of rows, and registers to hold its sums.
pub const MAX_TARGETS: usize = 4;
/// If a row has a smaller share of the weight, floating-point rounding could reach the tie tolerance.
const MIN_WEIGHT_SHARE: f64 = 1.0 / 1024.0;
const LANES: usize = 4;

/// One number for each of the `LANES` features that are searched together, called a group.
type Lanes = [f64; LANES];
type ByRow<T> = [T; MAX_ROWS];

/// The split search for every node of one small subtree.
pub struct AllPairs<'a> {
    splitter: &'a Splitter<'a>,
    targets: &'a Targets<'a>,
    ids: Vec<u32>,
    /// The features being compared and, for each group of them in turn, each loaded row's ranks.
    features: Vec<usize>,
    ranks: Vec<Lanes>,
    /// Each loaded row's weight, and its label for each target.
    weights: ByRow<f64>,
    labels: [ByRow<f64>; MAX_TARGETS],
    /// The node being searched, with the position of each of its rows in `ids`.
    rows: Rows,
    positions: Vec<usize>,
    centred: Centred,
    /// For one group, the ranks of the node's rows.
    cuts: ByRow<Lanes>,
    /// The decrease of the cut just above each of them, for the current group and for the best group so far.
    decreases: [ByRow<Lanes>; 2],
}

/// The tie tolerance and the largest possible impurity decrease, in the units of `Centred`.
#[derive(Clone, Copy)]
struct DecreaseLimits {
    tolerance: f64,
    cost: f64,
}

impl<'a> AllPairs<'a> {
    pub fn new(splitter: &'a Splitter<'a>, targets: &'a Targets<'a>) -> Self {
        Self {
            splitter,
            targets,
            ids: Vec::new(),
            features: Vec::new(),
            ranks: Vec::new(),
            rows: Rows::default(),
            positions: Vec::new(),
            weights: [0.0; _],
            labels: [[0.0; _]; _],
            centred: Centred { shares: [0.0; _], labels: [[0.0; _]; _], packed: [0; _] },
            cuts: [[0.0; _]; _],
            decreases: [[[0.0; _]; _]; _],
        }
    }

    /// Loads the rows of a subtree's root, and gives the set of them all. `None` if a weight is too small.
    pub fn load(
        &mut self,
        rows: &Rows,
        weight: f64,
        features: impl Iterator<Item = usize>,
    ) -> Option<RowSet> {
        // A subnormal weight counts for more in `weight` than it is, so the shares would not add up to 1.
        let least = (MIN_WEIGHT_SHARE * weight).max(f64::MIN_POSITIVE);
        let targets = self.targets;
        self.weights.iter_mut().zip(&rows.ids).for_each(|(weight, &id)| *weight = targets.weight(id));
        if self.weights[..rows.len()].iter().any(|&weight| weight < least) {
            return None;
        }
        for (target, labels) in self.labels.iter_mut().enumerate().take(targets.task.n_targets) {
            labels.iter_mut().zip(&rows.ids).for_each(|(label, &id)| *label = targets.label(id, target));
        }
        let all = RowSet::MAX >> (RowSet::BITS as usize - rows.len());
        self.ids.clone_from(&rows.ids);
        self.select(all);
        self.gather(features);
        Some(all)
    }

    /// Makes these rows the node to search.
    #[inline(always)]
    pub fn select(&mut self, mut set: RowSet) -> &Rows {
        let (len, ids) = (set.count_ones() as usize, self.ids.as_slice());
        self.positions.clear();
        self.positions.extend((0..len).map(move |_| {
            let position = set.trailing_zeros() as usize;
            set &= set - 1;
            position
        }));
        self.rows.ids.clear();
        self.rows.ids.extend(self.positions.iter().map(move |&position| ids[position]));
        &self.rows
    }

    /// Loads the node's ranks for each of `features` that is not constant in it.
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

    /// The split that `NodeSearch::best` would find, and the rows of its first branch.
    #[inline]
    pub fn best(&mut self, summary: &Summary, context: &NodeContext) -> Option<(Split, RowSet)> {
        let splitter = self.splitter;
        if splitter.strategy.draws_features() {
            let mut draws = shuffled(splitter.data.features.len(), context.random);
            self.gather(draws.by_ref().take(splitter.params.max_features));
            while self.features.is_empty() {
                self.gather([draws.next()?].into_iter());
            }
        }
        note_run("all pairs");
        let (slot, low, gains) = match self.targets.task.n_targets {
            _ if self.positions.len() == 2 => self.best_of_two()?,
            1 if self.targets.counts_rows() && summary.stats.weight <= MAX_PACKED_WEIGHT => {
                note_run("packed sums");
                widest(self.search::<Packed>(summary))?
            }
            1 => widest(self.search::<Separate<1>>(summary))?,
            2 => widest(self.search::<Separate<2>>(summary))?,
            3 => widest(self.search::<Separate<3>>(summary))?,
            _ => widest(self.search::<Separate<MAX_TARGETS>>(summary))?,
        };
        let low = if gains { low } else { self.middle_rank(slot).unwrap_or(low) };
        Some(self.cut(slot, low, summary.stats.weight))
    }

    /// The rank just below the cut that `FeatureSearch::even_split` would make.
    #[cold]
    fn middle_rank(&self, slot: usize) -> Option<f64> {
        (self.positions.len() > MAX_PEELED).then_some(())?;
        let ranks = &self.ranks[slot / LANES * self.ids.len()..];
        let mut rows =
            Vec::from_iter(self.positions.iter().map(|&at| (ranks[at][slot % LANES], self.weights[at])));
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let values = rows
            .chunk_by(|a, b| a.0 == b.0)
            .map(|rows| (rows[0].0, rows.iter().map(|row| row.1).sum::<f64>()));
        let (ranks, weights): (Vec<_>, Vec<_>) = values.unzip();
        (ranks.len() > MAX_PEELED).then(|| ranks[nearest_half(&weights) - 1])
    }

    /// Any cut between two rows leaves pure branches, so the first feature in which they differ wins.
    #[inline]
    fn best_of_two(&self) -> Option<(usize, f64, bool)> {
        let (a, b) = (self.positions[0], self.positions[1]);
        groups(&self.ranks, self.ids.len()).enumerate().find_map(|(group, ranks)| {
            let differs = |lanes, lane: usize| lanes | u32::from(ranks[a][lane] != ranks[b][lane]) << lane;
            let lane = (0..LANES).fold(0, differs).trailing_zeros() as usize;
            (lane < LANES)
                .then(|| (group * LANES + lane, least_if(true, ranks[a][lane], ranks[b][lane]), true))
        })
    }

    fn search<'g, T>(&'g mut self, summary: &'g Summary) -> Best<'g, 'a, T> {
        Best(self, summary, PhantomData)
    }

    /// Fills `centred`, scaling the labels so that their squares neither overflow nor underflow.
    #[inline(always)]
    fn centre(&mut self, summary: &Summary, n_targets: usize) -> DecreaseLimits {
        let (stats, task) = (&summary.stats, self.targets.task);
        let (Centred { shares, labels: centred, .. }, per_weight) = (&mut self.centred, 1.0 / stats.weight);
        let (mut means, mut largest) = ([0.0; MAX_TARGETS], 0.0);
        for target in 0..n_targets {
            let origin = summary.locations.get(target).map_or(0.0, |location| location.centre);
            for ((label, share), &at) in centred[target].iter_mut().zip(&mut *shares).zip(&self.positions) {
                (*label, *share) = (self.labels[target][at] - origin, self.weights[at] * per_weight);
                largest = larger(largest, label.abs());
                means[target] += *label * *share;
            }
        }
        let scale = power_of_two(-exponent(largest));
        for (labels, mean) in centred.iter_mut().zip(means).take(n_targets) {
            for (label, share) in labels.iter_mut().zip(&shares[..self.positions.len()]) {
                *label = (*label - mean) * scale * share;
            }
        }
        // The Gini impurity of two classes is twice the variance of their codes.
        let factor = n_targets as f64 * if task.has_classes() { 0.5 } else { 1.0 };
        let scaled = |cost: f64| cost * per_weight * scale * scale * factor;
        DecreaseLimits { tolerance: scaled(stats.tie_tolerance(task)), cost: scaled(stats.cost()) }
    }

    /// The split just above rank `low` of `features[slot]`, and the rows of its first branch.
    #[inline]
    fn cut(&self, slot: usize, low: f64, weight: f64) -> (Split, RowSet) {
        let ranks = &self.ranks[slot / LANES * self.ids.len()..];
        let (mut high, mut first, mut below) = (f64::INFINITY, 0, 0.0);
        for &position in &self.positions {
            let rank = ranks[position][slot % LANES];
            high = least_if(rank > low, high, rank);
            first |= RowSet::from(rank <= low) << position;
            // Multiplying keeps this branchless, where an `if` would not.
            below += self.weights[position] * (first >> position & 1) as f64;
        }
        let division = Division::Cut {
            at: CutAt::Between([low as u32, high as u32], None),
            missing_branch: None,
            sides: Sides { weights: [below, weight - below], middle: None },
        };
        (self.splitter.split(self.features[slot], &division), first)
    }
}

struct Best<'g, 'a, T>(&'g mut AllPairs<'a>, &'g Summary, PhantomData<T>);

impl<'g, T: Terms<'g>> Vectorized for Best<'g, '_, T> {
    /// A position in `features`, the rank just below its best cut, and whether that decreases the impurity.
    type Output = Option<(usize, f64, bool)>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self(all_pairs, summary, _) = self;
        let DecreaseLimits { tolerance, cost } = all_pairs.centre(summary, T::N_TARGETS);
        let AllPairs { ids, ranks, positions, centred, cuts, decreases, .. } = all_pairs;
        let terms = T::new(centred, positions.len(), summary.stats.weight);
        let (tolerance, cost) = (tolerance * terms.unit(), cost * terms.unit());
        let (mut best, mut best_decrease, mut best_so_far, mut spare) = (usize::MAX, 0.0, -0.5, 0);
        for (group, ranks) in groups(ranks, ids.len()).enumerate() {
            cuts.iter_mut().zip(&*positions).for_each(|(cut, &position)| *cut = ranks[position]);
            // An unused lane holds one rank throughout, and so has no cut.
            let (largest, before) = (score(&terms, cuts, positions.len(), &mut decreases[spare]), best);
            for (slot, decrease) in (group * LANES..).zip(largest) {
                (best, best_decrease, best_so_far) = select_unpredictable(
                    decrease > best_so_far,
                    (slot, decrease, decrease + tolerance),
                    (best, best_decrease, best_so_far),
                );
            }
            spare ^= usize::from(best != before);
            if best_so_far >= cost && cost > 0.0 {
                break;
            }
        }
        (best != usize::MAX).then_some(())?;
        let (ranks, lane) = (&ranks[best / LANES * ids.len()..], best % LANES);
        let enough = larger(best_decrease - tolerance, 0.0);
        let lowest =
            positions.iter().zip(&decreases[spare ^ 1]).fold(f64::INFINITY, |low, (&at, decreases)| {
                least_if(decreases[lane] >= enough, low, ranks[at][lane])
            });
        Some((best, lowest, best_decrease > tolerance))
    }
}

/// As `chunks_exact`, without its division.
#[inline(always)]
fn groups(mut ranks: &[Lanes], n_rows: usize) -> impl Iterator<Item = &[Lanes]> {
    std::iter::from_fn(move || ranks.split_off(..n_rows))
}

/// Sets `decreases` for the first `len` of `cuts`, and gives each feature's largest, or -1 if it has no cut.
#[inline(always)]
fn score<'a>(terms: &impl Terms<'a>, cuts: &ByRow<Lanes>, len: usize, decreases: &mut ByRow<Lanes>) -> Lanes {
    // The last batch is filled up with stale cuts, which are ignored.
    let batches = &cuts.as_flattened().as_chunks().0[..len.div_ceil(N_CUTS)];
    for (batch, decreases) in batches.iter().zip(decreases.as_flattened_mut().as_chunks_mut().0) {
        *decreases = terms.decreases(&cuts[..len], batch);
    }
    // Without `black_box`, the compiler fuses the sums with this maximum and leaves them half scalar.
    let largest = black_box(&decreases[..len]).iter().fold([-1.0; LANES], |largest, decreases| {
        std::array::from_fn(|lane| larger(largest[lane], decreases[lane]))
    });
    black_box(largest)
}

/// `least.min(rank)` if `counts`, or else `least`. Comparing the bits keeps it branchless.
#[inline(always)]
fn least_if(counts: bool, least: f64, rank: f64) -> f64 {
    f64::from_bits(least.to_bits().min(rank.to_bits() | u64::from(!counts) << 63))
}

/// `f64::max` without its handling of NaN, which costs instructions.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
