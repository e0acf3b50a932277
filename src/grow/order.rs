//! The order in which nodes grow: depth first across threads, or best first under `max_leaf_nodes`.
//!
//! Either way the tree is written as fragments, each a run of nodes in preorder, and joined at the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Child, Grower, PendingNode, Plan};
use crate::data::targets::Summary;
use crate::error::Result;
use crate::impurity::Criterion;
use crate::model::rule::Split;
use crate::model::tree::{Builder, Tree};
use crate::split::strategy::Growth;
use crate::split::{NodeContext, Splitter};
use crate::util::parallel::{HandOff, INLINE};

/// The fragments after the first, each with its number.
#[derive(Default)]
struct Others {
    n_started: AtomicUsize,
    finished: Mutex<Vec<(usize, Result<Builder>)>>,
}

/// A node with its best split, if it has one.
type Planned<C> = (PendingNode<C>, Option<Plan<C>>);

/// A split in the priority queue of best-first growth.
struct QueuedSplit<C: Criterion> {
    pending: PendingNode<C>,
    n_added_leaves: usize,
    plan: Option<Plan<C>>,
    /// The split and its children. They may be made before it leaves the queue, to keep threads busy.
    outcome: Option<(Split, Vec<Planned<C>>)>,
}

/// The largest decrease first, then the earliest node. Non-negative floats are ordered like their bits.
type SplitQueue<C> = BTreeMap<(Reverse<u64>, usize), QueuedSplit<C>>;

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn grow(&mut self, root: PendingNode<C>) -> Result<Tree> {
        root.state.iter().try_for_each(|state| self.watch_size(&state.node.rows))?;
        Builder::join(match self.splitter.params.max_leaf_nodes {
            usize::MAX => self.depth_first(root)?,
            max_leaves => self.best_first(root, max_leaves)?,
        })
    }

    #[inline]
    fn write(
        &self,
        fragment: &mut Builder,
        summary: &Summary,
        context: &NodeContext,
        split: Option<Split>,
    ) -> Result<()> {
        fragment.make_room()?;
        let constrained = self.header.has_unconstrained.then(|| self.constrained_values(summary, context));
        fragment.push(summary.stats, constrained.as_ref().unwrap_or(&summary.values), split);
        Ok(())
    }

    fn depth_first(&self, root: PendingNode<C>) -> Result<Vec<Builder>> {
        let (mut first, others) = (Builder::new(self.header, 0), Others::default());
        self.grow_subtree(&mut first, root, &others)?;
        let mut others = others.finished.into_inner().expect("pushing does not panic");
        others.sort_unstable_by_key(|&(number, _)| number);
        [Ok(first)].into_iter().chain(others.into_iter().map(|(_, fragment)| fragment)).collect()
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
            match n_rows.map(|n_rows| strategy.growth(pending.context.depth, n_rows, data.n_rows)) {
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

    /// Each node is a fragment of its own, numbered in the order of creation.
    fn best_first(&self, mut root: PendingNode<C>, max_leaves: usize) -> Result<Vec<Builder>> {
        let (mut fragments, mut queue) = (Vec::new(), SplitQueue::new());
        let mut n_spare = max_leaves.saturating_sub(1);
        let plan = self.plan(&mut root)?;
        self.enqueue((root, plan), &mut fragments, &mut queue)?;
        while let Some((number, mut queued)) = self.take_best(&mut queue) {
            let Some(n_left) = n_spare.checked_sub(queued.n_added_leaves) else {
                self.abandon(queued);
                continue;
            };
            n_spare = n_left;
            if queued.outcome.is_none() {
                // Expand the next best in parallel too: with leaves to spare, they will likely be used.
                let is_large = queued
                    .plan
                    .as_ref()
                    .is_some_and(|it| self.splitter.strategy.is_worth_a_thread(it.state.node.rows.len()));
                let n_early =
                    if is_large { (4 * (self.splitter.workers.n_threads() - 1)).min(n_spare / 2) } else { 0 };
                let early = queue.values_mut().take(n_early).filter(|other| other.outcome.is_none());
                let batch = Vec::from_iter([&mut queued].into_iter().chain(early));
                let workers = if batch.len() > 1 { self.splitter.workers } else { &INLINE };
                workers.map(batch, |queued| self.carry_out(queued, n_spare > 0))?;
            }
            let (split, children) = queued.outcome.expect("the plan was carried out");
            let mut fragment = Builder::new(self.header, 0);
            self.write(&mut fragment, &queued.pending.summary, &queued.pending.context, Some(split))?;
            for child in children {
                fragment.leave_to(fragments.len());
                self.enqueue(child, &mut fragments, &mut queue)?;
            }
            fragments[number] = fragment;
        }
        Ok(fragments)
    }

    /// Keeps a queued node as a leaf, discarding any children that were made early.
    fn abandon(&self, queued: QueuedSplit<C>) {
        let children = queued.outcome.into_iter().flat_map(|(_, children)| children);
        let plans = children.filter_map(|(_, plan)| plan).chain(queued.plan);
        plans.for_each(|plan| self.finish_leaf(plan.state.node));
    }

    /// Makes the children, and finds their splits if `max_leaf_nodes` leaves room for any (`has_room`).
    fn carry_out(&self, queued: &mut QueuedSplit<C>, has_room: bool) -> Result<()> {
        let Some(plan) = queued.plan.take() else { return Ok(()) };
        let (split, children) = self.expand(&queued.pending, plan)?;
        let planned = children.into_iter().map(|child| {
            let mut pending = self.ready(child);
            if !has_room && let Some(state) = pending.state.take() {
                self.finish_leaf(state.node);
            }
            let plan = self.plan(&mut pending)?;
            Ok((pending, plan))
        });
        queued.outcome = Some((split, planned.collect::<Result<_>>()?));
        Ok(())
    }

    /// Writes the node as a leaf, and queues its split if it has one.
    fn enqueue(
        &self,
        (pending, plan): Planned<C>,
        fragments: &mut Vec<Builder>,
        queue: &mut SplitQueue<C>,
    ) -> Result<()> {
        let mut leaf = Builder::new(self.header, 0);
        self.write(&mut leaf, &pending.summary, &pending.context, None)?;
        fragments.push(leaf);
        if let Some(plan) = plan {
            let key = (Reverse(plan.decrease.abs().to_bits()), fragments.len() - 1);
            let n_added_leaves = plan.candidate.weights().len() - 1;
            queue.insert(key, QueuedSplit { pending, n_added_leaves, plan: Some(plan), outcome: None });
        }
        Ok(())
    }

    /// Removes the earliest node among those within the tie tolerance of the largest decrease.
    fn take_best(&self, queue: &mut SplitQueue<C>) -> Option<(usize, QueuedSplit<C>)> {
        let (&first, queued) = queue.first_key_value()?;
        let decrease = |key: &(Reverse<u64>, usize)| f64::from_bits(key.0.0);
        let enough = decrease(&first) - queued.pending.summary.stats.tie_tolerance(self.splitter.task);
        let next_decrease = |key: &(Reverse<u64>, usize)| Some(*queue.range((key.0, usize::MAX)..).next()?.0);
        let tied =
            std::iter::successors(Some(first), next_decrease).take_while(|key| decrease(key) >= enough);
        let key = tied.min_by_key(|&(_, number)| number).unwrap_or(first);
        Some((key.1, queue.remove(&key)?))
    }
}
