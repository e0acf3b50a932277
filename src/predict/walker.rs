//! Which walker runs. A model that repays quantizing uses that layout alone, for one row or many.

use super::Predictor;
use super::every_step::EveryStep;
use super::flat::Flat;
use super::quantized::Quantized;
use crate::data::table::Table;
use crate::model::ensemble::Model;
use crate::model::rule::Rule;
use crate::model::tree::Tree;

/// `EveryStep` is likely to serve trees of up to this many leaves.
const MAX_SMALL_LEAVES: usize = 256;
/// The other walkers take about a nanosecond for each node of the longest path.
const EVERY_STEP_VISITS_PER_NANO: usize = 5;
/// With fewer rows times trees, the plain walk is faster than setting up a lockstep walk.
const MIN_FLAT_WALKS: usize = 3;
/// With fewer node visits for each used feature, it is also faster than copying the features.
const MIN_VISITS_PER_COPY: usize = 3;
/// With fewer, starting on each node costs more than partitioning saves.
const MIN_PARTITION_ROWS_PER_LEAF: usize = 2;

#[derive(Clone, Copy)]
pub enum Walker<'a> {
    /// Every row reaches a leaf. `EveryStep` takes each block of at least this many rows, and other rows walk in
    /// lockstep.
    Quantized(&'a Quantized, Option<(&'a EveryStep, usize)>),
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
            let with_min_rows =
                |it: &'a EveryStep| (it, it.n_steps().div_ceil(self.steps_per_row(quantized)));
            return Walker::Quantized(quantized, self.every_step(quantized).map(with_min_rows));
        }
        let n_rows = table.n_rows();
        if n_rows.saturating_mul(self.model.n_trees()) < MIN_FLAT_WALKS {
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
                && n_rows >= MIN_PARTITION_ROWS_PER_LEAF * self.model.trees()[0].n_leaves() =>
            {
                FloatWalker::Partition
            }
            _ if n_rows.saturating_mul(self.max_visits)
                < MIN_VISITS_PER_COPY * self.used_features().len() =>
            {
                FloatWalker::Plain
            }
            _ => FloatWalker::Copied(self.flat_copied()),
        })
    }

    /// The steps that `EveryStep` applies to a block in the time that one row takes to walk the trees.
    pub(super) fn steps_per_row(&self, quantized: &Quantized) -> usize {
        quantized.mean_depth.clamp(6, 48) * 2 / 3 * self.model.n_trees()
    }
}

/// Whether the trees save more time on a quantized row than it takes to quantize one.
pub fn repays_quantizing(model: &Model, n_used_features: usize) -> bool {
    // In halves of the time to quantize one feature.
    let saving = |tree: &Tree| {
        let has_subsets = tree.splits().any(|split| matches!(split.rule, Rule::Subset(_)));
        match (tree.n_leaves() <= MAX_SMALL_LEAVES, has_subsets) {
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
