//! The fast path for predicting one row, which runs no Python code.
//!
//! Only plain values are read here: exact `float`, `int`, `bool`, `str` and `None`. Any other value or row
//! goes to the Python encoder, which alone defines the rules and raises the errors.

use std::ptr::null_mut;

use numpy::{Element, PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{ffi, intern};
use smallvec::{SmallVec, smallvec};

use super::model::PyModel;
use crate::error::require;
use crate::predict::Predictor;

/// A row of up to this many values is kept on the stack.
const MAX_STACKED: usize = 32;

/// How a column's values can be read without the Python encoder.
enum Reading {
    /// Its values are never looked at.
    Unchecked,
    Number,
    /// Codes by level. The levels are all text, or else all numbers.
    Levels {
        codes: Py<PyDict>,
        are_text: bool,
    },
    /// Dates and the like, which need the encoder unless they are missing.
    Other,
}

/// The base of `rtree.Predictor`.
#[pyclass(frozen, subclass, module = "rtree._core")]
pub struct RowPredictor {
    model: Py<PyModel>,
    /// `None` for a regressor.
    labels: Option<Vec<Py<PyAny>>>,
    keys: Vec<Py<PyString>>,
    /// The keys as text, where they are valid Unicode.
    names: Vec<Option<String>>,
    readings: Vec<Reading>,
    /// The columns that are not `Unchecked`, each with whether any float, even NaN, can be used unchanged.
    checked: Vec<(usize, bool)>,
    has_one_target: bool,
    accepts_missing: bool,
    encoder: Py<PyAny>,
}

#[pymethods]
impl RowPredictor {
    /// Each column is given as its name, the name of its `Reading`, and its codes by level.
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
        let suits = columns.len() == n_features && (task.n_targets > 1 || n_labels == task.width());
        require(suits, "These do not suit the model.")?;
        let readings = Vec::from_iter(columns.iter().map(|(_, reading, codes)| match reading.as_str() {
            "unchecked" => Reading::Unchecked,
            "number" => Reading::Number,
            "text levels" => Reading::Levels { codes: codes.clone_ref(py), are_text: true },
            "number levels" => Reading::Levels { codes: codes.clone_ref(py), are_text: false },
            _ => Reading::Other,
        }));
        let checked =
            readings.iter().enumerate().filter(|(_, reading)| !matches!(reading, Reading::Unchecked));
        let checked = checked
            .map(|(at, reading)| (at, accepts_missing && matches!(reading, Reading::Number)))
            .collect();
        let names = columns.iter().map(|(key, ..)| key.extract(py).ok()).collect();
        let keys = columns.into_iter().map(|(key, ..)| key).collect();
        Ok(Self {
            model,
            labels,
            keys,
            names,
            readings,
            checked,
            has_one_target: task.n_targets == 1,
            accepts_missing,
            encoder,
        })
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
}

impl RowPredictor {
    fn predictor(&self) -> &Predictor {
        &self.model.get().0
    }

    /// Encodes `row`, and gives its values to `answer`.
    #[inline(always)]
    fn with_values<T>(&self, row: &Bound<'_, PyAny>, answer: impl FnOnce(&[f64]) -> T) -> PyResult<T> {
        require(
            self.has_one_target,
            "predict_one and predict_proba_one do not support several targets. Use predict.",
        )?;
        let (mut stacked, mut allocated) = ([0.0; MAX_STACKED], Vec::new());
        let values = stacked.get_mut(..self.readings.len()).unwrap_or_else(|| {
            allocated.resize(self.readings.len(), 0.0);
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
            return Ok(self.read_dict_in_order(dict, values).is_some() || self.read_dict(dict, values)?);
        }
        if let Ok(tuple) = row.cast_exact::<PyTuple>() {
            return Ok(
                tuple.len() == values.len() && self.read_items(values, |at| tuple.get_borrowed_item(at))?
            );
        }
        Ok(self.read_array::<f64>(row, values) || self.read_array::<f32>(row, values))
    }

    #[inline(always)]
    fn read_items<'a, 'py>(
        &self,
        values: &mut [f64],
        item: impl Fn(usize) -> PyResult<Borrowed<'a, 'py, PyAny>>,
    ) -> PyResult<bool> {
        for &(column, takes_any_float) in &self.checked {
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
        self.read_plain(column, &item).map_or_else(|| self.encode_value(column, &item), Ok)
    }

    /// Reads a dict of plain values whose first keys are the columns in order, as a record's usually are.
    /// Comparing each key with the one expected takes half the time of a lookup.
    fn read_dict_in_order(&self, dict: &Bound<'_, PyDict>, values: &mut [f64]) -> Option<()> {
        let (py, mut position, mut key, mut item) = (dict.py(), 0, null_mut(), null_mut());
        for (column, (name, value)) in self.names.iter().zip(values).enumerate() {
            // SAFETY: The pointers are live. The key and the item are borrowed from the dict, which cannot
            // change while the GIL is held and no Python code runs.
            let (key, item) = unsafe {
                (ffi::PyDict_Next(dict.as_ptr(), &mut position, &mut key, &mut item) != 0).then_some(())?;
                (Borrowed::from_ptr(py, key), Borrowed::from_ptr(py, item))
            };
            let is_expected = key.is(&self.keys[column])
                || is_same_name(key.cast_exact::<PyString>().ok()?.to_str().ok()?, name.as_ref()?);
            *value = is_expected.then(|| self.read_plain(column, &item))??;
        }
        Some(())
    }

    fn read_dict(&self, dict: &Bound<'_, PyDict>, values: &mut [f64]) -> PyResult<bool> {
        // An absent key must be reported before a bad value, so values that need the encoder wait until last.
        let mut unread = Vec::new();
        for (column, key) in self.keys.iter().enumerate() {
            let Some(item) = peek(dict, key.bind(dict.py())) else { return Ok(false) };
            match self.read_plain(column, &item) {
                Some(value) => values[column] = value,
                None => unread.push((column, item.to_owned())),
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
            && self.checked.iter().all(|&(column, _)| {
                values[column] = array.get_owned(column).map_or(f64::NAN, Into::into);
                matches!(self.readings[column], Reading::Number)
                    && (self.accepts_missing || !values[column].is_nan())
            })
    }

    /// `None` if the value needs the encoder. It runs no Python code.
    #[inline(always)]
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

#[inline(always)]
fn plain_number(item: &Bound<'_, PyAny>) -> Option<f64> {
    if let Ok(float) = item.cast_exact::<PyFloat>() {
        return Some(float_value(float));
    }
    let is_whole = item.is_exact_instance_of::<PyInt>() || item.is_exact_instance_of::<PyBool>();
    let mut overflow = 0;
    // SAFETY: The pointer is that of a live int, for which the call raises nothing. Avoiding `extract` here,
    // and `==` for names, takes 5% off the time for a dict row.
    let whole =
        is_whole.then(|| unsafe { ffi::PyLong_AsLongLongAndOverflow(item.as_ptr(), &mut overflow) })?;
    (overflow == 0).then_some(whole as f64)
}

/// As `==`, whose call to `memcmp` costs more than comparing a short name does.
#[inline(always)]
fn is_same_name(key: &str, name: &str) -> bool {
    fn ends<const N: usize>(text: &str) -> [Option<&[u8; N]>; 2] {
        [text.as_bytes().first_chunk(), text.as_bytes().last_chunk()]
    }
    key.len() == name.len()
        && match name.len() {
            2..4 => ends::<2>(key) == ends::<2>(name),
            4..8 => ends::<4>(key) == ends::<4>(name),
            8..=16 => ends::<8>(key) == ends::<8>(name),
            _ => key == name,
        }
}

#[inline(always)]
fn look_up(codes: &Py<PyDict>, level: &Bound<'_, PyAny>) -> Option<f64> {
    Some(float_value(&*peek(codes.bind(level.py()), level)?.cast_exact::<PyFloat>().ok()?))
}

/// As `PyFloat::value`, which is not inlined.
#[inline(always)]
fn float_value(float: &Bound<'_, PyFloat>) -> f64 {
    // SAFETY: The pointer is that of a live float, for which the call cannot fail.
    unsafe { ffi::PyFloat_AsDouble(float.as_ptr()) }
}

/// The borrowed value at `key`, which must be used or owned before any Python code runs. If comparing keys
/// raises, the error is cleared and this is `None`. The encoder then raises it again.
#[inline(always)]
fn peek<'a, 'py>(dict: &'a Bound<'py, PyDict>, key: &Bound<'py, PyAny>) -> Option<Borrowed<'a, 'py, PyAny>> {
    // SAFETY: Both pointers are live, and the GIL keeps the dict from changing until Python code runs.
    let found = unsafe {
        Borrowed::from_ptr_or_opt(dict.py(), ffi::PyDict_GetItemWithError(dict.as_ptr(), key.as_ptr()))
    };
    if found.is_none() {
        PyErr::take(dict.py());
    }
    found
}
