//! Growing a tiny node's whole subtree in place, with no views, samples or row lists to hand down.

use super::{Bud, Grower};
use crate::data::targets::Summary;
use crate::error::Result;
use crate::impurity::Criterion;
use crate::model::rule::Split;
use crate::split::{Glance, MAX_GLANCED_ROWS, Place, RowSet};

/// Buffers that one twig leaves to the next.
pub(super) struct Twigs<'a> {
    glance: Glance<'a>,
    waiting: Vec<(RowSet, Place)>,
    summary: Summary,
}

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn is_twig(&self, n_rows: usize) -> bool {
        self.has_twigs && n_rows <= MAX_GLANCED_ROWS
    }

    /// Gives `write` the nodes of the bud's subtree in preorder, if it is a twig. Returns whether it was.
    #[inline]
    pub(super) fn grow_twig<'g>(
        &'g self,
        bud: &Bud<C>,
        twigs: &mut Option<Box<Twigs<'g>>>,
        mut write: impl FnMut(&Summary, &Place, Option<Split>) -> Result<()>,
    ) -> Result<bool> {
        let Some(open) = bud.open.as_ref().filter(|open| self.is_twig(open.node.rows.len())) else {
            return Ok(false);
        };
        let splitter = &self.splitter;
        let Twigs { glance, waiting, summary } = &mut **twigs.get_or_insert_with(|| {
            Box::new(Twigs {
                glance: Glance::new(splitter),
                waiting: Vec::new(),
                summary: Summary::default(),
            })
        });
        let features = open.columns.iter().map(|column| column.feature);
        let Some(all) = glance.load(&open.node.rows, bud.summary.stats.weight, features) else {
            return Ok(false);
        };
        waiting.push((all, bud.place.clone()));
        while let Some((rows, place)) = waiting.pop() {
            splitter.targets.summarize_into(glance.select(rows), summary);
            let best = if self.may_split(summary, &place) { glance.best(summary, &place) } else { None };
            if let Some((_, first)) = best {
                self.splitter.workers.check()?;
                self.count_nodes(2)?;
                waiting.extend([(rows & !first, place.below(1)), (first, place.below(0))]);
            }
            write(summary, &place, best.map(|(split, _)| split))?;
        }
        Ok(true)
    }
}
