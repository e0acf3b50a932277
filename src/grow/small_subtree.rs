//! Growing a tiny node's whole subtree in place, with no indexes, samples or row lists to hand down.

use super::{Grower, PendingNode};
use crate::data::targets::Summary;
use crate::error::Result;
use crate::impurity::Criterion;
use crate::model::rule::Split;
use crate::split::{AllPairs, MAX_ALL_PAIRS_ROWS, NodeContext, RowSet};

/// Buffers that one twig leaves to the next.
pub(super) struct SmallSubtrees<'a> {
    all_pairs: AllPairs<'a>,
    waiting: Vec<(RowSet, NodeContext)>,
    summary: Summary,
}

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn is_small_subtree(&self, n_rows: usize) -> bool {
        self.has_small_subtrees && n_rows <= MAX_ALL_PAIRS_ROWS
    }

    /// Gives `write` the nodes of the bud's subtree in preorder, if it is a twig. Returns whether it was.
    #[inline]
    pub(super) fn grow_small_subtree<'g>(
        &'g self,
        pending: &PendingNode<C>,
        small_subtrees: &mut Option<Box<SmallSubtrees<'g>>>,
        mut write: impl FnMut(&Summary, &NodeContext, Option<Split>) -> Result<()>,
    ) -> Result<bool> {
        let Some(open) = pending.open.as_ref().filter(|open| self.is_small_subtree(open.node.rows.len()))
        else {
            return Ok(false);
        };
        let splitter = &self.splitter;
        let SmallSubtrees { all_pairs, waiting, summary } = &mut **small_subtrees.get_or_insert_with(|| {
            Box::new(SmallSubtrees {
                all_pairs: AllPairs::new(splitter),
                waiting: Vec::new(),
                summary: Summary::default(),
            })
        });
        let features = open.columns.iter().map(|column| column.feature);
        let Some(all) = all_pairs.load(&open.node.rows, pending.summary.stats.weight, features) else {
            return Ok(false);
        };
        waiting.push((all, pending.context.clone()));
        while let Some((rows, context)) = waiting.pop() {
            splitter.targets.summarize_into(all_pairs.select(rows), summary);
            let best =
                if self.may_split(summary, &context) { all_pairs.best(summary, &context) } else { None };
            if let Some((_, first)) = best {
                self.splitter.workers.check()?;
                self.count_nodes(2)?;
                waiting.extend([(rows & !first, context.below(1)), (first, context.below(0))]);
            }
            write(summary, &context, best.map(|(split, _)| split))?;
        }
        Ok(true)
    }
}
