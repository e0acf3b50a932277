//! Batch prediction. Each thread takes a chunk of rows, and runs one tree at a time over it.

use std::borrow::Cow;
use std::ops::Range;

use super::flat::{Flat, Float};
use super::quantized::{Codes, Quantized, is_small};
use super::walks::{Exit, MAX_WALKS};
use super::{Predictor, Reached, add};
use crate::data::table::{Floats, Table};
use crate::error::{Result, require};
use crate::model::label;
use crate::util::parallel::Workers;

/// A chunk has about this many values. Each tree is loaded once a chunk, so large trees get larger chunks.
const CHUNK_VALUES: usize = 1 << 16;
const MAX_CHUNK_VALUES: usize = 1 << 21;
/// With fewer rows, the plain walk is faster than setting up a lockstep walk.
const MIN_FLAT_ROWS: usize = 12;
/// Cancellation is checked after about this many node visits. A spread row may visit every node of a tree.
const MAX_UNCHECKED_VISITS: usize = 1 << 18;

struct Chunk<'a, 't> {
    predictor: &'a Predictor,
    table: &'a Table<'t>,
    rows: Range<usize>,
    workers: &'a Workers,
}

impl Predictor {
    /// For each row and tree, the node with the largest share of the row.
    pub fn nodes(&self, table: &Table, nodes: &mut [isize], workers: &Workers) -> Result<()> {
        let n_trees = self.model.trees().len();
        self.fill(table, nodes, n_trees, workers, |chunk, nodes| {
            chunk.each_reached(|tree, at, reached| {
                nodes[at * n_trees + tree] = self.node_of(tree, reached, chunk.row(at)) as isize
            })
        })
    }

    /// For each row and target, the class.
    pub fn classes(&self, table: &Table, classes: &mut [isize], workers: &Workers) -> Result<()> {
        let task = self.model.task();
        self.fill(table, classes, task.n_targets, workers, |chunk, classes| {
            if let Some(majorities) = self.majorities() {
                return chunk.each_block(|_, first, exits| {
                    let rows = classes[first..].iter_mut().zip(exits);
                    if are_final(exits) {
                        return rows.for_each(|(class, exit)| *class = majorities[exit.node()] as isize);
                    }
                    for ((class, &exit), at) in rows.zip(first..) {
                        *class =
                            self.class_of(majorities, self.reached(0, exit, chunk.row(at)), chunk.row(at))
                                as isize;
                    }
                });
            }
            let mut values = vec![0.0; chunk.rows.len() * task.width()];
            chunk.predict(&mut values)?;
            let largest = values.chunks(task.target_width()).map(label::choose);
            classes.iter_mut().zip(largest).for_each(|(class, largest)| *class = largest as isize);
            Ok(())
        })
    }

    /// For each row and target, the class shares or the number.
    pub fn values(&self, table: &Table, values: &mut [f64], workers: &Workers) -> Result<()> {
        self.fill(table, values, self.model.task().width(), workers, |chunk, values| chunk.predict(values))
    }

    /// Calls `answer` on each chunk of rows with its part of `output`, which has `width` items a row.
    fn fill<T: Send>(
        &self,
        table: &Table,
        output: &mut [T],
        width: usize,
        workers: &Workers,
        answer: impl Fn(&Chunk, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        require(table.n_columns() == self.model.n_features(), "X has the wrong number of columns.")?;
        assert_eq!(output.len(), table.n_rows() * width);
        if table.n_rows() <= MAX_WALKS {
            return answer(&Chunk { predictor: self, table, rows: 0..table.n_rows(), workers }, output);
        }
        let n_nodes = self.model.trees()[0].nodes().len();
        let n_values = if self.is_one_tree() {
            CHUNK_VALUES
        } else {
            (32 * n_nodes).clamp(CHUNK_VALUES, MAX_CHUNK_VALUES)
        };
        let most_rows = (n_values / (self.used_features().len() + width)).max(1);
        let n_chunks = table.n_rows().div_ceil(most_rows).next_multiple_of(workers.n_threads());
        let chunk_rows = table.n_rows().div_ceil(n_chunks).next_multiple_of(MAX_WALKS);
        workers.map(output.chunks_mut(chunk_rows * width).enumerate(), |(number, output)| {
            let first = number * chunk_rows;
            answer(
                &Chunk { predictor: self, table, rows: first..first + output.len() / width, workers },
                output,
            )
        })?;
        Ok(())
    }
}

impl Chunk<'_, '_> {
    /// The row at this position in the chunk.
    #[inline]
    fn row(&self, at: usize) -> impl Fn(usize) -> f64 {
        move |feature| self.table.value(self.rows.start + at, feature)
    }

    fn predict(&self, values: &mut [f64]) -> Result<()> {
        let (predictor, model) = (self.predictor, &self.predictor.model);
        let (width, outputs) = (model.task().width(), predictor.outputs());
        if predictor.is_one_tree() {
            return self.each_reached(|_, at, reached| {
                predictor.values_of(&outputs[0], reached, self.row(at), &mut values[at * width..][..width])
            });
        }
        values.chunks_mut(width).for_each(|values| model.start(values));
        self.each_block(|tree, first, exits| {
            let sums = &mut values[first * width + model.slot(tree)..];
            match (are_final(exits), predictor.tree_width) {
                (true, 1) => add_leaves::<1>(&outputs[tree], exits, sums, width),
                (true, 2) => add_leaves::<2>(&outputs[tree], exits, sums, width),
                _ => {
                    for (at, &exit) in exits.iter().enumerate() {
                        predictor.add(
                            tree,
                            &outputs[tree],
                            exit,
                            self.row(first + at),
                            &mut sums[at * width..],
                        );
                    }
                }
            }
        })?;
        values.chunks_mut(width).for_each(|values| model.finish(values));
        Ok(())
    }

    /// Calls `visit` with each tree, each row's position in the chunk, and where the row stops in that tree.
    #[inline]
    fn each_reached(&self, mut visit: impl FnMut(usize, usize, Reached)) -> Result<()> {
        self.each_block(|tree, first, exits| {
            exits
                .iter()
                .zip(first..)
                .for_each(|(&exit, at)| visit(tree, at, self.predictor.reached(tree, exit, self.row(at))));
        })
    }

    /// Calls `visit` with each tree, the position of each block of rows, and their exits from it.
    #[inline]
    fn each_block(&self, mut visit: impl FnMut(usize, usize, &[Exit])) -> Result<()> {
        let source = self.source();
        let mut exits = [Exit::ROOT; MAX_WALKS];
        let n_trees = self.predictor.model.trees().len();
        let per_check = (MAX_UNCHECKED_VISITS.saturating_mul(n_trees) / self.predictor.max_visits).max(1);
        for tree in 0..n_trees {
            for first in (0..self.rows.len()).step_by(MAX_WALKS) {
                let exits = &mut exits[..MAX_WALKS.min(self.rows.len() - first)];
                source.run(tree, first, exits);
                let mut start = first;
                for exits in exits.chunks(per_check) {
                    self.workers.check()?;
                    visit(tree, start, exits);
                    start += exits.len();
                }
            }
        }
        Ok(())
    }

    fn source(&self) -> Source<'_> {
        let (predictor, width) = (self.predictor, self.table.n_columns());
        let span = self.rows.start * width..self.rows.end * width;
        if self.rows.len() < MIN_FLAT_ROWS || matches!(self.table, Table::Sparse { .. }) {
            return Source::Plain;
        }
        if let Some(quantized) = self.quantized() {
            return quantized;
        }
        match self.table {
            Table::F32(matrix) if matrix.is_standard_layout() => Source::F32(
                predictor.flat_f32(),
                &matrix.as_slice().expect("the standard layout")[span],
                width,
            ),
            Table::F64(matrix) if matrix.is_standard_layout() => Source::F64(
                predictor.flat_f64(),
                matrix.as_slice().expect("the standard layout")[span].into(),
                width,
            ),
            _ => {
                let used = predictor.used_features();
                Source::F64(predictor.flat_copied(), self.copy(used).into(), used.len().max(1))
            }
        }
    }

    /// The chunk quantized, if there are enough trees to repay the cost.
    fn quantized(&self) -> Option<Source<'_>> {
        let (trees, features) = (self.predictor.model.trees(), self.predictor.used_features());
        // A small tree saves about the time that quantizing one feature takes, and a large one half as much.
        let n_small = trees.iter().filter(|tree| is_small(tree)).count();
        let is_repaid =
            self.table.n_rows() >= MAX_WALKS / 2 && trees.len() + n_small > 2 * features.len().max(4);
        let quantized = is_repaid.then(|| self.predictor.quantized())??;
        let mut columns = vec![[0; MAX_WALKS]; self.rows.len().div_ceil(MAX_WALKS) * quantized.width()];
        let mut values = [0.0; MAX_WALKS];
        for (block, first) in self.rows.clone().step_by(MAX_WALKS).enumerate() {
            for (slot, &feature) in features.iter().enumerate() {
                self.copy_feature(feature, first..self.rows.end, values.iter_mut());
                quantized.code(slot, &values, &mut columns[block * quantized.width()..]);
            }
        }
        Some(Source::Quantized(quantized, columns))
    }

    #[inline]
    fn copy_feature<'c>(
        &self,
        feature: usize,
        rows: Range<usize>,
        copies: impl Iterator<Item = &'c mut f64>,
    ) {
        match self.table.column(feature) {
            Some(Floats::F32(values)) => copies.zip(rows).for_each(|(copy, row)| *copy = values[row].into()),
            Some(Floats::F64(values)) => copies.zip(rows).for_each(|(copy, row)| *copy = values[row]),
            None => copies.for_each(|copy| *copy = f64::NAN),
        }
    }

    /// The chunk's values of `features`, row by row.
    fn copy(&self, features: &[usize]) -> Vec<f64> {
        let width = features.len().max(1);
        let mut copies = vec![f64::NAN; self.rows.len() * width];
        for (slot, &feature) in features.iter().enumerate() {
            self.copy_feature(feature, self.rows.clone(), copies[slot..].iter_mut().step_by(width));
        }
        copies
    }
}

#[inline]
fn are_final(exits: &[Exit]) -> bool {
    exits.iter().fold(true, |are_final, exit| are_final & exit.is_final())
}

/// Adds the `WIDTH` outputs of each exit's node to sums that start `stride` apart.
#[inline(never)]
fn add_leaves<const WIDTH: usize>(outputs: &[f64], exits: &[Exit], sums: &mut [f64], stride: usize) {
    let outputs = outputs.as_chunks::<WIDTH>().0;
    for (at, exit) in exits.iter().enumerate() {
        add(&mut sums[at * stride..][..WIDTH], &outputs[exit.node()]);
    }
}

/// A chunk's data with the layout that reads it. For `Flat`, that is row-major values and the row width.
enum Source<'a> {
    F32(&'a Flat<f32>, &'a [f32], usize),
    F64(&'a Flat<f64>, Cow<'a, [f64]>, usize),
    /// Blocks of `MAX_WALKS` rows, each column-major.
    Quantized(&'a Quantized, Vec<Codes>),
    Plain,
}

impl Source<'_> {
    fn run(&self, tree: usize, first: usize, exits: &mut [Exit]) {
        fn run<F: Float>(
            flat: &Flat<F>,
            rows: &[F],
            width: usize,
            tree: usize,
            first: usize,
            exits: &mut [Exit],
        ) {
            flat.run_rows(tree, &rows[first * width..][..exits.len() * width], width, exits);
        }
        match self {
            Self::F32(flat, rows, width) => run(flat, rows, *width, tree, first, exits),
            Self::F64(flat, rows, width) => run(flat, rows, *width, tree, first, exits),
            Self::Quantized(quantized, columns) => {
                quantized.run(tree, &columns[first / MAX_WALKS * quantized.width()..], exits)
            }
            Self::Plain => exits.fill(Exit::ROOT),
        }
    }
}
