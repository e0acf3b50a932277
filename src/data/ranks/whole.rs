//! Ids by subtraction, for a column of integers in a narrow range, such as counts, codes or pixels.

use super::Float;
use crate::util::simd::{Vectorized, widest};

/// The column is checked in blocks of this length, so that an unsuitable one is rejected early.
const BLOCK: usize = 512;

/// Each row's id and each id's value. Id 0 is the missing value, and some ids may be unused. `None` unless
/// the known values are integers that need at most `max_len` ids.
pub fn number<F: Float>(column: &[F], max_len: usize) -> Option<(Vec<u16>, Vec<F>)> {
    widest(Numbering { column, max_len })
}

struct Numbering<'a, F> {
    column: &'a [F],
    max_len: usize,
}

impl<F: Float> Vectorized for Numbering<'_, F> {
    type Output = Option<(Vec<u16>, Vec<F>)>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let known = *self.column.iter().find(|value| !value.is_nan())?;
        let (mut least, mut most) = (i32::MAX, i32::MIN);
        for block in self.column.chunks(BLOCK) {
            let mut n_others = 0u32;
            for &value in block {
                let value = if value.is_nan() { known } else { value };
                n_others += u32::from(F::of_whole(value.nearest()) != value);
                (least, most) = (least.min(value.nearest()), most.max(value.nearest()));
            }
            (n_others == 0 && (most.abs_diff(least) as usize) < self.max_len - 1).then_some(())?;
        }
        let mut ids = vec![0; self.column.len()];
        for (id, &value) in ids.iter_mut().zip(self.column) {
            *id = if value.is_nan() { 0 } else { (value.nearest() - least + 1) as u16 };
        }
        Some((ids, [F::NAN].into_iter().chain((least..=most).map(F::of_whole)).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_portable_code_number_alike() {
        let mut column = Vec::from_iter((0..3000).map(|row| (row * 7 % 300 - 100) as f32));
        column[1000] = f32::NAN;
        let portable = Numbering { column: &column, max_len: 301 }.run().unwrap();
        crate::testing::with_each_instruction_set(|_| {
            let wide = number(&column, 301).unwrap();
            assert!(wide.0 == portable.0 && wide.1[1..] == portable.1[1..]);
        });
        assert!(number(&column, 300).is_none());
    }
}
