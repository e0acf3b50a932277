//! numpy arrays, borrowed as the core's tables and targets.

use ndarray::{ArrayView, ArrayView1, Dimension};
use numpy::{
    Element, PyArray1, PyArray2, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyReadonlyArray,
    PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::data::table::{Floats, Sparse, Table};
use crate::data::targets::{Labels, Targets};
use crate::error::require;
use crate::model::tree::Task;
use crate::params::Impurity;
use crate::util::memory;

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// A table with its number of rows.
pub type Rows<'py> = (Bound<'py, PyAny>, usize);

/// Raises `MemoryError` for an array that is too large, where `PyArray1::zeros` would panic.
pub fn zeros<T: Element>(py: Python<'_>, len: usize) -> PyResult<Array<'_, T>> {
    if len < 1 << 20 {
        return Ok(PyArray1::zeros(py, len, false));
    }
    Ok(py.import("numpy")?.call_method1("zeros", (len, numpy::dtype::<T>(py)))?.cast_into()?)
}

/// An array of the `len` items, or `MemoryError`.
pub fn collect<T: Element>(
    py: Python<'_>,
    len: usize,
    items: impl Iterator<Item = T>,
) -> PyResult<Array<'_, T>> {
    let mut list = Vec::new();
    memory::reserve(&mut list, len)?;
    list.extend(items);
    Ok(PyArray1::from_vec(py, list))
}

/// `as_array` does not check alignment, and reading a misaligned value is undefined.
pub fn aligned<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<T, D>,
) -> PyResult<ArrayView<'a, T, D>> {
    require(array.is_aligned(), "An array is not aligned in memory.")?;
    Ok(array.as_array())
}

/// As `aligned`, for one of many columns. numpy's borrow checking compares each view with every other of the
/// same array, which takes quadratic time on a wide frame.
pub fn view<'a, T: Element>(column: &'a Array<'_, T>) -> PyResult<ArrayView1<'a, T>> {
    require(column.is_aligned(), "An array is not aligned in memory.")?;
    // SAFETY: The core writes only to its results and a booster's scores, which are never columns. Callers are
    // told not to write to X meanwhile, which borrow checking could not prevent either.
    Ok(unsafe { column.as_array() })
}

pub enum ColumnArray<'py> {
    F64(Array<'py, f64>),
    F32(Array<'py, f32>),
}

/// Not derived, since that builds an exception for each variant that it passes over.
impl<'py> FromPyObject<'_, 'py> for ColumnArray<'py> {
    type Error = PyErr;

    fn extract(column: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match column.cast::<PyUntypedArray>()?.dtype().itemsize() {
            4 => Self::F32(column.cast()?.to_owned()),
            _ => Self::F64(column.cast()?.to_owned()),
        })
    }
}

/// The Python package's `SparseTable`.
#[derive(FromPyObject)]
pub struct SparseArrays<'py> {
    shape: (usize, usize),
    is_by_row: bool,
    starts: PyReadonlyArray1<'py, i64>,
    indices: PyReadonlyArray1<'py, u32>,
    values: PyReadonlyArray1<'py, f64>,
    overrides: Vec<(usize, ColumnArray<'py>)>,
}

pub enum TableArrays<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
    Columns(usize, Vec<Option<ColumnArray<'py>>>),
    Sparse(SparseArrays<'py>),
}

impl ColumnArray<'_> {
    pub fn view(&self, n_rows: usize) -> PyResult<Floats<'_>> {
        let floats = match self {
            Self::F32(array) => Floats::F32(view(array)?),
            Self::F64(array) => Floats::F64(view(array)?),
        };
        require(floats.n_rows() == n_rows, "The columns of X differ in length.")?;
        Ok(floats)
    }
}

impl<'py> TableArrays<'py> {
    /// `table` is a 2-D array, a list with an array or `None` for each column, or a `SparseTable`.
    pub fn borrow(table: &Bound<'py, PyAny>, n_rows: usize) -> PyResult<Self> {
        Ok(if let Ok(matrix) = table.cast::<PyArray2<f64>>() {
            Self::F64(matrix.try_readonly()?)
        } else if table.is_instance_of::<PyList>() {
            Self::Columns(n_rows, table.extract()?)
        } else if table.is_instance_of::<PyTuple>() {
            Self::Sparse(table.extract()?)
        } else {
            Self::F32(table.cast::<PyArray2<f32>>()?.try_readonly()?)
        })
    }

    pub fn view(&self) -> PyResult<Table<'_>> {
        Ok(match self {
            Self::F32(matrix) => Table::F32(aligned(matrix)?),
            Self::F64(matrix) => Table::F64(aligned(matrix)?),
            Self::Columns(n_rows, columns) => {
                let columns =
                    columns.iter().map(|column| column.as_ref().map(|it| it.view(*n_rows)).transpose());
                Table::Columns { n_rows: *n_rows, columns: columns.collect::<PyResult<_>>()? }
            }
            Self::Sparse(SparseArrays { shape, is_by_row, starts, indices, values, overrides }) => {
                let (starts, indices, values) = (starts.as_slice()?, indices.as_slice()?, values.as_slice()?);
                let matrix = Sparse { shape: *shape, is_by_row: *is_by_row, starts, indices, values };
                require(
                    matrix.is_sound(),
                    "The sparse matrix X has indices that are out of range or order.",
                )?;
                let overrides = overrides.iter().map(|(index, column)| Ok((*index, column.view(shape.0)?)));
                Table::Sparse { matrix, overrides: overrides.collect::<PyResult<_>>()? }
            }
        })
    }
}

/// The Python package's `Targets`: class codes or numbers, with a column for each target if there are
/// several; the most classes of a target, or 0; and any weights.
#[derive(FromPyObject)]
pub struct TargetArrays<'py>(Bound<'py, PyUntypedArray>, usize, Option<PyReadonlyArray1<'py, f64>>);

impl TargetArrays<'_> {
    pub fn n_classes(&self) -> usize {
        self.1
    }

    pub fn has_classes(&self) -> bool {
        self.1 > 0
    }

    /// Calls `job` with `Targets` that borrow these arrays.
    pub fn lend<T>(&self, impurity: Impurity, job: impl FnOnce(&Targets) -> PyResult<T>) -> PyResult<T> {
        let Self(labels, n_classes, weights) = self;
        require(labels.is_c_contiguous(), "The labels must lie row by row.")?;
        let task = Task { n_targets: labels.shape().get(1).copied().unwrap_or(1), n_classes: *n_classes };
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        if task.has_classes() {
            let codes = labels.cast::<PyArrayDyn<u32>>()?.try_readonly()?;
            job(&Targets::new(task, impurity, Labels::Classes(codes.as_slice()?.into()), weights)?)
        } else {
            let numbers = labels.cast::<PyArrayDyn<f64>>()?.try_readonly()?;
            job(&Targets::new(task, impurity, Labels::Numbers(numbers.as_slice()?.into()), weights)?)
        }
    }
}
