//! The SIMD scan, for Gini among more than two classes whose weights are counts.
//!
//! A cut's impurity decrease follows from three exact sums over the first branch: of its class counts, of
//! their squares, and of their products with the node's counts. These are computed as prefix sums for a block
//! of cuts, which is then scored in SIMD. The scalar scan instead mispredicts at each new best cut.

use std::ops::Range;

use super::Cut;
use crate::impurity::{Cell, CellOf, Criterion, MeanDifference, MeanDifferences, Sample};
use crate::split::Sides;
use crate::split::values::{Known, SortedValues};
use crate::util::batched_loads::batched;
use crate::util::simd::{Vectorized, note_run, widest};
use crate::util::sort::Entry;

const LANES: usize = 8;
const BLOCK: usize = 64;

/// The three prefix sums after each step of a block, with room for spare lanes.
type Block = [[i64; BLOCK + LANES]; 3];

/// The best cut above `best_so_far`, the lowest in a tie. `first` holds a zero for each class.
#[inline(always)]
pub(super) fn best_cut<C: Criterion>(
    values: &SortedValues<C>,
    first: &mut [CellOf<C>],
    total: &[CellOf<C>],
    best_so_far: f64,
    tolerance: f64,
) -> Option<Cut> {
    let (criterion, total) = (values.criterion, &total[..first.len()]);
    let (best, neighbours) = match values.known {
        Known::Histogram(bins) => {
            note_run("SIMD scan of a histogram");
            let width = criterion.width();
            let (steps, n_steps) = (Bins(bins, width), bins.len() / width);
            let best = widest(Scan { steps, n_steps, entries: &[], first, total, best_so_far, tolerance })?;
            let next = (best.step + 1..n_steps).find(|&at| criterion.size(&bins[at * width..]).weight > 0)?;
            (best, [best.step as u32, next as u32])
        }
        Known::Sorted(entries, node) => {
            note_run("SIMD scan of sorted rows");
            let (steps, n_steps) = (Rows(entries, &node.samples), entries.len() - 1);
            let best = widest(Scan { steps, n_steps, entries, first, total, best_so_far, tolerance })?;
            (best, [entries[best.step].key(), entries[best.step + 1].key()])
        }
        Known::Sparse(..) => unreachable!("the strategy gives these to the scalar scan"),
    };
    Some(Cut { decrease: best.decrease, neighbours, sides: Sides { weights: best.weights, middle: None } })
}

struct Scan<'a, T, S> {
    steps: S,
    n_steps: usize,
    /// The sorted rows, to rule out cuts between equal values. Empty if the steps are bins.
    entries: &'a [Entry],
    /// Each class's count, in the first branch so far and in the node.
    first: &'a mut [T],
    total: &'a [T],
    best_so_far: f64,
    tolerance: f64,
}

/// The best cut follows this step.
#[derive(Clone, Copy)]
struct Best {
    step: usize,
    decrease: f64,
    weights: [f64; 2],
}

impl<T: Cell, S: Steps<T>> Vectorized for Scan<'_, T, S> {
    type Output = Option<Best>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self { steps, n_steps, entries, first, total, mut best_so_far, tolerance } = self;
        let add = |sums: [i64; 2], &cell| [sums[0] + count(cell), sums[1] + count(cell).pow(2)];
        let node = total.iter().fold([0; 2], add).map(|sum| sum as f64);
        let (mut block, mut decreases, mut passes, mut best) = ([[0; _]; 3], [0.0; BLOCK], [0; BLOCK], None);
        for start in (0..n_steps).step_by(BLOCK) {
            let len = BLOCK.min(n_steps - start);
            steps.prefix_sums(start..start + len, first, total, &mut block);
            // Spare lanes have an empty branch, and so no cut.
            for sums in &mut block {
                sums[len..][..LANES].copy_from_slice(&[0; LANES]);
            }
            let (len, limit) =
                (len.next_multiple_of(LANES).min(BLOCK), MeanDifferences::limit(best_so_far, node[0]));
            // Without equal slice lengths and stored results, the compiler leaves much of this scalar.
            let (block, decreases) = (block.each_ref().map(|sums| &sums[..len]), &mut decreases[..len]);
            let cut = |at: usize| difference(std::array::from_fn(|sum| block[sum][at]), node);
            for (at, passes) in (0..len).zip(&mut passes[..len]) {
                *passes = u64::from(cut(at).may_pass(limit)).wrapping_neg();
            }
            // Stale flags past `len` can only prevent this shortcut, not change the result.
            if passes.iter().fold(0, |any, passes| any | passes) == 0 {
                continue;
            }
            for (at, (decrease, &passes)) in (0..len).zip(decreases.iter_mut().zip(&passes[..len])) {
                let cut_decrease = cut(at).decrease(node[0]);
                *decrease = if passes != 0 { cut_decrease } else { -1.0 };
            }
            for (decrease, pair) in decreases.iter_mut().zip(entries.get(start..).unwrap_or(&[]).windows(2)) {
                *decrease = if pair[0].key() == pair[1].key() { -1.0 } else { *decrease };
            }
            // Non-negative floats are ordered like their bits.
            let largest =
                decreases.iter().fold(0, |largest, decrease| largest.max(decrease.to_bits() as i64));
            // A cut below this cannot affect the winner, even through a chain of ties across the whole block.
            let least = (f64::from_bits(largest as u64) - (BLOCK + 1) as f64 * tolerance).max(0.0);
            let flags = decreases.iter().enumerate();
            let mut near = flags.fold(0, |near, (at, &decrease)| near | u64::from(decrease >= least) << at);
            while near != 0 {
                let at = near.trailing_zeros() as usize;
                near &= near - 1;
                if decreases[at] > best_so_far {
                    best = Some(Best { step: start + at, decrease: decreases[at], weights: cut(at).weights });
                    best_so_far = decreases[at] + tolerance;
                }
            }
        }
        best
    }
}

/// The squared difference of the branches' class shares, summed over the classes. `node` is the node's weight
/// and the sum of its squared counts. The formula is symmetric, so negating a feature changes no bit.
#[inline(always)]
fn difference(prefix_sums: [i64; 3], node: [f64; 2]) -> MeanDifference {
    let [first, first_squares, products] = prefix_sums.map(small_to_float);
    let (second, crossed) = (node[0] - first, products - first_squares);
    let second_squares = node[1] - products - crossed;
    let squared = first_squares * (second * second) + second_squares * (first * first)
        - 2.0 * crossed * (first * second);
    MeanDifference { weights: [first, second], squared: if squared > 0.0 { squared } else { 0.0 } }
}

/// Rows or bins, which move to the first branch one at a time.
trait Steps<T> {
    fn prefix_sums(&self, steps: Range<usize>, first: &mut [T], total: &[T], block: &mut Block);
}

/// A histogram, and the number of cells in each bin.
struct Bins<'a, T>(&'a [T], usize);
struct Rows<'a, S>(&'a [Entry], &'a [S]);

impl<T: Cell> Steps<T> for Bins<'_, T> {
    #[inline(always)]
    fn prefix_sums(&self, steps: Range<usize>, first: &mut [T], total: &[T], block: &mut Block) {
        let Self(bins, width) = *self;
        let (bins, mut counts) = (&bins[steps.start * width..steps.end * width], [T::default(); BLOCK]);
        *block = [[0; _]; _];
        let [weights, squares, products] = block;
        for (class, (first, &total)) in first.iter_mut().zip(total).enumerate().take(width) {
            // Deep in a tree, many classes are absent.
            if count(total) == 0 {
                continue;
            }
            let mut running = *first;
            for (count, bin) in counts.iter_mut().zip(bins.chunks_exact(width)) {
                running += bin[class];
                *count = running;
            }
            *first = running;
            for at in 0..BLOCK {
                weights[at] += count(counts[at]);
                squares[at] += count(counts[at]).pow(2);
                products[at] += count(counts[at]) * count(total);
            }
        }
    }
}

impl<S: Sample> Steps<S::Cell> for Rows<'_, S> {
    /// Not inlined, since it gains nothing from SIMD and needs every register.
    #[inline(never)]
    fn prefix_sums(&self, steps: Range<usize>, first: &mut [S::Cell], total: &[S::Cell], block: &mut Block) {
        let (&Self(entries, samples), total) = (self, &total[..first.len()]);
        // Continues from the previous block's last sums. Every block but the last is full.
        let (mut sums, mut at) = (block.each_ref().map(|sums| sums[BLOCK - 1]), 0);
        batched::<4, _, _>(
            &entries[steps],
            |entry| samples[entry.row()],
            |sample| {
                let (class, weight) = (sample.label() as usize, sample.weight());
                let added =
                    [weight, weight * (2 * count(first[class]) + weight), weight * count(total[class])];
                first[class] += Cell::narrow(weight);
                sums = [sums[0] + added[0], sums[1] + added[1], sums[2] + added[2]];
                block.iter_mut().zip(sums).for_each(|(block, sum)| block[at % BLOCK] = sum);
                at += 1;
            },
        );
    }
}

/// Counts fit 32 bits, which SIMD multiplies in one instruction.
fn count(cell: impl Cell) -> i64 {
    i64::from(cell.into() as u32)
}

/// `integer as f64`, for which AVX2 has no instruction. The magnitude must be below 2^51.
#[inline(always)]
fn small_to_float(integer: i64) -> f64 {
    const OFFSET: f64 = (3u64 << 51) as f64;
    f64::from_bits(OFFSET.to_bits().wrapping_add_signed(integer)) - OFFSET
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_sums_become_the_floats_that_a_cast_gives() {
        for integer in [0, 1, -1, 1 << 50, (1 << 51) - 1, 1 - (1 << 51)] {
            assert_eq!(small_to_float(integer), integer as f64);
        }
    }
}
