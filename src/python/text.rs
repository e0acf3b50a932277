//! Factorizing a column of text: its distinct values, and each row's position among them or -1 if missing.

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{Array as _, RecordBatch};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyFloat, PyList, PyString};
use rustc_hash::FxHashMap;

use super::arrays::{Array, aligned};
use crate::util::memory;

const MISSING: isize = -1;
/// Objects remembered by address. Readers of files give equal texts one object, so most rows are found here.
const N_CACHED: usize = 1 << 10;

type Factorized<'py> = (Bound<'py, PyList>, Array<'py, isize>);

/// The texts are in order of appearance. `None` unless every value is a plain `str`, `None`, NaN or `missing`.
#[pyfunction]
pub fn factorize_objects<'py>(
    values: PyReadonlyArray1<'py, Py<PyAny>>,
    missing: &Bound<'py, PyAny>,
) -> PyResult<Option<Factorized<'py>>> {
    let (py, values) = (values.py(), aligned(&values)?);
    let (positions, mut codes, mut cache) = (PyDict::new(py), Vec::new(), [(0, MISSING); N_CACHED]);
    memory::reserve(&mut codes, values.len())?;
    for value in values.iter().map(|value| value.bind(py)) {
        let address = value.as_ptr().addr();
        // Objects are at least 16 bytes apart.
        let cached = &mut cache[((address >> 4) ^ (address >> 14)) % N_CACHED];
        if cached.0 != address {
            let code = if value.is_exact_instance_of::<PyString>() {
                match positions.get_item(value)? {
                    Some(code) => code.extract()?,
                    None => {
                        let code = positions.len() as isize;
                        positions.set_item(value, code)?;
                        code
                    }
                }
            } else if value.is_none() || value.is(missing) || is_nan(value) {
                MISSING
            } else {
                return Ok(None);
            };
            *cached = (address, code);
        }
        codes.push(cached.1);
    }
    Ok(Some((positions.keys(), PyArray1::from_vec(py, codes))))
}

fn is_nan(value: &Bound<'_, PyAny>) -> bool {
    value.cast_exact::<PyFloat>().is_ok_and(|number| number.value().is_nan())
}

/// For a table of one column of Arrow text, which is read in place. The texts are in order of appearance, or
/// else `sorted`.
#[pyfunction]
pub fn factorize_arrow<'py>(table: &Bound<'py, PyAny>, sorted: bool) -> PyResult<Factorized<'py>> {
    let (py, batches) = (table.py(), read_batches(table)?);
    let mut factorizer = Factorizer::default();
    memory::reserve(&mut factorizer.codes, batches.iter().map(RecordBatch::num_rows).sum())?;
    for column in batches.iter().flat_map(RecordBatch::columns) {
        match (column.as_string_opt::<i32>(), column.as_string_opt::<i64>(), column.as_string_view_opt()) {
            (Some(texts), ..) => factorizer.extend(texts.iter()),
            (_, Some(texts), _) => factorizer.extend(texts.iter()),
            (.., Some(texts)) => factorizer.extend(texts.iter()),
            _ => return Err(PyTypeError::new_err(format!("Expected text, got {}.", column.data_type()))),
        }
    }
    if sorted {
        factorizer.sort();
    }
    Ok((PyList::new(py, factorizer.texts)?, PyArray1::from_vec(py, factorizer.codes)))
}

/// Through the Arrow PyCapsule interface.
fn read_batches(table: &Bound<'_, PyAny>) -> PyResult<Vec<RecordBatch>> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: By that interface, a capsule of this name holds a stream of valid arrays. `from_raw` moves it out
    // and leaves it marked as released, so the capsule does not release it again.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) };
    reader.and_then(Iterator::collect).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[derive(Default)]
struct Factorizer<'a> {
    positions: FxHashMap<&'a str, isize>,
    texts: Vec<&'a str>,
    codes: Vec<isize>,
}

impl<'a> Factorizer<'a> {
    fn extend(&mut self, rows: impl Iterator<Item = Option<&'a str>>) {
        let Self { positions, texts, codes } = self;
        let mut code_of = |text| match positions.get(text) {
            Some(&code) => code,
            None => {
                positions.insert(text, texts.len() as isize);
                texts.push(text);
                texts.len() as isize - 1
            }
        };
        codes.extend(rows.map(|text| text.map_or(MISSING, &mut code_of)));
    }

    fn sort(&mut self) {
        self.texts.sort_unstable();
        // Shifted by one, to make room for `MISSING`.
        let mut new_codes = vec![MISSING; self.texts.len() + 1];
        (0..).zip(&self.texts).for_each(|(code, text)| new_codes[self.positions[text] as usize + 1] = code);
        self.codes.iter_mut().for_each(|code| *code = new_codes[(*code + 1) as usize]);
    }
}
