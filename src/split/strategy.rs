//! The only place that chooses a kernel. A kernel may decline a node, and the scalar scan then takes it.
//! Every choice gives the same tree, so only speed is at stake.
//!
//! There are three choices: how a subtree grows (`Growth`), how a node's rows are indexed by one feature
//! (`IndexKind`), and what scans that index for the best threshold (`Scan`). A node whose rows are on other
//! machines has only the last choice: it comes with every histogram, and has no rows to build an index from.

#[cfg(test)]
mod tests;

use super::threshold::{all_pairs, simd_scan};
use super::values::Known;
use super::{FeatureSearch, NodeContext};
use crate::data::targets::Targets;
use crate::data::{Dataset, Feature, N_BUCKETS};
use crate::histogram::Counting;
use crate::impurity::{Criterion, Quadratic, Sample};
use crate::params::{Impurity, Interactions, MissingPolicy, Params, Selection};

/// The sizes at which one kernel becomes faster than another. docs/architecture.md has the gains.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// A histogram is used while it has at most this many cells for each row of the node. There it costs
    /// about what scanning and partitioning sorted rows does.
    pub max_cells_per_row: usize,
    /// However narrow a bin is, scanning it costs about as much as this many cells.
    pub min_bin_width: usize,
    /// Up to 256 bins cost this many times less if they are levels, which are counted after sorting anyway, or
    /// boosting's, whose trees are too shallow to repay a sort,
    pub small_histogram_factor: usize,
    /// and this many times less if they hold counts of classes, which the SIMD scan takes faster than rows.
    pub class_histogram_factor: usize,
    /// Sorting pays less if few descendants will inherit the order. A node one or two splits from `max_depth`
    /// counts as this many times as large.
    pub shallow_factors: [usize; 2],
    /// From this many rows, scanning 256 buckets twice is cheaper than sorting.
    pub min_bucketed_rows: usize,
    /// Comparing all pairs of rows is quadratic, and beats sorting up to here.
    pub max_all_pairs_rows: usize,
    /// The same with more than two classes, where the other kernels cost more for each node.
    pub max_all_pairs_class_rows: usize,
    /// The SIMD scan costs about as much to set up as the scalar scan spends on this many bins or rows,
    pub min_simd_steps: usize,
    /// or on this many with more than two classes.
    pub min_simd_class_steps: usize,
    /// In more sorted rows than this, the scalar scan of one sum is faster, since it skips most blocks.
    pub max_simd_rows: usize,
    /// From this many levels, estimating every subset in SIMD beats scoring each exactly.
    pub min_estimated_levels: usize,
    /// Histograms of counts or of one sum are counted a few in a pass from this many rows,
    pub min_rows_counted_together: usize,
    /// and those of gradients in packed tables from this many.
    pub min_packed_rows: usize,

    /// A subtree's rows are copied (`Growth::CompactRows`) if there are at least this many,
    pub min_compact_rows: usize,
    /// and at most one in this many of the table's,
    pub min_thinning: usize,
    /// and the table has too many values to be in the cache already,
    pub min_uncached_values: usize,
    /// and `max_depth` is at least this far below, since the copy costs about as much as one split,
    pub min_compact_depth: usize,
    /// and nodes draw at least one in this many features, or they would read less than the copy does.
    pub max_features_per_draw: usize,

    /// Threads share a node's features if it has this many values (rows × features) and at least 1 /
    /// `min_shared_part` of all rows. Below that, each thread takes whole subtrees.
    pub min_shared_values: usize,
    pub min_shared_part: usize,
    /// A subtree of fewer values is not worth waking another thread for.
    pub min_handed_values: usize,
}

impl Tuning {
    pub const FASTEST: Self = Self {
        max_cells_per_row: 2,
        min_bin_width: 4,
        small_histogram_factor: 16,
        class_histogram_factor: 3,
        shallow_factors: [5, 3],
        min_bucketed_rows: 4096,
        max_all_pairs_rows: 40,
        max_all_pairs_class_rows: 64,
        min_simd_steps: 16,
        min_simd_class_steps: 4,
        max_simd_rows: 1024,
        min_estimated_levels: 4,
        min_rows_counted_together: 0,
        min_packed_rows: 128,
        min_compact_rows: 256,
        min_thinning: 8,
        min_uncached_values: 1 << 17,
        min_compact_depth: 6,
        max_features_per_draw: 5,
        min_shared_values: 1 << 16,
        min_shared_part: 16,
        min_handed_values: 1 << 12,
    };

    #[inline]
    pub fn counting<C: Criterion>(&self, n_rows: usize) -> Counting {
        if C::Sample::IS_GRADIENT_PAIR && n_rows >= self.min_packed_rows {
            Counting::Packed
        } else if (C::IS_NARROW || C::Sample::IS_COUNTED) && n_rows >= self.min_rows_counted_together {
            Counting::Together
        } else {
            Counting::Apart
        }
    }
}

/// How the subtree below a node grows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Growth {
    /// Node by node, each handing its rows and indexes to its children.
    General,
    /// The same, on a compact copy of the subtree's rows.
    CompactRows,
    /// All at once, by the all-pairs kernel.
    SmallSubtree,
}

/// The variants of `NodeIndex` that can be built.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IndexKind {
    Histogram,
    Buckets,
    Sorted,
}

#[derive(Clone, Copy)]
pub enum Scan {
    /// Handles every option.
    Scalar,
    Simd(Quadratic),
}

/// The choices for one tree.
#[derive(Clone, Copy)]
pub struct Strategy<'a> {
    tuning: &'a Tuning,
    /// 0 if the options rule the kernel out.
    max_all_pairs_rows: usize,
    allows_buckets: bool,
    allows_compact_rows: bool,
    monotonic: &'a [i8],
    max_depth: usize,
    n_features: usize,
    /// The number of features that each node searches.
    n_searched: usize,
    n_root_rows: usize,
}

/// The choices for one node.
#[derive(Clone, Copy)]
pub struct NodeStrategy<'a> {
    tree: &'a Strategy<'a>,
    n_rows: usize,
    max_cells: usize,
    /// Whether the options allow buckets and the node is large enough for them.
    pub may_have_buckets: bool,
}

impl<'a> Strategy<'a> {
    /// `targets` is `None` in boosting.
    pub fn new(
        tuning: &'a Tuning,
        params: &'a Params,
        data: &Dataset,
        targets: Option<&Targets>,
        n_root_rows: usize,
    ) -> Self {
        // No `..`, so that a new option does not compile until it is handled here. Unless it acts only in
        // `Grower::may_split` or on the least `Size` of a branch, each `allows_` flag must take it into account.
        let &Params {
            selection,
            random_splitter,
            ref monotonic,
            ref interactions,
            missing,
            max_depth,
            min_weight_fraction_leaf,
            min_weight_leaf,
            max_features,
            max_leaf_nodes,
            min_impurity_decrease,
            min_gain,
            requires_gain,
            is_multiway,
            regularizes_levels,
            // Every kernel takes this from the `Splitter`.
            min_samples_leaf: _,
            // These reach every kernel through `Grower::may_split` and `NodeContext`.
            min_samples_split: _,
            forced: _,
            seed: _,
        } = params;

        // Surrogates need every feature's values in order, and a gain ratio needs every feature's best cut.
        let needs_only_best_cut = selection == Selection::Gain
            && !random_splitter
            && !matches!(missing, MissingPolicy::Surrogate(1..));
        let takes_any_cut = [min_weight_fraction_leaf, min_weight_leaf, min_impurity_decrease, min_gain]
            == [0.0; 4]
            && !requires_gain
            && monotonic.is_empty()
            && *interactions == Interactions::Any;
        // The Gini impurity is the variance of each class's indicator, added up.
        let is_variance = targets.is_some_and(|Targets { impurity, task, .. }| {
            matches!(impurity, Impurity::Gini | Impurity::SquaredError)
                && (task.n_classes <= 2 || task.n_targets == 1)
                && task.n_targets <= all_pairs::MAX_TARGETS
        });
        let suits_all_pairs = |feature: &Feature| {
            feature.zero_rank().is_none()
                && (!feature.has_missing || missing == MissingPolicy::Separate)
                && !(feature.is_categorical && (is_multiway || regularizes_levels))
        };
        let (is_depth_first, n_features) = (max_leaf_nodes == usize::MAX, data.features.len());
        let allows_all_pairs = needs_only_best_cut
            && takes_any_cut
            && is_variance
            && is_depth_first
            && data.features.iter().all(suits_all_pairs);
        Self {
            tuning,
            max_all_pairs_rows: match targets.filter(|_| allows_all_pairs).map(|it| it.task.n_classes) {
                Some(..=2) => tuning.max_all_pairs_rows,
                Some(_) => tuning.max_all_pairs_class_rows,
                None => 0,
            },
            allows_buckets: needs_only_best_cut,
            allows_compact_rows: targets.is_some()
                && n_features / tuning.max_features_per_draw <= max_features
                && data.features.iter().all(|feature| feature.zero_rank().is_none()),
            monotonic,
            max_depth,
            n_features,
            n_searched: n_features.min(max_features),
            n_root_rows,
        }
    }

    /// For a node that may split. `n_table_rows` is the size of its table, which may be a compact copy.
    #[inline]
    pub fn growth(&self, context: &NodeContext, n_rows: usize, n_table_rows: usize) -> Growth {
        let (tuning, depth) = (self.tuning, context.depth);
        if context.forced.is_some() {
            Growth::General
        } else if self.allows_compact_rows
            && n_rows >= tuning.min_compact_rows
            && n_rows <= n_table_rows / tuning.min_thinning
            && n_table_rows * self.n_features >= tuning.min_uncached_values
            && self.max_depth - depth >= tuning.min_compact_depth
        {
            Growth::CompactRows
        } else if self.is_small_subtree(n_rows) {
            Growth::SmallSubtree
        } else {
            Growth::General
        }
    }

    /// Such a node needs no index.
    #[inline]
    pub fn is_small_subtree(&self, n_rows: usize) -> bool {
        n_rows <= self.max_all_pairs_rows
    }

    /// Whether each node draws `max_features` features, rather than inherit an index of every feature.
    pub fn draws_features(&self) -> bool {
        self.n_searched < self.n_features
    }

    /// Whether threads share a node's features. It ignores the thread count, which must not affect ties.
    pub fn shares_features(&self, n_rows: usize) -> bool {
        n_rows * self.n_searched >= self.tuning.min_shared_values
            && n_rows >= self.n_root_rows / self.tuning.min_shared_part
    }

    pub fn is_worth_a_thread(&self, n_rows: usize) -> bool {
        n_rows * self.n_searched >= self.tuning.min_handed_values
    }

    #[inline]
    pub fn at_node(&'a self, depth: usize, n_rows: usize) -> NodeStrategy<'a> {
        let n_depths_left = if self.draws_features() { 1 } else { self.max_depth.saturating_sub(depth) };
        let factor = self.tuning.shallow_factors.get(n_depths_left.saturating_sub(1)).copied();
        // Not for large nodes, so that no node's histograms take more memory than the root's may.
        let factor = factor.filter(|factor| n_rows * factor <= self.n_root_rows).unwrap_or(1);
        NodeStrategy {
            tree: self,
            n_rows,
            max_cells: self.tuning.max_cells_per_row.saturating_mul(n_rows * factor),
            may_have_buckets: self.allows_buckets && n_rows >= self.tuning.min_bucketed_rows / factor,
        }
    }
}

impl NodeStrategy<'_> {
    /// The index to build for feature `number`. Rows that are sorted once stay so in every descendant.
    #[inline]
    pub fn index<C: Criterion>(&self, criterion: &C, number: usize, feature: &Feature) -> IndexKind {
        let tuning = self.tree.tuning;
        let n_cells = feature.n_ranks() * criterion.width().max(tuning.min_bin_width);
        let factor = match criterion.quadratic() {
            _ if feature.n_ranks() > 256 => 1,
            _ if feature.is_categorical || C::Sample::IS_GRADIENT_PAIR => tuning.small_histogram_factor,
            Some(Quadratic::Classes(_)) if C::Sample::IS_COUNTED => tuning.class_histogram_factor,
            _ => 1,
        };
        if n_cells <= self.max_cells.saturating_mul(factor) && feature.zero_rank().is_none() {
            IndexKind::Histogram
        } else if C::CAN_USE_BUCKETS
            && self.may_have_buckets
            && feature.n_ranks() > N_BUCKETS
            && is_plain_numeric(feature)
            && self.tree.monotonic.get(number).is_none_or(|&direction| direction == 0)
        {
            IndexKind::Buckets
        } else {
            IndexKind::Sorted
        }
    }

    #[inline]
    pub fn counting<C: Criterion>(&self, _: &C) -> Counting {
        self.tree.tuning.counting::<C>(self.n_rows)
    }

    /// The SIMD scan needs a dense feature and sums that it can convert exactly, and checks no constraint.
    #[inline(always)]
    pub(super) fn scan<C: Criterion>(&self, search: &FeatureSearch<C>) -> Scan {
        let Some(form) = search.criterion.quadratic().filter(|_| search.direction == 0) else {
            return Scan::Scalar;
        };
        let (tuning, n_steps) = (self.tree.tuning, search.values.n_steps());
        let size = || search.criterion.size(search.scored);
        let is_faster = match form {
            Quadratic::LabelSum { .. } => {
                n_steps >= tuning.min_simd_steps
                    && (n_steps <= tuning.max_simd_rows || matches!(search.values.known, Known::Histogram(_)))
            }
            Quadratic::Newton(_) => {
                n_steps >= tuning.min_simd_steps && size().rows <= simd_scan::MAX_GRADIENT_ROWS
            }
            Quadratic::Classes(_) => {
                C::Sample::IS_COUNTED
                    && n_steps >= tuning.min_simd_class_steps
                    && size().weight <= simd_scan::MAX_COUNT
            }
        };
        if is_faster { Scan::Simd(form) } else { Scan::Scalar }
    }

    /// The form by which to estimate every subset of `n_levels`, if that is faster than scoring each exactly.
    #[inline(always)]
    pub(super) fn subset_estimates<C: Criterion>(&self, criterion: &C, n_levels: usize) -> Option<Quadratic> {
        let is_exact = |form: &Quadratic| !matches!(form, Quadratic::Newton(_));
        criterion
            .quadratic()
            .filter(|form| is_exact(form) && n_levels >= self.tree.tuning.min_estimated_levels)
    }
}

fn is_plain_numeric(feature: &Feature) -> bool {
    !feature.is_categorical && !feature.has_missing && feature.zero_rank().is_none()
}
