//! Whole columns as the core's floats: with levels learned from them in a fit, or with a fit's levels.

use std::iter::once;

use numpy::PyArray1;
use pyo3::PyTypeInfo;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyList, PyString, PyTuple};

use super::arrays::{Array, ColumnArray, collect, view};
use super::buffers::{Categories, Column, read_buffers};
use super::factorize::{Factorized, factorize_floats};
use super::job::Job;
use super::numbers::Number;
use super::row_reader::{RowReader, plain_number};

/// float32 holds every code below this.
const MAX_LEVELS: usize = 1 << f32::MANTISSA_DIGITS;

/// The kind ("number", "boolean", "text" or "category"), the sorted levels, and their codes in the order of an
/// ordered type.
type Description<'py> = (&'static str, Bound<'py, PyTuple>, Option<Bound<'py, PyTuple>>);
type Arrays<'py> = Vec<Option<Bound<'py, PyAny>>>;

enum Encoded<'py> {
    Floats(Bound<'py, PyAny>),
    /// Each row's id, and the code of each id.
    Codes(Vec<u32>, Vec<f32>),
}

/// Each training column's description and floats. Both are `None` for one that is left to Python.
#[pyfunction]
pub fn learn_columns<'py>(
    buffers: &Bound<'py, PyAny>,
    n_jobs: Option<isize>,
) -> PyResult<(Vec<Option<Description<'py>>>, Arrays<'py>)> {
    let py = buffers.py();
    let (mut descriptions, mut encoded) = (Vec::new(), Vec::new());
    for column in read_buffers(py, buffers.try_iter()?, n_jobs)? {
        let (description, floats) = column.map(|column| learn(py, column)).transpose()?.flatten().unzip();
        descriptions.push(description);
        encoded.push(floats);
    }
    Ok((descriptions, into_arrays(py, encoded, n_jobs)?))
}

/// `None` if the column is left to Python, as is one with no value, whose kind depends on its library.
fn learn<'py>(py: Python<'py>, column: Column<'py>) -> PyResult<Option<(Description<'py>, Encoded<'py>)>> {
    let (Factorized { values, ids }, categories) = match column {
        Column::Floats { floats, is_boolean, is_all_null } => {
            let description = (if is_boolean { "boolean" } else { "number" }, PyTuple::empty(py), None);
            return Ok((!is_all_null).then_some((description, Encoded::Floats(floats))));
        }
        Column::Factorized(factorized, categories) => (factorized, categories),
        Column::Objects(objects) => {
            let description = ("number", PyTuple::empty(py), None);
            return Ok(encode_each(&objects, exact_number)?.map(|floats| (description, floats)));
        }
    };
    if categories.is_none() && are_all::<PyBool>(&values) {
        let numbers = values.iter().map(|value| f32::from(value.is(PyBool::new(py, true))));
        let encoded = Encoded::Codes(ids, once(f32::NAN).chain(numbers).collect());
        return Ok(Some((("boolean", PyTuple::empty(py), None), encoded)));
    }
    let Some(mut levels) = Levels::new(py, &values)?.filter(|it| it.texts.len() <= MAX_LEVELS) else {
        return Ok(None);
    };
    levels.sort()?;
    let order = match &categories {
        Some(categories) if categories.is_ordered => Some(PyTuple::new(py, levels.order(categories)?)?),
        _ => None,
    };
    let codes = levels.codes_by_id(&values, f32::NAN, |code| code as f32)?;
    let kind = if categories.is_some() { "category" } else { "text" };
    Ok(Some(((kind, levels.texts.to_tuple(), order), Encoded::Codes(ids, codes))))
}

/// NaN for `None`. Booleans, and numbers that a float may have rounded, are left to Python.
fn exact_number(object: &Bound<'_, PyAny>) -> Option<f64> {
    const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let number = if object.is_none() { f64::NAN } else { plain_number(object)? };
    (!object.is_exact_instance_of::<PyBool>() && (number.abs() < MAX_EXACT || number.is_nan()))
        .then_some(number)
}

/// `false` if there are no values.
fn are_all<T: PyTypeInfo>(values: &[Bound<'_, PyAny>]) -> bool {
    !values.is_empty() && values.iter().all(|value| value.is_exact_instance_of::<T>())
}

/// A column's distinct texts, and each row's position among them or -1. Unless `sorted`, they are in the order
/// of their categories, or else of appearance. `None` unless there is text, and nothing else.
#[pyfunction]
pub fn factorize<'py>(
    buffer: Bound<'py, PyAny>,
    sorted: bool,
) -> PyResult<Option<(Bound<'py, PyList>, Array<'py, isize>)>> {
    let py = buffer.py();
    let column = read_buffers(py, once(Ok(buffer)), Some(1))?.pop().flatten();
    let Some(Column::Factorized(Factorized { values, ids }, categories)) = column else { return Ok(None) };
    if !sorted && categories.is_none() && are_all::<PyString>(&values) {
        let positions = collect(py, ids.len(), ids.iter().map(|&id| id as isize - 1))?;
        return Ok(Some((PyList::new(py, values)?, positions)));
    }
    let Some(mut levels) = Levels::new(py, &values)? else { return Ok(None) };
    match categories.filter(|_| !sorted) {
        Some(categories) => levels.arrange(&categories)?,
        None => levels.sort()?,
    }
    let codes = levels.codes_by_id(&values, -1, |code| code as isize)?;
    Ok(Some((levels.texts, collect(py, ids.len(), ids.iter().map(|&id| codes[id as usize]))?)))
}

/// The floats of each column that `reader` checks, and `None` for the others and those left to Python. A text
/// that the fit never saw leaves its column to Python, unless the column is in `accepts_unseen`.
pub fn encode_columns<'py>(
    reader: &RowReader,
    buffers: &Bound<'py, PyAny>,
    accepts_unseen: &Bound<'py, PyAny>,
    n_jobs: Option<isize>,
) -> PyResult<Arrays<'py>> {
    let py = buffers.py();
    let mut encoded = Vec::from_iter(reader.keys.iter().map(|_| None));
    for (&(index, _), column) in reader.checked.iter().zip(read_buffers(py, buffers.try_iter()?, n_jobs)?) {
        let read = |value: &Bound<'py, PyAny>| {
            reader.read_plain(index, value).or_else(|| reader.read_unseen(index, value, accepts_unseen))
        };
        encoded[index] = match column {
            Some(Column::Floats { floats, .. }) if reader.takes_numbers(index) => {
                Some(Encoded::Floats(floats))
            }
            Some(Column::Floats { floats, .. })
                if reader.has_number_levels(index) && !floats.is_empty()? =>
            {
                let numbers = factorize_floats(floats.extract::<ColumnArray>()?.view(floats.len()?)?)?;
                encode_distinct(numbers.try_map(|number| Ok(PyFloat::new(py, number).into_any()))?, read)
            }
            Some(Column::Factorized(factorized, _)) => encode_distinct(factorized, read),
            Some(Column::Objects(objects)) => encode_each(&objects, read)?,
            _ => None,
        };
    }
    into_arrays(py, encoded, n_jobs)
}

/// `None` unless `read` gives each value a number that float32 holds.
fn encode_distinct<'py>(
    Factorized { values, ids }: Factorized<Bound<'py, PyAny>>,
    read: impl Fn(&Bound<'py, PyAny>) -> Option<f64>,
) -> Option<Encoded<'py>> {
    let codes = values.iter().map(|value| read(value).filter(|code| code.fits_f32()).map(Number::to_f32));
    Some(Encoded::Codes(ids, once(Some(f32::NAN)).chain(codes).collect::<Option<_>>()?))
}

/// `None` unless `read` gives each object a number.
fn encode_each<'py>(
    objects: &Array<'py, Py<PyAny>>,
    read: impl Fn(&Bound<'py, PyAny>) -> Option<f64>,
) -> PyResult<Option<Encoded<'py>>> {
    let (py, objects) = (objects.py(), view(objects)?);
    let floats =
        collect(py, objects.len(), objects.iter().map_while(|object| read(object.bind(py))))?.into_any();
    Ok((floats.len()? == objects.len()).then_some(Encoded::Floats(floats)))
}

/// Turns ids into codes, in place.
fn into_arrays<'py>(
    py: Python<'py>,
    mut columns: Vec<Option<Encoded<'py>>>,
    n_jobs: Option<isize>,
) -> PyResult<Arrays<'py>> {
    let coded = Vec::from_iter(columns.iter_mut().filter_map(|column| match column {
        Some(Encoded::Codes(ids, codes)) => Some((ids.as_mut_slice(), codes.as_slice())),
        _ => None,
    }));
    let nanos = coded.iter().map(|(ids, _)| ids.len() / 2).sum();
    Job::new(py, n_jobs, nanos).run(|workers| {
        workers.map(coded, |(ids, codes)| {
            ids.iter_mut().for_each(|id| *id = codes[*id as usize].to_bits());
            Ok(())
        })
    })?;
    let into_array = |column| match column {
        Encoded::Floats(floats) => floats,
        Encoded::Codes(bits, _) => {
            PyArray1::from_vec(py, bits.into_iter().map(f32::from_bits).collect()).into_any()
        }
    };
    Ok(columns.into_iter().map(|column| column.map(into_array)).collect())
}

/// Distinct texts. `sort` or `arrange` gives them their codes.
struct Levels<'py> {
    texts: Bound<'py, PyList>,
    codes: Bound<'py, PyDict>,
}

impl<'py> Levels<'py> {
    /// `None` unless there is a plain `str`, and nothing else but `None`.
    fn new(py: Python<'py>, values: &[Bound<'py, PyAny>]) -> PyResult<Option<Self>> {
        let codes = PyDict::new(py);
        for value in values.iter().filter(|value| !value.is_none()) {
            if !value.is_exact_instance_of::<PyString>() {
                return Ok(None);
            }
            codes.set_item(value, codes.len())?;
        }
        Ok((!codes.is_empty()).then(|| Self { texts: codes.keys(), codes }))
    }

    fn sort(&mut self) -> PyResult<()> {
        self.texts.sort()?;
        self.number()
    }

    fn arrange(&mut self, categories: &Categories<'py>) -> PyResult<()> {
        self.number()?;
        let texts = self.order(categories)?.into_iter().map(|code| self.texts.get_item(code));
        self.texts = PyList::new(self.texts.py(), texts.collect::<PyResult<Vec<_>>>()?)?;
        self.number()
    }

    fn number(&mut self) -> PyResult<()> {
        self.texts.iter().enumerate().try_for_each(|(code, text)| self.codes.set_item(text, code))
    }

    fn code(&self, value: &Bound<'py, PyAny>) -> PyResult<Option<usize>> {
        self.codes.get_item(value)?.map(|code| code.extract()).transpose()
    }

    /// The codes, in the order in which their texts first stand among the categories.
    fn order(&self, categories: &Categories<'py>) -> PyResult<Vec<usize>> {
        let (mut order, mut is_placed) = (Vec::new(), vec![false; self.texts.len()]);
        for at in 0..categories.len() {
            let code = self.code(&categories.get(self.texts.py(), at)?)?;
            order.extend(code.filter(|&code| !std::mem::replace(&mut is_placed[code], true)));
        }
        Ok(order)
    }

    fn codes_by_id<T: Copy>(
        &self,
        values: &[Bound<'py, PyAny>],
        missing: T,
        convert: impl Fn(usize) -> T,
    ) -> PyResult<Vec<T>> {
        let codes = values.iter().map(|value| Ok(self.code(value)?.map_or(missing, &convert)));
        once(Ok(missing)).chain(codes).collect()
    }
}
