//! Prediction. `walker` chooses a fast way through the trees, which takes rows as far as it can express the
//! splits. The plain walk, `Tree::descend` or `Tree::walk`, does the rest.

mod batch;
mod columns;
mod every_step;
mod flat;
mod layouts;
mod leaf_values;
mod partition;
mod quantized;
mod quantizer;
mod serving;
#[cfg(test)]
mod tests;
mod walker;
mod walks;

use smallvec::{SmallVec, smallvec};

use crate::model::ensemble::{Combination, Model};
use crate::model::format::PackedNumbers;
use crate::model::label;
use crate::util::numeric::first_largest;
pub(crate) use columns::{copy_column, level_index};
use layouts::Layouts;
use walks::{Exit, MAX_WALKS, ranges};

pub struct Predictor {
    model: Model,
    /// The length of one tree's prediction.
    tree_width: usize,
    /// The most nodes that one row can enter.
    max_visits: usize,
    layouts: Layouts,
    /// For each tree, its nodes' covers. Empty unless the trees were released.
    covers: Vec<PackedNumbers>,
}

/// Where a row stopped in a tree: `Ok` with its final node, or `Err` with a node that spreads it.
type Reached = Result<usize, usize>;

impl Predictor {
    pub fn new(model: Model) -> Self {
        Self {
            tree_width: model.header().task.width(),
            max_visits: model.trees().iter().map(|tree| tree.max_visits()).sum(),
            model,
            layouts: Layouts::default(),
            covers: Vec::new(),
        }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The class of one row of a model with one target.
    #[inline]
    pub fn row_class(&self, row: &[f64]) -> usize {
        let value_of = |feature: usize| row[feature];
        if let Some(labels) = self.labels() {
            let reached = self.reached(0, self.flat_f64().run_alone(row), value_of);
            return self.class_of(labels, reached, value_of);
        }
        let mut shares: SmallVec<[f64; 16]> = smallvec![0.0; self.model.task().width()];
        self.row_values(row, &mut shares);
        label::choose(&shares, self.model.costs())
    }

    /// Writes one row's class shares or numbers.
    #[inline]
    pub fn row_values(&self, row: &[f64], values: &mut [f64]) {
        if !self.is_one_tree() {
            return self.combine_row(row, values);
        }
        let value_of = |feature: usize| row[feature];
        let reached = self.reached(0, self.flat_f64().run_alone(row), value_of);
        self.values_of(&self.outputs()[0], reached, value_of, values)
    }

    /// The node at which one row ends, in a model of one tree.
    #[inline]
    pub fn row_node(&self, row: &[f64]) -> usize {
        let value_of = |feature: usize| row[feature];
        self.node_of(0, self.reached(0, self.flat_f64().run_alone(row), value_of), value_of)
    }

    #[inline(always)]
    fn reached(&self, tree: usize, exit: Exit, value_of: impl Fn(usize) -> f64) -> Reached {
        if exit.is_final() { Ok(exit.node()) } else { self.descend(tree, exit.node(), value_of) }
    }

    #[inline(never)]
    fn descend(&self, tree: usize, start: usize, value_of: impl Fn(usize) -> f64) -> Reached {
        self.model.trees()[tree].descend(start, value_of)
    }

    /// Walks one row through many trees in lockstep, as a batch walks many rows through one tree.
    fn combine_row(&self, row: &[f64], values: &mut [f64]) {
        let value_of = |feature: usize| row[feature];
        let runs = ranges(0..self.model.n_trees(), MAX_WALKS);
        self.model.start(values);
        if let Some(quantized) = self.quantized() {
            let mut codes: SmallVec<[u16; 256]> = smallvec![0; quantized.quantizer.width()];
            let (codes, mut places) = (codes.as_mut_slice(), [0; MAX_WALKS]);
            quantized.quantizer.quantize_row(value_of, |column, code| codes[column] = code);
            for trees in runs {
                quantized.walk(trees.clone(), codes, 1, &mut places);
                quantized.leaf_values.add(&self.model, trees.clone(), &places[..trees.len()], values);
            }
        } else {
            let (flat, outputs, mut exits) = (self.flat_f64(), self.outputs(), [Exit::ROOT; MAX_WALKS]);
            for trees in runs {
                flat.run(trees.clone(), row, 0, &mut exits[..trees.len()]);
                for (tree, &exit) in trees.zip(&exits) {
                    self.add(tree, &outputs[tree], exit, value_of, &mut values[self.model.slot(tree)..]);
                }
            }
        }
        self.model.finish(values);
    }

    #[inline]
    fn is_one_tree(&self) -> bool {
        self.model.n_trees() == 1 && matches!(self.model.combination(), Combination::Mean)
    }

    #[inline]
    fn node_of(&self, tree: usize, reached: Reached, value_of: impl Fn(usize) -> f64) -> usize {
        reached.unwrap_or_else(|start| {
            let mut endings: (Vec<usize>, Vec<f64>) = Default::default();
            self.model.trees()[tree]
                .walk(start, value_of, |ending, ends| endings.extend(ends.then_some(ending)));
            endings.0[first_largest(&endings.1)]
        })
    }

    /// For a model of one tree.
    #[inline]
    fn class_of(&self, labels: &[u32], reached: Reached, value_of: impl Fn(usize) -> f64) -> usize {
        match reached {
            Ok(id) => labels[id] as usize,
            Err(start) => {
                let mut shares = vec![0.0; self.model.task().width()];
                self.spread_values(start, &value_of, &mut shares);
                label::choose(&shares, self.model.costs())
            }
        }
    }

    /// For a model of one tree.
    #[inline]
    fn values_of(
        &self,
        outputs: &[f64],
        reached: Reached,
        value_of: impl Fn(usize) -> f64,
        values: &mut [f64],
    ) {
        match reached {
            Ok(id) => {
                values.iter_mut().zip(&outputs[id * self.tree_width..]).for_each(|(to, &value)| *to = value)
            }
            Err(start) => self.spread_values(start, &value_of, values),
        }
    }

    /// For a model of one tree.
    fn spread_values(&self, start: usize, value_of: &dyn Fn(usize) -> f64, values: &mut [f64]) {
        self.model.start(values);
        self.add_spread(0, start, value_of, values);
        self.model.finish(values);
    }

    /// Adds one tree's prediction for a row that left the fast layout at `exit`.
    #[inline(always)]
    fn add(
        &self,
        tree: usize,
        outputs: &[f64],
        exit: Exit,
        value_of: impl Fn(usize) -> f64,
        sums: &mut [f64],
    ) {
        match (self.reached(tree, exit, &value_of), self.tree_width) {
            (Ok(id), 1) => sums[0] += outputs[id],
            (Ok(id), 2) => add(&mut sums[..2], &outputs[2 * id..][..2]),
            (Ok(id), width) => add(sums, &outputs[id * width..][..width]),
            (Err(start), _) => self.add_spread(tree, start, &value_of, sums),
        }
    }

    #[cold]
    fn add_spread(&self, tree: usize, start: usize, value_of: &dyn Fn(usize) -> f64, sums: &mut [f64]) {
        let tree = &self.model.trees()[tree];
        tree.walk(start, value_of, |(id, share), ends| {
            if ends {
                let share = share * self.model.output_scale();
                sums.iter_mut().zip(tree.prediction(id)).for_each(|(sum, value)| *sum += share * value);
            }
        });
    }
}

#[inline]
fn add(sums: &mut [f64], values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
