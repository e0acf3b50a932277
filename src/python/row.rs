//! Predicting one row with no Python code on the way.
//!
//! Only the plainest values are read here. Any other value or row goes to the Python encoder, so its
//! rules and its errors are the only ones.

use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use smallvec::{SmallVec, smallvec};

use super::model::PyModel;
use crate::error::require;
use crate::predict::Predictor;

type Values = SmallVec<[f64; 32]>;

/// Which plain values a column can read without help.
enum Reading {
    /// Its values are never looked at.
    Unchecked,
    Number,
    /// Codes by level. The levels are all text, or else all numbers.
    Levels {
        codes: Py<PyDict>,
        are_text: bool,
    },
    /// Dates and the like.
    Other,
}

/// The base of `rtree.Predictor`.
#[pyclass(frozen, subclass, module = "rtree._core")]
pub struct RowPredictor {
    model: Py<PyModel>,
    /// `None` for a regressor.
    labels: Option<Vec<Py<PyAny>>>,
    keys: Vec<Py<PyString>>,
    readings: Vec<Reading>,
    /// The columns that are not `Unchecked`.
    checked: Vec<usize>,
    accepts_missing: bool,
    encoder: Py<PyAny>,
}

#[pymethods]
impl RowPredictor {
    /// Each column is its name, its reading, and its codes by level.
    #[new]
    fn new(
        py: Python<'_>,
        model: Py<PyModel>,
        labels: Option<Vec<Py<PyAny>>>,
        columns: Vec<(Py<PyString>, String, Py<PyDict>)>,
        accepts_missing: bool,
        encoder: Py<PyAny>,
    ) -> PyResult<Self> {
        let (task, n_features) = (model.get().0.model().task(), model.get().0.model().n_features());
        let n_labels = labels.as_ref().map_or(1, Vec::len);
        require(
            (columns.len(), n_labels) == (n_features, task.target_width()),
            "These do not suit the model.",
        )?;
        let readings = Vec::from_iter(columns.iter().map(|(_, reading, codes)| match reading.as_str() {
            "unchecked" => Reading::Unchecked,
            "number" => Reading::Number,
            "text levels" => Reading::Levels { codes: codes.clone_ref(py), are_text: true },
            "number levels" => Reading::Levels { codes: codes.clone_ref(py), are_text: false },
            _ => Reading::Other,
        }));
        let checked = (0..readings.len()).filter(|&at| !matches!(readings[at], Reading::Unchecked)).collect();
        let keys = columns.into_iter().map(|(key, ..)| key).collect();
        Ok(Self { model, labels, keys, readings, checked, accepts_missing, encoder })
    }

    /// The label or the number for one row: a list, a tuple, a 1-D array, or a dict by column name.
    fn predict_one<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let mut values = smallvec![f64::NAN; self.readings.len()];
        self.encode(row, &mut values)?;
        if let Some(labels) = &self.labels {
            return Ok(labels[self.predictor().row_class(&values)].bind(row.py()).clone());
        }
        let mut number = [0.0];
        self.predictor().row_values(&values, &mut number);
        Ok(PyFloat::new(row.py(), number[0]).into_any())
    }

    /// One row's probabilities, in the order of `classes`.
    fn predict_proba_one<'py>(&self, row: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
        let Some(labels) = &self.labels else {
            return Err(PyTypeError::new_err("A regressor has no probabilities. Use predict_one."));
        };
        let mut values = smallvec![f64::NAN; self.readings.len()];
        self.encode(row, &mut values)?;
        let mut shares: Values = smallvec![0.0; labels.len()];
        self.predictor().row_values(&values, &mut shares);
        PyTuple::new(row.py(), shares.iter())
    }
}

impl RowPredictor {
    fn predictor(&self) -> &Predictor {
        &self.model.get().0
    }

    #[inline]
    fn encode(&self, row: &Bound<'_, PyAny>, values: &mut Values) -> PyResult<()> {
        let has_one_target = self.predictor().model().task().n_targets == 1;
        require(
            has_one_target,
            "predict_one and predict_proba_one do not support several targets. Use predict.",
        )?;
        if self.read_row(row, values)? { Ok(()) } else { self.encode_row(row, values) }
    }

    /// Whether the row had a plain form, and so has been read.
    #[inline]
    fn read_row(&self, row: &Bound<'_, PyAny>, values: &mut [f64]) -> PyResult<bool> {
        if let Ok(list) = row.cast_exact::<PyList>() {
            return Ok(list.len() == values.len() && self.read_items(values, |at| list.get_item(at))?);
        }
        if let Ok(dict) = row.cast_exact::<PyDict>() {
            return self.read_dict(dict, values);
        }
        if let Ok(tuple) = row.cast_exact::<PyTuple>() {
            return Ok(tuple.len() == values.len() && self.read_items(values, |at| tuple.get_item(at))?);
        }
        Ok(self.read_array::<f64>(row, values) || self.read_array::<f32>(row, values))
    }

    #[inline]
    fn read_items<'py>(
        &self,
        values: &mut [f64],
        item: impl Fn(usize) -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<bool> {
        for &column in &self.checked {
            let item = item(column)?;
            values[column] =
                self.read_plain(column, &item).map_or_else(|| self.encode_value(column, &item), Ok)?;
        }
        Ok(true)
    }

    fn read_dict(&self, dict: &Bound<'_, PyDict>, values: &mut [f64]) -> PyResult<bool> {
        // An absent key is reported before any value, so those that need help wait until the end.
        let mut unread = Vec::new();
        for (column, key) in self.keys.iter().enumerate() {
            let Some(item) = dict.get_item(key.bind(dict.py()))? else { return Ok(false) };
            match self.read_plain(column, &item) {
                Some(value) => values[column] = value,
                None => unread.push((column, item)),
            }
        }
        for (column, item) in unread {
            values[column] = self.encode_value(column, &item)?;
        }
        Ok(true)
    }

    fn read_array<F: Element + Copy + Into<f64>>(&self, row: &Bound<'_, PyAny>, values: &mut [f64]) -> bool {
        let Ok(array) = row.cast_exact::<PyArray1<F>>() else { return false };
        let is_aligned = array.data().is_aligned() && array.strides()[0] % size_of::<F>() as isize == 0;
        is_aligned
            && array.len() == values.len()
            && self.checked.iter().all(|&column| {
                values[column] = array.get_owned(column).map_or(f64::NAN, Into::into);
                matches!(self.readings[column], Reading::Number)
                    && (self.accepts_missing || !values[column].is_nan())
            })
    }

    /// `None` if the value needs the encoder.
    #[inline]
    fn read_plain(&self, column: usize, item: &Bound<'_, PyAny>) -> Option<f64> {
        let missing = || self.accepts_missing.then_some(f64::NAN);
        match &self.readings[column] {
            Reading::Unchecked => Some(f64::NAN),
            Reading::Number => match plain_number(item) {
                Some(number) if !number.is_nan() => Some(number),
                Some(_) => missing(),
                None => missing().filter(|_| item.is_none()),
            },
            Reading::Levels { codes, are_text: true } if item.is_exact_instance_of::<PyString>() => {
                look_up(codes, item)
            }
            Reading::Levels { codes, are_text: false }
                if plain_number(item).is_some_and(|it| !it.is_nan()) =>
            {
                look_up(codes, item)
            }
            _ => missing().filter(|_| item.is_none() || plain_number(item).is_some_and(f64::is_nan)),
        }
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

#[inline]
fn plain_number(item: &Bound<'_, PyAny>) -> Option<f64> {
    if let Ok(float) = item.cast_exact::<PyFloat>() {
        return Some(float.value());
    }
    let is_whole = item.is_exact_instance_of::<PyInt>() || item.is_exact_instance_of::<PyBool>();
    is_whole.then(|| item.extract::<i64>().ok())?.map(|whole| whole as f64)
}

#[inline]
fn look_up(codes: &Py<PyDict>, level: &Bound<'_, PyAny>) -> Option<f64> {
    Some(codes.bind(level.py()).get_item(level).ok()??.cast_exact::<PyFloat>().ok()?.value())
}
