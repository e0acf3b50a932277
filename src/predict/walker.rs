//! Which walker runs. A model that repays quantizing uses that layout alone, for one row or many.

use super::Predictor;
use super::every_step::{BLOCK_ROWS, EveryStep};
use super::flat::Flat;
use super::quantized::Quantized;
use crate::data::table::Table;
use crate::model::ensemble::Model;
use crate::model::rule::Rule;
use crate::model::tree::Tree;

/// Up to this many steps in the average tree, applying them all with SIMD is faster than walking.
pub const MAX_SMALL_STEPS: usize = 128;
/// With fewer rows, most of the lanes of `EveryStep` would be idle.
const MIN_EVERY_STEP_ROWS: usize = BLOCK_ROWS / 8;
/// The other walkers take about a nanosecond for each node of the longest path.
const EVERY_STEP_VISITS_PER_NANO: usize = 5;
/// With fewer rows times trees, the plain walk is faster than setting up a lockstep walk.
const MIN_FLAT_WALKS: usize = 3;
/// With fewer, starting on each node costs more than partitioning saves.
const MIN_PARTITION_ROWS_PER_LEAF: usize = 2;

#[derive(Clone, Copy)]
pub enum Walker<'a> {
    /// In lockstep, or else by `EveryStep`. Every row reaches a leaf.
    Quantized(&'a Quantized, Option<&'a EveryStep>),
    Floats(FloatWalker<'a>),
}

/// It may leave a walk for the plain walk to finish.
#[derive(Clone, Copy)]
pub enum FloatWalker<'a> {
    /// Over the caller's row-major values.
    F32(&'a Flat<f32>, &'a [f32]),
    F64(&'a Flat<f64>, &'a [f64]),
    /// Over column-major copies of the used features.
    Copied(&'a Flat<f64>),
    /// For a model of one tree.
    Partition,
    Plain,
}

impl Predictor {
    /// Roughly how long a row of a batch takes. It makes no layout, so that a caller can ask before it starts.
    pub fn nanos_per_row(&self) -> usize {
        if self.has_every_step() { self.max_visits / EVERY_STEP_VISITS_PER_NANO } else { self.max_visits }
    }

    pub(super) fn walker<'a>(&'a self, table: &'a Table) -> Walker<'a> {
        if let Some(quantized) = self.quantized() {
            let fills_lanes = table.n_rows() >= MIN_EVERY_STEP_ROWS;
            return Walker::Quantized(quantized, fills_lanes.then(|| self.every_step(quantized)).flatten());
        }
        if table.n_rows().saturating_mul(self.model.trees().len()) < MIN_FLAT_WALKS {
            return Walker::Floats(FloatWalker::Plain);
        }
        Walker::Floats(match table {
            Table::F32(matrix) if matrix.is_standard_layout() => {
                FloatWalker::F32(self.flat_f32(), matrix.as_slice().expect("the standard layout"))
            }
            Table::F64(matrix) if matrix.is_standard_layout() => {
                FloatWalker::F64(self.flat_f64(), matrix.as_slice().expect("the standard layout"))
            }
            Table::Sparse { .. } => FloatWalker::Plain,
            _ if self.is_one_tree()
                && table.n_rows() >= MIN_PARTITION_ROWS_PER_LEAF * self.model.trees()[0].n_leaves() =>
            {
                FloatWalker::Partition
            }
            _ => FloatWalker::Copied(self.flat_copied()),
        })
    }
}

/// Whether the trees save more time on a quantized row than it takes to quantize one.
pub fn repays_quantizing(model: &Model, n_used_features: usize) -> bool {
    // In halves of the time to quantize one feature.
    let saving = |tree: &Tree| {
        let has_subsets = tree.splits().any(|split| matches!(split.rule, Rule::Subset(_)));
        match (tree.n_leaves() <= MAX_SMALL_STEPS, has_subsets) {
            (false, false) => 1,
            (true, false) => 2,
            (true, true) => 4,
            (false, true) => 8,
        }
    };
    let mut total = 0;
    model.trees().iter().any(|tree| {
        total += saving(tree);
        total > 2 * n_used_features.max(4)
    })
}
