//! Turning a tree of Newton steps into the tree that the model keeps.

use std::sync::Arc;

use super::CHUNK_ROWS;
use crate::data::table::Table;
use crate::data::targets::quantile;
use crate::error::Result;
use crate::model::ensemble::{Combination, Model};
use crate::model::rule::{Missing, Rule, Split};
use crate::model::tree::{Builder, Header, Stats, Tree, Units};
use crate::params::Params;
use crate::predict::Predictor;
use crate::split::constraints::Constraints;
use crate::util::parallel::Workers;

/// Each row's leaf. Each of `sets` is an ascending list of rows that share a leaf. If they cover every row,
/// one traversal for each set is enough.
pub fn of_rows(tree: &Arc<Tree>, table: &Table, sets: &[Vec<u32>], workers: &Workers) -> Result<Vec<isize>> {
    let mut leaves = vec![0; table.n_rows()];
    if sets.iter().map(Vec::len).sum::<usize>() != leaves.len() {
        Predictor::new(Model::new(vec![Arc::clone(tree)], Combination::Mean)?).nodes(
            table,
            &mut leaves,
            workers,
        )?;
        return Ok(leaves);
    }
    let leaf_of =
        |row: u32| tree.descend(0, |feature| table.value(row as usize, feature)).expect("no row is spread");
    let sets = Vec::from_iter(sets.iter().map(|set| (set, leaf_of(set[0]) as isize)));
    let part_len = leaves.len().div_ceil(workers.n_threads()).max(CHUNK_ROWS);
    workers.map(leaves.chunks_mut(part_len).zip((0..).step_by(part_len)), |(part, first)| {
        for &(set, leaf) in &sets {
            let [start, end] =
                [first, first + part.len()].map(|row| set.partition_point(|&id| (id as usize) < row));
            set[start..end].iter().for_each(|&id| part[id as usize - first] = leaf);
        }
        Ok(())
    })?;
    Ok(leaves)
}

/// For each node, the `share` quantile of the residuals that end in it. `rows` gives each row's leaf,
/// residual and weight.
pub fn quantiles(
    tree: &Tree,
    rows: impl Iterator<Item = (usize, f64, f64)>,
    share: f64,
    params: &Params,
) -> Vec<f64> {
    let mut residuals = vec![Vec::new(); tree.nodes().len()];
    rows.for_each(|(leaf, residual, weight)| residuals[leaf].push((residual, weight)));
    let mut values = vec![0.0; residuals.len()];
    for (id, residuals) in residuals.iter_mut().enumerate().rev() {
        values[id] = match residuals.is_empty() {
            true => tree.shares(id).map(|(child, part)| part * values[child]).sum(),
            false => quantile(residuals, share),
        };
    }
    // Monotonic constraints held for the Newton steps, and must be enforced again on the quantiles.
    let mut constraints = vec![Constraints::default(); values.len()];
    for id in 0..values.len() {
        let [least, most] = constraints[id].bounds();
        values[id] = values[id].clamp(least, most);
        let (Some(split), &[first, second]) = (tree.split(id), tree.children(id)) else { continue };
        let middle = (!split.rule.parts_only_missing())
            .then(|| values[first as usize].midpoint(values[second as usize]));
        for (branch, child) in [first, second].into_iter().enumerate() {
            constraints[child as usize] =
                constraints[id].below(split.feature as usize, branch, middle, params);
        }
    }
    values
}

/// The tree with `values` times `rate` in place of its steps, which were in units of `2^step_unit`. A node's
/// impurity becomes the decrease in loss that the splits below it bring, so that importances are boosting's.
pub fn finished(tree: &Tree, values: &[f64], rate: f64, step_unit: i32) -> Tree {
    let nodes = tree.nodes();
    let score = |id: usize| nodes[id].stats.cost() / 2.0;
    let mut costs = vec![0.0; nodes.len()];
    for id in (0..nodes.len()).rev().filter(|&id| !nodes[id].is_leaf()) {
        let children = tree.children(id).iter().map(|&child| child as usize);
        let decrease = children.clone().map(score).sum::<f64>() - score(id);
        costs[id] = decrease.max(0.0) + children.map(|child| costs[child]).sum::<f64>();
    }
    let mut builder = Builder::new(
        Header {
            units: Units { weight: 0, impurity: 2 * step_unit },
            has_unconstrained: false,
            ..*tree.header()
        },
        nodes.len(),
    );
    for (id, (node, cost)) in nodes.iter().zip(costs).enumerate() {
        builder.push(
            Stats { impurity: cost / node.stats.weight, ..node.stats },
            &[values[id] * rate],
            tree.split(id).map(shortened),
        );
    }
    builder.finish()
}

/// Drops the levels that take the same branch as missing values, since unlisted levels go there anyway.
fn shortened(split: &Split) -> Split {
    let rule = match (&split.rule, &split.missing) {
        (Rule::Subset(levels), &Missing::Branch(missing)) => {
            Rule::Subset(levels.iter().copied().filter(|&(_, side)| u32::from(side) != missing).collect())
        }
        (rule, _) => rule.clone(),
    };
    Split { feature: split.feature, rule, missing: split.missing.clone(), had_missing: split.had_missing }
}
