//! Ids by subtraction, for a column of integers in a narrow range, such as counts, codes or pixels.

use super::Float;
use crate::util::simd::{Vectorized, widest};

/// The column is checked in blocks of this length, so that an unsuitable one is rejected early.
const BLOCK: usize = 512;

/// The integers from a column's least to its greatest. Each has an id, and then so has any missing value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    least: i32,
    len: usize,
    has_missing: bool,
}

impl Range {
    /// `None` unless the known values are integers that need at most `max_ids` ids.
    pub fn of<F: Float>(column: &[F], max_ids: usize) -> Option<Self> {
        widest(Measuring { column, max_ids })
    }

    pub fn n_ids(self) -> usize {
        self.len + usize::from(self.has_missing)
    }

    pub fn value<F: Float>(self, id: usize) -> F {
        if id < self.len { F::of_whole(self.least + id as i32) } else { F::NAN }
    }

    /// Each row's id. `narrow` must keep every id whole.
    pub fn ids<F: Float, I: Copy + Default>(self, column: &[F], narrow: impl Fn(i32) -> I) -> Vec<I> {
        widest(Numbering { column, range: self, narrow })
    }
}

struct Measuring<'a, F> {
    column: &'a [F],
    max_ids: usize,
}

impl<F: Float> Vectorized for Measuring<'_, F> {
    type Output = Option<Range>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let known = *self.column.iter().find(|value| !value.is_nan())?;
        let (mut least, mut most, mut has_missing) = (i32::MAX, i32::MIN, false);
        for block in self.column.chunks(BLOCK) {
            let mut has_others = false;
            for &value in block {
                has_missing |= value.is_nan();
                let value = if value.is_nan() { known } else { value };
                has_others |= F::of_whole(value.nearest()) != value;
                (least, most) = (least.min(value.nearest()), most.max(value.nearest()));
            }
            (!has_others && (most.abs_diff(least) as usize) < self.max_ids - 1).then_some(())?;
        }
        Some(Range { least, len: most.abs_diff(least) as usize + 1, has_missing })
    }
}

struct Numbering<'a, F, N> {
    column: &'a [F],
    range: Range,
    narrow: N,
}

impl<F: Float, I: Copy + Default, N: Fn(i32) -> I> Vectorized for Numbering<'_, F, N> {
    type Output = Vec<I>;

    #[inline(always)]
    fn run(self) -> Vec<I> {
        let (Range { least, len, .. }, mut ids) = (self.range, vec![I::default(); self.column.len()]);
        for (id, &value) in ids.iter_mut().zip(self.column) {
            *id = (self.narrow)(if value.is_nan() { len as i32 } else { value.nearest() - least });
        }
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_gives_each_row_the_id_of_its_value() {
        let mut column = Vec::from_iter((0..3000).map(|row| (row * 7 % 300 - 100) as f32));
        column[1000] = f32::NAN;
        crate::testing::with_each_instruction_set(|_| {
            let range = Range::of(&column, 301).unwrap();
            assert_eq!(range, Range { least: -100, len: 300, has_missing: true });
            for (id, value) in range.ids(&column, |id| id as u16).into_iter().zip(&column) {
                assert_eq!(range.value::<f32>(id.into()).to_bits(), value.to_bits());
            }
        });
        assert!(Range::of(&column, 300).is_none());
    }
}
