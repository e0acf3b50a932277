//! Reading columns from their libraries' memory, in parallel where no Python object is involved.
//!
//! A buffer, which `_input/sources.py` or `series.py` makes, is one of:
//! - a 1-D numpy array, or an Arrow stream;
//! - `(values, is_missing)`, two numpy arrays;
//! - `(codes, categories, is_ordered)`, where `categories` is `None` if `codes` is a stream of dictionaries.
//!
//! Only booleans, numbers, text and categories are read. Python reads any other column, and raises the errors.

use numpy::{Element, PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use super::arrays::{Array, view};
use super::arrow::Chunks;
use super::factorize::{Factorized, factorize_objects};
use super::job::Job;
use super::numbers::{FloatVec, Number};
use crate::error::Result;

const NANOS_PER_TEXT: usize = 4;
const NANOS_PER_NUMBER: usize = 1;

pub enum Column<'py> {
    /// `is_all_null` is only ever true of Arrow.
    Floats { floats: Bound<'py, PyAny>, is_boolean: bool, is_all_null: bool },
    /// With categories, a value may be repeated, `None`, or other than text.
    Factorized(Factorized<Bound<'py, PyAny>>, Option<Categories<'py>>),
    /// Python objects that are not all text or booleans.
    Objects(Array<'py, Py<PyAny>>),
}

/// What a column of a categorical type may hold.
pub struct Categories<'py> {
    values: Values<'py>,
    pub is_ordered: bool,
}

enum Values<'py> {
    Numpy(Bound<'py, PyUntypedArray>),
    Arrow(Chunks),
}

/// What a pass over a column gives, before it is made into Python objects.
pub enum Scanned<'a> {
    Floats(FloatVec),
    Texts(Factorized<&'a [u8]>),
    /// The values are positions among the categories.
    Codes(Factorized<usize>),
}

/// That pass. It needs no GIL.
type Scan<'a> = Box<dyn FnOnce() -> Result<Option<Scanned<'a>>> + Send + 'a>;

enum Opened<'py> {
    Read(Option<Column<'py>>),
    Unread(Values<'py>, Option<Categories<'py>>),
}

/// Each buffer's column, or `None` if it is left to Python.
pub fn read_buffers<'py>(
    py: Python<'py>,
    buffers: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
    n_jobs: Option<isize>,
) -> PyResult<Vec<Option<Column<'py>>>> {
    let (mut columns, mut unread, mut nanos) = (Vec::new(), Vec::new(), 0);
    for (at, buffer) in buffers.enumerate() {
        py.check_signals()?;
        columns.push(match open(&buffer?)? {
            Opened::Read(column) => column,
            Opened::Unread(values, categories) => {
                let is_text = matches!(&values, Values::Arrow(chunks) if chunks.is_text());
                nanos += values.len() * if is_text { NANOS_PER_TEXT } else { NANOS_PER_NUMBER };
                unread.push(((at, categories), values));
                None
            }
        });
    }
    let (places, values): (Vec<_>, Vec<_>) = unread.into_iter().unzip();
    let scans = Vec::from_iter(
        values
            .iter()
            .zip(&places)
            .map(|(values, (_, categories))| values.scan(categories.as_ref().map(Categories::len))),
    );
    let scanned = Job::new(py, n_jobs, nanos)
        .run(|workers| workers.map(scans, |scan| scan.map_or(Ok(None), |scan| scan())))?;
    for (((at, categories), values), scanned) in places.into_iter().zip(&values).zip(scanned) {
        columns[at] = scanned.map(|scanned| finish(py, scanned, values, categories)).transpose()?;
    }
    Ok(columns)
}

fn open<'py>(buffer: &Bound<'py, PyAny>) -> PyResult<Opened<'py>> {
    let Ok(parts) = buffer.cast::<PyTuple>() else {
        return match Values::new(buffer)? {
            Some(Values::Numpy(array)) => open_array(array),
            Some(Values::Arrow(chunks)) => open_chunks(buffer.py(), chunks),
            None => Ok(Opened::Read(None)),
        };
    };
    if parts.len() == 2 {
        // At once, since these arrays are copies, which would add up.
        let (values, is_missing) = parts.extract()?;
        return read_masked(values, &is_missing).map(Opened::Read);
    }
    let (codes, categories, is_ordered): (Bound<PyAny>, Bound<PyAny>, bool) = parts.extract()?;
    Ok(match (Values::new(&codes)?, Values::new(&categories)?) {
        (Some(Values::Arrow(mut chunks)), _) => {
            chunks.is_ordered = is_ordered;
            open_chunks(buffer.py(), chunks)?
        }
        (Some(codes), Some(categories)) => open_categorical(codes, categories, is_ordered),
        _ => Opened::Read(None),
    })
}

fn open_array(array: Bound<'_, PyUntypedArray>) -> PyResult<Opened<'_>> {
    let py = array.py();
    let floats = |floats, is_boolean| Some(Column::Floats { floats, is_boolean, is_all_null: false });
    Ok(Opened::Read(match array.dtype().kind() {
        b'i' | b'u' => return Ok(Opened::Unread(Values::Numpy(array), None)),
        b'b' => floats(booleans_as_floats(&array)?.into_any(), true),
        b'f' if array.is_instance_of::<PyArray1<f64>>() || array.is_instance_of::<PyArray1<f32>>() => {
            floats(array.into_any(), false)
        }
        b'O' => {
            let array = array.cast_into()?;
            let objects = view(&array)?;
            let factorized = match objects.as_slice() {
                Some(objects) => factorize_objects(py, objects.iter())?,
                None => factorize_objects(py, objects.iter())?,
            };
            Some(factorized.map_or(Column::Objects(array), |factorized| Column::Factorized(factorized, None)))
        }
        _ => None,
    }))
}

/// By numpy, whose booleans may be any byte, unlike Rust's.
fn booleans_as_floats<'py>(array: &Bound<'py, PyUntypedArray>) -> PyResult<Bound<'py, PyUntypedArray>> {
    let py = array.py();
    Ok(array.call_method1(intern!(py, "astype"), (numpy::dtype::<f32>(py),))?.cast_into()?)
}

fn open_chunks(py: Python<'_>, chunks: Chunks) -> PyResult<Opened<'_>> {
    if let Some(floats) = chunks.shared_floats(py)? {
        let is_all_null = chunks.is_all_null();
        return Ok(Opened::Read(Some(Column::Floats { floats, is_boolean: false, is_all_null })));
    }
    let is_ordered = chunks.is_ordered;
    Ok(match chunks.categories() {
        Some(categories) => open_categorical(Values::Arrow(chunks), Values::Arrow(categories), is_ordered),
        None => Opened::Unread(Values::Arrow(chunks), None),
    })
}

fn open_categorical<'py>(codes: Values<'py>, values: Values<'py>, is_ordered: bool) -> Opened<'py> {
    match values {
        Values::Arrow(chunks) if !chunks.is_text() => Opened::Read(None),
        _ => Opened::Unread(codes, Some(Categories { values, is_ordered })),
    }
}

fn read_masked<'py>(
    values: Bound<'py, PyUntypedArray>,
    is_missing: &Bound<'py, PyArray1<bool>>,
) -> PyResult<Option<Column<'py>>> {
    let (py, is_boolean) = (values.py(), values.dtype().kind() == b'b');
    let values = Values::Numpy(if is_boolean { booleans_as_floats(&values)? } else { values });
    let Some(Scanned::Floats(mut floats)) = values.scan(None).map_or(Ok(None), |scan| scan())? else {
        return Ok(None);
    };
    floats.mask(is_missing.try_readonly()?.as_slice()?);
    Ok(Some(Column::Floats { floats: floats.into_array(py), is_boolean, is_all_null: false }))
}

fn finish<'py>(
    py: Python<'py>,
    scanned: Scanned,
    values: &Values,
    categories: Option<Categories<'py>>,
) -> PyResult<Column<'py>> {
    Ok(match scanned {
        Scanned::Floats(floats) => {
            let (is_boolean, is_all_null) = match values {
                Values::Arrow(chunks) => (chunks.is_boolean(), chunks.is_all_null()),
                Values::Numpy(_) => (false, false),
            };
            Column::Floats { floats: floats.into_array(py), is_boolean, is_all_null }
        }
        Scanned::Texts(texts) => {
            Column::Factorized(texts.try_map(|text| Ok(PyString::from_bytes(py, text)?.into_any()))?, None)
        }
        Scanned::Codes(codes) => {
            let categories = categories.expect("codes are scanned only with categories");
            Column::Factorized(codes.try_map(|code| categories.get(py, code))?, Some(categories))
        }
    })
}

impl<'py> Values<'py> {
    fn new(buffer: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let values = match buffer.cast::<PyUntypedArray>() {
            Ok(array) => (array.ndim() == 1 && array.is_aligned()).then(|| Self::Numpy(array.clone())),
            Err(_) if buffer.is_none() => None,
            Err(_) => Chunks::import(buffer)?.map(Self::Arrow),
        };
        Ok(values.filter(|values| values.len() < u32::MAX as usize))
    }

    fn len(&self) -> usize {
        match self {
            Self::Numpy(array) => array.len(),
            Self::Arrow(chunks) => chunks.len(),
        }
    }

    /// With `n_categories`, the values are codes.
    fn scan(&self, n_categories: Option<usize>) -> Option<Scan<'_>> {
        let array = match self {
            Self::Arrow(chunks) => return Some(Box::new(|| chunks.scan())),
            Self::Numpy(array) => array,
        };
        match (array.dtype().kind(), array.dtype().itemsize(), n_categories) {
            (b'i', 1, Some(n_categories)) => scan_codes::<i8>(array, n_categories),
            (b'i', 2, Some(n_categories)) => scan_codes::<i16>(array, n_categories),
            (b'i', 4, Some(n_categories)) => scan_codes::<i32>(array, n_categories),
            (.., Some(_)) => None,
            (b'i', 1, _) => scan_numbers::<i8>(array),
            (b'i', 2, _) => scan_numbers::<i16>(array),
            (b'i', 4, _) => scan_numbers::<i32>(array),
            (b'i', 8, _) => scan_numbers::<i64>(array),
            (b'u', 1, _) => scan_numbers::<u8>(array),
            (b'u', 2, _) => scan_numbers::<u16>(array),
            (b'u', 4, _) => scan_numbers::<u32>(array),
            (b'u', 8, _) => scan_numbers::<u64>(array),
            (b'f', 4, _) => scan_numbers::<f32>(array),
            (b'f', 8, _) => scan_numbers::<f64>(array),
            _ => None,
        }
    }
}

fn scan_numbers<'a, T: Element + Number + 'a>(array: &'a Bound<'_, PyUntypedArray>) -> Option<Scan<'a>> {
    let numbers = view(array.cast::<PyArray1<T>>().ok()?).ok()?;
    Some(Box::new(move || {
        let floats = match numbers.as_slice() {
            Some(numbers) => FloatVec::new(&[numbers])?,
            None => FloatVec::new(&[&numbers.to_vec()])?,
        };
        Ok(floats.map(Scanned::Floats))
    }))
}

fn scan_codes<'a, T: Element + Copy + Into<i64> + 'a>(
    array: &'a Bound<'_, PyUntypedArray>,
    n_categories: usize,
) -> Option<Scan<'a>> {
    let codes = view(array.cast::<PyArray1<T>>().ok()?).ok()?;
    Some(Box::new(move || {
        let (codes, mut factorized) = (codes.as_standard_layout(), Factorized::new(codes.len())?);
        let codes = codes.as_slice().expect("the layout is standard");
        // -1 wraps to a code past the categories.
        factorized.extend_codes(codes.iter().map(|&code| code.into() as usize), 0, n_categories);
        Ok(Some(Scanned::Codes(factorized)))
    }))
}

impl<'py> Categories<'py> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn get(&self, py: Python<'py>, code: usize) -> PyResult<Bound<'py, PyAny>> {
        match &self.values {
            Values::Numpy(array) => array.get_item(code),
            Values::Arrow(chunks) => chunks.text(py, code),
        }
    }
}
