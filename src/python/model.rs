//! The Python class `Model`: a tree or an ensemble, ready to predict.

use std::num::NonZero;
use std::sync::{Arc, OnceLock};

use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{Array, Rows, TableArrays, zeros};
use super::job::Job;
use super::settings::{CostRows, unknown};
use super::tree::PyTree;
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::model::ensemble::{Combination, Link, Model};
use crate::model::label;
use crate::model::rule::Split;
use crate::model::tree::Tree;
use crate::predict::Predictor;
use crate::shap::Explainer;
use crate::util::memory;
use crate::util::parallel::{INLINE, Workers};

/// A prediction's time is easier to foresee than a fit's, so Ctrl-C can wait for a longer one.
const MIN_INTERRUPTIBLE_NANOS: usize = 10_000_000;

#[pyclass(frozen, name = "Model", module = "rtree._core")]
pub struct PyModel(pub Predictor, pub OnceLock<Explainer>);

impl PyModel {
    /// A new array of `width` items a row, which `fill` writes.
    fn answers<'py, T: Element + Copy + Default>(
        &self,
        (table, n_rows): Rows<'py>,
        n_jobs: Option<isize>,
        width: usize,
        fill: fn(&Predictor, &Table, &mut [T], &Workers) -> Result<()>,
    ) -> PyResult<Array<'py, T>> {
        let arrays = TableArrays::borrow(&table, n_rows)?;
        let view = arrays.view()?;
        require(view.n_rows() == n_rows, "X has the wrong number of rows.")?;
        // Borrowing a new array costs more than copying a few answers into it.
        if let Some(output) =
            [T::default(); 8].get_mut(..n_rows.saturating_mul(width)).filter(|_| n_rows == 1)
        {
            fill(&self.0, &view, output, &INLINE)?;
            return Ok(PyArray1::from_slice(table.py(), output));
        }
        let answers = zeros(table.py(), n_rows.saturating_mul(width))?;
        let mut borrowed = answers.try_readwrite()?;
        let output = borrowed.as_slice_mut()?;
        // A single row always runs inline, however many nodes it might visit.
        let nanos = n_rows.saturating_sub(1).saturating_mul(self.0.nanos_per_row() + width);
        let mut job = Job::new(table.py(), n_jobs, nanos);
        job.min_interruptible_nanos = MIN_INTERRUPTIBLE_NANOS;
        job.run(|workers| fill(&self.0, &view, output, workers))?;
        Ok(answers)
    }
}

#[pymethods]
impl PyModel {
    /// `boosting` is the baseline and the name of the link. Without it, the trees are averaged.
    #[new]
    fn new(trees: Vec<Py<PyTree>>, boosting: Option<(Vec<f64>, String)>, costs: CostRows) -> PyResult<Self> {
        let combination = match boosting {
            None => Combination::Mean,
            Some((baseline, link)) => Combination::Sum { baseline, link: read_link(&link)? },
        };
        let trees = trees.iter().map(|tree| Arc::clone(&tree.get().0)).collect();
        let model = Model::new(trees, combination)?;
        let costs = costs.read(model.task().n_classes)?;
        Ok(Self(Predictor::new(model.with_costs(costs)?), OnceLock::new()))
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.model().n_trees()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.0.model().n_leaves()
    }

    fn trees(&self) -> Vec<PyTree> {
        self.0.trees().map(PyTree).collect()
    }

    fn prepare(&self, py: Python<'_>) {
        py.detach(|| self.0.prepare())
    }

    fn for_serving(&self, py: Python<'_>) -> Self {
        let mut predictor = Predictor::new(self.0.model().clone());
        py.detach(|| predictor.release_trees());
        Self(predictor, OnceLock::new())
    }

    fn used_features(&self) -> Vec<usize> {
        self.0.used_features().to_vec()
    }

    fn importances<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        PyArray1::from_vec(py, self.0.model().importances())
    }

    fn suits(&self, n_classes: Vec<usize>, n_levels: Vec<Option<u32>>) -> bool {
        let (model, task) = (self.0.model(), self.0.model().task());
        // A target with fewer classes than another must give no weight to those that it lacks.
        let keeps_to_classes = |tree: &Arc<Tree>| {
            let mut weights =
                (0..tree.nodes().len()).flat_map(|id| tree.values(id).chunks(task.n_classes).zip(&n_classes));
            weights.all(|(weights, &len)| weights[len..].iter().all(|&weight| weight == 0.0))
        };
        let mut rules = model.trees().iter().flat_map(|tree| tree.splits()).flat_map(Split::rules);
        task.n_classes == n_classes.iter().copied().max().unwrap_or(0)
            && (n_classes.len() < 2 || model.trees().iter().all(keeps_to_classes))
            && (task.n_targets == 1 || *model.combination() == Combination::Mean)
            && model.n_features() == n_levels.len()
            && rules.all(|(feature, rule)| rule.suits(n_levels[feature as usize]))
    }

    fn nodes_of<'py>(&self, rows: Rows<'py>, n_jobs: Option<isize>) -> PyResult<Array<'py, isize>> {
        self.answers(rows, n_jobs, self.0.model().n_trees(), Predictor::nodes)
    }

    fn classes_of<'py>(&self, rows: Rows<'py>, n_jobs: Option<isize>) -> PyResult<Array<'py, isize>> {
        self.answers(rows, n_jobs, self.0.model().task().n_targets, Predictor::classes)
    }

    fn values_of<'py>(&self, rows: Rows<'py>, n_jobs: Option<isize>) -> PyResult<Array<'py, f64>> {
        self.answers(rows, n_jobs, self.0.model().task().width(), Predictor::values)
    }

    fn scores_of<'py>(&self, rows: Rows<'py>, n_jobs: Option<isize>) -> PyResult<Array<'py, f64>> {
        self.answers(rows, n_jobs, self.0.model().task().width(), Predictor::scores)
    }

    fn shap_of<'py>(&self, rows: Rows<'py>, n_jobs: Option<isize>) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        let (table, n_rows) = rows;
        let arrays = TableArrays::borrow(&table, n_rows)?;
        let view = arrays.view()?;
        self.shap_array(table.py(), &view, &[view.n_rows()], n_jobs)
    }

    fn expected_values(&self, py: Python<'_>, n_jobs: Option<isize>) -> PyResult<Vec<f64>> {
        Ok(self.explainer(py, n_jobs)?.expected.clone())
    }
}

#[pyfunction]
pub fn trim_heap() {
    memory::trim_heap()
}

fn read_link(name: &str) -> PyResult<Link> {
    match name {
        "identity" => Ok(Link::Identity),
        "exp" => Ok(Link::Exp),
        "sigmoid" => Ok(Link::Sigmoid),
        "softmax" => Ok(Link::Softmax),
        other => Err(unknown(other)),
    }
}

/// The prediction for each run of `n_scores` raw scores.
#[pyfunction]
pub fn apply_link<'py>(
    scores: PyReadonlyArray1<'py, f64>,
    n_scores: NonZero<usize>,
    link: &str,
) -> PyResult<Array<'py, f64>> {
    let (link, rows) = (read_link(link)?, scores.as_slice()?.chunks_exact(n_scores.get()));
    let width = n_scores.get() + usize::from(link == Link::Sigmoid);
    let mut values = vec![0.0; rows.len() * width];
    for (values, scores) in values.chunks_mut(width).zip(rows) {
        values[..scores.len()].copy_from_slice(scores);
        link.apply(values);
    }
    Ok(PyArray1::from_vec(scores.py(), values))
}

/// The label of each run of `n_classes` shares.
#[pyfunction]
pub fn choose_labels<'py>(
    shares: PyReadonlyArray1<'py, f64>,
    n_classes: NonZero<usize>,
    costs: CostRows,
) -> PyResult<Array<'py, isize>> {
    let costs = costs.read(n_classes.get())?;
    let labels = shares
        .as_slice()?
        .chunks(n_classes.get())
        .map(|shares| label::choose(shares, costs.as_ref()) as isize);
    Ok(PyArray1::from_iter(shares.py(), labels))
}
