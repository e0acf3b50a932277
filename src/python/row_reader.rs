//! Reading plain values at predict without running Python code: rows here, and columns in `columns`.
//!
//! Those are exact `float`, `int`, `bool`, `str` and `None`, numpy's common numbers and `pd.NA`, and dates as
//! text. Any other value or row goes to the Python encoder, which alone defines the rules and raises the errors.

use std::ptr::null_mut;

use numpy::{Element, PyArray1, PyArray2, PyArrayDescrMethods, PyArrayMethods, PyUntypedArrayMethods, dtype};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::arrays::aligned;
use super::columns::encode_columns;
use crate::util::memory;

/// The code of a level that the fit never saw.
const UNSEEN: f64 = -1.0;

/// How a column's values can be read without the Python encoder.
enum Reading {
    /// Its values are never looked at.
    Unchecked,
    Number,
    /// Codes by level. The levels are all text, or else all numbers.
    Levels {
        codes: Py<PyDict>,
        are_text: bool,
        /// For levels that are small whole numbers, the code of each number, or NaN. It serves arrays.
        by_number: Vec<f32>,
    },
    Dates(DateReader),
    /// Dates and the like, which need the encoder unless they are missing.
    Other,
}

/// The highest level in `by_number`.
const MAX_TABLED_LEVEL: usize = 1 << 16;

/// A text stands for `(parse(prefix + text) - epoch) // unit`. The parser is Python's own, so that both paths
/// take the same forms.
#[derive(FromPyObject)]
struct DateReader(Py<PyAny>, String, Py<PyAny>, Py<PyAny>);

impl DateReader {
    /// It owns `text`, since an allocation here can start the garbage collector.
    #[inline(never)]
    fn read(&self, text: Bound<'_, PyAny>) -> Option<f64> {
        let (Self(parse, prefix, epoch, unit), py) = (self, text.py());
        let text = if prefix.is_empty() { text } else { PyString::new(py, prefix).add(text).ok()? };
        parse.bind(py).call1((text,)).ok()?.sub(epoch).ok()?.floor_div(unit).ok()?.extract().ok()
    }
}

impl Reading {
    fn new(name: &str, how: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(match name {
            "unchecked" => Self::Unchecked,
            "number" => Self::Number,
            "dates" => Self::Dates(how.extract()?),
            "text levels" | "number levels" => {
                let (codes, mut by_number) = (how.cast::<PyDict>()?, Vec::new());
                for (level, code) in codes {
                    if let Some(number) = plain_number(&level).and_then(small_whole) {
                        by_number.resize(by_number.len().max(number + 1), f32::NAN);
                        by_number[number] = code.extract()?;
                    }
                }
                Self::Levels { codes: codes.clone().unbind(), are_text: name == "text levels", by_number }
            }
            _ => Self::Other,
        })
    }
}

#[inline(always)]
fn small_whole(number: f64) -> Option<usize> {
    Some(number as u32 as usize).filter(|&whole| whole as f64 == number && whole <= MAX_TABLED_LEVEL)
}

#[pyclass(frozen, module = "rtree._core")]
pub struct RowReader {
    pub keys: Vec<Py<PyString>>,
    /// The keys as text, where they are valid Unicode.
    names: Vec<Option<String>>,
    readings: Vec<Reading>,
    /// The columns that are not `Unchecked`, each with whether any float, even NaN, can be used unchanged.
    pub checked: Vec<(usize, bool)>,
    accepts_missing: bool,
    /// Whether a key that a record lacks is a missing value.
    fills_absent: bool,
    /// Whether a key may have spaces where its column's name has underscores.
    has_underscores: bool,
}

#[pymethods]
impl RowReader {
    /// Each column is given as its name, the name of its `Reading`, and its codes by level or its `DateReader`.
    #[new]
    fn new(
        py: Python<'_>,
        columns: Vec<(Py<PyString>, String, Bound<'_, PyAny>)>,
        accepts_missing: bool,
        fills_absent: bool,
        has_underscores: bool,
    ) -> PyResult<Self> {
        let readings = columns.iter().map(|(_, name, how)| Reading::new(name, how));
        let readings = readings.collect::<PyResult<Vec<_>>>()?;
        let checked =
            readings.iter().enumerate().filter(|(_, reading)| !matches!(reading, Reading::Unchecked));
        let checked = checked
            .map(|(at, reading)| (at, accepts_missing && matches!(reading, Reading::Number)))
            .collect();
        let names = columns.iter().map(|(key, ..)| key.extract(py).ok()).collect();
        let keys = columns.into_iter().map(|(key, ..)| key).collect();
        Ok(Self { keys, names, readings, checked, accepts_missing, fills_absent, has_underscores })
    }

    /// A copy of a float array with codes for its levels. `None` if some value needs the encoder.
    fn read_matrix<'py>(
        &self,
        matrix: &Bound<'py, PyAny>,
        accepts_unseen: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let mut copy = match matrix.cast::<PyArray2<f64>>() {
            Ok(matrix) => aligned(&matrix.try_readonly()?)?.to_owned(),
            Err(_) => aligned(&matrix.cast::<PyArray2<f32>>()?.try_readonly()?)?.mapv(f64::from),
        };
        let mut is_read = copy.ncols() == self.keys.len();
        for &(column, _) in self.checked.iter().filter(|&&(_, takes_any_float)| !takes_any_float) {
            let unseen = || accepts_unseen.contains(column).ok()?.then_some(UNSEEN);
            let read =
                |value: &mut f64| self.read_float(matrix.py(), column, *value, unseen).map(|it| *value = it);
            is_read = is_read && copy.column_mut(column).iter_mut().try_for_each(read).is_some();
        }
        Ok(is_read.then(|| PyArray2::from_owned_array(matrix.py(), copy)))
    }

    /// The rows as a matrix, if all are dicts or all are lists and tuples, and every value is plain.
    fn read_rows<'py>(
        &self,
        rows: &Bound<'py, PyList>,
        accepts_unseen: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let (width, mut matrix) = (self.keys.len(), Vec::new());
        let are_dicts = rows.get_item(0)?.is_exact_instance_of::<PyDict>();
        let unseen = |column, item: &Bound<'py, PyAny>| self.read_unseen(column, item, accepts_unseen);
        for row in rows {
            // Row by row, so that rows of the wrong length are found before they cost much.
            memory::reserve(&mut matrix, width)?;
            let start = matrix.len();
            matrix.resize(start + width, f64::NAN);
            let values = &mut matrix[start..];
            let read = if are_dicts {
                row.cast_exact().ok().and_then(|dict| self.read_dict(dict, values, unseen))
            } else {
                self.read_items(&row, values, unseen)
            };
            if read.is_none() {
                return Ok(None);
            }
        }
        let shape = [matrix.len() / width, width];
        Ok(Some(PyArray1::from_vec(rows.py(), matrix).reshape(shape)?))
    }

    /// A table of the checked columns, from a buffer for each in turn. It has `None` for one left to Python.
    fn read_columns<'py>(
        &self,
        buffers: &Bound<'py, PyAny>,
        accepts_unseen: &Bound<'py, PyAny>,
        n_jobs: Option<isize>,
    ) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        encode_columns(self, buffers, accepts_unseen, n_jobs)
    }
}

impl RowReader {
    pub fn takes_numbers(&self, column: usize) -> bool {
        matches!(self.readings[column], Reading::Number)
    }

    pub fn has_number_levels(&self, column: usize) -> bool {
        matches!(self.readings[column], Reading::Levels { are_text: false, .. })
    }

    /// The code of a text that `read_plain` did not know, if its column is in the set or dict `accepts_unseen`.
    #[cold]
    pub fn read_unseen(
        &self,
        column: usize,
        item: &Bound<'_, PyAny>,
        accepts_unseen: &Bound<'_, PyAny>,
    ) -> Option<f64> {
        let is_text = matches!(self.readings[column], Reading::Levels { are_text: true, .. })
            && item.is_exact_instance_of::<PyString>();
        (is_text && accepts_unseen.contains(column).ok()?).then_some(UNSEEN)
    }

    /// `None` if a key is absent. A value that needs the encoder goes to `otherwise`, which must run no Python
    /// code.
    #[inline(always)]
    pub fn read_dict<'py>(
        &self,
        dict: &Bound<'py, PyDict>,
        values: &mut [f64],
        mut otherwise: impl FnMut(usize, &Bound<'py, PyAny>) -> Option<f64>,
    ) -> Option<()> {
        self.read_dict_in_order(dict, values).or_else(|| {
            self.keys.iter().zip(values).enumerate().try_for_each(|(column, (key, value))| {
                let mut read = |item: &Bound<'py, PyAny>| {
                    self.read_plain(column, item).or_else(|| otherwise(column, item))
                };
                *value = match peek(dict, key.bind(dict.py())) {
                    Some(item) => read(&item),
                    None => read(&self.stand_in(dict, column)?),
                }?;
                Some(())
            })
        })
    }

    /// The value for a key that a record lacks: that of its only spelling with spaces, or else any missing value.
    #[inline(never)]
    fn stand_in<'py>(&self, dict: &Bound<'py, PyDict>, column: usize) -> Option<Bound<'py, PyAny>> {
        let (name, mut found) = (self.names[column].as_ref()?, None);
        let may_be_spaced = self.has_underscores && name.contains('_');
        // A key that is not text is left to the encoder, for which 2020 is the name "2020".
        if may_be_spaced || !name.starts_with(char::is_alphabetic) {
            for (key, item) in dict {
                let key = key.cast_exact::<PyString>().ok()?.to_str().ok()?;
                let is_spelling = may_be_spaced && is_spaced(key, name);
                (!is_spelling || found.replace(item).is_none()).then_some(())?;
            }
        }
        found.or_else(|| self.fills_absent.then(|| dict.py().None().into_bound(dict.py())))
    }

    fn read_items<'py>(
        &self,
        row: &Bound<'py, PyAny>,
        values: &mut [f64],
        otherwise: impl Fn(usize, &Bound<'py, PyAny>) -> Option<f64>,
    ) -> Option<()> {
        let is_plain = row.is_exact_instance_of::<PyList>() || row.is_exact_instance_of::<PyTuple>();
        (is_plain && row.len().ok()? == values.len()).then_some(())?;
        self.checked.iter().try_for_each(|&(column, _)| {
            let item = row.get_item(column).ok()?;
            self.read_plain(column, &item)
                .or_else(|| otherwise(column, &item))
                .map(|read| values[column] = read)
        })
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

    pub fn read_array<F: Element + Copy + Into<f64>>(
        &self,
        row: &Bound<'_, PyAny>,
        values: &mut [f64],
    ) -> bool {
        let Ok(array) = row.cast_exact::<PyArray1<F>>() else { return false };
        let is_aligned = array.data().is_aligned() && array.strides()[0] % size_of::<F>() as isize == 0;
        is_aligned
            && array.len() == values.len()
            && self.checked.iter().all(|&(column, _)| {
                let value = array.get_owned(column).map_or(f64::NAN, Into::into);
                self.read_float(row.py(), column, value, || None).map(|read| values[column] = read).is_some()
            })
    }

    /// As `read_plain`, for an item of an array. `unseen` gives any code for a small whole number that is no level.
    #[inline(always)]
    fn read_float(
        &self,
        py: Python,
        column: usize,
        value: f64,
        unseen: impl Fn() -> Option<f64>,
    ) -> Option<f64> {
        match (&self.readings[column], small_whole(value)) {
            _ if value.is_nan() => self.accepts_missing.then_some(value),
            (Reading::Number, _) => Some(value),
            (Reading::Levels { are_text: false, by_number, .. }, Some(number)) => {
                by_number.get(number).filter(|code| !code.is_nan()).map(|&code| code.into()).or_else(unseen)
            }
            _ => self.read_plain(column, &PyFloat::new(py, value)),
        }
    }

    /// `None` if the value needs the encoder. It runs no Python code.
    #[inline(always)]
    pub fn read_plain(&self, column: usize, item: &Bound<'_, PyAny>) -> Option<f64> {
        let missing = || self.accepts_missing.then_some(f64::NAN);
        match &self.readings[column] {
            Reading::Unchecked => Some(f64::NAN),
            Reading::Number => match plain_number(item) {
                Some(number) if !number.is_nan() => Some(number),
                Some(_) => missing(),
                None if item.is_none() => missing(),
                None => self.read_scalar(column, item),
            },
            Reading::Dates(reader) if item.is_exact_instance_of::<PyString>() => reader.read(item.clone()),
            Reading::Levels { codes, are_text: true, .. } if item.is_exact_instance_of::<PyString>() => {
                look_up(codes, item)
            }
            Reading::Levels { codes, are_text: false, .. }
                if plain_number(item).is_some_and(|it| !it.is_nan()) =>
            {
                look_up(codes, item)
            }
            _ if item.is_none() || plain_number(item).is_some_and(f64::is_nan) => missing(),
            _ => self.read_scalar(column, item),
        }
    }

    /// numpy's numbers and `pd.NA`, which a row of a pandas frame holds.
    #[inline(never)]
    fn read_scalar(&self, column: usize, item: &Bound<'_, PyAny>) -> Option<f64> {
        let (py, kind) = (item.py(), item.get_type());
        let dtypes = [
            dtype::<f64>,
            dtype::<i64>,
            dtype::<bool>,
            dtype::<f32>,
            dtype::<i32>,
            dtype::<i16>,
            dtype::<i8>,
            dtype::<u8>,
        ];
        let number = match dtypes.iter().any(|dtype| dtype(py).typeobj().is(&kind)) {
            true => item.extract().ok()?,
            false => is_pandas_na(item).then_some(f64::NAN)?,
        };
        self.read_plain(column, &PyFloat::new(py, number))
    }
}

/// `sys.modules`. It is fetched as the module loads, since an import can run Python code.
pub fn loaded_modules(py: Python<'_>) -> PyResult<&Bound<'_, PyDict>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    MODULES.import(py, "sys", "modules")
}

pub fn is_pandas_na(item: &Bound<'_, PyAny>) -> bool {
    let na = || {
        let pandas = loaded_modules(item.py()).ok()?.get_item("pandas").ok()??;
        pandas.cast::<PyModule>().ok()?.dict().get_item("NA").ok()?
    };
    na().is_some_and(|na| na.is(item))
}

#[inline(always)]
pub fn plain_number(item: &Bound<'_, PyAny>) -> Option<f64> {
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

/// Whether `key` is `name` but for spaces in place of underscores.
fn is_spaced(key: &str, name: &str) -> bool {
    key.len() == name.len()
        && key.bytes().zip(name.bytes()).all(|(own, other)| own == other || (own, other) == (b' ', b'_'))
}

#[inline(always)]
fn look_up(codes: &Py<PyDict>, level: &Bound<'_, PyAny>) -> Option<f64> {
    Some(float_value(&*peek(codes.bind(level.py()), level)?.cast_exact::<PyFloat>().ok()?))
}

/// As `PyFloat::value`, which is not inlined.
#[inline(always)]
pub fn float_value(float: &Bound<'_, PyFloat>) -> f64 {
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
