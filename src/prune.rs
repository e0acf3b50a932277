//! Pruning a grown tree. Every method gives a new, compact tree.

pub mod cost_complexity;
pub mod cross_validation;
pub mod pessimistic;
pub mod validation;

use crate::data::targets::{Targets, poisson_deviance};
use crate::error::Result;
use crate::model::tree::Tree;
use crate::params::Impurity;
use crate::util::memory;
use crate::util::numeric::first_largest;

/// Fails unless there is memory for what any method notes about each node.
fn require_room_for_notes(tree: &Tree) -> Result<()> {
    const BYTES_PER_NODE: usize = 160;
    memory::require_room(tree.nodes().len() * BYTES_PER_NODE)
}

/// The tree with every subtree that only ever predicts one label, or one number, made a leaf.
pub fn simplified(tree: &Tree) -> Result<Tree> {
    let agree = |a: usize, b: usize| match tree.header().task.has_classes() {
        true => tree.majorities(a).eq(tree.majorities(b)),
        false => tree.prediction(a).eq(tree.prediction(b)),
    };
    let mut is_uniform = vec![true; tree.nodes().len()];
    for id in (0..is_uniform.len()).rev() {
        is_uniform[id] =
            tree.children(id).iter().all(|&child| is_uniform[child as usize] && agree(id, child as usize));
    }
    tree.collapsed(|id| is_uniform[id])
}

/// The mean loss over the targets of row `id`, given `values` as `Tree::values` holds them for `width`
/// classes a target: whether the class is wrong, or the criterion's own loss in its kept unit.
#[inline]
fn loss(targets: &Targets, id: u32, values: &[f64], width: usize) -> f64 {
    let losses = values.chunks(width).take(targets.task.n_targets).enumerate().map(|(target, values)| {
        let (label, number) = (targets.label(id, target), targets.kept_number(values[0]));
        match targets.impurity {
            Impurity::Gini | Impurity::Entropy => f64::from(first_largest(values) != label as usize),
            Impurity::SquaredError => (label - number).powi(2),
            Impurity::AbsoluteError => (label - number).abs(),
            Impurity::Poisson => poisson_deviance(label, number.max(f64::MIN_POSITIVE)),
        }
    });
    losses.sum::<f64>() / targets.task.n_targets as f64
}
