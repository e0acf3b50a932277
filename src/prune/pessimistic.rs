//! C4.5's pruning, by an upper confidence bound on each leaf's training errors.

use std::rc::Rc;

use crate::data::rows::Rows;
use crate::data::targets::{Summary, Values};
use crate::error::Result;
use crate::grow::Training;
use crate::grow::branch_rows::{STOPPED, partition_rows, route_known, route_missing};
use crate::model::rule::{Rule, Split};
use crate::model::tree::{Builder, Stats, Tree};
use crate::params::COUNT_TOLERANCE;
use crate::util::parallel::Workers;

/// A subtree must save more training errors than this to escape collapse.
const COLLAPSE_SLACK: f64 = 1e-3;
/// The smaller tree wins unless it is worse by more estimated errors than this.
const PRUNE_SLACK: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Pessimism {
    pub confidence: f64,
    /// The standard normal quantile at `1 - confidence`.
    pub z: f64,
    pub raises_subtrees: bool,
}

impl Pessimism {
    /// The upper confidence bound on the errors of a leaf that holds `weight` and misclassifies `errors`.
    fn estimate(&self, weight: f64, errors: f64) -> f64 {
        if errors < 1.0 {
            let flawless = weight * (1.0 - self.confidence.powf(1.0 / weight));
            return flawless + errors * (self.estimate(weight, 1.0) - flawless);
        }
        if errors + 0.5 >= weight {
            return weight.max(errors);
        }
        let (rate, spread) = ((errors + 0.5) / weight, self.z * self.z / weight);
        let reach = (spread * (rate * (1.0 - rate) + spread / 4.0)).sqrt();
        weight * (rate + spread / 2.0 + reach) / (1.0 + spread)
    }
}

/// The weight that a leaf with these class weights gets wrong.
fn errors(stats: &Stats, class_weights: &[f64]) -> f64 {
    (stats.weight - class_weights.iter().copied().fold(0.0, f64::max)).max(0.0)
}

/// The tree without the subtrees that save no training errors.
pub fn collapse(tree: &Tree) -> Result<Tree> {
    let (header, nodes) = (tree.header(), tree.nodes());
    let own = |id: usize| {
        header.units.real_weight(errors(&nodes[id].stats, &tree.values(id)[..header.task.width()]))
    };
    let mut below = vec![0.0; nodes.len()];
    for id in (0..nodes.len()).rev() {
        below[id] = match tree.children(id) {
            [] => own(id),
            children => children.iter().map(|&child| below[child as usize]).sum(),
        };
    }
    tree.collapsed(|id| below[id] >= own(id) - COLLAPSE_SLACK)
}

/// A node whose children can be replaced, as subtree raising needs.
#[derive(Clone, Default)]
struct Draft {
    stats: Stats,
    values: Values,
    split: Option<Split>,
    children: Vec<usize>,
    /// The estimated errors of the subtree, once it has been pruned.
    estimate: f64,
}

/// The rows for one child. Spread rows are shared by siblings and merged in only on entry, to bound memory.
struct Delivery {
    /// `None` for a level that has no branch yet.
    node: Option<usize>,
    own: Rows,
    spread: Rc<Rows>,
    share: f64,
}

enum Action {
    /// Recompute a node's statistics from these rows, and pass them on to its children.
    Enter(usize, Delivery),
    /// Once a node's children are pruned: keep it, make it a leaf, or raise its heaviest child.
    Judge(usize, Rows),
}

struct Pruner<'a> {
    training: &'a Training<'a>,
    pessimism: Pessimism,
    workers: &'a Workers,
    nodes: Vec<Draft>,
}

/// Prunes a tree that `training` grew on all its rows.
pub fn prune(tree: &Tree, training: &Training, pessimism: Pessimism, workers: &Workers) -> Result<Tree> {
    let draft = |id: usize| Draft {
        split: tree.split(id).cloned(),
        children: tree.children(id).iter().map(|&child| child as usize).collect(),
        ..Draft::default()
    };
    let mut pruner =
        Pruner { training, pessimism, workers, nodes: (0..tree.nodes().len()).map(draft).collect() };
    let mut actions = vec![Action::Enter(0, Delivery::of(0, training.all_rows()))];
    while let Some(action) = actions.pop() {
        workers.check()?;
        match action {
            Action::Enter(id, delivery) => pruner.enter(id, delivery.into_rows(), &mut actions),
            Action::Judge(id, rows) => actions.extend(pruner.judge(id, rows)?),
        }
    }

    let mut builder = Builder::new(*tree.header(), 0);
    let mut waiting = vec![0];
    while let Some(id) = waiting.pop() {
        let node = std::mem::take(&mut pruner.nodes[id]);
        waiting.extend(node.children.iter().rev());
        builder.make_room()?;
        builder.push(node.stats, &node.values, node.split);
    }
    Ok(builder.finish())
}

impl Delivery {
    fn of(node: usize, own: Rows) -> Self {
        Self { node: Some(node), own, spread: Rc::default(), share: 0.0 }
    }

    fn into_rows(self) -> Rows {
        self.own.joined(&self.spread, self.share)
    }
}

impl Pruner<'_> {
    fn summarize(&self, rows: &Rows) -> Summary {
        self.training.targets.summarize(rows)
    }

    fn estimate_as_leaf(&self, stats: &Stats, values: &[f64]) -> f64 {
        let targets = self.training.targets;
        let errors = errors(stats, &values[..targets.task.width()]);
        self.pessimism.estimate(targets.units.real_weight(stats.weight), targets.units.real_weight(errors))
    }

    fn enter(&mut self, id: usize, rows: Rows, actions: &mut Vec<Action>) {
        let Summary { stats, values, .. } = self.summarize(&rows);
        let estimate = self.estimate_as_leaf(&stats, &values);
        let (split, deliveries) = self.pass_on(id, &rows).unzip();
        self.nodes[id] = Draft { stats, values, split, children: Vec::new(), estimate };
        let Some(deliveries) = deliveries else { return };
        actions.push(Action::Judge(id, rows));
        for delivery in deliveries {
            let child = delivery.node.unwrap_or_else(|| {
                self.nodes.push(Draft::default());
                self.nodes.len() - 1
            });
            self.nodes[id].children.push(child);
            actions.push(Action::Enter(child, delivery));
        }
    }

    /// Returns the action of pruning the node again, if one of its children has taken its place.
    fn judge(&mut self, id: usize, rows: Rows) -> Result<Option<Action>> {
        let children = self.nodes[id].children.iter().map(|&child| (child, &self.nodes[child]));
        let as_tree: f64 = children.clone().map(|(_, child)| child.estimate).sum();
        let weights =
            children.map(|(id, child)| (id, self.training.targets.units.real_weight(child.stats.weight)));
        let heavier = |best: (usize, f64), next: (usize, f64)| {
            if next.1 >= best.1 - COUNT_TOLERANCE { next } else { best }
        };
        let heaviest = weights.reduce(heavier).map(|(id, _)| id).filter(|_| self.pessimism.raises_subtrees);
        let raised =
            heaviest.map(|child| self.estimate_with(child, &rows)).transpose()?.unwrap_or(f64::INFINITY);

        let slack = PRUNE_SLACK + COUNT_TOLERANCE;
        if self.nodes[id].estimate <= as_tree.min(raised) + slack {
            (self.nodes[id].split, self.nodes[id].children) = (None, Vec::new());
        } else if let Some(child) = heaviest.filter(|_| raised <= as_tree + slack) {
            self.nodes[id] = std::mem::take(&mut self.nodes[child]);
            return Ok(Some(Action::Enter(id, Delivery::of(id, rows))));
        } else {
            self.nodes[id].estimate = as_tree;
        }
        Ok(None)
    }

    /// The estimated errors of the subtree at `id`, were it to get `rows`.
    fn estimate_with(&self, id: usize, rows: &Rows) -> Result<f64> {
        let mut estimate = 0.0;
        let mut waiting = vec![Delivery::of(id, rows.clone())];
        while let Some(delivery) = waiting.pop() {
            self.workers.check()?;
            let (node, rows) = (delivery.node, delivery.into_rows());
            if let Some((_, deliveries)) = node.and_then(|id| self.pass_on(id, &rows)) {
                waiting.extend(deliveries);
            } else {
                let summary = self.summarize(&rows);
                estimate += self.estimate_as_leaf(&summary.stats, &summary.values);
            }
        }
        Ok(estimate)
    }

    /// The node's split, widened to any new levels among `rows`, and the rows of each branch. The rows
    /// include all those that the node had before, so no branch is empty.
    fn pass_on(&self, id: usize, rows: &Rows) -> Option<(Split, Vec<Delivery>)> {
        let Training { data, targets, .. } = *self.training;
        let node = &self.nodes[id];
        let mut split = node.split.clone()?;
        let mut children = Vec::from_iter(node.children.iter().copied().map(Some));
        let mut branches = route_known(&split, data, rows);
        if let Rule::Multiway(old) = &split.rule
            && branches.contains(&STOPPED)
        {
            let values = rows.ids.iter().map(|&id| data.features[split.feature as usize].value(id));
            let mut levels = Vec::from_iter(values.filter(|value| !value.is_nan()).map(|value| value as u32));
            levels.sort_unstable();
            levels.dedup();
            children = levels.iter().map(|level| children[old.binary_search(level).ok()?]).collect();
            split.rule = Rule::Multiway(levels.into());
            branches = route_known(&split, data, rows);
        }
        route_missing(&split, data, rows, &mut branches);
        let parts = partition_rows(rows, &branches, children.len(), targets);
        let spread = Rc::new(parts.spread);
        let deliver = |(node, (own, share))| Delivery { node, own, spread: Rc::clone(&spread), share };
        Some((split, children.into_iter().zip(parts.branches).map(deliver).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_follow_each_rule() {
        let pessimism = Pessimism { confidence: 0.25, z: 0.674_489_750_196_081_7, raises_subtrees: true };
        // With no errors, the rate at which 6 rows are all right a quarter of the time.
        let flawless = pessimism.estimate(6.0, 0.0);
        assert!(((1.0 - flawless / 6.0).powi(6) - 0.25).abs() < 1e-12);
        assert!(
            (pessimism.estimate(6.0, 0.5) - flawless.midpoint(pessimism.estimate(6.0, 1.0))).abs() < 1e-12
        );
        assert_eq!(pessimism.estimate(1.4, 1.0), 1.4);
        // Otherwise, the rate from which the corrected observed one lies z deviations below.
        let rate = pessimism.estimate(16.0, 3.0) / 16.0;
        assert!(((rate - 3.5 / 16.0) / (rate * (1.0 - rate) / 16.0).sqrt() - pessimism.z).abs() < 1e-12);
    }
}
