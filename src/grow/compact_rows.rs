//! Growing a subtree from a copy of its own rows, which stays in the cache where the whole table does not.

use super::{Grower, PendingNode};
use crate::error::Result;
use crate::impurity::Criterion;
use crate::split::Splitter;

/// When a subtree is worth a table of its own.
#[derive(Clone, Copy, Debug)]
pub struct CopyRule {
    pub min_rows: usize,
    /// A table of fewer values is in the cache already.
    pub min_table_values: usize,
}

impl CopyRule {
    pub const FASTEST: Self = Self { min_rows: 256, min_table_values: 1 << 17 };
    /// The subtree has at most one in this many of the table's rows.
    const MIN_THINNING: usize = 8;
    /// A copy costs about what one level of all the features does, and a subtree must have this many to come.
    const MIN_LEVELS: usize = 6;
    /// Where nodes draw less than one in this many features, they read less than the copy would.
    const MAX_FEATURES_PER_DRAW: usize = 5;
}

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn suits_compact_rows(&self, pending: &PendingNode<C>) -> bool {
        let Splitter { data, params, .. } = self.splitter;
        let (n_rows, n_features) =
            (pending.open.as_ref().map_or(0, |it| it.node.rows.len()), data.features.len());
        // Boosting's criterion knows rows by their numbers.
        !C::IS_BOOSTING
            && (self.copies.min_rows..=data.n_rows / CopyRule::MIN_THINNING).contains(&n_rows)
            && data.n_rows * n_features >= self.copies.min_table_values
            && params.max_depth - pending.context.depth >= CopyRule::MIN_LEVELS
            && n_features / CopyRule::MAX_FEATURES_PER_DRAW <= params.max_features
            && data.features.iter().all(|feature| feature.zero_rank().is_none())
    }

    /// Gives `grow` the bud with its rows numbered afresh, and a grower whose table has those alone.
    /// Samples and indexes stay as they are, since they know rows by position.
    pub(super) fn with_compact_rows(
        &self,
        mut pending: PendingNode<C>,
        grow: impl FnOnce(&Grower<C>, PendingNode<C>) -> Result<()>,
    ) -> Result<()> {
        let rows = &mut pending.open.as_mut().expect("it has rows").node.rows;
        let alone = self.splitter.workers.alone();
        let data = &self.splitter.data.of_rows(&rows.ids, self.workers_for(rows).unwrap_or(&alone))?;
        let targets = &self.splitter.targets.of_rows(&rows.ids);
        rows.ids.iter_mut().zip(0..).for_each(|(id, position)| *id = position);
        let grower = Grower {
            splitter: Splitter { data, targets, ..self.splitter },
            criterion: self.criterion.clone(),
            n_values_kept: self.n_values_kept.clone(),
            ..*self
        };
        grow(&grower, pending)
    }
}
