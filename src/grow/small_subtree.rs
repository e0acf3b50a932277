//! Growing a small node's whole subtree by the all-pairs kernel. A descendant is just a bit mask of its rows.

use super::{Grower, PendingNode};
use crate::data::rows::Rows;
use crate::data::targets::Summary;
use crate::error::Result;
use crate::impurity::{Criterion, Response};
use crate::model::rule::Split;
use crate::node_index::NodeRows;
use crate::split::{AllPairs, NodeContext, RowSet};

/// Buffers reused from one small subtree to the next.
pub(super) struct SmallSubtrees<'a> {
    all_pairs: AllPairs<'a>,
    waiting: Vec<(RowSet, u64, NodeContext)>,
    summary: Summary,
}

impl<C: Criterion> Grower<'_, C> {
    /// Calls `write` for each node in preorder. Returns false if the weights are too uneven for the kernel.
    #[inline]
    pub(super) fn grow_small_subtree<'g>(
        &'g self,
        pending: &PendingNode<C>,
        small_subtrees: &mut Option<Box<SmallSubtrees<'g>>>,
        mut write: impl FnMut(&Summary, &NodeContext, Option<Split>) -> Result<()>,
    ) -> Result<bool> {
        let (Some(state), Some(targets)) = (&pending.state, self.response.targets()) else {
            return Ok(false);
        };
        let SmallSubtrees { all_pairs, waiting, summary } = &mut **small_subtrees.get_or_insert_with(|| {
            Box::new(SmallSubtrees {
                all_pairs: AllPairs::new(&self.splitter, targets),
                waiting: Vec::new(),
                summary: Summary::default(),
            })
        });
        let features = state.columns.iter().map(|column| column.feature);
        let Some(all) = all_pairs.load(&state.node.rows, pending.summary.stats.weight, features) else {
            return Ok(false);
        };
        waiting.push((all, all_pairs.constant, pending.context.clone()));
        while let Some((rows, constant, context)) = waiting.pop() {
            all_pairs.constant = constant;
            targets.summarize_into(all_pairs.select(rows), summary);
            let (mut node, may_split) = (None, self.may_split(summary, &context));
            let mut general = |rows: &Rows, features: &[usize], share: f64| {
                let encode = || NodeRows::new(self.criterion.clone(), self.response, rows.clone(), summary);
                self.splitter
                    .search(node.get_or_insert_with(encode), summary, &context)
                    .best_above_share(features, share)
            };
            let best = if may_split { all_pairs.best(summary, &context, &mut general) } else { None };
            if let Some((_, first)) = best {
                self.splitter.workers.check()?;
                self.count_nodes(2)?;
                waiting.extend([
                    (rows & !first, all_pairs.constant, context.below(1)),
                    (first, all_pairs.constant, context.below(0)),
                ]);
            }
            write(summary, &context, best.map(|(split, _)| split))?;
        }
        Ok(true)
    }
}
