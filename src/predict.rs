//! Predicting with a tree. Batches go through compact nodes as far as the splits allow, and the plain
//! walk of `Tree` does the rest.

mod compact;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use crate::error::{Result, require};
use crate::numeric::first_largest;
use crate::parallel::Workers;
use crate::rule::Missing;
use crate::table::{Floats, Table};
use crate::tree::{Task, Tree};
use compact::{BLOCK_ROWS, Compact, Exit, Float};

/// The rows in one thread's turn.
const CHUNK_ROWS: usize = 16 * BLOCK_ROWS;
/// For fewer rows than this, setting up a block costs more than it saves.
const MIN_COMPACT_ROWS: usize = 12;

pub struct Predictor {
    tree: Tree,
    spreads: bool,
    used_features: OnceLock<Vec<usize>>,
    majorities: OnceLock<Vec<u32>>,
    /// For rows that lie in memory one after another, as `f32` and as `f64`, and for blocks that hold
    /// copies of the used features.
    compact: (OnceLock<Compact<f32>>, OnceLock<Compact<f64>>, OnceLock<Compact<f64>>),
}

/// Where a row came to rest: `Ok` with the node that it ends in, or `Err` with one that spreads it.
pub type Rest = std::result::Result<usize, usize>;

impl Predictor {
    pub fn new(tree: Tree) -> Self {
        let spreads = tree.splits().any(|split| split.missing == Missing::Spread);
        Self {
            tree,
            spreads,
            used_features: OnceLock::new(),
            majorities: OnceLock::new(),
            compact: Default::default(),
        }
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn used_features(&self) -> &[usize] {
        self.used_features.get_or_init(|| self.tree.used_features())
    }

    /// The most nodes that one row can enter.
    pub fn max_visits(&self) -> usize {
        if self.spreads { self.tree.nodes().len() } else { self.tree.depth() + 1 }
    }

    /// The node with the largest share of the row.
    #[inline]
    pub fn node_of(&self, rest: Rest, value_of: impl Fn(usize) -> f64) -> usize {
        rest.unwrap_or_else(|start| {
            let mut endings: (Vec<usize>, Vec<f64>) = Default::default();
            self.tree.walk(start, value_of, |ending, ends| endings.extend(ends.then_some(ending)));
            endings.0[first_largest(&endings.1)]
        })
    }

    /// Writes the row's class shares, or its one number.
    #[inline]
    pub fn values_of(&self, rest: Rest, value_of: impl Fn(usize) -> f64, values: &mut [f64]) {
        match rest {
            Ok(id) => values.iter_mut().zip(self.tree.prediction(id)).for_each(|(slot, value)| *slot = value),
            Err(start) => self.mix(start, &value_of, values),
        }
    }

    #[inline]
    pub fn class_of(&self, rest: Rest, value_of: impl Fn(usize) -> f64) -> usize {
        let majorities = || (0..self.tree.nodes().len()).map(|id| self.tree.majority(id) as u32).collect();
        match rest {
            Ok(id) => self.majorities.get_or_init(majorities)[id] as usize,
            Err(start) => {
                let mut shares = vec![0.0; self.tree.header().task.width()];
                self.mix(start, &value_of, &mut shares);
                first_largest(&shares)
            }
        }
    }

    #[cold]
    fn mix(&self, start: usize, value_of: &dyn Fn(usize) -> f64, values: &mut [f64]) {
        values.fill(0.0);
        self.tree.walk(start, value_of, |(id, share), ends| {
            if ends {
                values
                    .iter_mut()
                    .zip(self.tree.prediction(id))
                    .for_each(|(sum, value)| *sum += share * value);
            }
        });
        // A near tie becomes an exact one, so that the label is the first largest share.
        if self.tree.header().task != Task::Numbers {
            values[first_largest(values)] = values.iter().copied().fold(0.0, f64::max);
        }
    }

    pub fn nodes(&self, table: &Table, nodes: &mut [isize], workers: &Workers) -> Result<()> {
        self.fill(table, nodes, 1, workers, |row, rest, out| {
            out[0] = self.node_of(rest, |feature| table.value(row, feature)) as isize;
        })
    }

    pub fn classes(&self, table: &Table, classes: &mut [isize], workers: &Workers) -> Result<()> {
        self.fill(table, classes, 1, workers, |row, rest, out| {
            out[0] = self.class_of(rest, |feature| table.value(row, feature)) as isize;
        })
    }

    pub fn values(&self, table: &Table, values: &mut [f64], workers: &Workers) -> Result<()> {
        self.fill(table, values, self.tree.header().task.width(), workers, |row, rest, out| {
            self.values_of(rest, |feature| table.value(row, feature), out);
        })
    }

    /// The nodes that the rows enter, one row after another, and where each row's nodes end.
    pub fn paths(&self, table: &Table, workers: &Workers) -> Result<(Vec<isize>, Vec<isize>)> {
        self.check_width(table)?;
        let (mut nodes, mut ends) = (Vec::new(), vec![0]);
        for row in 0..table.n_rows() {
            workers.check()?;
            self.tree.walk(0, |feature| table.value(row, feature), |(id, _), _| nodes.push(id as isize));
            ends.push(nodes.len() as isize);
        }
        Ok((nodes, ends))
    }

    pub fn check_width(&self, table: &Table) -> Result<()> {
        require(table.n_columns() == self.tree.header().n_features, "X has the wrong number of columns.")
    }

    /// Has `answer` write `width` items of `output` for each row.
    fn fill<T: Send>(
        &self,
        table: &Table,
        output: &mut [T],
        width: usize,
        workers: &Workers,
        answer: impl Fn(usize, Rest, &mut [T]) + Sync,
    ) -> Result<()> {
        self.check_width(table)?;
        assert_eq!(output.len(), table.n_rows() * width);
        let descend = |row, start| self.tree.descend(start, |feature| table.value(row, feature));
        if table.n_rows() < MIN_COMPACT_ROWS {
            output.chunks_mut(width).enumerate().for_each(|(row, out)| answer(row, descend(row, 0), out));
            return Ok(());
        }
        workers.map(output.chunks_mut(CHUNK_ROWS * width).enumerate(), |(chunk, output)| {
            let (mut copies, mut exits) = (Vec::new(), [Exit::default(); BLOCK_ROWS]);
            for (block, output) in output.chunks_mut(BLOCK_ROWS * width).enumerate() {
                workers.check()?;
                let first_row = chunk * CHUNK_ROWS + block * BLOCK_ROWS;
                let exits = &mut exits[..output.len() / width];
                self.run_block(table, first_row, &mut copies, exits);
                for ((exit, out), row) in exits.iter().zip(output.chunks_exact_mut(width)).zip(first_row..) {
                    answer(
                        row,
                        if exit.is_final() { Ok(exit.node()) } else { descend(row, exit.node()) },
                        out,
                    );
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    fn run_block(&self, table: &Table, first_row: usize, copies: &mut Vec<f64>, exits: &mut [Exit]) {
        let is_done = match table {
            Table::F32(matrix) => self.run_in_place(&self.compact.0, matrix.as_slice(), first_row, exits),
            Table::F64(matrix) => self.run_in_place(&self.compact.1, matrix.as_slice(), first_row, exits),
            Table::Columns { .. } => false,
        };
        if is_done {
            return;
        }
        let used = self.used_features();
        let width = used.len().max(1);
        copies.resize(exits.len() * width, f64::NAN);
        for (slot, &feature) in used.iter().enumerate() {
            let slots = copies[slot..].iter_mut().step_by(width).zip(first_row..);
            match table.column(feature) {
                Some(Floats::F32(values)) => slots.for_each(|(copy, row)| *copy = values[row].into()),
                Some(Floats::F64(values)) => slots.for_each(|(copy, row)| *copy = values[row]),
                None => {}
            }
        }
        let slot_of = |feature| used.partition_point(|&other| other < feature);
        self.compact.2.get_or_init(|| Compact::new(&self.tree, slot_of)).run(copies, width, exits);
    }

    /// Does nothing unless `rows` are contiguous.
    fn run_in_place<F: Float>(
        &self,
        compact: &OnceLock<Compact<F>>,
        rows: Option<&[F]>,
        first_row: usize,
        exits: &mut [Exit],
    ) -> bool {
        let Some(rows) = rows else { return false };
        let width = self.tree.header().n_features;
        let block = &rows[first_row * width..][..exits.len() * width];
        compact.get_or_init(|| Compact::new(&self.tree, |feature| feature)).run(block, width, exits);
        true
    }
}
