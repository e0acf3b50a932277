//! The entry points that take new rows down a fitted tree.

use pyo3::prelude::*;

use super::fit::Inputs;
use super::nodes::SplitFacts;
use super::settings::Settings;
use super::tree::PyTree;
use crate::edit;

#[pyfunction]
pub fn refit(tree: &PyTree, inputs: Inputs, settings: Settings) -> PyResult<PyTree> {
    Ok(inputs
        .train(&settings, (1, 0), None, |training, workers| edit::refit(&tree.0, training, workers))?
        .into())
}

#[pyfunction]
pub fn resplit(tree: &PyTree, node: usize, inputs: Inputs, settings: Settings) -> PyResult<PyTree> {
    let alpha = settings.ccp_alpha;
    let edited =
        inputs.train(&settings, (1, 0), None, |it, workers| edit::resplit(&tree.0, it, node, alpha, workers));
    Ok(edited?.into())
}

#[pyfunction]
pub fn candidate_splits(
    tree: &PyTree,
    node: usize,
    inputs: Inputs,
    settings: Settings,
) -> PyResult<Vec<(SplitFacts, f64)>> {
    let found =
        inputs.train(&settings, (1, 0), None, |it, workers| edit::candidates(&tree.0, it, node, workers))?;
    Ok(found.iter().map(|(split, gain)| (SplitFacts::new(split), *gain)).collect())
}
