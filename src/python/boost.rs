//! Boosting one round at a time, so that Python can score and stop between rounds.

use numpy::{PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use super::arrays::{Rows, TableArrays};
use super::job::{Job, MIN_SHARED_NANOS};
use super::settings::{Settings, unknown};
use super::tree::PyTree;
use crate::data::{Dataset, require_room_to_fit};
use crate::ensemble::boost::{Booster, Loss, Outcomes, Rates};
use crate::error::Result;
use crate::util::parallel::count_threads;

/// The rough time of a round for each value of the table, and of a loss for each score.
const NANOS_PER_VALUE: usize = 10;

/// Labels, which are numbers or class codes, and any weights.
#[derive(FromPyObject)]
pub struct OutcomeArrays<'py>(PyReadonlyArray1<'py, f64>, Option<PyReadonlyArray1<'py, f64>>);

impl OutcomeArrays<'_> {
    fn view(&self) -> PyResult<Outcomes<'_>> {
        Ok(Outcomes {
            labels: self.0.as_slice()?,
            weights: self.1.as_ref().map(|it| it.as_slice()).transpose()?,
        })
    }
}

pub type RateFields = (f64, f64, f64, Option<f64>, Option<f64>);

pub fn read_rates(
    (learning_rate, l2_penalty, subsample, max_delta_step, min_child_weight): RateFields,
) -> Rates {
    Rates { learning_rate, l2_penalty, subsample, max_delta_step, min_child_weight }
}

/// From a name with its quantile, power or number of classes.
pub fn read_loss(loss: (String, f64)) -> PyResult<Loss> {
    Ok(match (loss.0.as_str(), loss.1) {
        ("squared_error", _) => Loss::Squared,
        ("absolute_error", _) => Loss::Absolute,
        ("quantile", share) => Loss::Quantile(share),
        ("poisson", _) => Loss::Poisson,
        ("gamma", _) => Loss::Gamma,
        ("tweedie", power) => Loss::Tweedie(power),
        ("log_loss", 2.0) => Loss::Binomial,
        ("log_loss", n_classes) => Loss::Multinomial(n_classes as usize),
        (other, _) => return Err(unknown(other)),
    })
}

#[pyclass(frozen, name = "Booster", module = "rtree._core")]
pub struct PyBooster {
    booster: Booster,
    loss: Loss,
    n_jobs: Option<isize>,
}

#[pymethods]
impl PyBooster {
    #[new]
    fn new(
        rows: Rows,
        categorical: Vec<usize>,
        outcomes: OutcomeArrays,
        settings: Settings,
        loss: (String, f64),
        rates: RateFields,
        max_bins: Option<usize>,
    ) -> PyResult<Self> {
        let (loss, rates) = (read_loss(loss)?, read_rates(rates));
        let (arrays, outcomes) = (TableArrays::borrow(&rows.0, rows.1)?, outcomes.view()?);
        let table = arrays.view()?;
        outcomes.check(loss, table.n_rows() * loss.n_scores())?;
        let n_jobs = Some(count_threads(settings.n_jobs) as isize);
        let job = Job::new(rows.0.py(), n_jobs, table.n_values() * NANOS_PER_VALUE);
        require_room_to_fit(&table, 1)?;
        let (params, ordinal) = (settings.params()?.1, &settings.ordinal);
        let booster = job.run(|workers| {
            let mut data = Dataset::new(&table, &categorical, workers)?.with_orders(ordinal)?;
            max_bins.map(|max_bins| data.bin(max_bins, outcomes.weights, workers)).transpose()?;
            data.join();
            Ok(Booster::new(data, outcomes, params, loss, rates))
        })?;
        Ok(Self { booster, loss, n_jobs })
    }

    fn baseline(&self, outcomes: OutcomeArrays) -> PyResult<Vec<f64>> {
        Ok(outcomes.view()?.baseline(self.loss)?)
    }

    fn rounds(
        &self,
        first: u64,
        count: usize,
        rows: Rows,
        outcomes: OutcomeArrays,
        mut scores: PyReadwriteArray1<f64>,
    ) -> PyResult<Vec<PyTree>> {
        let (arrays, outcomes, scores) =
            (TableArrays::borrow(&rows.0, rows.1)?, outcomes.view()?, scores.as_slice_mut()?);
        let table = arrays.view()?;
        let nanos = table.n_values() * self.loss.n_scores() * NANOS_PER_VALUE;
        let job = Job::new(rows.0.py(), self.n_jobs, nanos.saturating_mul(count));
        let rounds = job.run(|workers| {
            let alone = workers.alone();
            let workers = if nanos < MIN_SHARED_NANOS { &alone } else { workers };
            let round = |number| self.booster.round(number, &table, outcomes, scores, workers);
            (first..).take(count).map(round).collect::<Result<Vec<_>>>()
        })?;
        Ok(rounds.into_iter().flatten().map(PyTree::from).collect())
    }

    fn mean_loss(
        &self,
        py: Python<'_>,
        outcomes: OutcomeArrays,
        scores: PyReadonlyArray1<f64>,
    ) -> PyResult<f64> {
        let (outcomes, scores) = (outcomes.view()?, scores.as_slice()?);
        Job::new(py, self.n_jobs, scores.len() * NANOS_PER_VALUE)
            .run(|workers| outcomes.mean_loss(self.loss, scores, workers))
    }
}
