//! The only place that chooses a kernel. A kernel may decline a node, and the scalar scan then takes it.
//! Every choice gives the same tree, so only speed is at stake.
//!
//! There are three choices: how a subtree grows (`Growth`), how a node's rows are indexed by one feature
//! (`IndexKind`), and what scans that index for the best threshold (`Scan`).

#[cfg(test)]
mod tests;

use super::FeatureSearch;
use super::threshold::all_pairs;
use crate::data::targets::Targets;
use crate::data::{Dataset, Feature, N_BUCKETS};
use crate::impurity::{Criterion, Sample, Size};
use crate::params::{Impurity, Interactions, MissingPolicy, Params, Selection};

/// The sizes at which one kernel becomes faster than another. docs/architecture.md has the gains.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// A histogram is used while it has at most this many cells for each row of the node. There it costs
    /// about what scanning and partitioning sorted rows does.
    pub max_cells_per_row: usize,
    /// However narrow a bin is, scanning it costs about as much as this many cells.
    pub min_bin_width: usize,
    /// Sorting pays less if few descendants will inherit the order. A node one or two splits from `max_depth`
    /// counts as this many times as large.
    pub shallow_factors: [usize; 2],
    /// From this many rows, scanning 256 buckets twice is cheaper than sorting.
    pub min_bucketed_rows: usize,
    /// Comparing all pairs of rows is quadratic, and beats sorting up to here.
    pub max_all_pairs_rows: usize,
    pub uses_simd_scan: bool,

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
        shallow_factors: [5, 3],
        min_bucketed_rows: 4096,
        max_all_pairs_rows: all_pairs::MAX_ROWS,
        uses_simd_scan: true,
        min_compact_rows: 256,
        min_thinning: 8,
        min_uncached_values: 1 << 17,
        min_compact_depth: 6,
        max_features_per_draw: 5,
        min_shared_values: 1 << 16,
        min_shared_part: 16,
        min_handed_values: 1 << 12,
    };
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
    /// For Gini among this many classes.
    Simd(usize),
}

/// The choices for one tree.
#[derive(Clone, Copy)]
pub struct Strategy<'a> {
    tuning: &'a Tuning,
    allows_all_pairs: bool,
    allows_buckets: bool,
    allows_simd_scan: bool,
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
            min_samples_leaf,
            min_weight_fraction_leaf,
            min_weight_leaf,
            max_features,
            max_leaf_nodes,
            min_impurity_decrease,
            min_gain,
            requires_gain,
            // These bear only on categorical features, which no threshold kernel is given.
            is_multiway: _,
            regularizes_levels: _,
            // These reach every kernel through `Grower::may_split` and `NodeContext`.
            min_samples_split: _,
            seed: _,
        } = params;

        // Surrogates need every feature's values in order, and a gain ratio needs every feature's best cut.
        let needs_only_best_cut = selection == Selection::Gain
            && !random_splitter
            && !matches!(missing, MissingPolicy::Surrogate(1..));
        let takes_any_cut = min_samples_leaf.of(n_root_rows) <= 1.0
            && [min_weight_fraction_leaf, min_weight_leaf, min_impurity_decrease, min_gain] == [0.0; 4]
            && !requires_gain
            && monotonic.is_empty()
            && *interactions == Interactions::Any;
        // The Gini impurity of two classes is twice the variance of their codes.
        let is_variance = targets.is_some_and(|Targets { impurity, task, .. }| {
            matches!(impurity, Impurity::Gini | Impurity::SquaredError)
                && task.n_classes <= 2
                && task.n_targets <= all_pairs::MAX_TARGETS
        });
        let (is_depth_first, n_features) = (max_leaf_nodes == usize::MAX, data.features.len());
        Self {
            tuning,
            allows_all_pairs: needs_only_best_cut
                && takes_any_cut
                && is_variance
                && is_depth_first
                && data.features.iter().all(is_plain_numeric),
            allows_buckets: needs_only_best_cut,
            allows_simd_scan: tuning.uses_simd_scan,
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
    pub fn growth(&self, depth: usize, n_rows: usize, n_table_rows: usize) -> Growth {
        let tuning = self.tuning;
        if self.allows_compact_rows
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
        self.allows_all_pairs && n_rows <= self.tuning.max_all_pairs_rows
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
        let n_depths_left = if self.draws_features() { 1 } else { self.max_depth - depth };
        let factor = self.tuning.shallow_factors.get(n_depths_left.saturating_sub(1)).copied();
        // Not for large nodes, so that no node's histograms take more memory than the root's may.
        let factor = factor.filter(|factor| n_rows * factor <= self.n_root_rows).unwrap_or(1);
        NodeStrategy {
            tree: self,
            max_cells: self.tuning.max_cells_per_row.saturating_mul(n_rows * factor),
            may_have_buckets: self.allows_buckets && n_rows >= self.tuning.min_bucketed_rows / factor,
        }
    }
}

impl NodeStrategy<'_> {
    /// The index to build for feature `number`. Rows that are sorted once stay so in every descendant.
    #[inline]
    pub fn index<C: Criterion>(&self, criterion: &C, number: usize, feature: &Feature) -> IndexKind {
        let n_cells = feature.n_ranks() * criterion.width().max(self.tree.tuning.min_bin_width);
        if n_cells <= self.max_cells && feature.zero_rank().is_none() {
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

    /// The SIMD scan needs dense class counts, and checks no minimum size, constraint or missing value.
    #[inline(always)]
    pub(super) fn scan<C: Criterion>(&self, search: &FeatureSearch<C>, least: Size) -> Scan {
        match search.criterion.simd_gini_classes(search.scored) {
            Some(n_classes)
                if self.tree.allows_simd_scan
                    && Size { rows: C::Sample::ROW, weight: 1 }.covers(least)
                    && search.direction == 0
                    && search.values.missing.is_none()
                    && !search.values.is_sparse() =>
            {
                Scan::Simd(n_classes)
            }
            _ => Scan::Scalar,
        }
    }
}

fn is_plain_numeric(feature: &Feature) -> bool {
    !feature.is_categorical && !feature.has_missing && feature.zero_rank().is_none()
}
