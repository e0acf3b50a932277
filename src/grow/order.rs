//! The order in which nodes grow: depth first across threads, or best first under a budget of leaves.
//!
//! Either way the tree is written as fragments, each a run of nodes in preorder, and joined at the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Bud, Child, Grower, Plan};
use crate::error::Result;
use crate::impurity::Criterion;
use crate::rule::Split;
use crate::targets::Values;
use crate::tree::{Builder, Stats, Tree};

/// A subtree with fewer values than this is not worth waking another thread for.
const MIN_HANDED_VALUES: usize = 1 << 12;

enum Item {
    Node(Stats, Values, Option<Split>),
    /// The subtree here is the fragment of this number.
    Elsewhere(usize),
}

type Fragment = Vec<Item>;

/// Splits that wait for their turn: the largest fall first, and among equal falls the earliest node.
/// Falls are not negative, so their bits are in their order.
type Waiting<C> = BTreeMap<(Reverse<u64>, usize), (Bud<C>, Plan<C>)>;

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn grow(&self, root: Bud<C>) -> Result<Tree> {
        let fragments = match self.splitter.params.max_leaf_nodes {
            usize::MAX => self.depth_first(root)?,
            max_leaves => self.best_first(root, max_leaves)?,
        };
        let mut builder = Builder::new(self.header(), fragments.iter().map(Vec::len).sum());
        let mut fragments = Vec::from_iter(fragments.into_iter().map(Vec::into_iter));
        let mut reading = vec![std::mem::take(&mut fragments[0])];
        while let Some(items) = reading.last_mut() {
            match items.next() {
                Some(Item::Node(stats, values, split)) => builder.push(stats, &values, split),
                Some(Item::Elsewhere(number)) => reading.push(std::mem::take(&mut fragments[number])),
                None => drop(reading.pop()),
            }
        }
        Ok(builder.finish())
    }

    fn depth_first(&self, root: Bud<C>) -> Result<Vec<Fragment>> {
        let (n_fragments, finished) = (AtomicUsize::new(1), Mutex::new(Vec::new()));
        self.workers.work_through((0, Child::Ready(root)), |(number, first), hand_off| {
            let hand_off = hand_off.map(|hand_off| {
                |child| {
                    let number = n_fragments.fetch_add(1, Ordering::Relaxed);
                    hand_off((number, child));
                    number
                }
            });
            let fragment = self.fragment(first, hand_off);
            finished.lock().expect("pushing does not panic").push((number, fragment));
        });
        let mut finished = finished.into_inner().expect("pushing does not panic");
        finished.sort_unstable_by_key(|&(number, _)| number);
        finished.into_iter().map(|(_, fragment)| fragment).collect()
    }

    /// Grows a subtree, except for the parts that it gives to `hand_off`, which numbers them.
    fn fragment(&self, first: Child<C>, hand_off: Option<impl Fn(Child<C>) -> usize>) -> Result<Fragment> {
        let mut items = Vec::new();
        let mut stack = vec![Ok(first)];
        while let Some(next) = stack.pop() {
            let mut bud = match next {
                Ok(child) => self.ready(child),
                Err(number) => {
                    items.push(Item::Elsewhere(number));
                    continue;
                }
            };
            let mut split = None;
            if let Some(plan) = self.plan(&mut bud)? {
                let (made, children) = self.expand(&bud, plan)?;
                split = Some(made);
                let kept = children.iter().position(|child| self.is_large(child));
                for (branch, child) in children.into_iter().enumerate().rev() {
                    stack.push(match &hand_off {
                        Some(hand_off) if Some(branch) != kept && self.is_large(&child) => {
                            Err(hand_off(child))
                        }
                        _ => Ok(child),
                    });
                }
            }
            items.push(Item::Node(bud.summary.stats, self.bounded(bud.summary.values, bud.place), split));
        }
        Ok(items)
    }

    fn is_large(&self, child: &Child<C>) -> bool {
        let n_rows = match child {
            Child::Ready(bud) => bud.open.as_ref().map_or(0, |open| open.node.rows.len()),
            Child::Deferred { own, spread, .. } => own.len() + spread.len(),
        };
        self.n_values(n_rows) >= MIN_HANDED_VALUES
    }

    /// Each node is a fragment of its own, numbered in the order of creation.
    fn best_first(&self, root: Bud<C>, max_leaves: usize) -> Result<Vec<Fragment>> {
        let (mut fragments, mut waiting) = (Vec::new(), Waiting::new());
        let mut n_leaves = 1;
        self.enqueue(root, true, &mut fragments, &mut waiting)?;
        while let Some((number, bud, plan)) = self.take_best(&mut waiting) {
            let n_added = plan.candidate.weights().len() - 1;
            if n_leaves + n_added > max_leaves {
                continue;
            }
            n_leaves += n_added;
            let (split, children) = self.expand(&bud, plan)?;
            let mut items =
                vec![Item::Node(bud.summary.stats, self.bounded(bud.summary.values, bud.place), Some(split))];
            for child in children {
                items.push(Item::Elsewhere(fragments.len()));
                self.enqueue(self.ready(child), n_leaves < max_leaves, &mut fragments, &mut waiting)?;
            }
            fragments[number] = items;
        }
        Ok(fragments)
    }

    /// Writes `bud` as a leaf, and queues its split if it has one and the budget `has_room`.
    fn enqueue(
        &self,
        mut bud: Bud<C>,
        has_room: bool,
        fragments: &mut Vec<Fragment>,
        waiting: &mut Waiting<C>,
    ) -> Result<()> {
        fragments.push(vec![Item::Node(
            bud.summary.stats,
            self.bounded(bud.summary.values.clone(), bud.place),
            None,
        )]);
        if has_room && let Some(plan) = self.plan(&mut bud)? {
            waiting.insert((Reverse(plan.fall.abs().to_bits()), fragments.len() - 1), (bud, plan));
        }
        Ok(())
    }

    /// The earliest node among those whose fall is the largest up to rounding.
    fn take_best(&self, waiting: &mut Waiting<C>) -> Option<(usize, Bud<C>, Plan<C>)> {
        let (&first, (bud, plan)) = waiting.first_key_value()?;
        let enough = plan.fall - bud.summary.stats.noise(self.splitter.targets.task);
        let next_fall =
            |&(fall, _): &(Reverse<u64>, usize)| Some(*waiting.range((fall, usize::MAX)..).next()?.0);
        let tied =
            std::iter::successors(Some(first), next_fall).take_while(|key| f64::from_bits(key.0.0) >= enough);
        let key = tied.min_by_key(|&(_, number)| number).unwrap_or(first);
        waiting.remove(&key).map(|(bud, plan)| (key.1, bud, plan))
    }
}
