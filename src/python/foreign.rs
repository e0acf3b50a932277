//! Trees from other libraries' arrays, which may come from an untrusted file.

use std::collections::BTreeMap;

use numpy::{PyArrayMethods, PyReadonlyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::tree::PyTree;
use crate::error::{Error, Result, require};
use crate::model::format;
use crate::model::rule::{Missing, Rule, Split};
use crate::model::tree::{Builder, Header, Stats, Task, Tree, Units};

/// A subset can name every level of its feature however short it is in the source, so a small file could ask
/// for any amount of memory.
const MAX_LISTED_LEVELS: usize = 1 << 26;

/// The Python package's `Nodes`: an entry for each node, in any order but with the root first.
#[derive(FromPyObject)]
pub struct NodeArrays<'py> {
    /// Negative at a leaf.
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    features: PyReadonlyArray1<'py, i64>,
    /// NaN at a split by levels.
    thresholds: PyReadonlyArray1<'py, f64>,
    margins: PyReadonlyArray1<'py, f64>,
    missing_goes_left: PyReadonlyArray1<'py, bool>,
    rows: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    /// In a boosted tree, each split's gain.
    impurities: PyReadonlyArray1<'py, f64>,
    /// Nodes × targets × class weights, or nodes × targets × 1 for numbers.
    values: PyReadonlyArray3<'py, f64>,
    /// For each level that a split lists: the node, in ascending order, and the source's code.
    listed_nodes: PyReadonlyArray1<'py, i64>,
    listed_codes: PyReadonlyArray1<'py, i64>,
    listed_go_left: bool,
}

/// A categorical feature: the source's code for each of our levels, and the reverse.
struct Codes(Vec<i64>, FxHashMap<i64, u32>);

struct Importer {
    n_features: usize,
    has_classes: bool,
    is_boosted: bool,
    codes: BTreeMap<i64, Codes>,
    n_listed_levels: usize,
}

/// `codes` has, for each categorical feature, the source's code for each level.
#[pyfunction]
pub fn trees_from_arrays(
    trees: Vec<NodeArrays>,
    n_features: usize,
    codes: BTreeMap<i64, Vec<i64>>,
    has_classes: bool,
    is_boosted: bool,
) -> PyResult<Vec<PyTree>> {
    let with_reverse = |(feature, codes): (i64, Vec<i64>)| {
        let levels = codes.iter().copied().zip(0..).collect();
        (feature, Codes(codes, levels))
    };
    let codes = codes.into_iter().map(with_reverse).collect();
    let mut importer = Importer { n_features, has_classes, is_boosted, codes, n_listed_levels: 0 };
    trees.iter().map(|nodes| Ok(importer.tree(nodes)?.into())).collect()
}

impl Importer {
    fn tree(&mut self, nodes: &NodeArrays) -> PyResult<Tree> {
        let &[n_nodes, n_targets, width] = nodes.values.shape() else { unreachable!("three dimensions") };
        let (left, right, features) =
            (nodes.left.as_slice()?, nodes.right.as_slice()?, nodes.features.as_slice()?);
        let (thresholds, margins) = (nodes.thresholds.as_slice()?, nodes.margins.as_slice()?);
        let (rows, weights) = (nodes.rows.as_slice()?, nodes.weights.as_slice()?);
        let (mut impurities, mut values) = (nodes.impurities.to_vec()?, nodes.values.to_vec()?);
        let (listed_nodes, listed_codes) = (nodes.listed_nodes.as_slice()?, nodes.listed_codes.as_slice()?);
        let missing_goes_left = nodes.missing_goes_left.as_slice()?;
        let lengths = [thresholds, margins, rows, weights, &impurities].map(<[_]>::len);
        require(
            lengths == [n_nodes; 5]
                && [left.len(), right.len(), features.len(), missing_goes_left.len()] == [n_nodes; 4]
                && listed_nodes.len() == listed_codes.len()
                && n_targets * width > 0
                && (!self.is_boosted || n_targets * width == 1),
            "a tree's arrays differ in length",
        )?;

        let order = preorder(left, right)?;
        // A booster's own figures for inner nodes are absent, or on another scale than its leaves.
        for &id in order.iter().rev().filter(|_| self.is_boosted) {
            let mut cost = 0.0;
            if left[id] >= 0 {
                let [first, second] = [left[id], right[id]].map(|child| child as usize);
                let share = weights[first] / (weights[first] + weights[second]);
                values[id] = share * values[first] + (1.0 - share) * values[second];
                cost = impurities[id]
                    + impurities[first] * weights[first]
                    + impurities[second] * weights[second];
            }
            impurities[id] = cost / weights[id];
        }

        let task = Task { n_targets, n_classes: if self.has_classes { width } else { 0 } };
        let header = Header {
            task,
            n_features: self.n_features,
            has_class_rows: false,
            has_shares: false,
            has_unconstrained: false,
            units: Units::default(),
        };
        let mut builder = Builder::new(header, order.len());
        for id in order {
            let mut split = None;
            if left[id] >= 0 {
                let [start, end] = [id, id + 1].map(|id| listed_nodes.partition_point(|&it| it < id as i64));
                let listed = (listed_codes.get(start..end).unwrap_or_default(), !nodes.listed_go_left);
                let is_missing_second = !missing_goes_left[id];
                split = Some(Split {
                    feature: features[id].try_into().unwrap_or(u32::MAX),
                    rule: match self.subset(features[id], thresholds[id], listed, is_missing_second)? {
                        Some(levels) => Rule::Subset(levels.into()),
                        None => Rule::Threshold { at: thresholds[id], margin: margins[id] as f32 },
                    },
                    missing: Missing::Branch(is_missing_second.into()),
                    had_missing: true,
                });
            }
            let stats = Stats { rows: rows[id], weight: weights[id], impurity: impurities[id] };
            builder.push(stats, &values[id * task.width()..], split);
        }
        // An imported tree must pass the same checks as one read from a file.
        Ok(format::checked(&builder.finish()).map_err(|why| Error::Input(why.into()))?)
    }

    /// The levels of a split, each with whether it takes the second branch. `None` for a numeric feature.
    fn subset(
        &mut self,
        feature: i64,
        threshold: f64,
        (listed, are_second): (&[i64], bool),
        is_missing_second: bool,
    ) -> Result<Option<Vec<(u32, bool)>>> {
        let Some(Codes(codes, levels)) = self.codes.get(&feature) else { return Ok(None) };
        let mut named =
            Vec::from_iter(listed.iter().filter_map(|code| Some((*levels.get(code)?, are_second))));
        named.sort_unstable();
        named.dedup();
        // A level that is left out goes as a missing value, which keeps boosted trees small.
        if self.is_boosted && threshold.is_nan() && are_second != is_missing_second {
            return Ok(Some(named));
        }
        self.n_listed_levels += codes.len();
        require(
            self.n_listed_levels <= MAX_LISTED_LEVELS,
            "its splits list more than 2^26 levels, the limit",
        )?;
        // A threshold is on the source's codes. It is NaN if levels are listed.
        let is_second = |code: i64| if threshold.is_nan() { !are_second } else { code as f64 > threshold };
        let mut all = Vec::from_iter((0..).zip(codes.iter().copied().map(is_second)));
        named.into_iter().for_each(|level| all[level.0 as usize] = level);
        all.retain(|level| !(self.is_boosted && threshold.is_nan() && level.1 == is_missing_second));
        Ok(Some(all))
    }
}

/// The nodes that the root leads to.
fn preorder(left: &[i64], right: &[i64]) -> Result<Vec<usize>> {
    let (mut order, mut waiting, mut is_seen) = (Vec::new(), vec![0], vec![false; left.len()]);
    while let Some(id) = waiting.pop() {
        require(is_seen.get(id) == Some(&false), "a tree's nodes are not linked as a tree")?;
        require((left[id] < 0) == (right[id] < 0), "a split lacks a child")?;
        is_seen[id] = true;
        order.push(id);
        waiting.extend([right[id], left[id]].into_iter().filter_map(|child| usize::try_from(child).ok()));
    }
    Ok(order)
}
