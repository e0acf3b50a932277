//! The entry points that fit single trees and forests.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{Array, TableArrays, TargetArrays, zeros};
use super::job::{Job, OnProgress};
use super::settings::{Settings, metric};
use super::tree::PyTree;
use crate::data::{Dataset, require_room_to_fit};
use crate::ensemble::forest::{self, BootstrapSampler};
use crate::error::{Result, require};
use crate::grow::Training;
use crate::prune::Pruning;
use crate::prune::cost_complexity::Path;
use crate::prune::cross_validation::Fold;
use crate::prune::pessimistic::Pessimism;
use crate::util::parallel::{Workers, count_threads};

/// The rough time to grow a full tree, for each value of the table.
const NANOS_PER_VALUE: usize = 50;

/// The chosen stage, then each stage's alpha, leaves, error and standard error, after `CvTable::is_blind`.
type CvTable = (bool, usize, Vec<f64>, Vec<usize>, Vec<f64>, Vec<f64>);

/// The table, its categorical columns, and the targets.
#[derive(FromPyObject)]
pub struct Inputs<'py>(Bound<'py, PyAny>, Vec<usize>, TargetArrays<'py>);

impl Inputs<'_> {
    pub fn n_classes(&self) -> usize {
        self.2.n_classes()
    }

    /// Ranks the table and runs `work`, as one `Job`. `n_trees` and `n_draws` only estimate time and memory.
    pub fn train<T: Send>(
        &self,
        settings: &Settings,
        (n_trees, n_draws): (usize, usize),
        on_progress: Option<OnProgress>,
        work: impl FnOnce(&Training, &Workers) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (Self(table, categorical, targets), (impurity, params)) = (self, settings.params()?);
        let ordinal = &settings.ordinal;
        targets.lend(impurity, |targets| {
            let arrays = TableArrays::borrow(table, targets.n_rows())?;
            let view = arrays.view()?;
            let n_values = view.n_values().saturating_add(view.n_rows() * targets.task.width()).max(n_draws);
            let mut job =
                Job::new(table.py(), settings.n_jobs, n_values.saturating_mul(n_trees * NANOS_PER_VALUE));
            job.on_progress = on_progress;
            let n_at_once = if n_trees > 1 { n_trees.min(count_threads(settings.n_jobs)) } else { 1 };
            require_room_to_fit(&view, n_at_once)?;
            job.run(|workers| {
                let data = Dataset::new(&view, categorical, workers)?.with_orders(ordinal)?;
                work(&Training::new(&data, targets, &params)?, workers)
            })
        })
    }
}

#[pyfunction]
pub fn fit(inputs: Inputs, settings: Settings) -> PyResult<(PyTree, Option<CvTable>)> {
    let Settings { ccp_alpha, uses_1se_rule, .. } = settings;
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
    let costs = settings.costs.read(inputs.n_classes())?;
    let pruning =
        Pruning { pessimism, ccp_alpha, folds, uses_1se_rule, metric: metric(settings.uses_brier, &costs) };
    let (tree, table) =
        inputs.train(&settings, (1 + pruning.folds.len(), 0), None, |training, workers| {
            pruning.apply(training.grow(training.all_rows(), workers)?, training, workers)
        })?;
    Ok((
        tree.into(),
        table.map(|it| (it.is_blind, it.chosen, it.alphas, it.n_leaves, it.errors, it.standard_errors)),
    ))
}

/// Each stage's alpha, impurity and leaves.
#[pyfunction]
pub fn pruning_path<'py>(
    py: Python<'py>,
    inputs: Inputs,
    settings: Settings,
) -> PyResult<(Array<'py, f64>, Array<'py, f64>, Array<'py, isize>)> {
    let (tree, path) = inputs.train(&settings, (1, 0), None, |training, workers| {
        let tree = training.grow(training.all_rows(), workers)?;
        let path = Path::new(&tree, &training.forced_nodes(&tree, &[]));
        Ok((tree, path))
    })?;
    let impurities = path.stages.iter().map(|stage| tree.header().units.real_impurity(stage.impurity));
    let n_leaves = path.stages.iter().map(|stage| stage.n_leaves as isize);
    let alphas = PyArray1::from_vec(py, path.real_alphas(&tree));
    Ok((alphas, PyArray1::from_iter(py, impurities), PyArray1::from_iter(py, n_leaves)))
}

#[pyfunction]
pub fn root_gains(inputs: Inputs, settings: Settings) -> PyResult<Vec<f64>> {
    inputs.train(&settings, (1, 0), None, |training, workers| training.root_gains(workers))
}

/// The number of rows, the number of draws, the rows' weights, and whether to balance each tree's classes.
#[derive(FromPyObject)]
pub struct Sampling<'py>(usize, usize, Option<PyReadonlyArray1<'py, f64>>, bool);

impl Sampling<'_> {
    fn bootstrap(&self) -> PyResult<BootstrapSampler> {
        let Self(n_rows, n_draws, weights, balances_classes) = self;
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let is_sound = weights.is_none_or(|it| it.len() == *n_rows && it.iter().any(|&weight| weight > 0.0));
        require(*n_rows > 0 && is_sound, "The bootstrap has no rows to draw.")?;
        Ok(BootstrapSampler::new(*n_rows, *n_draws, weights, *balances_classes))
    }
}

#[pyfunction]
pub fn fit_forest(
    inputs: Inputs,
    settings: Settings,
    seeds: Vec<u64>,
    sampling: Option<Sampling>,
    on_progress: Option<Py<PyAny>>,
) -> PyResult<Vec<PyTree>> {
    let n_draws = sampling.as_ref().map_or(0, |sampling| sampling.1);
    let (bootstrap, ccp_alpha) = (sampling.map(|it| it.bootstrap()).transpose()?, settings.ccp_alpha);
    let on_progress =
        on_progress.map(|it| -> OnProgress { Box::new(move |py, n_done| it.call1(py, (n_done,)).map(drop)) });
    let grow = |training: &Training, workers: &Workers| {
        forest::grow(training, &seeds, bootstrap.as_ref(), ccp_alpha, workers)
    };
    Ok(inputs
        .train(&settings, (seeds.len(), n_draws), on_progress, grow)?
        .into_iter()
        .map(PyTree::from)
        .collect())
}

#[pyfunction]
pub fn bootstrap_rows<'py>(py: Python<'py>, sampling: Sampling, seed: u64) -> PyResult<Array<'py, i32>> {
    let (bootstrap, rows) = (sampling.bootstrap()?, zeros(py, sampling.1)?);
    let mut borrowed = rows.try_readwrite()?;
    borrowed.as_slice_mut()?.iter_mut().zip(bootstrap.draws(seed)).for_each(|(slot, row)| *slot = row as i32);
    Ok(rows)
}
