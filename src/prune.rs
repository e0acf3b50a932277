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
use crate::model::label;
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
}

/// The stages of the pruning path, in the user's units, and the one that cross-validation chose.
pub struct CvTable {
    pub chosen: usize,
    pub alphas: Vec<f64>,
    pub n_leaves: Vec<usize>,
    pub errors: Vec<f64>,
    pub standard_errors: Vec<f64>,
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
        if self.folds.is_empty() {
            return Ok((cost_complexity::prune(tree, self.ccp_alpha)?, None));
        }
        let path = Path::new(&tree);
        let scores = cross_validate(training, &path, &self.folds, workers)?;
        let real =
            |losses: &[f64]| losses.iter().map(|&loss| tree.header().units.real_impurity(loss)).collect();
        let table = CvTable {
            chosen: scores.choose(self.uses_1se_rule),
            alphas: path.real_alphas(&tree),
            n_leaves: path.stages.iter().map(|stage| stage.n_leaves).collect(),
            errors: real(&scores.errors),
            standard_errors: real(&scores.standard_errors),
        };
        Ok((path.tree_at(&tree, table.chosen)?, Some(table)))
    }
}

/// The tree with every subtree that only ever predicts one label, or one number, made a leaf.
pub fn simplified(tree: &Tree) -> Result<Tree> {
    let agree = |a: usize, b: usize| match tree.header().task.has_classes() {
        true => tree.majorities(a).eq(tree.majorities(b)),
        false => tree.prediction(a).eq(tree.prediction(b)),
    };
    let mut is_uniform = vec![true; tree.nodes().len()];
    for id in (0..is_uniform.len()).rev() {
        is_uniform[id] =
            tree.children(id).iter().all(|&child| is_uniform[child as usize] && agree(id, child as usize));
    }
    tree.collapsed(|id| is_uniform[id])
}

/// The loss of row `id`, averaged over its targets: 0-1 loss for classes, or else the criterion's own, in the
/// kept unit. `values` is laid out as in `Tree::values`, with `width` entries a target.
#[inline]
fn loss(targets: &Targets, id: u32, values: &[f64], width: usize) -> f64 {
    let losses = values.chunks(width).take(targets.task.n_targets).enumerate().map(|(target, values)| {
        let (label, number) = (targets.label(id, target), targets.kept_number(values[0]));
        match targets.impurity {
            Impurity::Gini | Impurity::Entropy => f64::from(label::choose(values) != label as usize),
            Impurity::SquaredError => (label - number).powi(2),
            Impurity::AbsoluteError => (label - number).abs(),
            Impurity::Poisson => poisson_deviance(label, number.max(f64::MIN_POSITIVE)),
        }
    });
    losses.sum::<f64>() / targets.task.n_targets as f64
}
