//! The all-pairs kernel: the best split of a few rows, without sorting them.
//!
//! Most nodes of a fully grown tree have few rows. There, sorting and mispredicted branches cost more than
//! taking each row as a cut and comparing every other row with it, for four features at once in SIMD.
//!
//! Missing values are tried above every cut, and then below. A categorical feature is cut between the means
//! of its levels. Where another subset could do better, that gives only a bound, and if the bound could win,
//! the general search takes the feature.

mod search;
mod terms;

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use smallvec::SmallVec;

use crate::data::rows::Rows;
use crate::data::targets::{Summary, Targets};
use crate::data::with_ranks;
use crate::model::rule::{Route, Split};
use crate::split::even::MAX_PEELED;
use crate::split::{Candidate, CutAt, Division, NodeContext, Sides, Splitter, shuffled};
use crate::util::simd::{note_run, widest};
use search::{Found, NO_BEST, Scratch, Search};
use terms::{Classes, Loaded, MAX_PACKED_WEIGHT, Packed, Separate};

/// Some of the loaded rows, a bit for each.
pub type RowSet = u64;

pub const MAX_ROWS: usize = 64;
/// Each target costs an addition for every pair of rows, and registers to hold its sums.
pub const MAX_TARGETS: usize = 4;
/// If a row has a smaller share of the weight, floating-point rounding could reach the tie tolerance.
const MIN_WEIGHT_SHARE: f64 = 1.0 / 1024.0;
/// The same with more than two classes, whose sums cancel more.
const MIN_WEIGHT_SHARE_AMONG_CLASSES: f64 = 1.0 / 256.0;
/// Below this weight × impurity, the general search's scale overflows, so its decreases cannot be compared.
const MIN_COMPARED_COST: f64 = 1e-200;
const LANES: usize = 4;

/// One number for each of the `LANES` features that are searched together, called a group.
type Lanes = [f64; LANES];
type ByRow<T> = [T; MAX_ROWS];

/// The general search of some features at the selected node, for a split whose decrease is above some share
/// of the node's weight × impurity. The candidate's decrease is such a share too.
pub type GeneralSearch<'a> = &'a mut dyn FnMut(&Rows, &[usize], f64) -> Option<Candidate>;

/// The split search for every node of one small subtree.
pub struct AllPairs<'a> {
    splitter: &'a Splitter<'a>,
    targets: &'a Targets<'a>,
    ids: Vec<u32>,
    loaded: Loaded,
    /// The features being compared and, for each group of them in turn, each loaded row's ranks.
    features: Vec<usize>,
    ranks: Vec<Lanes>,
    groups: Vec<Group>,
    /// The node being searched: its rows, their positions in `ids`, and the set of those.
    rows: Rows,
    positions: Vec<usize>,
    set: RowSet,
    /// A bit for each of the first 64 features that is known to be constant in the node.
    pub constant: u64,
    /// Positions in `features` that are left to the general search, each with a bound on its decrease.
    bounded: Vec<(usize, f64)>,
    scratch: Scratch,
}

/// What the features of a group need, beyond a pass over their ranks.
#[derive(Clone, Copy)]
struct Group {
    /// All ones for a categorical feature that may have more than two levels. Two can be cut like numbers.
    has_levels: [u64; LANES],
    /// The rank of a numeric feature's missing values, or else NaN, and the rows that have such a rank.
    missing_ranks: Lanes,
    missing_rows: RowSet,
}

impl<'a> AllPairs<'a> {
    pub fn new(splitter: &'a Splitter<'a>, targets: &'a Targets<'a>) -> Self {
        Self {
            splitter,
            targets,
            ids: Vec::new(),
            loaded: Loaded { weights: [0.0; _], labels: [[0.0; _]; _] },
            features: Vec::new(),
            ranks: Vec::new(),
            groups: Vec::new(),
            rows: Rows::default(),
            positions: Vec::new(),
            set: 0,
            constant: 0,
            bounded: Vec::new(),
            scratch: Scratch::EMPTY,
        }
    }

    /// Loads the rows of a subtree's root, and gives the set of them all. `None` if a weight is too small.
    pub fn load(
        &mut self,
        rows: &Rows,
        weight: f64,
        features: impl Iterator<Item = usize>,
    ) -> Option<RowSet> {
        let (targets, Loaded { weights, labels }) = (self.targets, &mut self.loaded);
        let mut least_share = MIN_WEIGHT_SHARE;
        self.ids.clone_from(&rows.ids);
        if targets.task.n_classes > 2 {
            least_share = MIN_WEIGHT_SHARE_AMONG_CLASSES;
            let key = |id: u32| (targets.label(id, 0) as u64) << 32 | u64::from(id);
            let mut keys = SmallVec::<ByRow<u64>>::from_iter(rows.ids.iter().map(|&id| key(id)));
            keys.sort_unstable();
            self.ids.iter_mut().zip(&keys).for_each(|(id, &key)| *id = key as u32);
        }
        // A subnormal weight counts for more in `weight` than it is, so the shares would not add up to 1.
        let least = (least_share * weight).max(f64::MIN_POSITIVE);
        weights.iter_mut().zip(&self.ids).for_each(|(weight, &id)| *weight = targets.weight(id));
        if weights[..rows.len()].iter().any(|&weight| weight < least) {
            return None;
        }
        for (target, labels) in labels.iter_mut().enumerate().take(targets.task.n_targets) {
            labels.iter_mut().zip(&self.ids).for_each(|(label, &id)| *label = targets.label(id, target));
        }
        let all = RowSet::MAX >> (RowSet::BITS as usize - rows.len());
        self.select(all);
        self.constant = 0;
        self.gather(features);
        Some(all)
    }

    /// Makes these rows the node to search. With more than two classes, they come class by class.
    #[inline(always)]
    pub fn select(&mut self, mut set: RowSet) -> &Rows {
        let (len, ids) = (set.count_ones() as usize, self.ids.as_slice());
        self.set = set;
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
        const PLAIN: Group = Group { has_levels: [0; _], missing_ranks: [f64::NAN; _], missing_rows: 0 };
        self.features.clear();
        self.groups.clear();
        for number in features {
            let bit = 1u64.checked_shl(number as u32).unwrap_or(0);
            if self.constant & bit != 0 {
                continue;
            }
            let (at, lane) = (self.features.len() / LANES, self.features.len() % LANES);
            if self.ranks.len() < (at + 1) * self.ids.len() {
                self.ranks.resize((at + 1) * self.ids.len(), Lanes::default());
            }
            let (feature, ranks) =
                (&self.splitter.data.features[number], &mut self.ranks[at * self.ids.len()..]);
            if self.groups.len() == at {
                self.groups.push(PLAIN);
                self.positions.iter().for_each(|&position| ranks[position] = Lanes::default());
            }
            // `seen` has a bit for each rank present, as long as there are at most 64.
            let (mut varies, mut seen, mut missing_rows) = (false, 0u64, 0);
            with_ranks!(&feature.ranks, rank_of => {
                let first = rank_of(self.rows.ids[0]);
                for (&position, &id) in self.positions.iter().zip(&self.rows.ids) {
                    let rank = rank_of(id);
                    ranks[position][lane] = rank.into();
                    varies |= rank != first;
                    seen |= 1 << (rank % 64);
                    missing_rows |= RowSet::from(rank == feature.missing_rank) << position;
                }
            });
            let is_numeric = varies & !feature.is_categorical;
            let has_levels =
                varies & feature.is_categorical & (feature.n_ranks() > 64 || seen.count_ones() > 2);
            let group = &mut self.groups[at];
            group.has_levels[lane] = u64::from(has_levels).wrapping_neg();
            group.missing_ranks[lane] =
                if feature.is_categorical { f64::NAN } else { feature.missing_rank.into() };
            group.missing_rows |= select_unpredictable(is_numeric, missing_rows, 0);
            self.constant |= select_unpredictable(varies, 0, bit);
            self.features.push(number);
            self.features.truncate(self.features.len() - usize::from(!varies));
        }
        self.groups.truncate(self.features.len().div_ceil(LANES));
    }

    /// The split that `NodeSearch::best` would find, and the rows of its first branch.
    #[inline]
    pub fn best(
        &mut self,
        summary: &Summary,
        context: &NodeContext,
        general: GeneralSearch,
    ) -> Option<(Split, RowSet)> {
        let splitter = self.splitter;
        if !splitter.strategy.draws_features() {
            return self.best_gathered(summary, general);
        }
        let mut draws = shuffled(splitter.data.features.len(), context.random);
        self.gather(draws.by_ref().take(splitter.params.max_features));
        loop {
            if let Some(best) = self.best_gathered(summary, general) {
                return Some(best);
            }
            self.gather([draws.next()?].into_iter());
        }
    }

    fn best_gathered(&mut self, summary: &Summary, general: GeneralSearch) -> Option<(Split, RowSet)> {
        note_run("all pairs");
        let (task, stats) = (self.targets.task, &summary.stats);
        self.bounded.clear();
        let Found { best, tolerance, cost } = match task.n_targets {
            _ if self.features.is_empty() => return None,
            _ if self.positions.len() == 2 => {
                return self.best_of_two().map(|(slot, rows)| self.split(slot, rows, stats.weight));
            }
            1 if task.n_classes > 2 => widest(Search::<Classes>(self, summary, PhantomData)),
            1 if self.targets.counts_rows() && stats.weight <= MAX_PACKED_WEIGHT => {
                note_run("packed sums");
                widest(Search::<Packed>(self, summary, PhantomData))
            }
            1 => widest(Search::<Separate<1>>(self, summary, PhantomData)),
            2 => widest(Search::<Separate<2>>(self, summary, PhantomData)),
            3 => widest(Search::<Separate<3>>(self, summary, PhantomData)),
            _ => widest(Search::<Separate<MAX_TARGETS>>(self, summary, PhantomData)),
        };
        if !self.bounded.is_empty() && stats.cost() < MIN_COMPARED_COST {
            return general(&self.rows, &self.features, f64::NEG_INFINITY).map(|it| self.route(&it));
        }
        let (mut leader, mut candidate) = (best.map(|(slot, _, decrease)| (slot, decrease)), None);
        for &(slot, bound) in &self.bounded {
            // The earlier feature wins a tie.
            let to_beat = leader.map_or(NO_BEST * cost, |(other, decrease)| {
                if slot < other { decrease - tolerance } else { decrease + tolerance }
            });
            if bound > to_beat
                && let Some(found) = general(&self.rows, &self.features[slot..=slot], to_beat / cost)
            {
                (leader, candidate) = (Some((slot, found.decrease * cost)), Some(found));
            }
        }
        if let Some(candidate) = &candidate {
            return Some(self.route(candidate));
        }
        let (slot, rows, decrease) = best?;
        // The general search replaces a split that gains nothing by an even one.
        if decrease <= tolerance && self.positions.len() > MAX_PEELED {
            return general(&self.rows, &self.features[slot..=slot], f64::NEG_INFINITY)
                .map(|it| self.route(&it));
        }
        Some(self.split(slot, rows, stats.weight))
    }

    /// Any split of two rows leaves pure branches, so the first feature in which they differ wins.
    #[inline]
    fn best_of_two(&self) -> Option<(usize, RowSet)> {
        let (a, b) = (self.positions[0], self.positions[1]);
        groups(&self.ranks, self.ids.len()).take(self.groups.len()).enumerate().find_map(|(group, ranks)| {
            let differs = |lanes, lane: usize| lanes | u32::from(ranks[a][lane] != ranks[b][lane]) << lane;
            let lane = (0..LANES).fold(0, differs).trailing_zeros() as usize;
            (lane < LANES).then(|| {
                (group * LANES + lane, 1 << select_unpredictable(ranks[a][lane] < ranks[b][lane], a, b))
            })
        })
    }

    /// The split of `features[slot]` that parts `rows` from the others, and the rows of its first branch.
    /// For a numeric feature, `rows` must have the lower values.
    #[inline]
    fn split(&self, slot: usize, rows: RowSet, weight: f64) -> (Split, RowSet) {
        let (number, ranks) = (self.features[slot], &self.ranks[slot / LANES * self.ids.len()..]);
        let (feature, mut inside) = (&self.splitter.data.features[number], 0.0);
        let ranked = self.positions.iter().map(|&position| {
            let is_inside = rows >> position & 1 == 1;
            // Multiplying keeps this branchless, where an `if` would not.
            inside += self.loaded.weights[position] * f64::from(u8::from(is_inside));
            (ranks[position][slot % LANES] as i64 as u32, is_inside)
        });
        if feature.is_categorical {
            let mut levels = SmallVec::<ByRow<_>>::new();
            levels.extend(ranked);
            levels.sort_unstable_by_key(|level| level.0);
            levels.dedup();
            let division = Division::subset(levels.iter().copied(), [inside, weight - inside]);
            return (
                division.split(self.splitter.data, number, self.splitter.params),
                if levels[0].1 { rows } else { self.set & !rows },
            );
        }
        let (mut low, mut high, mut missing_branches) = (0, u32::MAX, 0u32);
        for (rank, is_first) in ranked {
            let is_missing = rank == feature.missing_rank;
            low = low.max(select_unpredictable(is_first & !is_missing, rank, 0));
            high = high.min(select_unpredictable(is_first, u32::MAX, rank));
            missing_branches |= u32::from(is_missing) << u32::from(!is_first);
        }
        let division = Division::Cut {
            at: if high == feature.missing_rank { CutAt::End } else { CutAt::Between([low, high], None) },
            missing_branch: (missing_branches != 0).then_some(missing_branches / 2),
            sides: Sides { weights: [inside, weight - inside], middle: None },
        };
        (division.split(self.splitter.data, number, self.splitter.params), rows)
    }

    /// The general search's split, and the rows of its first branch.
    fn route(&self, candidate: &Candidate) -> (Split, RowSet) {
        let (split, data) = (candidate.split(self.splitter), self.splitter.data);
        let is_first = |id: u32| RowSet::from(split.route(data.row(id)) == Route::Branch(0));
        let rows = self.positions.iter().zip(&self.rows.ids);
        let first = rows.fold(0, |first, (position, &id)| first | is_first(id) << position);
        (split, first)
    }
}

/// As `chunks_exact`, without its division.
#[inline(always)]
fn groups(mut ranks: &[Lanes], n_rows: usize) -> impl Iterator<Item = &[Lanes]> {
    std::iter::from_fn(move || ranks.split_off(..n_rows))
}
