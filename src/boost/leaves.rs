//! Turning a tree of Newton steps into the tree that the model keeps.

use std::sync::Arc;

use super::CHUNK_ROWS;
use crate::error::Result;
use crate::model::{Combination, Model};
use crate::parallel::Workers;
use crate::params::Params;
use crate::predict::Predictor;
use crate::table::Table;
use crate::targets::quantile;
use crate::tree::{Builder, Header, Stats, Tree, Units};

/// Each row's leaf. `sets` are ascending rows that the tree keeps together. If they hold every row, then
/// one walk for each set is enough.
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
    // The constraints held for the steps, and must be made to hold for these values too.
    let mut bounds = vec![[f64::NEG_INFINITY, f64::INFINITY]; values.len()];
    for id in 0..values.len() {
        let [least, most] = bounds[id];
        values[id] = values[id].clamp(least, most);
        let (Some(split), &[first, second]) = (tree.split(id), tree.children(id)) else { continue };
        let (first, second) = (first as usize, second as usize);
        let middle = values[first].midpoint(values[second]).clamp(least, most);
        (bounds[first], bounds[second]) = match params.direction(split.feature as usize) {
            0 => ([least, most], [least, most]),
            1.. => ([least, middle], [middle, most]),
            _ => ([middle, most], [least, middle]),
        };
    }
    values
}

/// The tree with `values` in place of its steps, which were in units of `2^step_unit`. A node's impurity
/// becomes the fall in loss that the splits below it bring, so that falls and importances are boosting's.
pub fn finished(tree: &Tree, values: &[f64], step_unit: i32, penalty: f64) -> Tree {
    let nodes = tree.nodes();
    let score = |id: usize| tree.values(id)[0].powi(2) * (nodes[id].stats.weight + penalty) / 2.0;
    let mut costs = vec![0.0; nodes.len()];
    for id in (0..nodes.len()).rev().filter(|&id| !nodes[id].is_leaf()) {
        let children = tree.children(id).iter().map(|&child| child as usize);
        let fall = children.clone().map(score).sum::<f64>() - score(id);
        costs[id] = fall.max(0.0) + children.map(|child| costs[child]).sum::<f64>();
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
            &[values[id]],
            tree.split(id).cloned(),
        );
    }
    builder.finish()
}
