//! The limit on the size of one tree.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::Grower;
use crate::data::rows::Rows;
use crate::error::{Result, require};
use crate::impurity::{Criterion, Response};
use crate::params::{MissingPolicy, Selection};
use crate::split::Splitter;

/// Every node keeps a number for each class of each target.
const MAX_TREE_VALUES: usize = 1 << 30;
const TOO_MANY_VALUES: &str = "The tree would hold more than 2^30 values (nodes × classes × targets), which \
    is the limit. Lower max_depth or max_leaf_nodes, or use a regressor if the labels are amounts.";

impl<C: Criterion> Grower<'_, C> {
    /// Starts counting values if a tree on these rows could reach the limit. Fails now if it is sure to.
    pub(super) fn watch_size(&mut self, rows: &Rows) -> Result<()> {
        let width = self.splitter.task.width();
        if (2 * rows.len()).saturating_mul(width) <= MAX_TREE_VALUES {
            return Ok(());
        }
        self.n_values_kept = Some(Default::default());
        let n_leaves = self.least_leaves(rows);
        let n_nodes =
            if self.splitter.params.is_multiway { n_leaves } else { (2 * n_leaves).saturating_sub(1) };
        require(n_nodes.saturating_mul(width) <= MAX_TREE_VALUES, TOO_MANY_VALUES)
    }

    /// A lower bound on the number of leaves. With no limit on growth, rows that differ both in class and in
    /// some feature end in different leaves.
    fn least_leaves(&self, rows: &Rows) -> usize {
        let Splitter { data, params, min_rows, min_weight, .. } = self.splitter;
        let is_unbounded = (params.max_depth, params.max_leaf_nodes) == (usize::MAX, usize::MAX)
            && (params.min_impurity_decrease, params.min_gain, min_weight) == (0.0, 0.0, 0.0)
            && (min_rows <= 1.0 && self.min_rows_to_split <= 2.0)
            && (params.selection == Selection::Gain && params.missing != MissingPolicy::Fractional);
        let widest = data.features.iter().max_by_key(|feature| feature.n_ranks());
        let targets = self.response.targets().filter(|it| is_unbounded && it.task.has_classes());
        let (Some(feature), Some(targets)) = (widest, targets) else { return 1 };
        let (mut has_rank, mut has_class) =
            (vec![false; feature.n_ranks()], vec![false; targets.task.n_classes]);
        let is_new = |&&id: &&u32| {
            let (rank, class) = (feature.rank(id) as usize, targets.label(id, 0) as usize);
            let is_new = rank != feature.missing_rank as usize && !has_rank[rank] && !has_class[class];
            (has_rank[rank], has_class[class]) = (has_rank[rank] | is_new, has_class[class] | is_new);
            is_new
        };
        rows.ids.iter().filter(is_new).count()
    }

    pub(super) fn count_nodes(&self, n_added: usize) -> Result<()> {
        let added = n_added.saturating_mul(self.splitter.task.width());
        let is_within =
            |kept: &AtomicUsize| kept.fetch_add(added, Ordering::Relaxed) + added <= MAX_TREE_VALUES;
        require(self.n_values_kept.as_deref().is_none_or(is_within), TOO_MANY_VALUES)
    }
}
