//! Both ends of a fit on a cluster. Python moves the bytes between them.

use std::sync::{Mutex, MutexGuard};

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::arrays::{Array, ColumnArray};
use super::boost::{RateFields, read_loss, read_rates};
use super::settings::Settings;
use super::tree::PyTree;
use crate::data::edges::{self, binned};
use crate::data::targets::Labels;
use crate::data::{Dataset, Feature, Ranks};
use crate::distributed::{self, DistributedBooster, Exchange, Progress, Shard, Stratum};
use crate::ensemble::boost::Booster;
use crate::error::{Error, Result};
use crate::model::tree::Task;
use crate::util::totals::Replies;

/// The Python package's `Bins`, for one column.
#[derive(FromPyObject)]
pub struct Bins {
    edges: Vec<f64>,
    has_missing: bool,
    is_categorical: bool,
}

#[pyfunction]
pub fn quantile_edges(
    sample: PyReadonlyArray1<f64>,
    weights: Option<PyReadonlyArray1<f64>>,
    max_bins: usize,
) -> PyResult<Vec<f64>> {
    let weights = weights.as_ref().map(|it| it.as_slice()).transpose()?;
    Ok(edges::quantile_edges(sample.as_slice()?, weights, max_bins))
}

/// Each row's bin in one column, and the least and largest value of each bin in turn. `None` as `binned`.
#[pyfunction]
pub fn bin_column<'py>(
    values: Bound<'py, PyAny>,
    bins: Bins,
) -> PyResult<Option<(Bound<'py, PyAny>, Array<'py, f64>)>> {
    let (py, array) = (values.py(), values.extract::<ColumnArray>()?);
    let column = array.view(values.len()?)?;
    let found = py.detach(|| binned(column, &bins.edges, bins.has_missing));
    Ok(found
        .map(|(ranks, extents)| (ranks_array(py, &ranks), PyArray1::from_slice(py, extents.as_flattened()))))
}

fn ranks_array<'py>(py: Python<'py>, ranks: &Ranks) -> Bound<'py, PyAny> {
    match ranks {
        Ranks::U8(ranks) => PyArray1::from_slice(py, ranks).into_any(),
        Ranks::U16(ranks) => PyArray1::from_slice(py, ranks).into_any(),
        Ranks::U32(ranks) => PyArray1::from_slice(py, ranks).into_any(),
        Ranks::Sparse(_) => unreachable!("bins are dense"),
    }
}

/// `strata` has the fields of each `Stratum`.
#[pyfunction]
pub fn held_out<'py>(
    rows: PyReadonlyArray1<'py, u32>,
    strata: Vec<[u64; 3]>,
    seed: u64,
) -> PyResult<Array<'py, bool>> {
    let strata = strata.into_iter().map(|[n_rows, n_held, n_before]| Stratum { n_rows, n_held, n_before });
    Ok(PyArray1::from_vec(rows.py(), distributed::held_out(rows.as_slice()?, strata.collect(), seed)))
}

#[pyclass(frozen, name = "Shard", module = "rtree._core")]
pub struct PyShard {
    shard: Shard,
    progress: Mutex<Progress>,
}

/// Each column's ranks, the labels and any weights, and the scores with their number of rounds.
type Contents<'py> =
    (Vec<Bound<'py, PyAny>>, Bound<'py, PyAny>, Option<Array<'py, f64>>, (Array<'py, f64>, usize));

#[pymethods]
impl PyShard {
    #[new]
    fn new(contents: Contents, bins: Vec<Bins>, n_trained: usize, is_boosted: bool) -> PyResult<Self> {
        let (columns, labels, weights, (scores, n_rounds)) = contents;
        let features =
            columns.iter().zip(bins).map(|(column, Bins { edges, has_missing, is_categorical })| {
                let ranks = if let Ok(ranks) = column.cast::<PyArray1<u8>>() {
                    Ranks::U8(ranks.to_vec()?)
                } else if let Ok(ranks) = column.cast::<PyArray1<u16>>() {
                    Ranks::U16(ranks.to_vec()?)
                } else {
                    Ranks::U32(column.cast::<PyArray1<u32>>()?.to_vec()?)
                };
                let mut feature = Feature::of_ranks(ranks, edges.len() + 1, has_missing);
                feature.is_categorical = is_categorical;
                Ok(feature)
            });
        let mut data = Dataset { n_rows: columns[0].len()?, features: features.collect::<PyResult<_>>()? };
        if is_boosted {
            data.join();
        }
        let labels = match labels.cast::<PyArrayDyn<u32>>() {
            Ok(codes) => Labels::Classes(codes.to_vec()?.into()),
            Err(_) => Labels::Numbers(labels.cast::<PyArrayDyn<f64>>()?.to_vec()?.into()),
        };
        let shard = Shard { data, labels, weights: weights.map(|it| it.to_vec()).transpose()?, n_trained };
        Ok(Self { shard, progress: Mutex::new(Progress::new(scores.to_vec()?, n_rounds)) })
    }

    /// Copies of what it was made from, with the latest scores.
    fn contents<'py>(&self, py: Python<'py>) -> Contents<'py> {
        let Shard { data, labels, weights, .. } = &self.shard;
        let labels = match labels {
            Labels::Classes(codes) => PyArray1::from_slice(py, codes).into_any(),
            Labels::Numbers(numbers) => PyArray1::from_slice(py, numbers).into_any(),
        };
        let (scores, n_rounds) = py.detach(|| {
            let progress = self.progress();
            (progress.scores.clone(), progress.n_rounds)
        });
        (
            data.features.iter().map(|feature| ranks_array(py, &feature.ranks)).collect(),
            labels,
            weights.as_ref().map(|weights| PyArray1::from_slice(py, weights)),
            (PyArray1::from_vec(py, scores), n_rounds),
        )
    }

    fn answer<'py>(
        &self,
        py: Python<'py>,
        request: &[u8],
        n_before: usize,
    ) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let reply = py.detach(|| self.shard.answer(request, n_before, &mut self.progress()))?;
        Ok(reply.map(|reply| PyBytes::new(py, &reply)))
    }
}

impl PyShard {
    /// Progress that a panic interrupted is thrown away.
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(|poisoned| {
            let mut progress = poisoned.into_inner();
            *progress = Progress::default();
            self.progress.clear_poison();
            progress
        })
    }
}

#[pyfunction]
pub fn merge_replies(py: Python<'_>, replies: Vec<PyBackedBytes>) -> Vec<u8> {
    py.detach(|| Replies::new(&replies).merged())
}

/// Each column's bins, with the least and the largest value of each in turn.
type Columns = Vec<(Bins, Vec<f64>)>;

fn without_rows(columns: Columns, settings: &Settings) -> Result<Dataset> {
    let features = columns.into_iter().map(|(bins, extents)| {
        let mut feature = Feature::of_bins(&bins.edges, extents.as_chunks().0, bins.has_missing);
        feature.is_categorical = bins.is_categorical;
        feature
    });
    Dataset { n_rows: 0, features: features.collect() }.with_orders(&settings.ordinal)
}

/// Runs `work` without the GIL, which the scheduler may need. What `exchange` raises, such as Ctrl-C, ends it.
fn exchanging<T: Send>(
    exchange: Bound<PyAny>,
    work: impl FnOnce(&mut Exchange) -> Result<T> + Send,
) -> PyResult<T> {
    let (py, exchange, mut raised) = (exchange.py(), exchange.unbind(), None);
    let outcome = py.detach(|| {
        work(&mut |request| {
            let replies = Python::attach(|py| {
                exchange.call1(py, (request,))?.extract::<Option<Vec<PyBackedBytes>>>(py)
            });
            let replies = replies.map_err(|error| {
                raised = Some(error);
                Error::Interrupted
            })?;
            Ok(replies.map(|replies| replies.iter().map(|reply| reply.to_vec()).collect()))
        })
    });
    outcome.map_err(|error| raised.unwrap_or_else(|| error.into()))
}

/// `task` is the number of targets and of classes. `largest` is as in `distributed::fit_tree`.
#[pyfunction]
pub fn fit_distributed(
    columns: Columns,
    task: (usize, usize),
    largest: (f64, Option<f64>),
    settings: Settings,
    exchange: Bound<PyAny>,
) -> PyResult<PyTree> {
    let (data, (impurity, params)) = (without_rows(columns, &settings)?, settings.params()?);
    let (task, ccp_alpha) = (Task { n_targets: task.0, n_classes: task.1 }, settings.ccp_alpha);
    exchanging(exchange, |exchange| {
        distributed::fit_tree(&data, (task, impurity), largest, (&params, ccp_alpha), exchange)
    })
    .map(PyTree::from)
}

#[pyclass(name = "DistributedBooster", module = "rtree._core")]
pub struct PyDistributedBooster(DistributedBooster);

#[pymethods]
impl PyDistributedBooster {
    /// `rows` is the number of training rows, and their `Outcomes::weight_range`.
    #[new]
    fn new(
        columns: Columns,
        rows: (usize, [f64; 4]),
        settings: Settings,
        loss: (String, f64),
        rates: RateFields,
        watches_losses: bool,
        exchange: Bound<PyAny>,
    ) -> PyResult<Self> {
        let (data, params, (n_rows, weights)) =
            (without_rows(columns, &settings)?, settings.params()?.1, rows);
        let booster = Booster::with_weights(data, weights, params, read_loss(loss)?, read_rates(rates));
        exchanging(exchange, |exchange| {
            DistributedBooster::new(booster, (n_rows, weights[3]), watches_losses, exchange)
        })
        .map(Self)
    }

    #[getter]
    fn baseline(&self) -> Vec<f64> {
        self.0.baseline().to_vec()
    }

    #[getter]
    fn losses(&self) -> Vec<f64> {
        self.0.losses().into_iter().flatten().collect()
    }

    fn round(&mut self, exchange: Bound<PyAny>) -> PyResult<Vec<PyTree>> {
        Ok(exchanging(exchange, |exchange| self.0.round(exchange))?.into_iter().map(PyTree::from).collect())
    }
}
