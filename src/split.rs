//! Finding a node's best split: each feature's best, and the choice among them. Start at `NodeSearch::best`.

mod candidate;
mod categorical;
pub mod constraints;
mod even;
mod forced;
mod gain_ratio;
pub mod strategy;
mod surrogate;
mod threshold;
mod values;

use std::sync::OnceLock;

use smallvec::SmallVec;

pub use candidate::{ByRank, Candidate, Division};
use candidate::{CutAt, Sides, threshold_between};
use constraints::Constraints;
use strategy::{IndexKind, NodeStrategy, Strategy};
pub use threshold::all_pairs::{AllPairs, RowSet};
use values::SortedValues;

use crate::data::Dataset;
use crate::data::targets::Summary;
use crate::error::Result;
use crate::histogram::{count_histograms, group_len};
use crate::impurity::{CellOf, Cells, Criterion, Sample, Size, subtract};
use crate::model::tree::{Task, Units};
use crate::node_index::{Column, NodeIndex, NodeRows};
use crate::params::{COUNT_TOLERANCE, MissingPolicy, Params, Selection};
use crate::util::numeric::{Random, TIE_TOLERANCE};
use crate::util::parallel::{INLINE, Workers};

/// Threads share a node's features in at most this many groups, however many threads there are.
const MAX_GROUPS: usize = 32;

/// What the search at every node of one tree shares.
#[derive(Clone, Copy)]
pub struct Splitter<'a> {
    pub data: &'a Dataset,
    pub task: Task,
    pub units: Units,
    pub params: &'a Params,
    pub workers: &'a Workers,
    pub strategy: Strategy<'a>,
    /// The fewest rows and the least weight that a branch may have.
    pub min_rows: f64,
    pub min_weight: f64,
    pub root_weight: f64,
    /// The number of classes that have any weight at the root.
    pub n_classes: usize,
}

/// What a node inherits, other than its rows.
#[derive(Clone)]
pub struct NodeContext {
    pub depth: usize,
    /// Forked from the parent's, so that random draws do not depend on the order of growth.
    pub random: Random,
    pub constraints: Constraints,
    /// The position of the node's own split in `Params::forced`.
    pub forced: Option<usize>,
}

impl NodeContext {
    pub fn root(seed: u64) -> Self {
        Self { depth: 0, random: Random(seed), constraints: Constraints::default(), forced: None }
    }

    /// The context of a child, in a tree without constraints.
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
        self.through(candidate.feature, branch, middle, params)
    }

    /// The same, with the arguments of `Constraints::below`.
    #[inline]
    pub fn through(&self, feature: usize, branch: usize, middle: Option<f64>, params: &Params) -> Self {
        Self {
            constraints: self.constraints.below(feature, branch, middle, params),
            forced: self.forced.and_then(|number| *params.forced[number].children.get(branch)?),
            ..self.below(branch)
        }
    }
}

/// The search at one node.
pub struct NodeSearch<'a, C: Criterion> {
    splitter: &'a Splitter<'a>,
    node: &'a NodeRows<C>,
    context: &'a NodeContext,
    /// The spread of the node's labels, which scales the tie tolerance between predictions.
    deviation: f64,
    /// The smallest size that a branch may have, encoded.
    least: Size,
    /// As `Params::random_splitter`.
    draws_cuts: bool,
    strategy: NodeStrategy<'a>,
    /// The impurity decrease of a split into pure branches, and the tie tolerance, both encoded.
    max_decrease: f64,
    tolerance: f64,
    /// Caches `Criterion::dispersion`, which takes a pass over the rows that most nodes never need.
    dispersion: OnceLock<f64>,
}

impl Splitter<'_> {
    /// The weight of `count` rows of weight 1, in the tree's units. C4.5 treats weights as row counts.
    pub fn weight_of_count(&self, count: f64) -> f64 {
        count / self.units.real_weight(1.0)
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
        let tolerance = if is_c45 { COUNT_TOLERANCE * stats.weight } else { stats.tie_tolerance(self.task) };
        let least = Size {
            rows: at_least((self.min_rows - COUNT_TOLERANCE) * C::Sample::ROW as f64),
            weight: at_least(self.min_weight * scales.weight * (1.0 - TIE_TOLERANCE)),
        };
        let deviation =
            summary.locations.iter().map(|location| location.deviation).reduce(f64::max).unwrap_or(1.0);
        NodeSearch {
            splitter: self,
            node,
            context,
            deviation,
            least,
            draws_cuts: self.params.random_splitter,
            strategy: self.strategy.at_node(context.depth, node.rows.len()),
            max_decrease: node.criterion.max_decrease(stats),
            tolerance: tolerance * scales.cost,
            dispersion: OnceLock::new(),
        }
    }
}

/// The smallest integer that is not below `bound`.
fn at_least(bound: f64) -> i64 {
    let whole = bound as i64;
    whole.saturating_add(i64::from((whole as f64) < bound))
}

impl<C: Criterion> NodeSearch<'_, C> {
    /// The best split. `columns` holds the node's indexes, and is empty if `max_features` applies.
    /// With `workers`, groups of features are searched independently of each other.
    pub fn best(&self, columns: &mut [Column<C>], workers: Option<&Workers>) -> Result<Option<Candidate>> {
        if !self.splitter.strategy.draws_features() {
            return self.best_among(columns, workers);
        }
        let (n_features, constraints) = (self.splitter.data.features.len(), &self.context.constraints);
        let allowed =
            shuffled(n_features, self.context.random).filter(|&feature| constraints.allows(feature));
        let mut draws = allowed.map(Column::new);
        // Under interaction constraints, draw the same fraction of the allowed features.
        let n_drawn = self.splitter.params.max_features;
        let n_drawn = constraints.allowed().map_or(n_drawn, |it| (n_drawn * it.len()).div_ceil(n_features));
        let mut drawn = SmallVec::<[_; 8]>::from_iter(draws.by_ref().take(n_drawn));
        let mut best = self.best_among(&mut drawn, workers)?;
        // As in scikit-learn, drawing goes on past `max_features` until some feature can split.
        while let Some(column) = best.is_none().then(|| draws.next()).flatten() {
            best = self.best_among(&mut [column], workers)?;
        }
        Ok(best)
    }

    fn best_among(&self, columns: &mut [Column<C>], workers: Option<&Workers>) -> Result<Option<Candidate>> {
        if columns.iter().all(Column::is_absent) {
            let (features, workers) = (&self.splitter.data.features, workers.unwrap_or(&INLINE));
            workers.map(columns.chunks_mut(group_len(columns.len(), workers.n_threads())), |group| {
                let wanted =
                    group.iter_mut().filter(|it| self.index_kind(it.feature) == IndexKind::Histogram);
                count_histograms(wanted, features, self.node, self.strategy.counting(&self.node.criterion));
                Ok(())
            })?;
        }
        let best = if self.splitter.params.selection == Selection::Gain {
            let lower_bound = self.lower_bound(columns, workers.unwrap_or(&INLINE))?;
            match self.best_above(lower_bound, columns, workers)? {
                // No admissible split reached the bound, as when it was all rounding. Search without it.
                None if lower_bound.is_finite() => self.best_above(f64::NEG_INFINITY, columns, workers)?,
                best => best,
            }
        } else {
            let candidates = self.each_best(columns, workers.unwrap_or(&INLINE))?;
            self.best_by_ratio(candidates.into_iter().flatten().collect())
        };
        Ok(best.map(|best| self.evened(best, columns)))
    }

    /// The search that the all-pairs kernel falls back on. See `GeneralSearch`.
    pub fn best_above_share(&self, features: &[usize], share: f64) -> Option<Candidate> {
        let mut columns = SmallVec::<[_; 1]>::from_iter(features.iter().copied().map(Column::new));
        let best_so_far = if share < 0.0 { f64::NEG_INFINITY } else { share * self.max_decrease };
        let best = self.best_in_turn(&mut columns, best_so_far)?;
        Some(Candidate { decrease: best.decrease / self.max_decrease, ..self.evened(best, &mut columns) })
    }

    #[inline]
    fn evened(&self, best: Candidate, columns: &mut [Column<C>]) -> Candidate {
        match !self.splitter.params.requires_gain && best.decrease <= self.tolerance {
            true => self.even_alternative(&best, columns).unwrap_or(best),
            false => best,
        }
    }

    /// A balanced split on the same feature, to replace a `best` that decreases no impurity.
    #[cold]
    fn even_alternative(&self, best: &Candidate, columns: &mut [Column<C>]) -> Option<Candidate> {
        let is_peeled = !self.draws_cuts && best.weights().len() == 2;
        (is_peeled && (self.node.counted.is_some() || self.node.rows.len() > even::MAX_PEELED))
            .then_some(())?;
        let column = columns.iter_mut().find(|column| column.feature == best.feature)?;
        let feature = &self.splitter.data.features[best.feature];
        let (decrease, division) = self.with_feature_search(column, |search| search.even_split(feature))?;
        (decrease >= -self.tolerance).then_some(Candidate { feature: best.feature, decrease, division })
    }

    fn best_above(
        &self,
        lower_bound: f64,
        columns: &mut [Column<C>],
        workers: Option<&Workers>,
    ) -> Result<Option<Candidate>> {
        let Some(workers) = workers else { return Ok(self.best_in_turn(columns, lower_bound)) };
        let group_len = columns.len().div_ceil(MAX_GROUPS).max(1);
        let candidates =
            workers.map(columns.chunks_mut(group_len), |group| Ok(self.best_in_turn(group, lower_bound)))?;
        let better = |best: Candidate, next: Candidate| {
            if next.decrease > best.decrease + self.tolerance { next } else { best }
        };
        Ok(candidates.into_iter().flatten().reduce(better))
    }

    /// Each feature's own best split.
    pub fn each_best(&self, columns: &mut [Column<C>], workers: &Workers) -> Result<Vec<Option<Candidate>>> {
        workers.map(columns, |column| Ok(self.best_of(column, f64::NEG_INFINITY)))
    }

    /// Searches the features one by one. Each must beat the best so far, which rules out most cuts early.
    /// Categorical ones come last, when a bound can often rule out their whole search.
    fn best_in_turn(&self, columns: &mut [Column<C>], lower_bound: f64) -> Option<Candidate> {
        let (features, mut best) = (&self.splitter.data.features, None::<(usize, Candidate)>);
        // No split beats pure branches. `max_decrease` is 0 only if it underflowed.
        let most = if self.max_decrease > 0.0 { self.max_decrease } else { f64::INFINITY };
        for are_categorical in [false, true] {
            for (at, column) in columns.iter_mut().enumerate() {
                if features[column.feature].is_categorical != are_categorical {
                    continue;
                }
                // The earlier column wins a tie.
                let best_so_far = match &best {
                    Some((other, best)) if at < *other => {
                        (best.decrease.min(most) - self.tolerance).next_down()
                    }
                    Some((_, best)) => best.decrease + self.tolerance,
                    None => lower_bound,
                };
                if best.is_some() && best_so_far >= most {
                    break;
                }
                if let Some(candidate) = self.best_of(column, best_so_far) {
                    best = Some((at, candidate));
                }
            }
        }
        best.map(|(_, best)| best)
    }

    /// The column's best split, if its decrease is above `best_so_far`.
    fn best_of(&self, column: &mut Column<C>, best_so_far: f64) -> Option<Candidate> {
        let (number, feature) = (column.feature, &self.splitter.data.features[column.feature]);
        if let (true, NodeIndex::Buckets(bins)) = (C::CAN_USE_BUCKETS, &column.index)
            && let Some(is_candidate) = self.candidate_buckets(bins, best_so_far)
        {
            let (decrease, division) = self.best_within(feature, bins, &is_candidate, best_so_far)?;
            return Some(Candidate { feature: number, decrease, division });
        }
        let random = || self.context.random.fork(2 * number as u64 + 1);
        let (decrease, division) =
            self.with_feature_search(column, |search| match (feature.is_categorical, self.draws_cuts) {
                (false, false) => search.best_threshold(best_so_far),
                (false, true) => search.random_threshold(feature, random()).filter(|it| it.0 > best_so_far),
                (true, draws) => search.best_of_levels(feature, best_so_far, draws.then(random)),
            })?;
        Some(Candidate { feature: number, decrease, division })
    }

    #[inline]
    fn index_kind(&self, number: usize) -> IndexKind {
        self.strategy.index(&self.node.criterion, number, &self.splitter.data.features[number])
    }

    /// Builds the column's index if need be, and gives it to `search`. `None` for a constant feature.
    #[inline(always)]
    fn with_feature_search<T>(
        &self,
        column: &mut Column<C>,
        search: impl FnOnce(&FeatureSearch<C>) -> Option<T>,
    ) -> Option<T> {
        let (params, number) = (self.splitter.params, column.feature);
        let feature = &self.splitter.data.features[number];
        let mut values = SortedValues::of_column(column, feature, self.node, || self.index_kind(number))?;
        let known: Cells<C>;
        let scored = match values.missing.take_if(|_| params.missing != MissingPolicy::Separate) {
            Some(missing) => {
                known = difference::<C>(&self.node.total, &missing);
                &known
            }
            None => &self.node.total,
        };
        search(&FeatureSearch {
            node_search: self,
            criterion: &self.node.criterion,
            direction: params.direction(number),
            values,
            scored,
        })
    }
}

/// The search of one feature at one node.
struct FeatureSearch<'a, C: Criterion> {
    node_search: &'a NodeSearch<'a, C>,
    criterion: &'a C,
    /// As `Params::direction`.
    direction: i8,
    /// Includes the rows with a missing value only under `MissingPolicy::Separate`.
    values: SortedValues<'a, C>,
    /// The statistic of all the rows in `values`.
    scored: &'a [CellOf<C>],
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

/// `0..len` in random order, by a lazy Fisher-Yates shuffle.
fn shuffled(len: usize, mut random: Random) -> impl Iterator<Item = usize> {
    let mut order = match len {
        ..=64 => SmallVec::<[u32; 64]>::from_buf_and_len(std::array::from_fn(|at| at as u32), len),
        _ => SmallVec::from_vec(Vec::from_iter(0..len as u32)),
    };
    (0..len).map(move |at| {
        order.swap(at, at + random.below(len - at));
        order[at] as usize
    })
}
