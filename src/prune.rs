//! Pruning a grown tree. Every method gives a new, compact tree.

pub mod cost_complexity;
pub mod cross_validation;
pub mod pessimistic;
pub mod validation;

use crate::numeric::first_largest;
use crate::targets::{Labels, Targets};
use crate::tree::Tree;

/// The tree with every subtree whose rows would all get one class made a leaf.
pub fn simplified(tree: &Tree) -> Tree {
    let mut sole_class = vec![None; tree.nodes().len()];
    for id in (0..sole_class.len()).rev() {
        let own = Some(tree.majority(id));
        let agrees = tree.children(id).iter().all(|&child| sole_class[child as usize] == own);
        sole_class[id] = own.filter(|_| agrees);
    }
    tree.collapsed(|id| sole_class[id].is_some())
}

/// The loss of predicting `values`, which are class shares or one mean, for row `id`: whether the class
/// is wrong, or the squared error in the targets' kept unit.
fn loss(targets: &Targets, id: u32, values: &[f64]) -> f64 {
    match &targets.labels {
        Labels::Classes { codes, .. } => f64::from(first_largest(values) != codes[id as usize] as usize),
        Labels::Numbers(numbers) => (numbers[id as usize] - targets.kept_number(values[0])).powi(2),
    }
}
