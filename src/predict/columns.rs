//! Reading a run of one column's values, from any kind of table.

use ndarray::{ArrayView1, Axis};

use crate::data::table::{Floats, Table};

/// Fills `copies` with a column's values, from row `first` on.
pub fn copy_column(table: &Table, column: usize, first: usize, copies: &mut [f64]) {
    match table.column(column) {
        Some(Floats::F32(values)) => widen(values, first, copies),
        Some(Floats::F64(values)) => widen(values, first, copies),
        None => copies.iter_mut().zip(first..).for_each(|(copy, row)| *copy = table.value(row, column)),
    }
}

#[inline]
fn widen<F: Copy + Into<f64>>(values: ArrayView1<F>, first: usize, copies: &mut [f64]) {
    let values = values.split_at(Axis(0), first).1.split_at(Axis(0), copies.len()).0;
    match values.as_slice() {
        Some(values) => copies.iter_mut().zip(values).for_each(|(copy, &value)| *copy = value.into()),
        None => copies.iter_mut().enumerate().for_each(|(row, copy)| *copy = values[row].into()),
    }
}

/// A level's code as an index, or `n_levels` if it is missing, unseen or beyond those. Codes are whole numbers.
#[inline(always)]
pub fn level_index(value: f64, n_levels: usize) -> usize {
    // Adding this leaves a code in the low bits, which is faster than a cast. NaN and -1 come out huge.
    const SHIFT: f64 = (3u64 << 51) as f64;
    (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()).min(n_levels as u64) as usize
}
