//! numpy arrays, borrowed as the core's tables and targets. Python has seen to their alignment.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::require;
use crate::table::{Floats, Table};
use crate::targets::{Labels, Targets};

pub enum ColumnArray<'py> {
    F32(PyReadonlyArray1<'py, f32>),
    F64(PyReadonlyArray1<'py, f64>),
}

pub enum TableArrays<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
    Columns(usize, Vec<Option<ColumnArray<'py>>>),
}

impl<'py> ColumnArray<'py> {
    fn borrow(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match array.cast::<PyArray1<f32>>() {
            Ok(array) => Self::F32(array.try_readonly()?),
            Err(_) => Self::F64(array.cast::<PyArray1<f64>>()?.try_readonly()?),
        })
    }

    fn view(&self) -> Floats<'_> {
        match self {
            Self::F32(array) => Floats::F32(array.as_array()),
            Self::F64(array) => Floats::F64(array.as_array()),
        }
    }
}

impl<'py> TableArrays<'py> {
    /// `table` is a 2-D array, or a list with an array or `None` for each column.
    pub fn borrow(table: &Bound<'py, PyAny>, n_rows: usize) -> PyResult<Self> {
        let arrays = if let Ok(columns) = table.cast::<PyList>() {
            let borrow = |column: Bound<'py, PyAny>| {
                (!column.is_none()).then(|| ColumnArray::borrow(&column)).transpose()
            };
            Self::Columns(n_rows, columns.iter().map(borrow).collect::<PyResult<_>>()?)
        } else if let Ok(matrix) = table.cast::<PyArray2<f64>>() {
            Self::F64(matrix.try_readonly()?)
        } else {
            Self::F32(table.cast::<PyArray2<f32>>()?.try_readonly()?)
        };
        let is_even = match &arrays {
            Self::Columns(_, columns) => {
                columns.iter().flatten().all(|column| column.view().n_rows() == n_rows)
            }
            _ => arrays.view().n_rows() == n_rows,
        };
        require(is_even, "The columns of X differ in length.")?;
        Ok(arrays)
    }

    pub fn view(&self) -> Table<'_> {
        match self {
            Self::F32(matrix) => Table::F32(matrix.as_array()),
            Self::F64(matrix) => Table::F64(matrix.as_array()),
            Self::Columns(n_rows, columns) => {
                let columns = columns.iter().map(|column| column.as_ref().map(ColumnArray::view)).collect();
                Table::Columns { n_rows: *n_rows, columns }
            }
        }
    }
}

/// The Python package's `Targets`: class codes or numbers, the number of classes or 0, and any weights.
#[derive(FromPyObject)]
pub struct TargetArrays<'py>(Bound<'py, PyAny>, usize, Option<PyReadonlyArray1<'py, f64>>);

impl TargetArrays<'_> {
    /// Lends the arrays to `job` as targets.
    pub fn lend<T>(&self, job: impl FnOnce(&Targets) -> PyResult<T>) -> PyResult<T> {
        let Self(labels, n_classes, weights) = self;
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        if *n_classes == 0 {
            let numbers = labels.cast::<PyArray1<f64>>()?.try_readonly()?;
            job(&Targets::new(Labels::Numbers(numbers.as_slice()?.into()), weights)?)
        } else {
            let codes = labels.cast::<PyArray1<u32>>()?.try_readonly()?;
            job(&Targets::new(Labels::Classes { codes: codes.as_slice()?, n_classes: *n_classes }, weights)?)
        }
    }
}
