//! SHAP values as numpy arrays.

use numpy::{PyArrayDyn, PyArrayMethods};
use pyo3::prelude::*;

use super::arrays::zeros;
use super::job::Job;
use super::model::PyModel;
use crate::data::table::Table;
use crate::error::require;
use crate::shap::{self, Explainer};
use crate::util::parallel::INLINE;

/// A shorter call for one row keeps the GIL, which can take longer than this to win back.
const MIN_DETACHED_ROW_NANOS: usize = 1_000_000;
const PLANNING_NANOS_PER_NODE: usize = 100;

impl PyModel {
    /// Made on first use. Threads that race each make one, since a lock held meanwhile would not survive a fork.
    pub fn explainer(&self, py: Python<'_>, n_jobs: Option<isize>) -> PyResult<&Explainer> {
        if let Some(explainer) = self.1.get() {
            return Ok(explainer);
        }
        let (model, task) = (self.0.model(), self.0.model().task());
        require(
            task.n_targets == 1 || !task.has_classes(),
            "SHAP values do not support a classifier with several targets (multi-output). Fit a model for each \
             target.",
        )?;
        let job = Job::new(py, n_jobs, model.n_nodes().saturating_mul(PLANNING_NANOS_PER_NODE));
        let made = job.run(|workers| Explainer::new(&self.0, shap::MAX_KEPT_BYTES, workers))?;
        Ok(self.1.get_or_init(|| made))
    }

    /// The array has the `leading` axes, one for the columns, and one for the outputs if there are several.
    pub fn shap_array<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        leading: &[usize],
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        let explainer = self.explainer(py, n_jobs)?;
        let n_outputs = Some(explainer.expected.len()).filter(|&len| len > 1);
        let shape = Vec::from_iter(leading.iter().copied().chain([table.n_columns()]).chain(n_outputs));
        let array = zeros::<f64>(py, shape.iter().fold(1, |len, &axis| axis.saturating_mul(len)))?;
        {
            let mut borrowed = array.try_readwrite()?;
            let values = borrowed.as_slice_mut()?;
            match table.n_rows().saturating_mul(shap::nanos_per_row(&self.0)) {
                ..MIN_DETACHED_ROW_NANOS if table.n_rows() == 1 => {
                    explainer.values(&self.0, table, values, &INLINE)?
                }
                nanos => Job::new(py, n_jobs, nanos)
                    .run(|workers| explainer.values(&self.0, table, values, workers))?,
            }
        }
        array.reshape(shape)
    }
}
