//! The Python class `Tree`, and reading and writing model files.

use std::collections::BTreeMap;
use std::sync::Arc;

use numpy::{Element, PyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::arrays::{Array, Rows, TableArrays, TargetArrays, collect};
use super::job::Job;
use super::nodes::SplitFacts;
use super::settings::{CostRows, metric, unknown};
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::model::format;
use crate::model::label::Costs;
use crate::model::rounding::Scale;
use crate::model::rule::{Missing, Rule, Split};
use crate::model::tree::{Ending, Tree};
use crate::params::Impurity;
use crate::prune::{is_blind, simplified, validation};
use crate::util::memory;
use crate::util::parallel::Workers;

#[pyclass(frozen, name = "Tree", module = "rtree._core")]
pub struct PyTree(pub Arc<Tree>);

impl From<Tree> for PyTree {
    fn from(tree: Tree) -> Self {
        Self(Arc::new(tree))
    }
}

impl PyTree {
    fn tree(&self) -> &Tree {
        &self.0
    }

    fn costs(&self, rows: &CostRows) -> Result<Option<Costs>> {
        rows.read(self.tree().header().task.n_classes)
    }

    fn by_node<'py, T: Element>(
        &self,
        py: Python<'py>,
        fact: impl FnMut(usize) -> T,
    ) -> PyResult<Array<'py, T>> {
        collect(py, self.node_count(), (0..self.node_count()).map(fact))
    }

    fn by_split<'py, T: Element + Copy>(
        &self,
        py: Python<'py>,
        for_leaf: T,
        fact: impl Fn(&Split) -> T,
    ) -> PyResult<Array<'py, T>> {
        self.by_node(py, |id| self.tree().split(id).map_or(for_leaf, &fact))
    }

    /// Runs `work`, which walks the rows on one thread.
    fn with_rows<T: Send>(
        &self,
        (table, n_rows): &Rows,
        work: impl FnOnce(&Table, &Workers) -> Result<T> + Send,
    ) -> PyResult<T> {
        let arrays = TableArrays::borrow(table, *n_rows)?;
        let view = arrays.view()?;
        require(view.n_columns() == self.tree().header().n_features, "X has the wrong number of columns.")?;
        let nanos = n_rows.saturating_sub(1).saturating_mul(self.node_count());
        Job::new(table.py(), Some(1), nanos).run(|workers| work(&view, workers))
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

    #[getter]
    fn n_outputs(&self) -> usize {
        self.tree().header().task.n_targets
    }

    #[getter]
    fn spreads_rows(&self) -> bool {
        self.tree().spreads_rows()
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        self.by_node(py, |id| self.tree().nodes()[id].stats.rows)
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        self.by_node(py, |id| self.tree().header().units.real_weight(self.tree().nodes()[id].stats.weight))
    }

    fn impurities<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        self.by_node(py, |id| {
            self.tree().header().units.real_impurity(self.tree().nodes()[id].stats.impurity)
        })
    }

    fn gains<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let tree = self.tree();
        self.by_node(py, |id| {
            tree.header()
                .units
                .real_impurity(tree.decrease(id) / tree.nodes()[id].stats.weight.max(f64::MIN_POSITIVE))
        })
    }

    fn predictions<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let len = self.node_count() * self.tree().header().task.width();
        collect(py, len, (0..self.node_count()).flat_map(|id| self.tree().prediction(id)))
    }

    fn labels<'py>(&self, py: Python<'py>, costs: CostRows) -> PyResult<Array<'py, usize>> {
        let (len, costs) = (self.node_count() * self.n_outputs(), self.costs(&costs)?);
        collect(py, len, (0..self.node_count()).flat_map(|id| self.tree().labels(id, costs.as_ref())))
    }

    fn class_counts(&self, node: usize) -> PyResult<(Vec<f64>, Vec<f64>)> {
        require(node < self.node_count(), "There is no such node.")?;
        let units = self.tree().header().units;
        let weights = self.tree().unconstrained(node).into_iter().map(|weight| units.real_weight(weight));
        Ok((self.tree().class_rows(node), weights.collect()))
    }

    fn own_values<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let len = self.node_count() * self.tree().header().task.width();
        collect(py, len, (0..self.node_count()).flat_map(|id| self.tree().unconstrained(id)))
    }

    fn missing_seen<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, bool>> {
        self.by_split(py, false, |split| split.had_missing)
    }

    fn are_ends<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, bool>> {
        self.by_split(py, true, Split::may_stop)
    }

    fn parents<'py>(&self, py: Python<'py>) -> Array<'py, isize> {
        let mut parents = vec![-1; self.node_count()];
        for id in 0..parents.len() {
            self.tree().children(id).iter().for_each(|&child| parents[child as usize] = id as isize);
        }
        PyArray1::from_vec(py, parents)
    }

    fn constrained<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, bool>> {
        self.by_node(py, |id| self.tree().is_constrained(id))
    }

    fn features<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, isize>> {
        self.by_split(py, -2, |split| split.feature as isize)
    }

    fn thresholds<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        self.by_split(
            py,
            -2.0,
            |split| if let Rule::Threshold { at, .. } = split.rule { at } else { f64::NAN },
        )
    }

    fn missing_branches<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, isize>> {
        self.by_split(
            py,
            -2,
            |split| if let Missing::Branch(branch) = split.missing { branch as isize } else { -1 },
        )
    }

    fn nth_children<'py>(&self, py: Python<'py>, branch: usize) -> PyResult<Array<'py, isize>> {
        self.by_node(py, |id| self.tree().children(id).get(branch).map_or(-1, |&child| child as isize))
    }

    fn split(&self, node: usize) -> PyResult<Option<(SplitFacts, Vec<Ending>)>> {
        require(node < self.node_count(), "There is no such node.")?;
        let split = self.tree().split(node);
        Ok(split.map(|split| (SplitFacts::new(split), self.tree().shares(node).collect())))
    }

    fn paths_of<'py>(&self, rows: Rows<'py>) -> PyResult<(Array<'py, isize>, Array<'py, isize>)> {
        let (mut nodes, mut ends) = (Vec::new(), vec![0]);
        self.with_rows(&rows, |table, workers| {
            let max_visits = self.tree().max_visits();
            memory::reserve(&mut ends, table.n_rows())?;
            (0..table.n_rows()).try_for_each(|row| {
                memory::reserve(&mut nodes, max_visits)?;
                self.tree().walk(
                    0,
                    |feature| table.value(row, feature),
                    |(id, _), _| nodes.push(id as isize),
                );
                ends.push(nodes.len() as isize);
                workers.check()
            })
        })?;
        Ok((PyArray1::from_vec(rows.0.py(), nodes), PyArray1::from_vec(rows.0.py(), ends)))
    }

    fn endings_of<'py>(
        &self,
        rows: Rows<'py>,
    ) -> PyResult<(Array<'py, isize>, Array<'py, isize>, Array<'py, f64>)> {
        let mut endings: (Vec<_>, Vec<_>, Vec<_>) = Default::default();
        self.with_rows(&rows, |table, workers| {
            (0..table.n_rows()).try_for_each(|row| {
                let visit = |(id, share): Ending, ends: bool| {
                    endings.extend((ends && share > 0.0).then_some((row as isize, id as isize, share)))
                };
                self.tree().walk(0, |feature| table.value(row, feature), visit);
                workers.check()
            })
        })?;
        let py = rows.0.py();
        Ok((
            PyArray1::from_vec(py, endings.0),
            PyArray1::from_vec(py, endings.1),
            PyArray1::from_vec(py, endings.2),
        ))
    }

    fn pruned_against(
        &self,
        rows: Rows,
        targets: TargetArrays,
        alpha: f64,
        uses_brier: bool,
        costs: CostRows,
    ) -> PyResult<(Self, bool)> {
        let impurity = if targets.has_classes() { Impurity::Gini } else { Impurity::SquaredError };
        let costs = self.costs(&costs)?;
        let metric = metric(uses_brier, &costs);
        targets.lend(impurity, |targets| {
            let prune = |table: &Table, workers: &Workers| {
                validation::prune(self.tree(), table, targets, metric, alpha, workers)
            };
            Ok((self.with_rows(&rows, prune)?.into(), is_blind(self.tree(), metric)))
        })
    }

    fn simplified(&self, costs: CostRows) -> PyResult<Self> {
        Ok(simplified(self.tree(), self.costs(&costs)?.as_ref())?.into())
    }

    fn rounded(&self, kinds: Vec<String>) -> PyResult<Self> {
        require(kinds.len() == self.tree().header().n_features, "There must be a kind for each column.")?;
        let scales = kinds.iter().map(|kind| match kind.as_str() {
            "number" | "boolean" | "category" => Ok(Scale::Number),
            "date" => Ok(Scale::Date),
            "datetime" | "zoned_datetime" | "time" | "duration" => Ok(Scale::Moment),
            other => Err(unknown(other)),
        });
        Ok(self.tree().rounded(&scales.collect::<PyResult<Vec<_>>>()?).into())
    }

    fn recoded(&self, features: BTreeMap<u32, Vec<u32>>) -> PyResult<Self> {
        Ok(self.tree().recoded(&features)?.into())
    }

    fn collapsed(&self, mut nodes: Vec<usize>) -> PyResult<Self> {
        nodes.sort_unstable();
        Ok(self.tree().collapsed(|id| nodes.binary_search(&id).is_ok())?.into())
    }
}

#[pyfunction]
pub fn write_model<'py>(
    py: Python<'py>,
    description: &str,
    has_costs: bool,
    trees: Vec<Py<PyTree>>,
) -> PyResult<Bound<'py, PyBytes>> {
    let file =
        py.detach(|| format::write(description, has_costs, trees.iter().map(|tree| tree.get().tree())))?;
    // `PyBytes::new` would panic where this raises `MemoryError`.
    PyBytes::new_with(py, file.len(), |bytes| {
        bytes.copy_from_slice(&file);
        Ok(())
    })
}

#[pyfunction]
pub fn read_model(py: Python<'_>, data: &[u8]) -> PyResult<(String, Vec<PyTree>)> {
    let (description, trees) = py.detach(|| format::read(data))?;
    Ok((description, trees.into_iter().map(PyTree::from).collect()))
}
