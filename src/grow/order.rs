//! The order in which nodes grow: depth first across threads, or best first under a budget of leaves.
//!
//! Either way the tree is written as fragments, each a run of nodes in preorder, and joined at the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Bud, Child, Grower, Plan};
use crate::data::targets::Summary;
use crate::error::Result;
use crate::impurity::Criterion;
use crate::model::rule::Split;
use crate::model::tree::{Builder, Tree};
use crate::split::Place;
use crate::util::memory;
use crate::util::parallel::{HandOff, INLINE};

/// A subtree with fewer values than this is not worth waking another thread for.
const MIN_HANDED_VALUES: usize = 1 << 12;

/// The fragments after the first, each with its number.
#[derive(Default)]
struct Others {
    n_started: AtomicUsize,
    finished: Mutex<Vec<(usize, Result<Builder>)>>,
}

/// A node with its best split, if it has one.
type Planned<C> = (Bud<C>, Option<Plan<C>>);

/// A split that waits for its turn under a budget of leaves.
struct Offer<C: Criterion> {
    bud: Bud<C>,
    n_added_leaves: usize,
    plan: Option<Plan<C>>,
    /// What carrying out the plan gave. That may be done before the offer's turn, to keep threads busy.
    outcome: Option<(Split, Vec<Planned<C>>)>,
}

/// The largest fall first, and among equal falls the earliest node. Falls are not negative, so their
/// bits are in their order.
type Offers<C> = BTreeMap<(Reverse<u64>, usize), Offer<C>>;

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn grow(&self, root: Bud<C>) -> Result<Tree> {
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
        place: &Place,
        split: Option<Split>,
    ) -> Result<()> {
        fragment.make_room()?;
        let constrained = self.header.has_unconstrained.then(|| self.constrained_values(summary, place));
        fragment.push(summary.stats, constrained.as_ref().unwrap_or(&summary.values), split);
        Ok(())
    }

    fn depth_first(&self, root: Bud<C>) -> Result<Vec<Builder>> {
        let (mut first, others) = (Builder::new(self.header, 0), Others::default());
        self.grow_subtree(&mut first, root, &others)?;
        let mut others = others.finished.into_inner().expect("pushing does not panic");
        others.sort_unstable_by_key(|&(number, _)| number);
        [Ok(first)].into_iter().chain(others.into_iter().map(|(_, fragment)| fragment)).collect()
    }

    /// Adds a subtree to `fragment`, and to `others` the parts of it that threads were handed.
    fn grow_subtree(&self, fragment: &mut Builder, root: Bud<C>, others: &Others) -> Result<()> {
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
        let (mut stack, mut twigs) = (vec![Ok(first)], None);
        while let Some(next) = stack.pop() {
            let mut bud = match next {
                Ok(child) => self.ready(child),
                Err(number) => {
                    fragment.leave_to(number);
                    continue;
                }
            };
            if self.suits_own_table(&bud) {
                self.with_own_table(bud, |grower, bud| grower.grow_subtree(fragment, bud, others))?;
                continue;
            }
            let write = |summary: &Summary, place: &Place, split| self.write(fragment, summary, place, split);
            if self.grow_twig(&bud, &mut twigs, write)? {
                continue;
            }
            let mut split = None;
            if let Some(plan) = self.plan(&mut bud)? {
                let (made, children) = self.expand(&bud, plan)?;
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
            self.write(fragment, &bud.summary, &bud.place, split)?;
        }
        Ok(())
    }

    fn is_large(&self, child: &Child<C>) -> bool {
        let n_rows = match child {
            Child::Ready(bud) => bud.open.as_ref().map_or(0, |open| open.node.rows.len()),
            Child::Deferred { own, spread, .. } => own.len() + spread.len(),
        };
        self.n_values(n_rows) >= MIN_HANDED_VALUES
    }

    /// Each node is a fragment of its own, numbered in the order of creation.
    fn best_first(&self, mut root: Bud<C>, max_leaves: usize) -> Result<Vec<Builder>> {
        let (mut fragments, mut offers) = (Vec::new(), Offers::new());
        let mut n_spare = max_leaves.saturating_sub(1);
        let plan = self.plan(&mut root)?;
        self.enqueue((root, plan), &mut fragments, &mut offers)?;
        while let Some((number, mut offer)) = self.take_best(&mut offers) {
            let Some(n_left) = n_spare.checked_sub(offer.n_added_leaves) else { continue };
            n_spare = n_left;
            if offer.outcome.is_none() {
                // The next best are all but sure of a turn while the budget is well above their number.
                let is_large = offer
                    .plan
                    .as_ref()
                    .is_some_and(|it| self.n_values(it.open.node.rows.len()) >= MIN_HANDED_VALUES);
                let n_early =
                    if is_large { (4 * (self.splitter.workers.n_threads() - 1)).min(n_spare / 2) } else { 0 };
                let early = offers.values_mut().take(n_early).filter(|other| other.outcome.is_none());
                let batch = Vec::from_iter([&mut offer].into_iter().chain(early));
                let workers = if batch.len() > 1 { self.splitter.workers } else { &INLINE };
                workers.map(batch, |offer| self.carry_out(offer, n_spare > 0))?;
            }
            let (split, children) = offer.outcome.expect("the plan was carried out");
            let mut fragment = Builder::new(self.header, 0);
            self.write(&mut fragment, &offer.bud.summary, &offer.bud.place, Some(split))?;
            for child in children {
                fragment.leave_to(fragments.len());
                self.enqueue(child, &mut fragments, &mut offers)?;
            }
            fragments[number] = fragment;
        }
        Ok(fragments)
    }

    /// Makes the children, and plans their splits if the budget `has_room` for any.
    fn carry_out(&self, offer: &mut Offer<C>, has_room: bool) -> Result<()> {
        let Some(plan) = offer.plan.take() else { return Ok(()) };
        let (split, children) = self.expand(&offer.bud, plan)?;
        let planned = children.into_iter().map(|child| {
            let mut bud = self.ready(child);
            let plan = if has_room { self.plan(&mut bud)? } else { None };
            Ok((bud, plan))
        });
        offer.outcome = Some((split, planned.collect::<Result<_>>()?));
        Ok(())
    }

    /// Writes the node as a leaf, and offers its split if it has one.
    fn enqueue(
        &self,
        (bud, plan): Planned<C>,
        fragments: &mut Vec<Builder>,
        offers: &mut Offers<C>,
    ) -> Result<()> {
        let mut leaf = Builder::new(self.header, 0);
        self.write(&mut leaf, &bud.summary, &bud.place, None)?;
        memory::reserve(fragments, 1)?;
        fragments.push(leaf);
        if let Some(plan) = plan {
            let key = (Reverse(plan.fall.abs().to_bits()), fragments.len() - 1);
            let n_added_leaves = plan.candidate.weights().len() - 1;
            offers.insert(key, Offer { bud, n_added_leaves, plan: Some(plan), outcome: None });
        }
        Ok(())
    }

    /// The earliest node among those whose fall is the largest up to rounding.
    fn take_best(&self, offers: &mut Offers<C>) -> Option<(usize, Offer<C>)> {
        let (&first, offer) = offers.first_key_value()?;
        let fall = |key: &(Reverse<u64>, usize)| f64::from_bits(key.0.0);
        let enough = fall(&first) - offer.bud.summary.stats.noise(self.splitter.targets.task);
        let next_fall = |key: &(Reverse<u64>, usize)| Some(*offers.range((key.0, usize::MAX)..).next()?.0);
        let tied = std::iter::successors(Some(first), next_fall).take_while(|key| fall(key) >= enough);
        let key = tied.min_by_key(|&(_, number)| number).unwrap_or(first);
        Some((key.1, offers.remove(&key)?))
    }
}
