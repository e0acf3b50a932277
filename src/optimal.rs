//! The tree of limited depth with the least objective: its leaves' losses, plus a price for each leaf.
//!
//! It starts as the greedy tree. Its subtrees of depth 2 are then made optimal, then those of depth 3, and so on up
//! to the root, so that a search that runs out of time still has a good tree.

mod frontier;
mod kernel;
mod lane_losses;
mod loss;
mod search;
mod sorted;
mod stump;
#[cfg(test)]
mod tests;

use std::sync::Mutex;
use std::time::Instant;

use crate::data::rows::Rows;
use crate::edit::refit;
use crate::error::Result;
use crate::grow::{Start, Training};
use crate::model::label::Costs;
use crate::model::rule::{Route, Split};
use crate::model::tree::{Builder, Stats, Tree};
use crate::split::NodeContext;
use crate::util::parallel::Workers;
use frontier::Plan;
use loss::Loss;
use search::{Search, Timer};
use sorted::Subproblem;

pub struct Goal<'a> {
    /// Whether the loss is that of the labels. Otherwise it is the impurity.
    pub counts_errors: bool,
    pub costs: Option<&'a Costs>,
    /// The price of a leaf, for each unit of the root's weight.
    pub alpha: f64,
    pub deadline: Option<Instant>,
}

/// In the user's units.
#[derive(Clone, Copy)]
pub struct Progress {
    pub objective: f64,
    /// No tree of candidate splits has a lower objective.
    pub lower_bound: f64,
    pub is_optimal: bool,
}

/// A node of the best tree so far. It keeps splits that do not pay, since better ones may be found below them.
struct Node {
    as_leaf: f64,
    split: Option<(Split, Box<[Node; 2]>)>,
}

impl Node {
    /// With the best pruning.
    fn objective(&self) -> f64 {
        self.as_leaf.min(self.if_split())
    }

    fn if_split(&self) -> f64 {
        self.split.as_ref().map_or(f64::INFINITY, |(_, children)| children.iter().map(Self::objective).sum())
    }

    /// Writes the splits that pay, without statistics.
    fn write(&self, builder: &mut Builder, blank: &[f64], tolerance: f64) {
        let kept = self.split.as_ref().filter(|_| self.if_split() < self.as_leaf - tolerance);
        builder.push(Stats::default(), blank, kept.map(|(split, _)| split.clone()));
        kept.iter().flat_map(|it| &*it.1).for_each(|child| child.write(builder, blank, tolerance));
    }
}

/// `training` gives the depth, the least rows of a leaf, and the greedy tree. `progress` is kept up to date.
pub fn fit(
    training: &Training,
    goal: &Goal,
    progress: &Mutex<Option<Progress>>,
    workers: &Workers,
) -> Result<(Tree, Progress)> {
    let (rows, depth) = (training.all_rows(), training.params.max_depth);
    let greedy = training.grow(rows.clone(), workers)?;
    let (loss, min_rows) =
        (Loss::new(training.targets, &rows.ids, goal), training.params.min_samples_leaf.of(rows.len()));
    let search = Search::new(&loss, min_rows as usize, Timer { deadline: goal.deadline, workers });
    let mut fit = Fit { training, loss: &loss, search, workers, progress, objective: 0.0, lower_bound: 0.0 };
    let mut root = fit.node_of(&greedy, 0, &rows.ids);
    (fit.objective, fit.lower_bound) = (root.objective(), root.as_leaf.min(2.0 * loss.per_leaf));
    fit.report(0.0, 0.0);

    let mut is_optimal = fit.objective <= fit.lower_bound + loss.tolerance;
    if !is_optimal && fit.search.timer.check().is_ok() {
        let started = Instant::now();
        let all = Subproblem::new(training.data, &rows.ids, &loss, workers)?;
        // Turning a plan into a tree takes about as long as that sorting did.
        fit.search.timer.deadline =
            goal.deadline.map(|it| it.checked_sub(started.elapsed()).unwrap_or(started));
        for height in depth.min(2)..=depth {
            let is_finished = fit.improve(&mut root, &all, depth, height)?;
            is_optimal = is_finished && height == depth;
        }
        fit.try_greedy_stumps(&mut root, rows.ids, 0)?;
    }

    let mut builder = Builder::new(training.header(), 0);
    root.write(&mut builder, &vec![0.0; training.header().values_per_node()], loss.tolerance);
    let tree = refit(&builder.finish(), training, workers)?;
    let objective = loss::objective_of(&tree, goal);
    let lower_bound = if is_optimal { objective } else { loss.real(fit.lower_bound).min(objective) };
    Ok((tree, Progress { objective, lower_bound, is_optimal }))
}

struct Fit<'a> {
    training: &'a Training<'a>,
    loss: &'a Loss,
    search: Search<'a>,
    workers: &'a Workers,
    progress: &'a Mutex<Option<Progress>>,
    objective: f64,
    lower_bound: f64,
}

impl Fit<'_> {
    fn report(&self, gain: f64, bound: f64) {
        let [objective, lower_bound] =
            [self.objective - gain, self.lower_bound.max(bound)].map(|it| self.loss.real(it));
        *self.progress.lock().expect("nothing panics under it") =
            Some(Progress { objective, lower_bound: lower_bound.min(objective), is_optimal: false });
    }

    fn is_second(&self, split: &Split, row: u32) -> bool {
        split.route(self.training.data.row(row)) == Route::Branch(1)
    }

    fn divided(&self, split: &Split, rows: &[u32]) -> [Vec<u32>; 2] {
        <(Vec<_>, Vec<_>)>::into(rows.iter().partition(|&&row| !self.is_second(split, row)))
    }

    fn node_of(&self, tree: &Tree, id: usize, rows: &[u32]) -> Node {
        let split = tree.split(id).map(|split| {
            let parts = self.divided(split, rows);
            (
                split.clone(),
                Box::new([0, 1].map(|at| self.node_of(tree, tree.children(id)[at] as usize, &parts[at]))),
            )
        });
        Node { as_leaf: self.loss.as_leaf(rows), split }
    }

    /// Makes optimal the subtrees that have `height` of the node's `depth` left. False if time ran out.
    fn improve(&mut self, node: &mut Node, rows: &Subproblem, depth: usize, height: usize) -> Result<bool> {
        if self.search.timer.check().is_err() {
            return self.workers.check().map(|()| false);
        }
        if let Some((split, children)) = node.split.as_mut().filter(|_| depth > height) {
            let parts =
                [false, true].map(|side| rows.filtered(|row| self.is_second(split, row) == side, self.loss));
            // The smaller first, since the larger may take all the time.
            let first = usize::from(parts[1].rows.len() < parts[0].rows.len());
            return Ok(self.improve(&mut children[first], &parts[first], depth - 1, height)?
                && self.improve(&mut children[1 - first], &parts[1 - first], depth - 1, height)?);
        }
        let (before, is_whole) = (node.objective(), height == self.training.params.max_depth);
        let bounds_root = |bound: f64| if is_whole { bound } else { 0.0 };
        let report = |best: f64, bound: f64| self.report(before - best, bounds_root(bound));
        let found = self.search.solve_shared(rows, height, before, report)?;
        if let Some(plan) = found.plan {
            *node = self.carry_out(&plan, rows);
        }
        self.objective -= before - node.objective();
        self.lower_bound = self.lower_bound.max(bounds_root(found.bound));
        Ok(found.is_finished)
    }

    fn carry_out(&self, plan: &Plan, rows: &Subproblem) -> Node {
        let (training, loss) = (self.training, self.loss);
        let split = match plan {
            Plan::Leaf => None,
            Plan::Stump => stump::best(rows, loss, self.search.min_rows).map(|stump| {
                let split = rows.split(stump.column, |run| stump.is_first(rows, run), training);
                let leaves = self
                    .divided(&split, &rows.rows)
                    .map(|rows| Node { as_leaf: loss.as_leaf(&rows), split: None });
                (split, Box::new(leaves))
            }),
            Plan::Split(cut, below) => {
                let column = rows.column(cut.column as usize);
                let split = rows.split(cut.column as usize, |run| cut.is_first(&column, run), training);
                let part =
                    |at: usize| rows.filtered(|row| usize::from(self.is_second(&split, row)) == at, loss);
                let swap = usize::from(!cut.is_first(&column, 0));
                let children = [0, 1].map(|at| self.carry_out(&below[at ^ swap], &part(at)));
                Some((split, Box::new(children)))
            }
        };
        Node { as_leaf: loss.as_leaf(&rows.rows), split }
    }

    /// Offers each last split the grower's own, whose ways to group many levels the search does not all try.
    fn try_greedy_stumps(&self, node: &mut Node, rows: Vec<u32>, depth: usize) -> Result<()> {
        if !self.training.data.features.iter().any(sorted::has_many_levels) {
            return Ok(());
        }
        let last = self.training.params.max_depth - 1;
        if let Some((split, children)) = node.split.as_mut().filter(|_| depth < last) {
            let mut parts = children.iter_mut().zip(self.divided(split, &rows));
            return parts.try_for_each(|(child, rows)| self.try_greedy_stumps(child, rows, depth + 1));
        }
        let start = Start {
            rows: Rows::whole(rows.clone()),
            context: NodeContext { depth: last, ..NodeContext::root(0) },
        };
        let greedy = self.node_of(&self.training.grow_from(start, self.workers)?, 0, &rows);
        if greedy.objective() < node.objective() - self.loss.tolerance {
            *node = greedy;
        }
        Ok(())
    }
}
