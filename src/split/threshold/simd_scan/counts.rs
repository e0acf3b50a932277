//! Steps for Gini among any number of classes, where weights are counts.
//!
//! The running sums are of the first branch's counts, of their squares, and of their products with the
//! node's. All are exact, so bins and rows give the very same decreases.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{BLOCK, Block, Steps, fill, small_to_float};
use crate::impurity::{Cell, MeanDifference, Sample};
use crate::util::sort::Entry;

pub struct Counts<'a, T, Source> {
    /// For each class, in the first branch so far and in the node.
    first: &'a mut [T],
    total: &'a [T],
    /// The node's weight, and the sum of its squared counts.
    whole: [f64; 2],
    source: Source,
}

/// Bins of so many cells each.
pub struct Bins<'a, T>(pub &'a [T], pub usize);
#[derive(Clone, Copy)]
pub struct Rows<'a, S>(pub &'a [Entry], pub &'a [S]);

/// Rows of a node so light that all three sums fit one number, which halves the work of a step.
pub struct FewRows<'a, S> {
    rows: Rows<'a, S>,
    /// What the next row of each class adds, if its weight is 1.
    added: SmallVec<[i64; 16]>,
}

/// The weight must be below this for `FewRows`.
pub const FEW: i64 = 1 << SQUARES_SHIFT;
const SQUARES_SHIFT: u32 = 12;
const PRODUCTS_SHIFT: u32 = 3 * SQUARES_SHIFT;

impl<'a, S: Sample> FewRows<'a, S> {
    #[inline(always)]
    pub fn new(rows: Rows<'a, S>, total: &[S::Cell]) -> Self {
        let mut added = smallvec![0; total.len()];
        for (added, &total) in added.iter_mut().zip(total) {
            *added = 1 | 1 << SQUARES_SHIFT | count(total) << PRODUCTS_SHIFT;
        }
        Self { rows, added }
    }
}

fn count(cell: impl Cell) -> i64 {
    i64::from(cell.into() as u32)
}

impl<'a, T: Cell, Source> Counts<'a, T, Source> {
    /// `first` holds a zero for each class. The node's weight must be at most `MAX_SIMD_COUNT`.
    #[inline(always)]
    pub fn new(first: &'a mut [T], total: &'a [T], source: Source) -> Self {
        let total = &total[..first.len()];
        let add = |sums: [i64; 2], &cell| [sums[0] + count(cell), sums[1] + count(cell).pow(2)];
        Self { first, total, whole: total.iter().fold([0; 2], add).map(|sum| sum as f64), source }
    }
}

pub trait Take<T, const N: usize> {
    fn take(&mut self, steps: Range<usize>, first: &mut [T], total: &[T], block: &mut Block<N>);
}

impl<T: Cell, Source: Take<T, N>, const N: usize> Steps<N> for Counts<'_, T, Source> {
    #[inline(always)]
    fn take(&mut self, steps: Range<usize>, block: &mut Block<N>) {
        self.source.take(steps, self.first, self.total, block);
    }

    /// The squared gap is summed over the classes. In this form a mirrored column gives the same number.
    #[inline(always)]
    fn at(&self, sums: [i64; N]) -> MeanDifference {
        let sums = match sums[..] {
            [all] => [
                all & (FEW - 1),
                all >> SQUARES_SHIFT & (FEW * FEW - 1),
                (all as u64 >> PRODUCTS_SHIFT) as i64,
            ],
            _ => std::array::from_fn(|at| sums[at]),
        };
        let [first, first_squares, products] = sums.map(small_to_float);
        let (second, crossed) = (self.whole[0] - first, products - first_squares);
        let second_squares = self.whole[1] - products - crossed;
        let squared = first_squares * (second * second) + second_squares * (first * first)
            - 2.0 * crossed * (first * second);
        MeanDifference { weights: [first, second], squared: if squared > 0.0 { squared } else { 0.0 } }
    }

    fn per_decrease(&self) -> f64 {
        self.whole[0]
    }
}

impl<T: Cell> Take<T, 3> for Bins<'_, T> {
    #[inline(always)]
    fn take(&mut self, steps: Range<usize>, first: &mut [T], total: &[T], block: &mut Block<3>) {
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

impl<S: Sample> Take<S::Cell, 3> for Rows<'_, S> {
    /// It has no use for vectors, and needs every register.
    #[inline(never)]
    fn take(&mut self, steps: Range<usize>, first: &mut [S::Cell], total: &[S::Cell], block: &mut Block<3>) {
        let (&mut Self(entries, samples), total) = (self, &total[..first.len()]);
        // Only the last block is not full.
        let mut sums = block.each_ref().map(|sums| sums[BLOCK - 1]);
        fill(
            block,
            &entries[steps],
            |entry| samples[entry.row()],
            |sample| {
                let (class, weight) = (sample.label() as usize, sample.weight());
                let added =
                    [weight, weight * (2 * count(first[class]) + weight), weight * count(total[class])];
                first[class] += Cell::narrow(weight);
                sums = [sums[0] + added[0], sums[1] + added[1], sums[2] + added[2]];
                sums
            },
        );
    }
}

impl<S: Sample> Take<S::Cell, 1> for FewRows<'_, S> {
    #[inline(always)]
    fn take(&mut self, steps: Range<usize>, _: &mut [S::Cell], _: &[S::Cell], block: &mut Block<1>) {
        let (Rows(entries, samples), added, mut sum) =
            (self.rows, self.added.as_mut_slice(), block[0][BLOCK - 1]);
        fill(
            block,
            &entries[steps],
            |entry| samples[entry.row()],
            |sample| {
                let (added, weight) = (&mut added[sample.label() as usize], sample.weight());
                sum += weight * (*added + ((weight - 1) << SQUARES_SHIFT));
                *added += (2 * weight) << SQUARES_SHIFT;
                [sum]
            },
        );
    }
}
