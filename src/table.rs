//! The caller's numbers, borrowed as they lie in memory. NaN is missing, and a level is its code.

use ndarray::{ArrayView1, ArrayView2};

#[derive(Clone, Copy)]
pub enum Floats<'a> {
    F32(ArrayView1<'a, f32>),
    F64(ArrayView1<'a, f64>),
}

pub enum Table<'a> {
    F32(ArrayView2<'a, f32>),
    F64(ArrayView2<'a, f64>),
    /// Columns of `n_rows` values each. One that is `None` reads as missing.
    Columns {
        n_rows: usize,
        columns: Vec<Option<Floats<'a>>>,
    },
}

impl Floats<'_> {
    pub fn n_rows(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }
}

impl Table<'_> {
    pub fn n_rows(&self) -> usize {
        match self {
            Self::F32(matrix) => matrix.nrows(),
            Self::F64(matrix) => matrix.nrows(),
            Self::Columns { n_rows, .. } => *n_rows,
        }
    }

    pub fn n_columns(&self) -> usize {
        match self {
            Self::F32(matrix) => matrix.ncols(),
            Self::F64(matrix) => matrix.ncols(),
            Self::Columns { columns, .. } => columns.len(),
        }
    }

    pub fn column(&self, index: usize) -> Option<Floats<'_>> {
        match self {
            Self::F32(matrix) => Some(Floats::F32(matrix.column(index))),
            Self::F64(matrix) => Some(Floats::F64(matrix.column(index))),
            Self::Columns { columns, .. } => match columns[index]? {
                Floats::F32(column) => Some(Floats::F32(column.reborrow())),
                Floats::F64(column) => Some(Floats::F64(column.reborrow())),
            },
        }
    }

    #[inline]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::F32(matrix) => matrix[[row, column]].into(),
            Self::F64(matrix) => matrix[[row, column]],
            Self::Columns { columns, .. } => match &columns[column] {
                Some(Floats::F32(values)) => values[row].into(),
                Some(Floats::F64(values)) => values[row],
                None => f64::NAN,
            },
        }
    }
}
