//! Finding the best cut a block of cuts at a time, in vectors, where each decrease follows from running sums.
//!
//! A sweep stops at every cut that beats those before it, and mispredicts a branch each time. This stops
//! only near a block's best.

mod counts;
mod sums;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use counts::{Bins, Counts, FEW, FewRows, Rows};
pub use sums::Sums;

use crate::impurity::{MeanDifference, MeanDifferences};
use crate::util::simd::{Vectorized, widest};
use crate::util::sort::Entry;

const LANES: usize = 8;
const BLOCK: usize = 64;

/// `N` running sums after each step of a block, with room for spare lanes.
type Block<const N: usize> = [[i64; BLOCK + LANES]; N];

/// Rows or bins, which move to the first branch one at a time.
pub trait Steps<const N: usize> {
    fn take(&mut self, steps: Range<usize>, block: &mut Block<N>);
    /// Sums of 0 are those of an empty first branch.
    fn at(&self, sums: [i64; N]) -> MeanDifference;
    /// As in `MeanDifferences`.
    fn per_decrease(&self) -> f64;
}

#[derive(Clone, Copy)]
pub struct SimdScan<'a> {
    pub n_steps: usize,
    /// If the steps are rows, their ranks and the next one, since no cut lies between equals.
    pub entries: &'a [Entry],
    pub best_so_far: f64,
    /// The tie tolerance, which the earlier cut wins.
    pub tolerance: f64,
}

/// The best cut follows this step.
#[derive(Debug, PartialEq)]
pub struct BestCut {
    pub step: usize,
    pub decrease: f64,
    pub weights: [f64; 2],
}

impl SimdScan<'_> {
    #[inline(always)]
    pub fn over<const N: usize>(self, steps: impl Steps<N>) -> Option<BestCut> {
        widest(Pass(self, steps))
    }
}

struct Pass<'a, S, const N: usize>(SimdScan<'a>, S);

impl<S: Steps<N>, const N: usize> Vectorized for Pass<'_, S, N> {
    type Output = Option<BestCut>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self(SimdScan { n_steps, entries, mut best_so_far, tolerance }, mut steps) = self;
        let (mut block, mut decreases, mut best) = ([[0; _]; N], [0.0; BLOCK], None);
        let (mut passes, per_decrease) = ([0; BLOCK], steps.per_decrease());
        for start in (0..n_steps).step_by(BLOCK) {
            let len = BLOCK.min(n_steps - start);
            steps.take(start..start + len, &mut block);
            // Spare lanes have an empty branch, and so no cut.
            for sums in &mut block {
                sums[len..][..LANES].copy_from_slice(&[0; LANES]);
            }
            let (len, limit) =
                (len.next_multiple_of(LANES).min(BLOCK), MeanDifferences::limit(best_so_far, per_decrease));
            // Unless all have one length and the results are stored, the compiler leaves much to scalar code.
            let (block, decreases) = (block.each_ref().map(|sums| &sums[..len]), &mut decreases[..len]);
            let sums = |at: usize| std::array::from_fn(|sum| block[sum][at]);
            for (at, passes) in (0..len).zip(&mut passes[..len]) {
                *passes = u64::from(steps.at(sums(at)).may_pass(limit)).wrapping_neg();
            }
            // Any left from the block before cost only time.
            if passes.iter().fold(0, |any, passes| any | passes) == 0 {
                continue;
            }
            for (at, (decrease, &passes)) in (0..len).zip(decreases.iter_mut().zip(&passes[..len])) {
                let cut_decrease = steps.at(sums(at)).decrease(per_decrease);
                *decrease = if passes != 0 { cut_decrease } else { -1.0 };
            }
            for (decrease, pair) in decreases.iter_mut().zip(entries.get(start..).unwrap_or(&[]).windows(2)) {
                *decrease = if pair[0].key() == pair[1].key() { -1.0 } else { *decrease };
            }
            // No decrease is negative, so their bits are in their order.
            let largest =
                decreases.iter().fold(0, |largest, decrease| largest.max(decrease.to_bits() as i64));
            // Even a chain of ties through the whole block could not let a cut below this matter.
            let least = (f64::from_bits(largest as u64) - (BLOCK + 1) as f64 * tolerance).max(0.0);
            let mut near = decreases
                .iter()
                .enumerate()
                .fold(0, |near, (at, &decrease)| near | u64::from(decrease >= least) << at);
            while near != 0 {
                let at = near.trailing_zeros() as usize;
                near &= near - 1;
                if decreases[at] > best_so_far {
                    let weights = steps.at(sums(at)).weights;
                    best = Some(BestCut { step: start + at, decrease: decreases[at], weights });
                    best_so_far = decreases[at] + tolerance;
                }
            }
        }
        best
    }
}

/// Fills the start of a block with the sums that `add` gives for what `read` makes of each item.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the ranges show the compiler that writes are in bounds")]
fn fill<const N: usize, A, T: Copy>(
    block: &mut Block<N>,
    items: &[A],
    read: impl Fn(&A) -> T,
    mut add: impl FnMut(T) -> [i64; N],
) {
    // The loop itself costs as much as a step, and reads must come before writes, as in `batched_loads`.
    const BATCH: usize = 4;
    let mut put = |at: usize, step| block.iter_mut().zip(add(step)).for_each(|(sums, sum)| sums[at] = sum);
    let (groups, rest) = items.as_chunks::<BATCH>();
    let n_groups = groups.len().min(BLOCK / BATCH);
    for group in 0..n_groups {
        let [a, b, c, d] = &groups[group];
        let steps = [read(a), read(b), read(c), read(d)];
        for lane in 0..BATCH {
            put(group * BATCH + lane, steps[lane]);
        }
    }
    rest.iter().zip(n_groups * BATCH..).for_each(|(item, at)| put(at, read(item)));
}

/// As a cast, which AVX2 has for no vector. The integer must be below 2^51 in size.
#[inline(always)]
fn small_to_float(integer: i64) -> f64 {
    const OFFSET: f64 = (3u64 << 51) as f64;
    f64::from_bits(OFFSET.to_bits().wrapping_add_signed(integer)) - OFFSET
}

/// The same for any integer. Both halves are exact, so their sum is rounded as the cast is.
#[inline(always)]
fn to_float(integer: i64) -> f64 {
    const LOW: f64 = (1u64 << 52) as f64;
    const HIGH: f64 = (1u128 << 84 | 1 << 63) as f64;
    let bits = integer as u64;
    let high = f64::from_bits(HIGH.to_bits() ^ (bits >> 32)) - (HIGH + LOW);
    high + f64::from_bits(LOW.to_bits() | u64::from(bits as u32))
}
