//! The entry point that fits an optimal tree.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use super::fit::Inputs;
use super::job::OnProgress;
use super::settings::Settings;
use super::tree::PyTree;
use crate::optimal::{self, Goal, Progress};

/// Gives the tree, its objective, the lower bound, and whether the search finished. `on_progress` is told the
/// two numbers now and then.
#[pyfunction]
pub fn fit_optimal(
    inputs: Inputs,
    settings: Settings,
    counts_errors: bool,
    seconds: Option<f64>,
    on_progress: Option<Py<PyAny>>,
) -> PyResult<(PyTree, f64, f64, bool)> {
    let deadline =
        seconds.and_then(|it| Instant::now().checked_add(Duration::try_from_secs_f64(it.max(0.0)).ok()?));
    let (costs, progress) =
        (settings.costs.read(inputs.n_classes())?, Arc::new(Mutex::new(None::<Progress>)));
    let goal = Goal { counts_errors, costs: costs.as_ref(), alpha: settings.ccp_alpha, deadline };
    let shared = Arc::clone(&progress);
    let on_progress = on_progress.map(|report| -> OnProgress {
        Box::new(move |py, _| {
            let latest = *shared.lock().expect("nothing panics under it");
            latest.map_or(Ok(()), |it| report.call1(py, (it.objective, it.lower_bound)).map(drop))
        })
    });
    // Even a small table can take long, so the job must count as long enough to be interrupted.
    let (tree, found) = inputs.train(&settings, (1, 1 << 20), on_progress, |training, workers| {
        optimal::fit(training, &goal, &progress, workers)
    })?;
    Ok((tree.into(), found.objective, found.lower_bound, found.is_optimal))
}
