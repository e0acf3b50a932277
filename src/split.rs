//! Finding a node's best split: each feature's best, and the choice among them.

mod categorical;
pub mod constraints;
mod even;
mod gain_ratio;
mod surrogate;
mod threshold;
pub mod values;

use std::sync::OnceLock;

pub use threshold::all_pairs::{AllPairs, MAX_ALL_PAIRS_ROWS, RowSet};

use crate::data::targets::{Summary, Targets};
use crate::data::{Dataset, Feature};
use crate::error::Result;
use crate::histogram::{count_together, group_len};
use crate::impurity::{CellOf, Cells, Criterion, Sample, Size, subtract};
use crate::model::rule::{Missing, Rule, Split};
use crate::node_index::{Column, HistogramRule, NodeIndex, NodeRows};
use crate::params::{COUNT_TOLERANCE, MissingPolicy, Params, Selection};
use crate::split::constraints::Constraints;
use crate::util::numeric::{Random, TIE_TOLERANCE, first_largest, midpoint};
use crate::util::parallel::{INLINE, Workers};
use values::SortedValues;

/// Threads share a node's features in at most this many groups, however many threads there are.
const MAX_GROUPS: usize = 32;

/// What the search at every node of one tree shares.
#[derive(Clone, Copy)]
pub struct Splitter<'a> {
    pub data: &'a Dataset,
    pub targets: &'a Targets<'a>,
    pub params: &'a Params,
    pub workers: &'a Workers,
    pub histograms: HistogramRule,
    /// The least that a branch may hold.
    pub min_rows: f64,
    pub min_weight: f64,
    pub root_weight: f64,
    pub n_root_rows: usize,
    /// The classes that have any weight at the root.
    pub n_classes: usize,
}

/// The best split of one feature.
pub struct Candidate {
    pub feature: usize,
    /// The decrease in weight × impurity, in the node's encoding.
    pub decrease: f64,
    division: Division,
}

/// How a candidate divides the ranks, and the weight that it scored in each branch.
enum Division {
    /// `missing_branch` is `None` if no missing row was scored.
    Cut {
        at: CutAt,
        missing_branch: Option<u32>,
        sides: Sides,
    },
    /// Each rank with whether it takes the second branch.
    Subset {
        sides: Vec<(u32, bool)>,
        weights: [f64; 2],
    },
    Multiway {
        ranks: Vec<u32>,
        weights: Vec<f64>,
    },
}

#[derive(Clone, Copy)]
enum CutAt {
    /// The ranks on either side, and the threshold if it was drawn.
    Between([u32; 2], Option<f64>),
    /// Known values against missing ones.
    End,
}

/// The two branches of an admissible cut.
#[derive(Clone, Copy)]
struct Sides {
    weights: [f64; 2],
    /// Under a monotonic constraint, the prediction that neither branch's subtree may cross.
    middle: Option<f64>,
}

/// What a node inherits, other than its rows.
#[derive(Clone)]
pub struct NodeContext {
    pub depth: usize,
    /// From the parent's, so that no order of growth changes a draw.
    pub random: Random,
    pub constraints: Constraints,
}

impl NodeContext {
    pub fn root(seed: u64) -> Self {
        Self { depth: 0, random: Random(seed), constraints: Constraints::default() }
    }

    /// The place of a child in a tree without constraints.
    #[inline]
    pub fn below(&self, branch: usize) -> Self {
        Self { depth: self.depth + 1, ..Self::root(self.random.fork(2 * branch as u64).0) }
    }

    #[inline]
    pub fn child(&self, branch: usize, candidate: &Candidate, params: &Params) -> Self {
        let middle = match candidate.division {
            Division::Cut { sides, .. } => sides.middle,
            _ => None,
        };
        Self {
            constraints: self.constraints.below(candidate.feature, branch, middle, params),
            ..self.below(branch)
        }
    }
}

/// The search at one node.
pub struct NodeSearch<'a, C: Criterion> {
    splitter: &'a Splitter<'a>,
    node: &'a NodeRows<C>,
    context: &'a NodeContext,
    /// About how much predictions vary, which sets the tie tolerance between them.
    deviation: f64,
    least: Size,
    histograms: HistogramRule,
    /// The node's weight × impurity, and the tie tolerance in it, both encoded.
    cost: f64,
    tolerance: f64,
    /// As `Criterion::dispersion`, which takes a pass over the rows that most nodes never need.
    dispersion: OnceLock<f64>,
}

impl Splitter<'_> {
    /// Whether nodes draw a few features each, rather than carry an index of every feature.
    pub fn draws_features(&self) -> bool {
        self.params.max_features < self.data.features.len()
    }

    /// Sorting pays less where fewer levels will inherit the order. Large nodes keep the plain rule, so
    /// that no node's histograms take more memory than the root's may.
    #[inline]
    pub fn histograms_at(&self, context: &NodeContext, n_rows: usize) -> HistogramRule {
        let factor = match if self.draws_features() { 1 } else { self.params.max_depth - context.depth } {
            ..=1 => 5,
            2 => 3,
            _ => 1,
        };
        self.histograms.eased(if n_rows * factor <= self.n_root_rows { factor } else { 1 })
    }

    /// A weight that stands for `count` rows, as C4.5 has it.
    pub fn weight_of_count(&self, count: f64) -> f64 {
        count / self.targets.units.real_weight(1.0)
    }

    #[inline]
    pub fn search<'a, C: Criterion>(
        &'a self,
        node: &'a NodeRows<C>,
        summary: &Summary,
        context: &'a NodeContext,
    ) -> NodeSearch<'a, C> {
        let (scales, stats) = (node.criterion.scales(), &summary.stats);
        let is_c45 = self.params.selection == Selection::C45;
        let tolerance =
            if is_c45 { COUNT_TOLERANCE * stats.weight } else { stats.tie_tolerance(self.targets.task) };
        let least = Size {
            rows: at_least((self.min_rows - COUNT_TOLERANCE) * C::Sample::ROW as f64),
            weight: at_least(self.min_weight * scales.weight * (1.0 - TIE_TOLERANCE)),
        };
        let deviation =
            summary.locations.iter().map(|location| location.deviation).reduce(f64::max).unwrap_or(1.0);
        let (cost, tolerance) = (stats.cost() * scales.cost, tolerance * scales.cost);
        let histograms = self.histograms_at(context, node.rows.len());
        let dispersion = OnceLock::new();
        NodeSearch {
            splitter: self,
            node,
            context,
            deviation,
            least,
            histograms,
            cost,
            tolerance,
            dispersion,
        }
    }

    /// A division of a feature's ranks as a split of its values. It has no surrogates yet.
    #[inline]
    fn split(&self, index: usize, division: &Division) -> Split {
        let params = self.params;
        let feature = &self.data.features[index];
        let level = |rank: u32| (rank != feature.missing_rank).then(|| feature.value_of_rank(rank) as u32);
        let (rule, scored_branch) = match division {
            Division::Cut { at, missing_branch, .. } => {
                let rule = match *at {
                    CutAt::End => Rule::Threshold { at: f64::INFINITY, margin: 0.0 },
                    CutAt::Between(ranks, _) if params.selection == Selection::C45 => {
                        threshold_at_value(feature, ranks)
                    }
                    CutAt::Between(ranks, drawn) => threshold_between(feature, ranks, drawn),
                };
                (rule, *missing_branch)
            }
            Division::Subset { sides, .. } => (
                Rule::Subset(sides.iter().filter_map(|&(rank, side)| Some((level(rank)?, side))).collect()),
                sides.last().filter(|last| last.0 == feature.missing_rank).map(|last| last.1.into()),
            ),
            Division::Multiway { ranks, .. } => (
                Rule::Multiway(ranks.iter().filter_map(|&rank| level(rank)).collect()),
                ranks.ends_with(&[feature.missing_rank]).then_some(ranks.len() as u32 - 1),
            ),
        };
        let missing = match (params.missing, scored_branch) {
            (_, Some(branch)) => Missing::Branch(branch),
            (MissingPolicy::Fractional, _) => Missing::Spread,
            (MissingPolicy::Separate, _) if matches!(rule, Rule::Multiway(_)) => Missing::Stop,
            _ => Missing::Branch(first_largest(division.weights()) as u32),
        };
        Split { feature: index as u32, rule, missing }
    }
}

/// The smallest integer that is not below `bound`.
fn at_least(bound: f64) -> i64 {
    let whole = bound as i64;
    whole.saturating_add(i64::from((whole as f64) < bound))
}

impl<C: Criterion> NodeSearch<'_, C> {
    /// The best split. `columns` holds the node's indexes, or nothing if it draws its features.
    /// With `workers`, groups of features are searched independently of each other.
    pub fn best(&self, columns: &mut [Column<C>], workers: Option<&Workers>) -> Result<Option<Candidate>> {
        if !self.splitter.draws_features() {
            return self.best_among(columns, workers);
        }
        let (n_features, constraints) = (self.splitter.data.features.len(), &self.context.constraints);
        let allowed =
            shuffled(n_features, self.context.random).filter(|&feature| constraints.allows(feature));
        let mut draws = allowed.map(Column::new);
        // The same share of the features that are allowed.
        let n_drawn = self.splitter.params.max_features;
        let n_drawn = constraints.allowed().map_or(n_drawn, |it| (n_drawn * it.len()).div_ceil(n_features));
        let mut drawn = Vec::from_iter(draws.by_ref().take(n_drawn));
        let mut best = self.best_among(&mut drawn, workers)?;
        // The draw goes on until some feature can split.
        while let Some(column) = best.is_none().then(|| draws.next()).flatten() {
            best = self.best_among(&mut [column], workers)?;
        }
        Ok(best)
    }

    fn best_among(&self, columns: &mut [Column<C>], workers: Option<&Workers>) -> Result<Option<Candidate>> {
        if columns.iter().all(|column| matches!(column.index, NodeIndex::Absent)) {
            let workers = workers.unwrap_or(&INLINE);
            workers.map(columns.chunks_mut(group_len(columns.len(), workers.n_threads())), |group| {
                count_together(group, &self.splitter.data.features, self.node, self.histograms);
                Ok(())
            })?;
        }
        let best = if self.splitter.params.selection == Selection::Gain {
            let floor = self.floor(columns, workers.unwrap_or(&INLINE))?;
            match self.best_above(floor, columns, workers)? {
                // The floor came from a decrease that was all rounding.
                None if floor.is_finite() => self.best_above(f64::NEG_INFINITY, columns, workers)?,
                best => best,
            }
        } else {
            let candidates = self.each_best(columns, workers.unwrap_or(&INLINE))?;
            self.best_by_ratio(candidates.into_iter().flatten().collect())
        };
        Ok(match best {
            Some(best) if !C::IS_BOOSTING && best.decrease <= self.tolerance => {
                self.evened(&best, columns).or(Some(best))
            }
            best => best,
        })
    }

    /// An even split in place of `best`, which gains nothing, and of the same feature.
    #[cold]
    fn evened(&self, best: &Candidate, columns: &mut [Column<C>]) -> Option<Candidate> {
        let is_peeled = !self.splitter.params.draws_splits && best.weights().len() == 2;
        (is_peeled && self.node.rows.len() > even::MAX_PEELED).then_some(())?;
        let column = columns.iter_mut().find(|column| column.feature == best.feature)?;
        let feature = &self.splitter.data.features[best.feature];
        let (decrease, division) = self.with_feature_search(column, |search| search.even_split(feature))?;
        (decrease >= -self.tolerance).then_some(Candidate { feature: best.feature, decrease, division })
    }

    fn best_above(
        &self,
        floor: f64,
        columns: &mut [Column<C>],
        workers: Option<&Workers>,
    ) -> Result<Option<Candidate>> {
        let Some(workers) = workers else { return Ok(self.best_in_turn(columns, floor)) };
        let group_len = columns.len().div_ceil(MAX_GROUPS).max(1);
        let candidates =
            workers.map(columns.chunks_mut(group_len), |group| Ok(self.best_in_turn(group, floor)))?;
        let better = |best: Candidate, next: Candidate| {
            if next.decrease > best.decrease + self.tolerance { next } else { best }
        };
        Ok(candidates.into_iter().flatten().reduce(better))
    }

    /// Each feature's own best split.
    pub fn each_best(&self, columns: &mut [Column<C>], workers: &Workers) -> Result<Vec<Option<Candidate>>> {
        workers.map(columns, |column| Ok(self.best_of(column, f64::NEG_INFINITY)))
    }

    /// Each feature has only to beat those before it, which quickly rules out most cuts.
    fn best_in_turn(&self, columns: &mut [Column<C>], mut best_so_far: f64) -> Option<Candidate> {
        let mut best = None;
        for column in columns {
            if let Some(candidate) = self.best_of(column, best_so_far) {
                best_so_far = candidate.decrease + self.tolerance;
                best = Some(candidate);
                // Nothing beats pure branches. The cost is 0 only if it underflowed.
                if best_so_far >= self.cost && self.cost > 0.0 && !C::IS_BOOSTING {
                    break;
                }
            }
        }
        best
    }

    /// The column's best split, if its decrease is above `best_so_far`.
    fn best_of(&self, column: &mut Column<C>, best_so_far: f64) -> Option<Candidate> {
        let Splitter { data, params, .. } = *self.splitter;
        let index = column.feature;
        let feature = &data.features[index];
        if let (true, NodeIndex::Buckets(bins)) = (C::HAS_BOUNDS, &column.index)
            && let Some(is_candidate) = self.candidate_buckets(bins, best_so_far)
        {
            let (decrease, division) = self.best_within(feature, bins, &is_candidate, best_so_far)?;
            return Some(Candidate { feature: index, decrease, division });
        }
        let random = || self.context.random.fork(2 * index as u64 + 1);
        let (decrease, division) =
            self.with_feature_search(column, |search| match (feature.is_categorical, params.draws_splits) {
                (false, false) => search.best_threshold(best_so_far),
                (false, true) => search.random_threshold(feature, random()).filter(|it| it.0 > best_so_far),
                (true, draws) => search.best_of_levels(feature, best_so_far, draws.then(random)),
            })?;
        Some(Candidate { feature: index, decrease, division })
    }

    /// `None` for a constant feature.
    #[inline(always)]
    fn with_feature_search<T>(
        &self,
        column: &mut Column<C>,
        search: impl FnOnce(&FeatureSearch<C>) -> Option<T>,
    ) -> Option<T> {
        let (params, index) = (self.splitter.params, column.feature);
        let mut scan = column.scan(&self.splitter.data.features[index], self.node, self.histograms)?;
        let known: Cells<C>;
        let scored = match scan.missing.take_if(|_| params.missing != MissingPolicy::Separate) {
            Some(missing) => {
                known = difference::<C>(&self.node.total, &missing);
                &known
            }
            None => &self.node.total,
        };
        search(&FeatureSearch {
            search: self,
            criterion: &self.node.criterion,
            direction: params.direction(index),
            scan,
            scored,
        })
    }
}

/// The search of one feature at one node.
struct FeatureSearch<'a, C: Criterion> {
    search: &'a NodeSearch<'a, C>,
    criterion: &'a C,
    /// As `Params::direction`.
    direction: i8,
    /// Has missing rows only if they are scored.
    scan: SortedValues<'a, C>,
    /// The statistic of the rows that are scored.
    scored: &'a [CellOf<C>],
}

impl Candidate {
    /// The weight scored in each branch, encoded.
    pub fn weights(&self) -> &[f64] {
        self.division.weights()
    }

    /// For a cut between two values, the ranks below it. The node has none between those two.
    pub fn n_first_ranks(&self) -> Option<u32> {
        match self.division {
            Division::Cut { at: CutAt::Between([low, _], _), .. } => Some(low + 1),
            _ => None,
        }
    }

    pub fn split(&self, splitter: &Splitter) -> Split {
        splitter.split(self.feature, &self.division)
    }
}

impl Division {
    fn weights(&self) -> &[f64] {
        match self {
            Self::Cut { sides, .. } => &sides.weights,
            Self::Subset { weights, .. } => weights,
            Self::Multiway { weights, .. } => weights,
        }
    }
}

fn difference<C: Criterion>(whole: &[CellOf<C>], part: &[CellOf<C>]) -> Cells<C> {
    let mut rest = Cells::<C>::from_slice(whole);
    subtract(&mut rest, part);
    rest
}

/// The branch weights of a binary split, if both branches are large enough.
#[inline]
fn admitted(first: Size, total: Size, least: Size) -> Option<[f64; 2]> {
    let second = total - first;
    (first.covers(least) && second.covers(least)).then_some([first.weight as f64, second.weight as f64])
}

fn threshold_between(feature: &Feature, ranks: [u32; 2], drawn: Option<f64>) -> Rule {
    let [low, high] = feature.neighbours(ranks);
    let at = drawn.unwrap_or_else(|| midpoint(low, high));
    let margin = if at.is_finite() { ((at - low).min(high - at) as f32).next_down().max(0.0) } else { 0.0 };
    Rule::Threshold { at, margin }
}

/// C4.5 cuts at a value of the training column.
fn threshold_at_value(feature: &Feature, ranks: [u32; 2]) -> Rule {
    let [low, high] = feature.neighbours(ranks);
    Rule::Threshold { at: feature.value_of_rank(feature.n_ranks_up_to(midpoint(low, high)) - 1), margin: 0.0 }
}

/// `0..len` in random order, drawn as it is read.
fn shuffled(len: usize, mut random: Random) -> impl Iterator<Item = usize> {
    let mut order = Vec::from_iter(0..len as u32);
    (0..len).map(move |at| {
        order.swap(at, at + random.below(len - at));
        order[at] as usize
    })
}
