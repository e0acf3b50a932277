//! A tree from scikit-learn's arrays.

use numpy::{PyReadonlyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::aligned;
use super::tree::PyTree;
use crate::error::{Error, require};
use crate::model::format;
use crate::model::rule::{Missing, Rule, Split};
use crate::model::tree::{Builder, Header, Stats, Task, Units};

/// An entry for each node, in any order but with the root first.
#[derive(FromPyObject)]
pub struct NodeArrays<'py> {
    /// Negative at a leaf.
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    features: PyReadonlyArray1<'py, i64>,
    thresholds: PyReadonlyArray1<'py, f64>,
    margins: PyReadonlyArray1<'py, f64>,
    missing_goes_left: PyReadonlyArray1<'py, bool>,
    rows: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    impurities: PyReadonlyArray1<'py, f64>,
    /// Nodes × targets × class weights, or nodes × targets × 1 for numbers.
    values: PyReadonlyArray3<'py, f64>,
}

#[pyfunction]
pub fn tree_from_arrays(nodes: NodeArrays, n_features: usize, has_classes: bool) -> PyResult<PyTree> {
    let &[n_nodes, n_targets, width] = nodes.values.shape() else { unreachable!("three dimensions") };
    let (left, right, features) = (aligned(&nodes.left)?, aligned(&nodes.right)?, aligned(&nodes.features)?);
    let floats = [
        aligned(&nodes.thresholds)?,
        aligned(&nodes.margins)?,
        aligned(&nodes.rows)?,
        aligned(&nodes.weights)?,
        aligned(&nodes.impurities)?,
    ];
    let (goes_left, values) = (aligned(&nodes.missing_goes_left)?, nodes.values.as_slice()?);
    let mut lengths =
        floats.iter().map(|it| it.len()).chain([left.len(), right.len(), features.len(), goes_left.len()]);
    require(
        lengths.all(|len| len == n_nodes) && n_targets * width > 0,
        "The tree's arrays differ in length.",
    )?;
    let [thresholds, margins, rows, weights, impurities] = floats;

    let task = Task { n_targets, n_classes: if has_classes { width } else { 0 } };
    let mut builder = Builder::new(
        Header {
            task,
            n_features,
            has_class_rows: false,
            has_shares: false,
            has_unconstrained: false,
            units: Units::default(),
        },
        n_nodes,
    );
    let (mut waiting, mut is_seen) = (vec![0], vec![false; n_nodes]);
    while let Some(id) = waiting.pop() {
        require(is_seen.get(id) == Some(&false), "The tree's nodes are not linked as a tree.")?;
        is_seen[id] = true;
        let split = (left[id] >= 0).then(|| {
            waiting.extend([right[id] as usize, left[id] as usize]);
            let rule = Rule::Threshold { at: thresholds[id], margin: margins[id] as f32 };
            Split {
                feature: features[id] as u32,
                rule,
                missing: Missing::Branch(u32::from(!goes_left[id])),
                had_missing: true,
            }
        });
        builder.push(
            Stats { rows: rows[id], weight: weights[id], impurity: impurities[id] },
            &values[id * task.width()..],
            split,
        );
    }
    // An imported tree must pass the same checks as one read from a file.
    Ok(format::checked(&builder.finish())
        .map_err(|why| Error::Input(format!("The tree cannot be imported: {why}.")))?
        .into())
}
