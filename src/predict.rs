//! Predicting with a model. Rows go through compact steps as far as the splits allow, and the plain walk
//! of `Tree` does the rest.

mod batch;
mod coded;
mod compact;
#[cfg(test)]
mod tests;
mod walks;

use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};

use crate::model::{Combination, Model};
use crate::numeric::first_largest;
use crate::tree::Tree;
use coded::Coded;
use compact::Compact;
use walks::{Exit, MAX_WALKS};

/// A model with tables made from it on first use. They are never stored.
pub struct Predictor {
    model: Model,
    /// The length of one tree's prediction.
    tree_width: usize,
    max_visits: usize,
    used_features: OnceLock<Vec<usize>>,
    majorities: OnceLock<Vec<u32>>,
    outputs: OnceLock<Vec<Vec<f64>>>,
    /// For whole rows of each type, and for copies of the used features.
    compact_f32: OnceLock<Compact<f32>>,
    compact_f64: OnceLock<Compact<f64>>,
    compact_copied: OnceLock<Compact<f64>>,
    coded: OnceLock<Option<Coded>>,
}

/// Where a row came to rest in a tree: `Ok` with the node that it ends in, or `Err` with one that spreads it.
type Rest = Result<usize, usize>;

impl Predictor {
    pub fn new(model: Model) -> Self {
        let visits = model
            .trees()
            .iter()
            .map(|tree| if tree.spreads_rows() { tree.nodes().len() } else { tree.depth() + 1 });
        Self {
            tree_width: model.trees()[0].header().task.width(),
            max_visits: visits.sum(),
            model,
            used_features: OnceLock::new(),
            majorities: OnceLock::new(),
            outputs: OnceLock::new(),
            compact_f32: OnceLock::new(),
            compact_f64: OnceLock::new(),
            compact_copied: OnceLock::new(),
            coded: OnceLock::new(),
        }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn used_features(&self) -> &[usize] {
        self.used_features.get_or_init(|| self.model.used_features())
    }

    /// The most nodes that one row can enter.
    pub fn max_visits(&self) -> usize {
        self.max_visits
    }

    /// The class of one row of a model with one target.
    #[inline]
    pub fn row_class(&self, row: &[f64]) -> usize {
        let value_of = |feature: usize| row[feature];
        if let Some(majorities) = self.majorities() {
            return self.class_of(
                majorities,
                self.rest(0, self.compact_f64().run_alone(row), value_of),
                value_of,
            );
        }
        let mut shares: SmallVec<[f64; 16]> = smallvec![0.0; self.model.task().width()];
        self.row_values(row, &mut shares);
        first_largest(&shares)
    }

    /// Writes one row's class shares or numbers.
    #[inline]
    pub fn row_values(&self, row: &[f64], values: &mut [f64]) {
        let value_of = |feature: usize| row[feature];
        match self.is_one_tree() {
            true => {
                self.values_of(self.rest(0, self.compact_f64().run_alone(row), value_of), value_of, values)
            }
            false => self.combine_row(row, values),
        }
    }

    #[inline(always)]
    fn rest(&self, tree: usize, exit: Exit, value_of: impl Fn(usize) -> f64) -> Rest {
        if exit.is_final() { Ok(exit.node()) } else { self.descend(tree, exit.node(), value_of) }
    }

    #[inline(never)]
    fn descend(&self, tree: usize, start: usize, value_of: impl Fn(usize) -> f64) -> Rest {
        self.model.trees()[tree].descend(start, value_of)
    }

    /// One row's trees are walked side by side, as a batch's rows are.
    fn combine_row(&self, row: &[f64], values: &mut [f64]) {
        let (outputs, value_of) = (self.outputs(), |feature: usize| row[feature]);
        let mut exits = [Exit::ROOT; MAX_WALKS];
        self.model.start(values);
        for (trees, first) in self.model.trees().chunks(MAX_WALKS).zip((0..).step_by(MAX_WALKS)) {
            self.compact_f64().run_trees(first, row, &mut exits[..trees.len()]);
            for (&exit, tree) in exits[..trees.len()].iter().zip(first..) {
                self.add(tree, &outputs[tree], exit, value_of, &mut values[self.model.slot(tree)..]);
            }
        }
        self.model.finish(values);
    }

    #[inline]
    fn is_one_tree(&self) -> bool {
        self.model.trees().len() == 1 && matches!(self.model.combination(), Combination::Mean)
    }

    #[inline]
    fn compact_f64(&self) -> &Compact<f64> {
        self.compact_f64.get_or_init(|| Compact::new(&self.model, |feature| feature))
    }

    fn compact_copied(&self) -> &Compact<f64> {
        let slot_of = |feature| self.used_features().partition_point(|&other| other < feature);
        self.compact_copied.get_or_init(|| Compact::new(&self.model, slot_of))
    }

    fn coded(&self) -> Option<&Coded> {
        self.coded.get_or_init(|| Coded::new(&self.model, self.used_features())).as_ref()
    }

    /// Each tree's predictions, node after node, packed closer than the tree keeps them.
    #[inline]
    fn outputs(&self) -> &[Vec<f64>] {
        self.outputs.get_or_init(|| {
            let headroom = self.model.headroom();
            let pack = |tree: &Tree| {
                let mut outputs = Vec::with_capacity(tree.nodes().len() * self.tree_width);
                let values = (0..tree.nodes().len()).flat_map(|id| tree.prediction(id));
                values.for_each(|value| outputs.push(value * headroom));
                outputs
            };
            self.model.trees().iter().map(|tree| pack(tree)).collect()
        })
    }

    /// Each node's class, if that is the model's: for one tree with one target.
    #[inline]
    fn majorities(&self) -> Option<&[u32]> {
        let tree = &self.model.trees()[0];
        let find =
            || (0..tree.nodes().len()).flat_map(|id| tree.majorities(id)).map(|class| class as u32).collect();
        (self.is_one_tree() && tree.header().task.n_targets == 1)
            .then(|| self.majorities.get_or_init(find).as_slice())
    }

    #[inline]
    fn node_of(&self, tree: usize, rest: Rest, value_of: impl Fn(usize) -> f64) -> usize {
        rest.unwrap_or_else(|start| {
            let mut endings: (Vec<usize>, Vec<f64>) = Default::default();
            self.model.trees()[tree]
                .walk(start, value_of, |ending, ends| endings.extend(ends.then_some(ending)));
            endings.0[first_largest(&endings.1)]
        })
    }

    /// For a model of one tree.
    #[inline]
    fn class_of(&self, majorities: &[u32], rest: Rest, value_of: impl Fn(usize) -> f64) -> usize {
        if let Ok(id) = rest {
            return majorities[id] as usize;
        }
        let mut shares = vec![0.0; self.model.task().width()];
        self.values_of(rest, value_of, &mut shares);
        first_largest(&shares)
    }

    /// For a model of one tree.
    #[inline]
    fn values_of(&self, rest: Rest, value_of: impl Fn(usize) -> f64, values: &mut [f64]) {
        match rest {
            Ok(id) => values
                .iter_mut()
                .zip(&self.outputs()[0][id * self.tree_width..])
                .for_each(|(to, &value)| *to = value),
            Err(start) => {
                self.model.start(values);
                self.add_spread(0, start, &value_of, values);
                self.model.finish(values);
            }
        }
    }

    /// Adds one tree's prediction for a row that left it at `exit`.
    #[inline(always)]
    fn add(
        &self,
        tree: usize,
        outputs: &[f64],
        exit: Exit,
        value_of: impl Fn(usize) -> f64,
        sums: &mut [f64],
    ) {
        match (self.rest(tree, exit, &value_of), self.tree_width) {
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
                let share = share * self.model.headroom();
                sums.iter_mut().zip(tree.prediction(id)).for_each(|(sum, value)| *sum += share * value);
            }
        });
    }
}

#[inline]
fn add(sums: &mut [f64], values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
