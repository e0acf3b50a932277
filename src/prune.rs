//! Pruning a grown tree. Every method gives a tree without the pruned nodes.

pub mod cost_complexity;
pub mod cross_validation;
pub mod pessimistic;
pub mod validation;

use cost_complexity::Path;
use cross_validation::{Fold, cross_validate};
use pessimistic::Pessimism;

use crate::data::targets::{Targets, poisson_deviance};
use crate::error::Result;
use crate::grow::Training;
use crate::model::label::{self, Costs};
use crate::model::tree::Tree;
use crate::params::{Impurity, Selection};
use crate::util::parallel::Workers;

/// What a fit does to its tree once it is grown.
pub struct Pruning<'a> {
    pub pessimism: Option<Pessimism>,
    pub ccp_alpha: f64,
    /// If not empty, cross-validation on these chooses the alpha, and `ccp_alpha` is ignored.
    pub folds: Vec<Fold<'a>>,
    /// The one-standard-error rule.
    pub uses_1se_rule: bool,
    pub metric: Metric<'a>,
}

/// What a classifier's held-out rows are scored by.
#[derive(Clone, Copy)]
pub enum Metric<'a> {
    /// The cost of each label, or 1 for a wrong one.
    Error(Option<&'a Costs>),
    Brier,
}

impl Metric<'_> {
    /// What a loss must be multiplied by to give the user's.
    fn unit(self) -> f64 {
        if let Self::Error(Some(costs)) = self { costs.unit } else { 1.0 }
    }

    /// `weights` need not add up to 1. A class past them has none.
    #[inline]
    fn loss(self, class: usize, weights: &[f64]) -> f64 {
        match self {
            Self::Error(None) => f64::from(label::choose(weights, None) != class),
            Self::Error(Some(costs)) => costs.of(class, label::choose(weights, Some(costs))),
            Self::Brier => {
                let total: f64 = weights.iter().sum();
                let errors =
                    weights.iter().enumerate().map(|(at, weight)| weight / total - f64::from(at == class));
                let squares =
                    errors.map(|error| error * error).sum::<f64>() + f64::from(class >= weights.len());
                if weights.len() == 2 { squares / 2.0 } else { squares }
            }
        }
    }
}

/// The stages of the pruning path, in the user's units, and the one that cross-validation chose.
pub struct CvTable {
    pub chosen: usize,
    pub alphas: Vec<f64>,
    pub n_leaves: Vec<usize>,
    pub errors: Vec<f64>,
    pub standard_errors: Vec<f64>,
    /// Whether the unpruned tree has splits, none of which changes a label, and the metric counts labels.
    pub is_blind: bool,
}

impl Pruning<'_> {
    /// `tree` is what `training` grows on all its rows.
    pub fn apply(
        &self,
        mut tree: Tree,
        training: &Training,
        workers: &Workers,
    ) -> Result<(Tree, Option<CvTable>)> {
        if training.params.selection == Selection::C45 {
            tree = pessimistic::collapse(&tree)?;
        }
        if let Some(pessimism) = self.pessimism {
            tree = pessimistic::prune(&tree, training, pessimism, workers)?;
        }
        let forced = training.forced_nodes(&tree, &[]);
        if self.folds.is_empty() {
            return Ok((cost_complexity::prune(tree, self.ccp_alpha, &forced)?, None));
        }
        let path = Path::new(&tree, &forced);
        let scores = cross_validate(training, &path, &self.folds, self.metric, workers)?;
        let real = |losses: &[f64]| {
            losses.iter().map(|&loss| tree.header().units.real_impurity(loss) * self.metric.unit()).collect()
        };
        let table = CvTable {
            chosen: scores.choose(self.uses_1se_rule),
            alphas: path.real_alphas(&tree),
            n_leaves: path.stages.iter().map(|stage| stage.n_leaves).collect(),
            errors: real(&scores.errors),
            standard_errors: real(&scores.standard_errors),
            is_blind: is_blind(&tree, self.metric),
        };
        Ok((path.tree_at(&tree, table.chosen)?, Some(table)))
    }
}

/// Whether `metric` cannot tell the tree from its root, since it counts labels and no split changes one.
pub fn is_blind(tree: &Tree, metric: Metric) -> bool {
    let Metric::Error(costs) = metric else { return false };
    let mut ids = 1..tree.nodes().len();
    tree.header().task.has_classes()
        && !ids.is_empty()
        && ids.all(|id| tree.labels(id, costs).eq(tree.labels(0, costs)))
}

/// The tree with every subtree that only ever predicts one label, or one number, made a leaf.
pub fn simplified(tree: &Tree, costs: Option<&Costs>) -> Result<Tree> {
    let agree = |a: usize, b: usize| match tree.header().task.has_classes() {
        true => tree.labels(a, costs).eq(tree.labels(b, costs)),
        false => tree.prediction(a).eq(tree.prediction(b)),
    };
    let mut is_uniform = vec![true; tree.nodes().len()];
    for id in (0..is_uniform.len()).rev() {
        is_uniform[id] =
            tree.children(id).iter().all(|&child| is_uniform[child as usize] && agree(id, child as usize));
    }
    tree.collapsed(|id| is_uniform[id])
}

/// The loss of row `id`, averaged over its targets: `metric` for classes, or else the criterion's own, in the
/// kept unit. `values` is laid out as in `Tree::values`, with `width` entries a target.
#[inline]
fn loss(targets: &Targets, metric: Metric, id: u32, values: &[f64], width: usize) -> f64 {
    let losses = values.chunks(width).take(targets.task.n_targets).enumerate().map(|(target, values)| {
        let (label, number) = (targets.label(id, target), targets.kept_number(values[0]));
        match targets.impurity {
            Impurity::Gini | Impurity::Entropy => metric.loss(label as usize, values),
            Impurity::SquaredError => (label - number).powi(2),
            Impurity::AbsoluteError => (label - number).abs(),
            Impurity::Poisson => poisson_deviance(label, number.max(f64::MIN_POSITIVE)),
        }
    });
    losses.sum::<f64>() / targets.task.n_targets as f64
}
