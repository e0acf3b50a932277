//! A fitted tree as Python holds it.

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::arrays::{TableArrays, TargetArrays};
use super::job;
use super::nodes::SplitFacts;
use crate::error::{Result, require};
use crate::format;
use crate::parallel::Workers;
use crate::predict::Predictor;
use crate::prune::cost_complexity::Path;
use crate::prune::{simplified, validation};
use crate::rule::{Missing, Rule, Split};
use crate::table::Table;
use crate::tree::{Task, Tree};

type Array<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, name = "Tree", module = "rtree._core")]
pub struct PyTree(pub Predictor);

impl From<Tree> for PyTree {
    fn from(tree: Tree) -> Self {
        Self(Predictor::new(tree))
    }
}

impl PyTree {
    fn tree(&self) -> &Tree {
        self.0.tree()
    }

    fn by_node<'py, T: Element>(&self, py: Python<'py>, fact: impl FnMut(usize) -> T) -> Array<'py, T> {
        PyArray1::from_iter(py, (0..self.node_count()).map(fact))
    }

    fn by_split<'py, T: Element + Copy>(
        &self,
        py: Python<'py>,
        for_leaf: T,
        fact: impl Fn(&Split) -> T,
    ) -> Array<'py, T> {
        self.by_node(py, |id| self.tree().nodes()[id].split.as_ref().map_or(for_leaf, &fact))
    }

    /// Runs `job` on the rows of `table`.
    fn with_rows<T: Send>(
        &self,
        (table, n_rows): &(Bound<'_, PyAny>, usize),
        n_jobs: Option<isize>,
        job: impl FnOnce(&Table, &Workers) -> Result<T> + Send,
    ) -> PyResult<T> {
        let arrays = TableArrays::borrow(table, *n_rows)?;
        let view = arrays.view();
        self.0.check_width(&view)?;
        // One row is never worth a thread, however far it might spread.
        let nanos =
            n_rows.saturating_sub(1).saturating_mul(self.0.max_visits() + self.tree().header().task.width());
        job::run(table.py(), n_jobs, nanos, |workers| job(&view, workers))
    }

    /// A new array of `width` items a row, which `fill` writes.
    fn answers<'py, T: Element>(
        &self,
        rows: (Bound<'py, PyAny>, usize),
        n_jobs: Option<isize>,
        width: usize,
        fill: fn(&Predictor, &Table, &mut [T], &Workers) -> Result<()>,
    ) -> PyResult<Array<'py, T>> {
        let answers = PyArray1::zeros(rows.0.py(), rows.1 * width, false);
        let mut borrowed = answers.try_readwrite()?;
        let output = borrowed.as_slice_mut()?;
        self.with_rows(&rows, n_jobs, |table, workers| fill(&self.0, table, output, workers))?;
        Ok(answers)
    }
}

#[pymethods]
impl PyTree {
    #[getter]
    fn node_count(&self) -> usize {
        self.tree().nodes().len()
    }

    #[getter]
    fn depth(&self) -> usize {
        self.tree().depth()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.tree().n_leaves()
    }

    fn used_features(&self) -> Vec<usize> {
        self.0.used_features().to_vec()
    }

    fn importances<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        PyArray1::from_vec(py, self.tree().importances())
    }

    fn suits(&self, n_classes: usize, n_levels: Vec<Option<u32>>) -> bool {
        let header = self.tree().header();
        let mut rules = self.tree().splits().flat_map(Split::rules);
        header.task == if n_classes == 0 { Task::Numbers } else { Task::Classes(n_classes) }
            && header.n_features == n_levels.len()
            && rules.all(|(feature, rule)| rule.suits(n_levels[feature as usize]))
    }

    fn rows<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        self.by_node(py, |id| self.tree().nodes()[id].stats.rows)
    }

    fn weights<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        self.by_node(py, |id| self.tree().header().units.real_weight(self.tree().nodes()[id].stats.weight))
    }

    fn impurities<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        self.by_node(py, |id| {
            self.tree().header().units.real_impurity(self.tree().nodes()[id].stats.impurity)
        })
    }

    fn gains<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        let tree = self.tree();
        self.by_node(py, |id| {
            tree.header().units.real_impurity(tree.fall(id) / tree.nodes()[id].stats.weight)
        })
    }

    fn predictions<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        PyArray1::from_iter(py, (0..self.node_count()).flat_map(|id| self.tree().prediction(id)))
    }

    fn majorities<'py>(&self, py: Python<'py>) -> Array<'py, usize> {
        self.by_node(py, |id| self.tree().majority(id))
    }

    fn class_counts(&self, node: usize) -> PyResult<(Vec<f64>, Vec<f64>)> {
        require(node < self.node_count(), "There is no such node.")?;
        let (header, values) = (self.tree().header(), self.tree().values(node));
        let weights = values[..header.task.width()].iter().map(|&weight| header.units.real_weight(weight));
        Ok((values[values.len() - header.task.width()..].to_vec(), weights.collect()))
    }

    fn features<'py>(&self, py: Python<'py>) -> Array<'py, isize> {
        self.by_split(py, -2, |split| split.feature as isize)
    }

    fn thresholds<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        self.by_split(
            py,
            -2.0,
            |split| if let Rule::Threshold { at, .. } = split.rule { at } else { f64::NAN },
        )
    }

    fn missing_branches<'py>(&self, py: Python<'py>) -> Array<'py, isize> {
        self.by_split(
            py,
            -2,
            |split| if let Missing::Branch(branch) = split.missing { branch as isize } else { -1 },
        )
    }

    fn nth_children<'py>(&self, py: Python<'py>, branch: usize) -> Array<'py, isize> {
        self.by_node(py, |id| self.tree().children(id).get(branch).map_or(-1, |&child| child as isize))
    }

    fn split(&self, node: usize) -> PyResult<Option<(SplitFacts, Vec<(usize, f64)>)>> {
        require(node < self.node_count(), "There is no such node.")?;
        let split = self.tree().nodes()[node].split.as_ref();
        Ok(split.map(|split| (SplitFacts::new(split), self.tree().shares(node).collect())))
    }

    fn nodes_of<'py>(
        &self,
        rows: (Bound<'py, PyAny>, usize),
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, isize>> {
        self.answers(rows, n_jobs, 1, Predictor::nodes)
    }

    fn classes_of<'py>(
        &self,
        rows: (Bound<'py, PyAny>, usize),
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, isize>> {
        self.answers(rows, n_jobs, 1, Predictor::classes)
    }

    fn values_of<'py>(
        &self,
        rows: (Bound<'py, PyAny>, usize),
        n_jobs: Option<isize>,
    ) -> PyResult<Array<'py, f64>> {
        self.answers(rows, n_jobs, self.tree().header().task.width(), Predictor::values)
    }

    fn paths_of<'py>(
        &self,
        rows: (Bound<'py, PyAny>, usize),
    ) -> PyResult<(Array<'py, isize>, Array<'py, isize>)> {
        let (nodes, ends) = self.with_rows(&rows, Some(1), |table, workers| self.0.paths(table, workers))?;
        Ok((PyArray1::from_vec(rows.0.py(), nodes), PyArray1::from_vec(rows.0.py(), ends)))
    }

    fn pruning_path<'py>(&self, py: Python<'py>) -> (Array<'py, f64>, Array<'py, f64>, Array<'py, isize>) {
        let tree = self.tree();
        let path = py.detach(|| Path::new(tree));
        let impurities = path.stages.iter().map(|stage| tree.header().units.real_impurity(stage.impurity));
        let n_leaves = path.stages.iter().map(|stage| stage.n_leaves as isize);
        let alphas = PyArray1::from_vec(py, path.real_alphas(tree));
        (alphas, PyArray1::from_iter(py, impurities), PyArray1::from_iter(py, n_leaves))
    }

    fn pruned_against(
        &self,
        rows: (Bound<'_, PyAny>, usize),
        targets: TargetArrays,
        alpha: f64,
    ) -> PyResult<Self> {
        targets.lend(|targets| {
            let prune = |table: &Table, workers: &Workers| {
                validation::prune(self.tree(), table, targets, alpha, workers)
            };
            Ok(self.with_rows(&rows, Some(1), prune)?.into())
        })
    }

    fn simplified(&self) -> Self {
        simplified(self.tree()).into()
    }

    fn collapsed(&self, mut nodes: Vec<usize>) -> Self {
        nodes.sort_unstable();
        self.tree().collapsed(|id| nodes.binary_search(&id).is_ok()).into()
    }
}

#[pyfunction]
pub fn write_model<'py>(py: Python<'py>, description: &str, trees: Vec<Py<PyTree>>) -> Bound<'py, PyBytes> {
    PyBytes::new(py, &py.detach(|| format::write(description, trees.iter().map(|tree| tree.get().tree()))))
}

#[pyfunction]
pub fn read_model(py: Python<'_>, data: &[u8]) -> PyResult<(String, Vec<PyTree>)> {
    let (description, trees) = py.detach(|| format::read(data))?;
    Ok((description, trees.into_iter().map(PyTree::from).collect()))
}
