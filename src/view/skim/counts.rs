//! Steps for Gini among any number of classes, where weights are counts.
//!
//! The running sums are of the first branch's counts, of their squares, and of their products with the
//! node's. All are exact, so bins and rows give the very same falls.

use std::ops::Range;

use super::{BLOCK, Block, Steps, fill, small_to_float};
use crate::impurity::{Cell, Gap, Sample};
use crate::sort::Entry;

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
pub struct Rows<'a, S>(pub &'a [Entry], pub &'a [S]);

fn count(cell: impl Cell) -> i64 {
    i64::from(cell.into() as u32)
}

impl<'a, T: Cell, Source> Counts<'a, T, Source> {
    /// `first` holds a zero for each class. The node's weight must be at most `MAX_SKIMMED_COUNT`.
    #[inline(always)]
    pub fn new(first: &'a mut [T], total: &'a [T], source: Source) -> Self {
        let total = &total[..first.len()];
        let add = |sums: [i64; 2], &cell| [sums[0] + count(cell), sums[1] + count(cell).pow(2)];
        Self { first, total, whole: total.iter().fold([0; 2], add).map(|sum| sum as f64), source }
    }
}

pub trait Take<T> {
    fn take(&mut self, steps: Range<usize>, first: &mut [T], total: &[T], block: &mut Block<3>);
}

impl<T: Cell, Source: Take<T>> Steps<3> for Counts<'_, T, Source> {
    #[inline(always)]
    fn take(&mut self, steps: Range<usize>, block: &mut Block<3>) {
        self.source.take(steps, self.first, self.total, block);
    }

    /// The squared gap is summed over the classes. In this form a mirrored column gives the same number.
    #[inline(always)]
    fn gap(&self, sums: [i64; 3]) -> Gap {
        let [first, first_squares, products] = sums.map(small_to_float);
        let (second, crossed) = (self.whole[0] - first, products - first_squares);
        let second_squares = self.whole[1] - products - crossed;
        let squared = first_squares * (second * second) + second_squares * (first * first)
            - 2.0 * crossed * (first * second);
        Gap { weights: [first, second], squared: if squared > 0.0 { squared } else { 0.0 } }
    }

    fn per_fall(&self) -> f64 {
        self.whole[0]
    }
}

impl<T: Cell> Take<T> for Bins<'_, T> {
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

impl<S: Sample> Take<S::Cell> for Rows<'_, S> {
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
