//! Steps for a criterion with one sum of labels.

use std::marker::PhantomData;
use std::ops::Range;

use super::{BestCut, Block, SimdScan, Steps, fill, small_to_float, to_float};
use crate::impurity::{MeanDifference, MeanDifferences, Sample};

pub struct Sums<'a, S, Item, Read> {
    pub differences: MeanDifferences,
    /// The sum and the weight in the first branch so far.
    pub first: [i64; 2],
    /// Rows or bins, and the sum and the weight of one.
    pub items: &'a [Item],
    pub read: Read,
    pub of: PhantomData<S>,
}

impl<S: Sample, Item, Read: Fn(&Item) -> [S::Cell; 2]> Sums<'_, S, Item, Read> {
    const IS_NARROW: bool = size_of::<S::Cell>() <= 4;

    #[inline(always)]
    pub fn best(self, simd_scan: SimdScan) -> Option<BestCut> {
        if Self::IS_NARROW { simd_scan.over::<1>(self) } else { simd_scan.over::<2>(self) }
    }
}

/// With `N` of 1, the sum and the weight are the halves of one number. Narrow cells are never negative.
#[inline(always)]
fn joined<const N: usize>(pair: [i64; 2]) -> [i64; N] {
    std::array::from_fn(|at| if N == 1 { i64::from(pair[0] as u32) | pair[1] << 32 } else { pair[at] })
}

#[inline(always)]
fn parted<const N: usize>(sums: [i64; N]) -> [i64; 2] {
    if N == 1 { [i64::from(sums[0] as u32), (sums[0] as u64 >> 32) as i64] } else { [sums[0], sums[N - 1]] }
}

impl<S: Sample, Item, Read: Fn(&Item) -> [S::Cell; 2], const N: usize> Steps<N> for Sums<'_, S, Item, Read> {
    #[inline(always)]
    fn take(&mut self, steps: Range<usize>, block: &mut Block<N>) {
        let mut first = joined::<N>(self.first);
        let read = |item: &Item| joined::<N>((self.read)(item).map(Into::into));
        fill(block, &self.items[steps], read, |step| {
            first.iter_mut().zip(step).for_each(|(sum, added)| *sum += added);
            first
        });
        self.first = parted(first);
    }

    #[inline(always)]
    fn at(&self, first: [i64; N]) -> MeanDifference {
        let of_sum = |sum| if Self::IS_NARROW { small_to_float(sum) } else { to_float(sum) };
        let of_weight = |weight| if S::IS_COUNTED { small_to_float(weight) } else { to_float(weight) };
        self.differences.at_by(parted(first), of_sum, of_weight)
    }

    fn per_decrease(&self) -> f64 {
        self.differences.per_decrease
    }
}
