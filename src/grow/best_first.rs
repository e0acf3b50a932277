//! Best-first growth, under `max_leaf_nodes`.
//!
//! Splits are taken one at a time, but threads carry out the next best ones ahead of their turn. Whether that
//! work is used or discarded, the tree is the same.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Mutex;

use super::{Grower, PendingNode, Plan};
use crate::data::targets::Summary;
use crate::error::Result;
use crate::impurity::Criterion;
use crate::model::rule::Split;
use crate::model::tree::{Builder, Tree};
use crate::split::NodeContext;
use crate::util::parallel::HandOff;

/// How far down the queue each thread may look for work. Children that are made early take memory.
const MAX_AHEAD: usize = 4;

/// A node with its best split, if it has one.
pub(super) type Planned<C> = (PendingNode<C>, Option<Plan<C>>);

/// The largest decrease first, then the earliest node. Non-negative floats are ordered like their bits.
type Priority = (Reverse<u64>, usize);

struct QueuedSplit<C: Criterion> {
    n_added_leaves: usize,
    stage: Stage<C>,
}

enum Stage<C: Criterion> {
    Waiting(Plan<C>),
    Running,
    Done(Split, Vec<Planned<C>>),
}

struct GrownNode {
    summary: Summary,
    context: NodeContext,
    /// With the number of the first child. The others follow it.
    split: Option<(Split, usize)>,
}

/// What the threads share.
pub(super) struct Frontier<'g, 'a, C: Criterion> {
    grower: &'g Grower<'a, C>,
    /// In the order of creation.
    nodes: Vec<GrownNode>,
    queue: BTreeMap<Priority, QueuedSplit<C>>,
    n_spare_leaves: usize,
    n_busy_threads: usize,
    status: Result<()>,
}

impl<C: Criterion> Grower<'_, C> {
    pub(super) fn best_first(&self, mut root: PendingNode<C>) -> Result<Tree> {
        let mut frontier = Frontier::new(self);
        let plan = self.plan(&mut root)?;
        frontier.add((root, plan));
        let frontier = Mutex::new(frontier);
        self.splitter.workers.work_through(
            |hand_off| self.work_on(&frontier, hand_off),
            |(), hand_off| self.work_on(&frontier, hand_off),
        );
        frontier.into_inner().expect("a panic ends the job").finish()
    }

    /// Carries out splits until none is waiting. It never waits: whoever finishes a split goes on from there.
    fn work_on(&self, shared: &Mutex<Frontier<C>>, hand_off: HandOff<()>) {
        let lock = || shared.lock().expect("a panic ends the job");
        let (mut frontier, n_threads) = (lock(), self.splitter.workers.n_threads());
        loop {
            let best = frontier.take_done().filter(|_| frontier.status.is_ok());
            let Some(priority) = best.and_then(|best| frontier.next_waiting(best, n_threads)) else { break };
            let (pending, plan, has_room) = frontier.start(priority);
            let needs_help =
                frontier.n_busy_threads < n_threads && frontier.next_waiting(priority, n_threads).is_some();
            frontier.n_busy_threads += usize::from(needs_help);
            drop(frontier);
            hand_off.iter().filter(|_| needs_help).for_each(|hand_off| hand_off(()));
            let done = self.carry_out(&pending, plan, has_room);
            frontier = lock();
            match (done, frontier.queue.get_mut(&priority)) {
                (Ok(done), Some(queued)) => queued.stage = done,
                (Ok(done), None) => self.abandon(done),
                (Err(error), _) => frontier.status = Err(error),
            }
        }
        frontier.n_busy_threads -= 1;
    }

    /// Makes the children, and finds their splits if `max_leaf_nodes` leaves room for any.
    fn carry_out(&self, pending: &PendingNode<C>, plan: Plan<C>, has_room: bool) -> Result<Stage<C>> {
        let (split, children) = self.expand(pending, plan)?;
        let planned = children.into_iter().map(|child| {
            let mut pending = self.ready(child);
            if !has_room
                && pending.context.forced.is_none()
                && let Some(state) = pending.state.take()
            {
                self.finish_leaf(state.node);
            }
            let plan = self.plan(&mut pending)?;
            Ok((pending, plan))
        });
        Ok(Stage::Done(split, planned.collect::<Result<_>>()?))
    }

    /// Keeps a queued node as a leaf, discarding any children that were made early.
    fn abandon(&self, stage: Stage<C>) {
        let finish = |plan: Plan<C>| self.finish_leaf(plan.state.node);
        match stage {
            Stage::Waiting(plan) => finish(plan),
            Stage::Running => {}
            Stage::Done(_, children) => children.into_iter().filter_map(|(_, plan)| plan).for_each(finish),
        }
    }
}

/// The split that is next to be taken.
pub(super) struct Turn {
    priority: Priority,
    /// Whether its children could be split too.
    pub has_room: bool,
}

impl Turn {
    /// The node's number, in the order in which nodes were added.
    pub fn node(&self) -> usize {
        self.priority.1
    }
}

impl<'g, 'a, C: Criterion> Frontier<'g, 'a, C> {
    pub fn new(grower: &'g Grower<'a, C>) -> Self {
        let n_spare_leaves = grower.splitter.params.max_leaf_nodes.saturating_sub(1);
        Self {
            grower,
            nodes: Vec::new(),
            queue: BTreeMap::new(),
            n_spare_leaves,
            n_busy_threads: 1,
            status: Ok(()),
        }
    }

    pub fn finish(self) -> Result<Tree> {
        let Self { grower, mut nodes, status, .. } = self;
        status?;
        let (mut builder, mut stack) = (Builder::new(grower.header, 0), vec![0]);
        while let Some(number) = stack.pop() {
            let GrownNode { summary, context, split } = &mut nodes[number];
            split.iter().for_each(|(split, first)| stack.extend((*first..first + split.n_branches()).rev()));
            grower.write(&mut builder, summary, context, split.take().map(|(split, _)| split))?;
        }
        Ok(builder.finish())
    }

    /// For a caller that carries out splits itself, and then calls `complete`.
    pub fn next_turn(&mut self) -> Option<Turn> {
        let priority = self.take_done()?;
        Some(Turn { priority, has_room: self.n_spare_leaves > self.queue[&priority].n_added_leaves })
    }

    pub fn complete(&mut self, turn: Turn, split: Split, children: Vec<Planned<C>>) {
        self.queue.get_mut(&turn.priority).expect("it is queued").stage = Stage::Done(split, children);
    }

    /// Adds a leaf, and queues its split if it has one.
    pub fn add(&mut self, (PendingNode { summary, context, .. }, plan): Planned<C>) {
        if let Some(plan) = plan {
            let priority = (Reverse(plan.decrease.abs().to_bits()), self.nodes.len());
            let n_added_leaves = plan.candidate.weights().len() - 1;
            self.queue.insert(priority, QueuedSplit { n_added_leaves, stage: Stage::Waiting(plan) });
        }
        self.nodes.push(GrownNode { summary, context, split: None });
    }

    /// Takes splits in their turn for as long as they are done, and gives the first that is not.
    fn take_done(&mut self) -> Option<Priority> {
        loop {
            let best = self.best()?;
            let n_left = self.n_spare_leaves.checked_sub(self.queue[&best].n_added_leaves);
            let n_left = n_left.or(self.nodes[best.1].context.forced.map(|_| 0));
            if n_left.is_some() && !matches!(self.queue[&best].stage, Stage::Done(..)) {
                return Some(best);
            }
            match (n_left, self.queue.remove(&best)?.stage) {
                (Some(n_left), Stage::Done(split, children)) => {
                    self.n_spare_leaves = n_left;
                    self.nodes[best.1].split = Some((split, self.nodes.len()));
                    children.into_iter().for_each(|child| self.add(child));
                }
                (_, stage) => self.grower.abandon(stage),
            }
        }
    }

    /// The earliest node among those within the tie tolerance of the largest decrease.
    fn best(&self) -> Option<Priority> {
        let first = *self.queue.first_key_value()?.0;
        let decrease = |priority: &Priority| f64::from_bits(priority.0.0);
        let tolerance = self.nodes[first.1].summary.stats.tie_tolerance(self.grower.splitter.task);
        let next = |priority: &Priority| Some(*self.queue.range((priority.0, usize::MAX)..).next()?.0);
        let tied = std::iter::successors(Some(first), next)
            .take_while(|priority| decrease(priority) >= decrease(&first) - tolerance);
        Some(tied.min_by_key(|&(_, number)| number).unwrap_or(first))
    }

    /// `best` if it is waiting, or else the best waiting split that may still get its turn.
    fn next_waiting(&self, best: Priority, n_threads: usize) -> Option<Priority> {
        if let Stage::Waiting(_) = self.queue[&best].stage {
            return Some(best);
        }
        let mut ahead = self.queue.iter().take(self.n_spare_leaves.min(MAX_AHEAD * n_threads));
        Some(*ahead.find(|(_, queued)| matches!(queued.stage, Stage::Waiting(_)))?.0)
    }

    /// A waiting split's node and plan, and whether its children could be split too.
    fn start(&mut self, priority: Priority) -> (PendingNode<C>, Plan<C>, bool) {
        let queued = self.queue.get_mut(&priority).expect("it is queued");
        let Stage::Waiting(plan) = std::mem::replace(&mut queued.stage, Stage::Running) else {
            unreachable!()
        };
        let GrownNode { summary, context, .. } = &self.nodes[priority.1];
        let pending = PendingNode { summary: summary.clone(), context: context.clone(), state: None };
        (pending, plan, self.n_spare_leaves > queued.n_added_leaves)
    }
}
