//! A column of Arrow, read in place through its C interface.

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayReader, ArrayRef, ArrowPrimitiveType, PrimitiveArray, downcast_integer_array};
use ndarray::ArrayView1;
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyString};

use super::buffers::Scanned;
use super::factorize::{Factorized, TextFactorizer};
use super::numbers::{FloatVec, Number};
use crate::error::Result;

pub struct Chunks {
    /// At least one, and all of one type.
    arrays: Vec<ArrayRef>,
    /// Where each array starts, and then the length of all.
    starts: Vec<usize>,
    /// Whether they are dictionaries whose values are ranked.
    pub is_ordered: bool,
}

/// Keeps Arrow's memory alive for a numpy array.
#[pyclass(frozen, module = "rtree._core")]
struct Owner(#[expect(dead_code)] ArrayRef);

impl Chunks {
    fn new(arrays: Vec<ArrayRef>, is_ordered: bool) -> Self {
        let mut starts = vec![0];
        arrays.iter().enumerate().for_each(|(at, array)| starts.push(starts[at] + array.len()));
        Self { arrays, starts, is_ordered }
    }

    /// `None` for an object that is no Arrow stream, or has no chunk, or whose type only its library knows.
    pub fn import(column: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        let Some(export) = column.getattr_opt(intern!(column.py(), "__arrow_c_stream__"))? else {
            return Ok(None);
        };
        let capsule = export.call0()?.cast_into::<PyCapsule>()?;
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: By the PyCapsule interface, a capsule of this name holds a stream of valid arrays. `from_raw`
        // moves it out and leaves it marked as released, so the capsule does not release it again.
        let reader = unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) };
        let is_plain = |reader: &ArrayStreamReader| {
            reader.field().extension_type_name().is_none() && !reader.field().data_type().is_nested()
        };
        let Some(reader) = reader.ok().filter(|it| is_plain(it) && !it.field().data_type().is_null()) else {
            return Ok(None);
        };
        let is_ordered = reader.field().dict_is_ordered() == Some(true);
        let arrays: std::result::Result<Vec<_>, _> = reader.collect();
        let arrays = arrays.map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok((!arrays.is_empty()).then(|| Self::new(arrays, is_ordered)))
    }

    pub fn len(&self) -> usize {
        self.starts[self.arrays.len()]
    }

    pub fn is_all_null(&self) -> bool {
        self.arrays.iter().all(|array| array.null_count() == array.len())
    }

    pub fn is_boolean(&self) -> bool {
        self.arrays[0].as_boolean_opt().is_some()
    }

    pub fn is_text(&self) -> bool {
        self.arrays[0].data_type().is_string()
    }

    /// The values of every chunk's dictionary, if they are dictionaries.
    pub fn categories(&self) -> Option<Self> {
        let values = self.arrays.iter().map(|array| Some(array.as_any_dictionary_opt()?.values().clone()));
        Some(Self::new(values.collect::<Option<_>>()?, false))
    }

    /// A `str` or `None`. The column must be text.
    pub fn text<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Bound<'py, PyAny>> {
        let chunk = self.starts.partition_point(|&start| start <= row) - 1;
        let (array, row) = (&self.arrays[chunk], row - self.starts[chunk]);
        let text = match (array.as_string_opt::<i32>(), array.as_string_opt::<i64>()) {
            _ if array.is_null(row) => return Ok(py.None().into_bound(py)),
            (Some(texts), _) => texts.value(row),
            (_, Some(texts)) => texts.value(row),
            _ => array.as_string_view().value(row),
        };
        Ok(PyString::from_bytes(py, text.as_bytes())?.into_any())
    }

    /// The column as a numpy array that shares its memory, if it is one chunk of floats with NaN at any null.
    pub fn shared_floats<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let [array] = self.arrays.as_slice() else { return Ok(None) };
        match (array.as_primitive_opt::<Float64Type>(), array.as_primitive_opt::<Float32Type>()) {
            (Some(floats), _) => share(py, array, floats.values()),
            (_, Some(floats)) => share(py, array, floats.values()),
            _ => Ok(None),
        }
    }

    /// `None` unless the column is of numbers, booleans, text or dictionaries.
    pub fn scan(&self) -> Result<Option<Scanned<'_>>> {
        let first = self.arrays[0].as_ref();
        if self.is_text() {
            return Ok(Some(Scanned::Texts(TextFactorizer::factorize(&self.arrays, self.len())?)));
        }
        if first.as_any_dictionary_opt().is_some() {
            return Ok(Some(Scanned::Codes(self.codes()?)));
        }
        let floats = match (first.as_primitive_opt::<Float64Type>(), first.as_primitive_opt::<Float32Type>())
        {
            (Some(first), _) => self.floats(first)?,
            (_, Some(first)) => self.floats(first)?,
            _ if self.is_boolean() => {
                let flags = self.arrays.iter().flat_map(|array| array.as_boolean().values());
                FloatVec::new(&[&Vec::from_iter(flags.map(u8::from))])?
            }
            _ => downcast_integer_array!(first => self.floats(first)?, _ => None),
        };
        Ok(floats.map(|mut floats| {
            for (array, start) in self.arrays.iter().zip(&self.starts) {
                if let Some(nulls) = array.nulls() {
                    floats.set_missing((!nulls.inner()).set_indices().map(|row| start + row));
                }
            }
            Scanned::Floats(floats)
        }))
    }

    /// The first chunk only gives the type.
    fn floats<T: ArrowPrimitiveType<Native: Number>>(
        &self,
        _: &PrimitiveArray<T>,
    ) -> Result<Option<FloatVec>> {
        FloatVec::new(&Vec::from_iter(
            self.arrays.iter().map(|array| &array.as_primitive::<T>().values()[..]),
        ))
    }

    /// The values are positions in `categories`.
    fn codes(&self) -> Result<Factorized<usize>> {
        let (mut factorized, mut first) = (Factorized::new(self.len())?, 0);
        for dictionary in self.arrays.iter().map(|array| array.as_any_dictionary()) {
            let (keys, n_categories) = (dictionary.keys(), dictionary.values().len());
            downcast_integer_array!(
                keys => {
                    let codes = keys.values().iter().map(|&key| key as usize);
                    match keys.nulls() {
                        None => factorized.extend_codes(codes, first, n_categories),
                        Some(nulls) => {
                            let or_missing = |(code, is_valid)| if is_valid { code } else { usize::MAX };
                            factorized.extend_codes(codes.zip(nulls).map(or_missing), first, n_categories);
                        }
                    }
                }
                _ => unreachable!("the keys of a dictionary are integers")
            );
            first += n_categories;
        }
        Ok(factorized)
    }
}

/// `values` are those of `array`.
fn share<'py, F: Element + Number>(
    py: Python<'py>,
    array: &ArrayRef,
    values: &[F],
) -> PyResult<Option<Bound<'py, PyAny>>> {
    // A column that came from numpy or pandas keeps the NaN under each of its nulls.
    let is_nan = |row: usize| values[row].to_f64().is_nan();
    if array.nulls().is_some_and(|nulls| !(!nulls.inner()).set_indices().all(is_nan)) {
        return Ok(None);
    }
    let owner = Bound::new(py, Owner(array.clone()))?.into_any();
    // SAFETY: The owner holds the array, whose values neither move nor change while it lives.
    let shared = unsafe { PyArray1::borrow_from_array(&ArrayView1::from(values), owner) };
    shared.readwrite().make_nonwriteable();
    Ok(Some(shared.into_any()))
}
