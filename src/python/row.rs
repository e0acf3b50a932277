//! Predicting one row. Python code runs only for a value or a row that `RowReader` cannot read.

use ndarray::ArrayView2;
use numpy::PyArrayDyn;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};
use pyo3::{IntoPyObjectExt, ffi, intern};
use smallvec::{SmallVec, smallvec};

use super::model::PyModel;
use super::row_reader::{RowReader, float_value};
use crate::data::table::Table;
use crate::error::require;
use crate::predict::Predictor;
use crate::util::parallel::INLINE;

/// A row of up to this many values is kept on the stack.
const MAX_STACKED: usize = 32;

/// The base of `rtree.Predictor`.
#[pyclass(frozen, subclass, module = "rtree._core")]
pub struct RowPredictor {
    model: Py<PyModel>,
    /// `None` for a regressor.
    labels: Option<Vec<Py<PyAny>>>,
    has_one_target: bool,
    /// The shape of one row's nodes in `apply`.
    nodes_shape: Vec<usize>,
    reader: Py<RowReader>,
    encoder: Py<PyAny>,
}

#[pymethods]
impl RowPredictor {
    #[new]
    fn new(
        model: Py<PyModel>,
        labels: Option<Vec<Py<PyAny>>>,
        reader: Py<RowReader>,
        encoder: Py<PyAny>,
        nodes_shape: Vec<usize>,
    ) -> PyResult<Self> {
        let (task, n_features) = (model.get().0.model().task(), model.get().0.model().n_features());
        let n_labels = labels.as_ref().map_or(1, Vec::len);
        let suits = reader.get().keys.len() == n_features && (task.n_targets > 1 || n_labels == task.width());
        let n_trees = model.get().0.model().n_trees();
        require(suits && nodes_shape.iter().product::<usize>() == n_trees, "These do not suit the model.")?;
        Ok(Self { model, labels, has_one_target: task.n_targets == 1, nodes_shape, reader, encoder })
    }

    /// The label or the number for one row: a list, a tuple, a 1-D array, or a dict by column name.
    fn predict_one<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.with_values(row, |values| {
            if let Some(labels) = &self.labels {
                return labels[self.predictor().row_class(values)].bind(row.py()).clone();
            }
            let mut number = [0.0];
            self.predictor().row_values(values, &mut number);
            PyFloat::new(row.py(), number[0]).into_any()
        })
    }

    /// One row's probabilities, in the order of `classes`.
    fn predict_proba_one<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
        let Some(labels) = &self.labels else {
            return Err(PyTypeError::new_err("A regressor has no probabilities. Use predict_one."));
        };
        let mut shares: SmallVec<[f64; 16]> = smallvec![0.0; labels.len()];
        self.with_values(row, |values| self.predictor().row_values(values, &mut shares))?;
        PyTuple::new(row.py(), shares.iter())
    }

    /// The id of the node at which one row ends. For an ensemble a list, shaped like a row of `apply`.
    fn apply_one<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.with_values(row, |values| {
            let Some(&width) = self.nodes_shape.last() else {
                return self.predictor().row_node(values).into_bound_py_any(row.py());
            };
            let mut nodes = vec![0; self.predictor().model().n_trees()];
            self.predictor().nodes(&as_table(values), &mut nodes, &INLINE)?;
            match self.nodes_shape.len() {
                1 => nodes.into_bound_py_any(row.py()),
                _ => Vec::from_iter(nodes.chunks(width)).into_bound_py_any(row.py()),
            }
        })?
    }

    /// One row's SHAP values, shaped like a row of `shap_values`.
    fn shap_values_one<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        self.encoded(row, |values| self.model.get().shap_array(row.py(), &as_table(values), &[], Some(1)))?
    }
}

fn as_table(row: &[f64]) -> Table<'_> {
    Table::F64(ArrayView2::from_shape((1, row.len()), row).expect("one row"))
}

impl RowPredictor {
    fn predictor(&self) -> &Predictor {
        &self.model.get().0
    }

    /// As `encoded`, for the calls that need a model of one target.
    #[inline(always)]
    fn with_values<T>(&self, row: &Bound<'_, PyAny>, answer: impl FnOnce(&[f64]) -> T) -> PyResult<T> {
        require(
            self.has_one_target,
            "predict_one, predict_proba_one and apply_one do not support several targets. Use predict.",
        )?;
        self.encoded(row, answer)
    }

    /// Encodes `row`, and gives its values to `answer`.
    #[inline(always)]
    fn encoded<T>(&self, row: &Bound<'_, PyAny>, answer: impl FnOnce(&[f64]) -> T) -> PyResult<T> {
        let (mut stacked, mut allocated) = ([0.0; MAX_STACKED], Vec::new());
        let values = stacked.get_mut(..self.reader.get().keys.len()).unwrap_or_else(|| {
            allocated.resize(self.reader.get().keys.len(), 0.0);
            &mut allocated
        });
        if !self.read_row(row, values)? {
            self.encode_row(row, values)?;
        }
        Ok(answer(values))
    }

    /// Returns `false` if the row's type or shape needs the Python encoder.
    #[inline(always)]
    fn read_row(&self, row: &Bound<'_, PyAny>, values: &mut [f64]) -> PyResult<bool> {
        if let Ok(list) = row.cast_exact::<PyList>() {
            // SAFETY: The item is borrowed from the list while the GIL is held, and `read_items` takes its
            // own reference before any Python code can run. Counting references here would cost a quarter
            // of the call.
            let item = |at| unsafe {
                Borrowed::from_ptr_or_err(row.py(), ffi::PyList_GetItem(list.as_ptr(), at as isize))
            };
            return Ok(list.len() == values.len() && self.read_items(values, item)?);
        }
        self.read_other_row(row, values)
    }

    fn read_other_row(&self, row: &Bound<'_, PyAny>, values: &mut [f64]) -> PyResult<bool> {
        if let Ok(dict) = row.cast_exact::<PyDict>() {
            return self.read_dict(dict, values);
        }
        if let Ok(tuple) = row.cast_exact::<PyTuple>() {
            return Ok(
                tuple.len() == values.len() && self.read_items(values, |at| tuple.get_borrowed_item(at))?
            );
        }
        Ok(self.reader.get().read_array::<f64>(row, values)
            || self.reader.get().read_array::<f32>(row, values))
    }

    #[inline(always)]
    fn read_items<'a, 'py>(
        &self,
        values: &mut [f64],
        item: impl Fn(usize) -> PyResult<Borrowed<'a, 'py, PyAny>>,
    ) -> PyResult<bool> {
        for &(column, takes_any_float) in &self.reader.get().checked {
            let item = item(column)?;
            values[column] = match item.cast_exact::<PyFloat>() {
                Ok(float) if takes_any_float => float_value(&float),
                _ => self.read_value(column, item.to_owned())?,
            };
        }
        Ok(true)
    }

    #[inline(never)]
    fn read_value(&self, column: usize, item: Bound<'_, PyAny>) -> PyResult<f64> {
        self.reader.get().read_plain(column, &item).map_or_else(|| self.encode_value(column, &item), Ok)
    }

    fn read_dict<'py>(&self, dict: &Bound<'py, PyDict>, values: &mut [f64]) -> PyResult<bool> {
        // An absent key must be reported before a bad value, so values that need the encoder wait until last.
        let mut unread = Vec::new();
        let defer = |column, item: &Bound<'py, PyAny>| {
            unread.push((column, item.clone()));
            Some(f64::NAN)
        };
        if self.reader.get().read_dict(dict, values, defer).is_none() {
            return Ok(false);
        }
        for (column, item) in unread {
            values[column] = self.encode_value(column, &item)?;
        }
        Ok(true)
    }

    #[cold]
    fn encode_value(&self, column: usize, item: &Bound<'_, PyAny>) -> PyResult<f64> {
        self.encoder
            .bind(item.py())
            .call_method1(intern!(item.py(), "encode_value"), (column, item))?
            .extract()
    }

    #[cold]
    fn encode_row(&self, row: &Bound<'_, PyAny>, values: &mut [f64]) -> PyResult<()> {
        let encoded: Vec<f64> =
            self.encoder.bind(row.py()).call_method1(intern!(row.py(), "encode_row"), (row,))?.extract()?;
        values.iter_mut().zip(encoded).for_each(|(value, encoded)| *value = encoded);
        Ok(())
    }
}
