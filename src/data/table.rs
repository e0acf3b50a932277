//! The caller's `X`, borrowed without a copy. NaN is a missing value, and a categorical level is its code.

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
    /// `overrides` are columns, in ascending order, whose values replace those of the matrix.
    Sparse {
        matrix: Sparse<'a>,
        overrides: Vec<(usize, Floats<'a>)>,
    },
}

/// A CSR (`is_by_row`) or CSC matrix. A line is a row of CSR or a column of CSC, and its indices ascend.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    pub shape: (usize, usize),
    pub is_by_row: bool,
    pub starts: &'a [i64],
    pub indices: &'a [u32],
    pub values: &'a [f64],
}

impl<'a> Sparse<'a> {
    pub fn is_sound(&self) -> bool {
        let (n_lines, len) = if self.is_by_row { self.shape } else { (self.shape.1, self.shape.0) };
        let is_in_order = |indices: &[u32]| {
            indices.is_sorted_by(|a, b| a < b) && indices.last().is_none_or(|&last| (last as usize) < len)
        };
        self.starts.len() == n_lines + 1
            && self.indices.len() == self.values.len()
            && self
                .starts
                .windows(2)
                .all(|ends| self.indices.get(ends[0] as usize..ends[1] as usize).is_some_and(is_in_order))
    }

    /// The indices and values stored in one row or column.
    #[inline]
    pub fn line(&self, line: usize) -> (&'a [u32], &'a [f64]) {
        let stored = self.starts[line] as usize..self.starts[line + 1] as usize;
        (&self.indices[stored.clone()], &self.values[stored])
    }

    fn value(&self, row: usize, column: usize) -> f64 {
        let ((indices, values), index) =
            if self.is_by_row { (self.line(row), column) } else { (self.line(column), row) };
        indices.binary_search(&(index as u32)).map_or(0.0, |at| values[at])
    }
}

impl Floats<'_> {
    #[inline]
    pub fn value(&self, row: usize) -> f64 {
        match self {
            Self::F32(values) => values[row].into(),
            Self::F64(values) => values[row],
        }
    }

    fn reborrow(&self) -> Floats<'_> {
        match self {
            Self::F32(values) => Floats::F32(values.view()),
            Self::F64(values) => Floats::F64(values.view()),
        }
    }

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
            Self::Sparse { matrix, .. } => matrix.shape.0,
        }
    }

    pub fn n_columns(&self) -> usize {
        match self {
            Self::F32(matrix) => matrix.ncols(),
            Self::F64(matrix) => matrix.ncols(),
            Self::Columns { columns, .. } => columns.len(),
            Self::Sparse { matrix, .. } => matrix.shape.1,
        }
    }

    /// How many values it stores.
    pub fn n_values(&self) -> usize {
        match self {
            Self::Sparse { matrix, .. } => matrix.values.len() + self.n_rows() + self.n_columns(),
            _ => self.n_rows().saturating_mul(self.n_columns()),
        }
    }

    /// `None` for a column that is absent or sparse.
    pub fn column(&self, index: usize) -> Option<Floats<'_>> {
        match self {
            Self::F32(matrix) => Some(Floats::F32(matrix.column(index))),
            Self::F64(matrix) => Some(Floats::F64(matrix.column(index))),
            Self::Columns { columns, .. } => columns[index].as_ref().map(Floats::reborrow),
            Self::Sparse { overrides, .. } => {
                Some(overrides[overrides.binary_search_by_key(&index, |it| it.0).ok()?].1.reborrow())
            }
        }
    }

    #[inline]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        match self {
            Self::F32(matrix) => matrix[[row, column]].into(),
            Self::F64(matrix) => matrix[[row, column]],
            Self::Columns { columns, .. } => columns[column].as_ref().map_or(f64::NAN, |it| it.value(row)),
            Self::Sparse { matrix, .. } => {
                self.column(column).map_or_else(|| matrix.value(row, column), |it| it.value(row))
            }
        }
    }
}
