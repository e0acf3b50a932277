//! Growing a subtree from a compact copy of its rows, which fits the cache where the whole table does not.

use super::{Grower, PendingNode};
use crate::error::Result;
use crate::impurity::{Criterion, Response};
use crate::split::Splitter;
use crate::util::simd::note_run;

impl<C: Criterion> Grower<'_, C> {
    /// Calls `grow` with a grower whose table has only this node's rows, and the node with them renumbered
    /// from 0. Samples and indexes stay as they are, since they refer to rows by position.
    pub(super) fn with_compact_rows(
        &self,
        mut pending: PendingNode<C>,
        grow: impl FnOnce(&Grower<C>, PendingNode<C>) -> Result<()>,
    ) -> Result<()> {
        note_run("compact rows");
        let rows = &mut pending.state.as_mut().expect("it has rows").node.rows;
        let alone = self.splitter.workers.alone();
        let data = &self.splitter.data.of_rows(&rows.ids, self.workers_for(rows).unwrap_or(&alone))?;
        let response = &self.response.of_rows(&rows.ids).expect("the strategy asks for targets");
        rows.ids.iter_mut().zip(0..).for_each(|(id, position)| *id = position);
        let grower = Grower {
            splitter: Splitter { data, ..self.splitter },
            response,
            criterion: self.criterion.clone(),
            n_values_kept: self.n_values_kept.clone(),
            ..*self
        };
        grow(&grower, pending)
    }
}
