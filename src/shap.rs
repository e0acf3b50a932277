//! Exact Shapley values of the path-dependent game.
//!
//! At a split on a column in the coalition a row goes as in prediction, and at any other it enters each child in
//! proportion to its cover. So for each column on its path, a leaf has two factors: the `share` of the row that the
//! column's splits let through, and the `cover` that they do. The column's Shapley value from that leaf is
//!
//! ```text
//! value × (share - cover) × ∫₀¹ Π over the path's other columns of (cover + t × (share - cover)) dt
//! ```
//!
//! The integrand is a polynomial, which Gauss-Legendre quadrature integrates exactly. Paths share their products,
//! so one traversal of a tree serves all its leaves. No factor is negative, so depth loses no digits.

mod plan;
mod quadrature;
#[cfg(test)]
mod tests;
mod traversal;

use crate::data::table::Table;
use crate::error::{Result, require};
use crate::model::ensemble::Combination;
use crate::predict::{Predictor, copy_column};
use crate::util::memory;
use crate::util::parallel::Workers;
use plan::Plan;
use traversal::{BLOCK_ROWS, Block, Stacks};

/// Trees beyond this much are planned anew for each chunk of rows.
pub const MAX_KEPT_BYTES: usize = 1 << 28;
/// A thread takes rows one by one if a block of them would need more than this.
const MAX_BLOCK_BYTES: usize = 1 << 26;
/// Each tree is read once a chunk, and a chunk's sums should stay in the cache.
const CHUNK_VALUES: usize = 1 << 14;
const MAX_CHUNK_ROWS: usize = 256;
/// Fewer rows are faster one by one.
const MIN_BLOCK_ROWS: usize = 5;
/// Scales the leaves' values, so that the differences of huge ones cannot overflow.
const HEADROOM: f64 = 1.0 / 16.0;

pub struct Explainer {
    /// Those of the first trees.
    kept: Vec<Plan>,
    /// For each output, the value of the empty coalition.
    pub expected: Vec<f64>,
    outputs: Outputs,
    takes_blocks: bool,
}

#[derive(Clone, Copy)]
struct Outputs {
    /// In the result.
    len: usize,
    /// Those that are computed, which are the last. Of two classes' shares, the first mirrors the second.
    n_computed: usize,
    /// Those that one tree adds to.
    per_tree: usize,
}

impl Outputs {
    fn of(predictor: &Predictor) -> Self {
        let task = predictor.model().task();
        match predictor.model().combination() {
            Combination::Sum { baseline, .. } => {
                Self { len: baseline.len(), n_computed: baseline.len(), per_tree: 1 }
            }
            Combination::Mean if task.predicts_one_number() => {
                Self { len: task.width(), n_computed: 1, per_tree: 1 }
            }
            Combination::Mean => Self { len: task.width(), n_computed: task.width(), per_tree: task.width() },
        }
    }
}

/// Roughly how long a row of a batch takes.
pub fn nanos_per_row(predictor: &Predictor) -> usize {
    predictor.model().n_nodes().saturating_mul(1 + Outputs::of(predictor).per_tree)
}

fn plan_of(predictor: &Predictor, tree: usize) -> (Plan, Vec<f64>) {
    let (model, n_outputs) = (predictor.model(), Outputs::of(predictor).per_tree);
    Plan::new(
        &predictor.tree(tree),
        model,
        predictor.used_features(),
        n_outputs,
        model.output_scale() * HEADROOM,
    )
}

/// What turns a sum over the trees' plans into the model's units.
fn divisor(predictor: &Predictor) -> f64 {
    let model = predictor.model();
    let n_averaged = if *model.combination() == Combination::Mean { model.n_trees() } else { 1 };
    n_averaged as f64 * model.output_scale() * HEADROOM
}

impl Explainer {
    pub fn new(predictor: &Predictor, max_kept_bytes: usize, workers: &Workers) -> Result<Self> {
        let (model, outputs) = (predictor.model(), Outputs::of(predictor));
        let (mut kept, mut expected, mut n_bytes, mut stack_bytes) =
            (Vec::new(), vec![0.0; outputs.len], 0, 0);
        // A few at a time, so that those which are not kept never add up.
        let run_len = 4 * workers.n_threads();
        for first in (0..model.n_trees()).step_by(run_len) {
            let trees = first..model.n_trees().min(first + run_len);
            for ((plan, means), tree) in
                workers.map(trees, |tree| Ok(plan_of(predictor, tree)))?.into_iter().zip(first..)
            {
                expected[model.slot(tree)..].iter_mut().zip(means).for_each(|(sum, mean)| *sum += mean);
                (n_bytes, stack_bytes) =
                    (n_bytes + plan.n_bytes(), stack_bytes.max(traversal::block_bytes(&plan)));
                kept.extend((n_bytes <= max_kept_bytes).then_some(plan));
            }
        }
        expected.iter_mut().for_each(|sum| *sum /= divisor(predictor));
        if let Combination::Sum { baseline, .. } = model.combination() {
            expected.iter_mut().zip(baseline).for_each(|(sum, start)| *sum += start);
        }
        let sum_bytes =
            size_of::<[f64; BLOCK_ROWS]>() * predictor.used_features().len() * (1 + outputs.n_computed);
        Ok(Self { kept, expected, outputs, takes_blocks: stack_bytes + sum_bytes <= MAX_BLOCK_BYTES })
    }

    /// Writes rows × columns × outputs into `values`, which must hold zeros.
    pub fn values(
        &self,
        predictor: &Predictor,
        table: &Table,
        values: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        require(table.n_columns() == predictor.model().n_features(), "X has the wrong number of columns.")?;
        let row_len = table.n_columns() * self.outputs.len;
        assert_eq!(values.len(), table.n_rows() * row_len);
        let n_sums = predictor.used_features().len().max(1) * (1 + self.outputs.n_computed);
        let most_rows =
            (CHUNK_VALUES / n_sums).min(MAX_CHUNK_ROWS).min(table.n_rows().div_ceil(workers.n_threads()));
        let chunk_rows = most_rows.max(1).next_multiple_of(if self.takes_blocks { BLOCK_ROWS } else { 1 });
        workers.map(values.chunks_mut(chunk_rows * row_len).enumerate(), |(number, values)| {
            let (first, n_rows) = (number * chunk_rows, values.len() / row_len);
            let n_single = match n_rows % BLOCK_ROWS {
                _ if !self.takes_blocks => n_rows,
                left @ ..MIN_BLOCK_ROWS => left,
                _ => 0,
            };
            let (in_blocks, single) = values.split_at_mut((n_rows - n_single) * row_len);
            self.fill::<BLOCK_ROWS, 1, BLOCK_ROWS>(predictor, table, first, in_blocks, workers)?;
            self.fill::<1, 4, 4>(predictor, table, first + n_rows - n_single, single, workers)
        })?;
        Ok(())
    }

    /// Fills the `values` of the rows from `first` on, with vectors of `ROWS` rows at `POINTS` quadrature points.
    fn fill<const ROWS: usize, const POINTS: usize, const LANES: usize>(
        &self,
        predictor: &Predictor,
        table: &Table,
        first: usize,
        values: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let (model, used, Outputs { len, n_computed, .. }) =
            (predictor.model(), predictor.used_features(), self.outputs);
        let row_len = table.n_columns() * len;
        if values.is_empty() || used.is_empty() {
            return Ok(());
        }
        let (n_rows, n_sums) = (values.len() / row_len, used.len() * n_computed);
        let (mut columns, mut sums) = (vec![[0.0; ROWS]; n_rows.div_ceil(ROWS) * used.len()], Vec::new());
        memory::reserve(&mut sums, n_rows.div_ceil(ROWS) * n_sums)?;
        sums.resize(n_rows.div_ceil(ROWS) * n_sums, [0.0; ROWS]);
        for (columns, at) in columns.chunks_mut(used.len()).zip((0..).step_by(ROWS)) {
            for (column, &feature) in columns.iter_mut().zip(used) {
                copy_column(table, feature, first + at, &mut column[..ROWS.min(n_rows - at)]);
            }
        }
        let mut stacks = Stacks::<ROWS, POINTS, LANES>::default();
        for tree in 0..model.n_trees() {
            let mut own = None;
            let plan = self.kept.get(tree).unwrap_or_else(|| own.insert(plan_of(predictor, tree).0));
            stacks.prepare(plan)?;
            for (columns, sums) in columns.chunks(used.len()).zip(sums.chunks_mut(n_sums)) {
                workers.check()?;
                stacks.traverse(
                    plan,
                    Block { columns, sums: &mut sums[model.slot(tree)..], stride: n_computed },
                );
            }
        }
        let divisor = divisor(predictor);
        for (row, values) in values.chunks_mut(row_len).enumerate() {
            for (sums, &feature) in sums[row / ROWS * n_sums..].chunks(n_computed).zip(used) {
                let (mirrored, computed) = values[feature * len..][..len].split_at_mut(len - n_computed);
                computed.iter_mut().zip(sums).for_each(|(value, sums)| *value = sums[row % ROWS] / divisor);
                mirrored.fill(0.0 - computed[0]);
            }
        }
        Ok(())
    }
}
