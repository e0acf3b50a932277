//! Trees, and how their predictions combine.

use std::sync::Arc;

use crate::error::{Result, require};
use crate::model::label::Costs;
use crate::model::tree::{Header, Stats, Task, Tree};
use crate::util::numeric::{first_largest, power_of_two, scale_by};

/// The inverse link function, which turns boosting's raw scores into a prediction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Identity,
    Exp,
    /// One score for two classes.
    Sigmoid,
    Softmax,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Combination {
    /// A single tree, or a forest.
    Mean,
    /// Boosting: the scores start at `baseline`, and tree `i` adds to score `i % baseline.len()`.
    Sum { baseline: Vec<f64>, link: Link },
}

#[derive(Clone)]
pub struct Model {
    /// Empty after `release_trees`. The next four fields describe them.
    trees: Vec<Arc<Tree>>,
    header: Header,
    n_trees: usize,
    n_nodes: usize,
    n_leaves: usize,
    combination: Combination,
    costs: Option<Costs>,
}

impl Link {
    /// The scores are at the start of `values`, and are replaced by the prediction.
    #[inline]
    pub fn apply(self, values: &mut [f64]) {
        match self {
            Self::Identity => {}
            Self::Exp => values[0] = values[0].exp(),
            Self::Sigmoid => {
                // The smaller probability is computed directly, since `1 - larger` could round to 0.
                let odds = (-values[0].abs()).exp();
                let (smaller, first_is_smaller) = (odds / (1.0 + odds), values[0] > 0.0);
                values[usize::from(first_is_smaller)] = 1.0 - smaller;
                values[usize::from(!first_is_smaller)] = smaller;
            }
            Self::Softmax => {
                let largest = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                values.iter_mut().for_each(|value| *value = (*value - largest).exp());
                let total: f64 = values.iter().sum();
                values.iter_mut().for_each(|value| *value /= total);
            }
        }
    }
}

impl Model {
    pub fn new(trees: Vec<Arc<Tree>>, combination: Combination) -> Result<Self> {
        let shape = |tree: &Arc<Tree>| (tree.header().task, tree.header().n_features);
        let are_alike = !trees.is_empty() && trees.iter().all(|tree| shape(tree) == shape(&trees[0]));
        require(
            are_alike,
            "A model needs at least one tree, and all must have the same columns and targets.",
        )?;
        let n_nodes: usize = trees.iter().map(|tree| tree.nodes().len()).sum();
        require(
            n_nodes <= i32::MAX as usize,
            "The model has more than 2,147,483,647 nodes, which is the limit.",
        )?;
        if let Combination::Sum { baseline, link } = &combination {
            let is_sound = shape(&trees[0]).0 == Task::NUMBER
                && trees.len().checked_rem(baseline.len()) == Some(0)
                && baseline.iter().all(|score| score.is_finite())
                && (baseline.len() == 1 || matches!(link, Link::Identity | Link::Softmax));
            require(is_sound, "The boosted trees do not suit their scores.")?;
        }
        let (header, n_trees) = (*trees[0].header(), trees.len());
        let n_leaves = trees.iter().map(|tree| tree.n_leaves()).sum();
        Ok(Self { trees, header, n_trees, n_nodes, n_leaves, combination, costs: None })
    }

    pub fn with_costs(self, costs: Option<Costs>) -> Result<Self> {
        let suits = |costs: &Costs| self.task() == Task { n_targets: 1, n_classes: costs.n_classes() };
        require(costs.as_ref().is_none_or(suits), "The costs do not suit the classes.")?;
        Ok(Self { costs, ..self })
    }

    #[inline]
    pub fn costs(&self) -> Option<&Costs> {
        self.costs.as_ref()
    }

    pub fn trees(&self) -> &[Arc<Tree>] {
        assert!(!self.trees.is_empty(), "the trees were released");
        &self.trees
    }

    pub fn release_trees(&mut self) {
        self.trees = Vec::new();
    }

    /// That of the first tree. The others have the same task and features.
    #[inline]
    pub fn header(&self) -> &Header {
        &self.header
    }

    #[inline]
    pub fn n_trees(&self) -> usize {
        self.n_trees
    }

    pub fn n_nodes(&self) -> usize {
        self.n_nodes
    }

    pub fn n_leaves(&self) -> usize {
        self.n_leaves
    }

    /// How much of the training data a node had: its weight, or in boosting, whose weights are hessians, its rows.
    #[inline]
    pub fn cover(&self, stats: &Stats) -> f64 {
        if self.combination == Combination::Mean { stats.weight } else { stats.rows }
    }

    pub fn combination(&self) -> &Combination {
        &self.combination
    }

    pub fn n_features(&self) -> usize {
        self.header.n_features
    }

    /// What the model as a whole predicts.
    #[inline]
    pub fn task(&self) -> Task {
        match &self.combination {
            Combination::Mean => self.header.task,
            Combination::Sum { link: Link::Sigmoid, .. } => Task { n_targets: 1, n_classes: 2 },
            Combination::Sum { link: Link::Softmax, baseline } => {
                Task { n_targets: 1, n_classes: baseline.len() }
            }
            Combination::Sum { baseline, .. } => Task { n_targets: baseline.len(), n_classes: 0 },
        }
    }

    /// Initializes one row's `values`, before the trees' predictions are added.
    #[inline]
    pub fn start(&self, values: &mut [f64]) {
        match &self.combination {
            Combination::Mean => values.fill(0.0),
            Combination::Sum { baseline, .. } => {
                values.iter_mut().zip(baseline).for_each(|(value, &start)| *value = start)
            }
        }
    }

    /// Where in a row's values a tree's prediction is added.
    #[inline]
    pub fn slot(&self, tree: usize) -> usize {
        match &self.combination {
            Combination::Sum { baseline, .. } if baseline.len() > 1 => tree % baseline.len(),
            _ => 0,
        }
    }

    /// A power of two that multiplies each tree's prediction, so that the sum for a mean cannot overflow.
    #[inline]
    pub fn output_scale(&self) -> f64 {
        match self.combination {
            Combination::Mean => power_of_two(-(self.n_trees.next_power_of_two().ilog2() as i32)),
            Combination::Sum { .. } => 1.0,
        }
    }

    /// Turns one row's sums into its prediction.
    #[inline]
    pub fn finish(&self, values: &mut [f64]) {
        match &self.combination {
            Combination::Mean => {
                values.iter_mut().for_each(|value| *value /= self.n_trees as f64 * self.output_scale())
            }
            Combination::Sum { link, .. } => link.apply(values),
        }
        // A near tie becomes exact, so that the argmax of the probabilities is the predicted class.
        if self.task().has_classes() {
            for shares in values.chunks_mut(self.task().n_classes) {
                shares[first_largest(shares)] = shares.iter().copied().fold(0.0, f64::max);
            }
        }
    }

    /// Each feature's share of the weighted impurity decrease, or all zeros if there was none. A forest's
    /// trees are normalized one by one, and boosted trees only in total.
    pub fn importances(&self) -> Vec<f64> {
        let unit = |tree: &Tree| tree.header().units.impurity;
        let largest_unit = self.trees.iter().map(|tree| unit(tree)).max().unwrap_or(0);
        let mut totals = vec![0.0; self.n_features()];
        for tree in &self.trees {
            let decreases =
                (0..tree.nodes().len()).filter_map(|id| Some((tree.split(id)?.feature, tree.decrease(id))));
            let whole: f64 = decreases.clone().map(|(_, decrease)| decrease).sum();
            for (feature, decrease) in decreases.filter(|_| whole > 0.0) {
                totals[feature as usize] += match self.combination {
                    Combination::Mean => decrease / whole,
                    Combination::Sum { .. } => scale_by(decrease, unit(tree) - largest_unit),
                };
            }
        }
        let whole: f64 = totals.iter().sum();
        totals.iter().map(|total| if whole > 0.0 { total / whole } else { 0.0 }).collect()
    }

    /// The features that a split or a surrogate tests, in ascending order.
    pub fn used_features(&self) -> Vec<usize> {
        let mut is_used = vec![false; self.n_features()];
        for split in self.trees.iter().flat_map(|tree| tree.splits()) {
            split.rules().for_each(|(feature, _)| is_used[feature as usize] = true);
        }
        (0..is_used.len()).filter(|&feature| is_used[feature]).collect()
    }
}
