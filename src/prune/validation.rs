//! Reduced-error pruning, against a validation set.

use super::{Metric, loss};
use crate::data::table::Table;
use crate::data::targets::Targets;
use crate::error::{Result, require};
use crate::model::tree::Tree;
use crate::util::numeric::{Sum, TIE_TOLERANCE, scale_by};
use crate::util::parallel::Workers;

/// Bottom-up, makes a leaf of each node whose subtree saves at most `alpha` of mean loss for each extra
/// leaf. A class code past the tree's classes is wrong everywhere.
pub fn prune(
    tree: &Tree,
    table: &Table,
    targets: &Targets,
    metric: Metric,
    alpha: f64,
    workers: &Workers,
) -> Result<Tree> {
    let task = tree.header().task;
    require(table.n_rows() == targets.n_rows(), "There must be one label for each row.")?;
    require(
        (task.n_targets, task.has_classes()) == (targets.task.n_targets, targets.task.has_classes()),
        "The labels do not suit the tree.",
    )?;
    // For each node, the loss that it would have as a leaf, and the loss of the rows that end in it.
    let mut losses = vec![[Sum::default(); 2]; tree.nodes().len()];
    let mut total_weight = Sum::default();
    for row in targets.present(0..table.n_rows() as u32).ids {
        workers.check()?;
        let weight = targets.weight(row);
        total_weight.add(weight);
        let value_of = |feature| table.value(row as usize, feature);
        tree.walk(0, value_of, |(id, share), ends| {
            let loss = weight * share * loss(targets, metric, row, tree.values(id), task.target_width());
            losses[id].iter_mut().take(1 + usize::from(ends)).for_each(|sum| sum.add(loss));
        });
    }

    let price = scale_by(alpha, -targets.units.impurity) / metric.unit() * total_weight.total();
    // Each node's loss and leaves, once its subtree has been pruned.
    let mut pruned = vec![(0.0, 1); losses.len()];
    for id in (0..losses.len()).rev() {
        let [as_leaf, ending_here] = losses[id].map(Sum::total);
        let below = tree.children(id).iter().map(|&child| pruned[child as usize]);
        let (loss, n_leaves) = below.fold((ending_here, 0), |sum, child| (sum.0 + child.0, sum.1 + child.1));
        let is_worth_it =
            n_leaves > 0 && as_leaf * (1.0 - TIE_TOLERANCE) - loss > price * f64::from(n_leaves - 1);
        pruned[id] = if is_worth_it { (loss, n_leaves) } else { (as_leaf, 1) };
    }
    tree.collapsed(|id| pruned[id].1 == 1)
}
