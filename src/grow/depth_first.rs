//! Depth-first growth. Threads take whole subtrees, each of which is written as a fragment: a run of nodes in
//! preorder. The fragments are joined at the end.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Child, Grower, PendingNode};
use crate::error::Result;
use crate::impurity::Criterion;
use crate::model::tree::{Builder, Tree};
use crate::split::Splitter;
use crate::split::strategy::Growth;
use crate::util::parallel::HandOff;

/// The fragments after the first, each with its number.
#[derive(Default)]
struct Others {
    n_started: AtomicUsize,
    finished: Mutex<Vec<(usize, Result<Builder>)>>,
}

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn depth_first(&self, root: PendingNode<C>) -> Result<Tree> {
        let (mut first, others) = (Builder::new(self.header, 0), Others::default());
        self.grow_subtree(&mut first, root, &others)?;
        let mut others = others.finished.into_inner().expect("pushing does not panic");
        others.sort_unstable_by_key(|&(number, _)| number);
        let fragments = [Ok(first)].into_iter().chain(others.into_iter().map(|(_, fragment)| fragment));
        Builder::join(fragments.collect::<Result<_>>()?)
    }

    /// Adds a subtree to `fragment`, except for the parts that other threads grow, which go to `others`.
    fn grow_subtree(&self, fragment: &mut Builder, root: PendingNode<C>, others: &Others) -> Result<()> {
        self.splitter.workers.work_through(
            |hand_off| self.extend(fragment, Child::Ready(root), others, hand_off),
            |(number, child), hand_off| {
                let mut fragment = Builder::new(self.header, 0);
                let grown = self.extend(&mut fragment, child, others, hand_off).map(|()| fragment);
                others.finished.lock().expect("pushing does not panic").push((number, grown));
            },
        )
    }

    /// Grows a subtree, except for the parts that it numbers and gives to `hand_off`.
    fn extend(
        &self,
        fragment: &mut Builder,
        first: Child<C>,
        others: &Others,
        hand_off: HandOff<(usize, Child<C>)>,
    ) -> Result<()> {
        let (mut stack, mut small_subtrees) = (vec![Ok(first)], None);
        while let Some(next) = stack.pop() {
            let mut pending = match next {
                Ok(child) => self.ready(child),
                Err(number) => {
                    fragment.leave_to(number);
                    continue;
                }
            };
            let Splitter { strategy, data, .. } = &self.splitter;
            let n_rows = pending.state.as_ref().map(|state| state.node.rows.len());
            match n_rows.map(|n_rows| strategy.growth(&pending.context, n_rows, data.n_rows)) {
                Some(Growth::CompactRows) => {
                    self.with_compact_rows(pending, |grower, root| {
                        grower.grow_subtree(fragment, root, others)
                    })?;
                    continue;
                }
                Some(Growth::SmallSubtree) => {
                    let write =
                        |summary: &_, context: &_, split| self.write(fragment, summary, context, split);
                    if self.grow_small_subtree(&pending, &mut small_subtrees, write)? {
                        continue;
                    }
                }
                Some(Growth::General) | None => {}
            }
            let mut split = None;
            if let Some(plan) = self.plan(&mut pending)? {
                let (made, children) = self.expand(&pending, plan)?;
                split = Some(made);
                let kept = children.iter().position(|child| self.is_large(child));
                for (branch, child) in children.into_iter().enumerate().rev() {
                    stack.push(match &hand_off {
                        Some(hand_off) if Some(branch) != kept && self.is_large(&child) => {
                            let number = 1 + others.n_started.fetch_add(1, Ordering::Relaxed);
                            hand_off((number, child));
                            Err(number)
                        }
                        _ => Ok(child),
                    });
                }
            }
            self.write(fragment, &pending.summary, &pending.context, split)?;
        }
        Ok(())
    }

    fn is_large(&self, child: &Child<C>) -> bool {
        let n_rows = match child {
            Child::Ready(pending) => pending.state.as_ref().map_or(0, |state| state.node.rows.len()),
            Child::Deferred { own, spread, .. } => own.len() + spread.len(),
        };
        self.splitter.strategy.is_worth_a_thread(n_rows)
    }
}
