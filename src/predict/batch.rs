//! Batch prediction. Each thread takes a chunk of rows, and runs one tree at a time over it.

use std::ops::Range;

use super::columns::copy_column;
use super::every_step::{BLOCK_ROWS, EveryStep, TREES_PER_RUN};
use super::quantized::Quantized;
use super::walker::{FloatWalker, Walker};
use super::walks::{Exit, MAX_WALKS, ranges, runs};
use super::{Predictor, Reached, add, partition};
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::model::label;
use crate::util::parallel::Workers;
use crate::util::simd::note_run;

/// A chunk has about this many values. Each tree is loaded once a chunk, so large trees get larger chunks.
const CHUNK_VALUES: usize = 1 << 16;
const MAX_CHUNK_VALUES: usize = 1 << 21;
/// Cancellation is checked after about this many node visits. A spread row may visit every node of a tree.
const MAX_UNCHECKED_VISITS: usize = 1 << 18;

struct Chunk<'a, 't> {
    predictor: &'a Predictor,
    table: &'a Table<'t>,
    rows: Range<usize>,
    walker: Walker<'a>,
    workers: &'a Workers,
}

impl Predictor {
    /// For each row and tree, the node with the largest share of the row.
    pub fn nodes(&self, table: &Table, nodes: &mut [isize], workers: &Workers) -> Result<()> {
        let n_trees = self.model.n_trees();
        self.fill(table, nodes, n_trees, workers, |chunk, nodes| match chunk.walker {
            Walker::Floats(walker) => chunk.each_reached(walker, |tree, at, reached| {
                nodes[at * n_trees + tree] = self.node_of(tree, reached, chunk.row(at)) as isize
            }),
            Walker::Quantized(quantized, every_step) => {
                chunk.each_run(quantized, every_step, |trees, rows, places| {
                    for (tree, places) in trees.zip(places.chunks(rows.len())) {
                        for (at, &place) in rows.clone().zip(places) {
                            nodes[at * n_trees + tree] = quantized.node(place) as isize;
                        }
                    }
                })
            }
        })
    }

    /// For each row and target, the class.
    pub fn classes(&self, table: &Table, classes: &mut [isize], workers: &Workers) -> Result<()> {
        let task = self.model.task();
        self.fill(table, classes, task.n_targets, workers, |chunk, classes| {
            if let (Some(labels), Walker::Floats(walker)) = (self.labels(), chunk.walker) {
                return chunk.each_block(walker, |_, first, exits| {
                    let rows = classes[first..].iter_mut().zip(exits);
                    if are_final(exits) {
                        return rows.for_each(|(class, exit)| *class = labels[exit.node()] as isize);
                    }
                    for ((class, &exit), at) in rows.zip(first..) {
                        *class = self.class_of(labels, self.reached(0, exit, chunk.row(at)), chunk.row(at))
                            as isize;
                    }
                });
            }
            let mut values = vec![0.0; chunk.rows.len() * task.width()];
            chunk.predict(&mut values)?;
            let largest =
                values.chunks(task.target_width()).map(|shares| label::choose(shares, self.model.costs()));
            classes.iter_mut().zip(largest).for_each(|(class, largest)| *class = largest as isize);
            Ok(())
        })
    }

    /// For each row and target, the class shares or the number.
    pub fn values(&self, table: &Table, values: &mut [f64], workers: &Workers) -> Result<()> {
        self.fill(table, values, self.model.task().width(), workers, |chunk, values| chunk.predict(values))
    }

    /// For each row, boosting's raw scores, padded to the width of its prediction.
    pub fn scores(&self, table: &Table, scores: &mut [f64], workers: &Workers) -> Result<()> {
        self.fill(table, scores, self.model.task().width(), workers, |chunk, scores| chunk.sum(scores))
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
        let walker = self.walker(table);
        let chunk = |rows| Chunk { predictor: self, table, rows, walker, workers };
        if table.n_rows() <= BLOCK_ROWS {
            return answer(&chunk(0..table.n_rows()), output);
        }
        let n_nodes = self.model.n_nodes() / self.model.n_trees();
        let row_len = self.used_features().len() + width;
        let most_rows = match walker {
            // It copies nothing, and gains from having many rows in each node.
            Walker::Floats(FloatWalker::Partition) => {
                (32 * n_nodes).max(CHUNK_VALUES / 4).min(MAX_CHUNK_VALUES / width)
            }
            _ if self.is_one_tree() => CHUNK_VALUES / row_len,
            _ => (32 * n_nodes).clamp(CHUNK_VALUES, MAX_CHUNK_VALUES) / row_len,
        }
        .max(MAX_WALKS);
        let n_chunks = table.n_rows().div_ceil(most_rows).next_multiple_of(workers.n_threads());
        let chunk_rows = table.n_rows().div_ceil(n_chunks).next_multiple_of(BLOCK_ROWS);
        workers.map(output.chunks_mut(chunk_rows * width).enumerate(), |(number, output)| {
            let first = number * chunk_rows;
            answer(&chunk(first..first + output.len() / width), output)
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
        let width = model.task().width();
        if let (true, Walker::Floats(walker)) = (predictor.is_one_tree(), self.walker) {
            let outputs = &predictor.outputs()[0];
            return self.each_block(walker, |_, first, exits| {
                if width == 1 && are_final(exits) {
                    let rows = values[first..].iter_mut().zip(exits);
                    return rows.for_each(|(value, exit)| *value = outputs[exit.node()]);
                }
                for (&exit, at) in exits.iter().zip(first..) {
                    let reached = predictor.reached(0, exit, self.row(at));
                    predictor.values_of(outputs, reached, self.row(at), &mut values[at * width..][..width])
                }
            });
        }
        self.sum(values)?;
        values.chunks_mut(width).for_each(|values| model.finish(values));
        Ok(())
    }

    fn sum(&self, values: &mut [f64]) -> Result<()> {
        let (model, width) = (&self.predictor.model, self.predictor.model.task().width());
        values.chunks_mut(width).for_each(|values| model.start(values));
        match self.walker {
            Walker::Floats(walker) => self.add_trees(walker, values),
            Walker::Quantized(quantized, every_step) => {
                self.each_run(quantized, every_step, |trees, rows, places| {
                    quantized.leaf_values.add(
                        model,
                        trees,
                        places,
                        &mut values[rows.start * width..rows.end * width],
                    )
                })
            }
        }
    }

    fn add_trees(&self, walker: FloatWalker, values: &mut [f64]) -> Result<()> {
        let (predictor, model) = (self.predictor, &self.predictor.model);
        let (width, outputs) = (model.task().width(), predictor.outputs());
        self.each_block(walker, |tree, first, exits| {
            let (outputs, sums) = (&outputs[tree], &mut values[first * width + model.slot(tree)..]);
            match (are_final(exits), predictor.tree_width) {
                (true, 1) => add_leaves::<1>(outputs, exits, sums, width),
                (true, 2) => add_leaves::<2>(outputs, exits, sums, width),
                _ => {
                    for (at, &exit) in exits.iter().enumerate() {
                        predictor.add(tree, outputs, exit, self.row(first + at), &mut sums[at * width..]);
                    }
                }
            }
        })
    }

    /// Calls `visit` with some trees, some rows' positions in the chunk, and their leaves tree by tree.
    #[inline]
    fn each_run(
        &self,
        quantized: &Quantized,
        every_step: Option<(&EveryStep, usize)>,
        mut visit: impl FnMut(Range<usize>, Range<usize>, &[u32]),
    ) -> Result<()> {
        let (n_trees, start) = (self.predictor.model.n_trees(), self.rows.start);
        let mut n_done = 0;
        if let Some((every_step, min_rows)) = every_step.filter(|it| it.1 <= self.rows.len()) {
            let (mut block, mut places) = (every_step.new_block(), [0; TREES_PER_RUN * BLOCK_ROWS]);
            for rows in ranges(0..self.rows.len(), BLOCK_ROWS).take_while(|rows| rows.len() >= min_rows) {
                self.workers.check()?;
                every_step.fill(quantized, self.table, start + rows.start..start + rows.end, &mut block);
                for trees in ranges(0..n_trees, TREES_PER_RUN) {
                    every_step.run(trees.clone(), &block, rows.len(), &mut places);
                    visit(trees.clone(), rows.clone(), &places[..trees.len() * rows.len()]);
                }
                n_done = rows.end;
            }
        }
        let (n_left, width) = (self.rows.len() - n_done, quantized.quantizer.width());
        let (mut codes, mut places) = (vec![0; n_left * width], [0; MAX_WALKS]);
        quantized.quantizer.quantize(
            self.table,
            start + n_done..self.rows.end,
            |column, first, column_codes| {
                (first..).zip(column_codes).for_each(|(row, &code)| codes[row * width + column] = code)
            },
        );
        for (trees, rows) in runs(n_trees, n_left) {
            self.workers.check()?;
            if rows == (0..MAX_WALKS) {
                quantized.prefetch(trees.start, n_left);
            }
            quantized.walk(trees.clone(), &codes[rows.start * width..], rows.len(), &mut places);
            let n_walks = trees.len() * rows.len();
            visit(trees, n_done + rows.start..n_done + rows.end, &places[..n_walks]);
        }
        Ok(())
    }

    /// Calls `visit` with each tree, each row's position in the chunk, and where the row stops in that tree.
    #[inline]
    fn each_reached(&self, walker: FloatWalker, mut visit: impl FnMut(usize, usize, Reached)) -> Result<()> {
        self.each_block(walker, |tree, first, exits| {
            exits
                .iter()
                .zip(first..)
                .for_each(|(&exit, at)| visit(tree, at, self.predictor.reached(tree, exit, self.row(at))));
        })
    }

    /// Calls `visit` with each tree, the position of each block of rows, and their exits from it.
    #[inline]
    fn each_block(&self, walker: FloatWalker, mut visit: impl FnMut(usize, usize, &[Exit])) -> Result<()> {
        let (n_trees, n_columns) = (self.predictor.model.n_trees(), self.table.n_columns());
        let per_check = (MAX_UNCHECKED_VISITS.saturating_mul(n_trees) / self.predictor.max_visits).max(1);
        let mut visit_checked = |tree, first, exits: &[Exit]| -> Result<()> {
            for (exits, at) in exits.chunks(per_check).zip((first..).step_by(per_check)) {
                self.workers.check()?;
                visit(tree, at, exits);
            }
            Ok(())
        };
        if let FloatWalker::Partition = walker {
            let tree = &self.predictor.model.trees()[0];
            return visit_checked(
                0,
                0,
                &partition::exits(tree, self.table, self.rows.clone(), self.workers)?,
            );
        }
        let (mut exits, mut copies) = ([Exit::ROOT; MAX_WALKS], Vec::new());
        // One tree reads a copy only once, so it copies a block at a time, which stays in the cache.
        let part_len = if n_trees == 1 { MAX_WALKS } else { self.rows.len().max(1) };
        for part in ranges(self.rows.clone(), part_len) {
            if let FloatWalker::Copied(_) = walker {
                self.copy(part.clone(), &mut copies);
            }
            for (trees, rows) in runs(n_trees, part.len()) {
                let (first, exits) = (part.start + rows.start, &mut exits[..trees.len() * rows.len()]);
                match walker {
                    FloatWalker::F32(flat, values) => {
                        flat.run(trees.clone(), &values[first * n_columns..], n_columns, exits)
                    }
                    FloatWalker::F64(flat, values) => {
                        flat.run(trees.clone(), &values[first * n_columns..], n_columns, exits)
                    }
                    FloatWalker::Copied(flat) => {
                        flat.run(trees.clone(), &copies[rows.start * self.n_copied()..], 1, exits)
                    }
                    FloatWalker::Plain | FloatWalker::Partition => note_run("Plain"),
                }
                for (tree, exits) in trees.zip(exits.chunks(rows.len())) {
                    visit_checked(tree, first - self.rows.start, exits)?;
                }
            }
        }
        Ok(())
    }

    /// The columns in a copied block. There is at least one, which exits read.
    fn n_copied(&self) -> usize {
        self.predictor.used_features().len().max(1)
    }

    /// Copies the used features of `rows` into column-major blocks of `MAX_WALKS` rows.
    fn copy(&self, rows: Range<usize>, copies: &mut Vec<f64>) {
        let block_len = self.n_copied() * MAX_WALKS;
        copies.resize(rows.len().div_ceil(MAX_WALKS) * block_len, 0.0);
        for (block, rows) in copies.chunks_mut(block_len).zip(ranges(rows, MAX_WALKS)) {
            for (column, &feature) in block.chunks_mut(MAX_WALKS).zip(self.predictor.used_features()) {
                copy_column(self.table, feature, rows.start, &mut column[..rows.len()]);
            }
        }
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
