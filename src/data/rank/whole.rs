//! Numbering a column of whole numbers in a narrow range, such as counts, codes or pixels, by subtraction.

use super::Float;
use crate::simd::{Kernel, widest};

/// A column of other values is given up after this many.
const BLOCK: usize = 512;
/// Keeps the difference between any two in range.
const MAX_SIZE: u32 = 1 << 21;

/// Each value's number, and the value of each number, which is missing for 0. Some may be unused.
pub fn number<F: Float>(column: &[F], max_len: usize) -> Option<(Vec<u16>, Vec<F>)> {
    widest(Numbering { column, max_len })
}

pub(super) struct Numbering<'a, F> {
    pub column: &'a [F],
    pub max_len: usize,
}

impl<F: Float> Kernel for Numbering<'_, F> {
    type Output = Option<(Vec<u16>, Vec<F>)>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let (mut least, mut most) = (i32::MAX, i32::MIN);
        for block in self.column.chunks(BLOCK) {
            let mut are_whole = true;
            for &value in block {
                let (whole, is_missing) = (value.nearest(), value.is_nan());
                are_whole &= (F::of_whole(whole) == value) & (whole.unsigned_abs() < MAX_SIZE) | is_missing;
                least = least.min(if is_missing { i32::MAX } else { whole });
                most = most.max(if is_missing { i32::MIN } else { whole });
            }
            are_whole.then_some(())?;
        }
        (least <= most && ((most - least + 1) as usize) < self.max_len).then_some(())?;
        let mut ids = vec![0; self.column.len()];
        for (id, &value) in ids.iter_mut().zip(self.column) {
            *id = if value.is_nan() { 0 } else { (value.nearest() - least + 1) as u16 };
        }
        Some((ids, [F::NAN].into_iter().chain((least..=most).map(F::of_whole)).collect()))
    }
}
