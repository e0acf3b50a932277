//! Fitting: the Python package's settings, and the steps that they call for.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{TableArrays, TargetArrays};
use super::job;
use super::tree::PyTree;
use crate::data::Dataset;
use crate::error::Result;
use crate::grow::Training;
use crate::parallel::Workers;
use crate::params::{Impurity, MissingPolicy, Params, RowLimit, Selection};
use crate::prune::cost_complexity::{self, Path};
use crate::prune::cross_validation::{Fold, cross_validate};
use crate::prune::pessimistic::{self, Pessimism};
use crate::tree::Tree;

/// About what a fully grown tree takes for each value of the table.
const NANOS_PER_VALUE: usize = 50;

/// The Python package's `Settings`, which it has checked.
#[derive(FromPyObject)]
pub struct Settings<'py> {
    criterion: String,
    missing: String,
    max_surrogates: usize,
    is_multiway: bool,
    max_depth: Option<usize>,
    min_samples_split: (f64, bool),
    min_samples_leaf: (f64, bool),
    min_weight_fraction_leaf: f64,
    max_features: Option<usize>,
    max_leaf_nodes: Option<usize>,
    min_impurity_decrease: f64,
    min_gain: f64,
    seed: u64,
    ccp_alpha: f64,
    folds: Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>)>,
    allows_one_error: bool,
    pessimism: Option<(f64, f64, bool)>,
    n_jobs: Option<isize>,
}

/// The chosen stage, then each stage's alpha, leaves, error and standard error.
type CvTable = (usize, Vec<f64>, Vec<usize>, Vec<f64>, Vec<f64>);

impl Settings<'_> {
    fn params(&self) -> PyResult<Params> {
        let unknown = |name: &str| PyValueError::new_err(format!("The core has no setting {name:?}."));
        let (impurity, selection) = match self.criterion.as_str() {
            "gini" => (Impurity::Gini, Selection::Gain),
            "entropy" => (Impurity::Entropy, Selection::Gain),
            "gain_ratio" => (Impurity::Entropy, Selection::GainRatio),
            "c45" => (Impurity::Entropy, Selection::C45),
            "squared_error" => (Impurity::SquaredError, Selection::Gain),
            other => return Err(unknown(other)),
        };
        let missing = match self.missing.as_str() {
            "separate" | "error" => MissingPolicy::Separate,
            "surrogate" => MissingPolicy::Surrogate(self.max_surrogates),
            "fractional" => MissingPolicy::Fractional,
            other => return Err(unknown(other)),
        };
        let limit =
            |(amount, is_share)| if is_share { RowLimit::Share(amount) } else { RowLimit::Count(amount) };
        Ok(Params {
            impurity,
            selection,
            missing,
            is_multiway: self.is_multiway,
            max_depth: self.max_depth.unwrap_or(usize::MAX),
            min_samples_split: limit(self.min_samples_split),
            min_samples_leaf: limit(self.min_samples_leaf),
            min_weight_fraction_leaf: self.min_weight_fraction_leaf,
            max_features: self.max_features.unwrap_or(usize::MAX),
            max_leaf_nodes: self.max_leaf_nodes.unwrap_or(usize::MAX),
            min_impurity_decrease: self.min_impurity_decrease,
            min_gain: self.min_gain,
            seed: self.seed,
        })
    }

    /// Ranks the table, and runs `job` on it without the GIL.
    fn train<T: Send>(
        &self,
        table: &Bound<'_, PyAny>,
        categorical: &[usize],
        targets: &TargetArrays,
        job: impl FnOnce(&Training, &Workers) -> Result<T> + Send,
    ) -> PyResult<T> {
        let params = self.params()?;
        targets.lend(|targets| {
            let arrays = TableArrays::borrow(table, targets.n_rows())?;
            let view = arrays.view();
            let n_values =
                view.n_rows() * (view.n_columns() + targets.task().width()) * (1 + self.folds.len());
            job::run(table.py(), self.n_jobs, n_values.saturating_mul(NANOS_PER_VALUE), |workers| {
                let data = Dataset::new(&view, categorical, workers)?;
                job(&Training::new(&data, targets, &params)?, workers)
            })
        })
    }
}

#[pyfunction]
pub fn fit(
    table: &Bound<'_, PyAny>,
    categorical: Vec<usize>,
    targets: TargetArrays,
    settings: Settings,
) -> PyResult<(PyTree, Option<CvTable>)> {
    let Settings { ccp_alpha, allows_one_error, .. } = settings;
    let pessimism = settings.pessimism.map(|(confidence, z, raises_subtrees)| Pessimism {
        confidence,
        z,
        raises_subtrees,
    });
    let folds = settings
        .folds
        .iter()
        .map(|(train, test)| Ok(Fold { train: train.as_slice()?, test: test.as_slice()? }));
    let folds = folds.collect::<PyResult<Vec<_>>>()?;
    settings.train(table, &categorical, &targets, |training, workers| {
        let mut tree = training.grow(training.all_rows(), workers)?;
        if training.params.selection == Selection::C45 {
            tree = pessimistic::collapse(&tree);
        }
        if let Some(pessimism) = pessimism {
            tree = pessimistic::prune(&tree, training, pessimism, workers)?;
        }
        if folds.is_empty() {
            return Ok((cost_complexity::prune(tree, ccp_alpha).into(), None));
        }
        let (tree, table) = prune_by_folds(&tree, training, &folds, allows_one_error, workers)?;
        Ok((tree.into(), Some(table)))
    })
}

fn prune_by_folds(
    tree: &Tree,
    training: &Training,
    folds: &[Fold],
    allows_one_error: bool,
    workers: &Workers,
) -> Result<(Tree, CvTable)> {
    let path = Path::new(tree);
    let scores = cross_validate(training, &path, folds, workers)?;
    let chosen = scores.choose(allows_one_error);
    let real =
        |losses: Vec<f64>| losses.into_iter().map(|loss| tree.header().units.real_impurity(loss)).collect();
    let n_leaves = path.stages.iter().map(|stage| stage.n_leaves).collect();
    let table = (chosen, path.real_alphas(tree), n_leaves, real(scores.errors), real(scores.standard_errors));
    Ok((path.tree_at(tree, chosen), table))
}

#[pyfunction]
pub fn root_gains(
    table: &Bound<'_, PyAny>,
    categorical: Vec<usize>,
    targets: TargetArrays,
    settings: Settings,
) -> PyResult<Vec<f64>> {
    settings.train(table, &categorical, &targets, |training, workers| training.root_gains(workers))
}
