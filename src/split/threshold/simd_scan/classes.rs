//! Prefix sums for Gini among classes whose weights are counts. A cut's impurity decrease follows from three
//! exact sums over the first branch: of its counts, of their squares, and of their products with the node's.

use std::ops::Range;

use super::{BLOCK, Block, LANES, PrefixSums, Sizes, for_each_lane};
use crate::impurity::{Cell, CellOf, Criterion, MeanDifference, MeanDifferences, Sample, Scratch, Size};
use crate::split::values::Known;
use crate::util::batched_loads::batched;
use crate::util::simd::small_to_float;
use crate::util::sort::Entry;

/// The most weight of a node. It keeps squared counts within what `small_to_float` can take.
pub const MAX_COUNT: i64 = 1 << 25;

pub struct ClassSums<'a, C: Criterion> {
    width: usize,
    /// Each class's count, in the first branch so far and in the node.
    first: Scratch<C>,
    total: &'a [CellOf<C>],
    /// The size, the squares and the products after the last step.
    last: (Size, i64, i64),
    /// The node's weight, and the sum of its squared counts.
    node: [f64; 2],
    squares: Block<i64>,
    products: Block<i64>,
}

impl<'a, C: Criterion> ClassSums<'a, C> {
    #[inline(always)]
    pub fn new(n_classes: usize, first: &[CellOf<C>], total: &'a [CellOf<C>], criterion: &C) -> Self {
        let (size, weight) = (criterion.size(first), criterion.size(total).weight);
        let (first, total) = (&first[..n_classes], &total[..n_classes]);
        let dot =
            |a: &[CellOf<C>], b: &[CellOf<C>]| a.iter().zip(b).map(|(&a, &b)| count(a) * count(b)).sum();
        let last = if size.weight == 0 { (size, 0, 0) } else { (size, dot(first, first), dot(first, total)) };
        let node = [weight as f64, dot(total, total) as f64];
        Self {
            width: criterion.width(),
            first: first.into(),
            total,
            last,
            node,
            squares: [0; _],
            products: [0; _],
        }
    }

    #[inline(always)]
    fn add_bins(&mut self, bins: &[CellOf<C>], len: usize, sizes: &mut Sizes) {
        let (width, mut counts) = (self.width, [CellOf::<C>::default(); BLOCK]);
        let n_lanes = len.next_multiple_of(LANES).min(BLOCK);
        (sizes.weights, self.squares, self.products) = ([0; _], [0; _], [0; _]);
        for (class, (first, &total)) in self.first.iter_mut().zip(self.total).enumerate().take(width) {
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
            for_each_lane(
                n_lanes,
                #[inline(always)]
                |at, _| {
                    sizes.weights[at] += count(counts[at]);
                    self.squares[at] += count(counts[at]).pow(2);
                    self.products[at] += count(counts[at]) * count(total);
                },
            );
        }
        if C::Sample::COUNTS_ROWS_APART {
            for (rows, bin) in sizes.rows.iter_mut().zip(bins.chunks_exact(width)) {
                self.last.0.rows += count(bin[width - 1]);
                *rows = self.last.0.rows;
            }
        }
    }

    /// Not inlined, since it gains nothing from SIMD and needs every register.
    #[inline(never)]
    fn add_rows(&mut self, entries: &[Entry], samples: &[C::Sample], sizes: &mut Sizes) {
        let ((mut size, mut squares, mut products), mut at) = (self.last, 0);
        let (first, total) = (&mut *self.first, self.total);
        let total = &total[..first.len()];
        batched::<4, _, _>(
            entries,
            |entry| samples[entry.row()],
            |sample| {
                let (class, weight) = (sample.label() as usize, sample.weight());
                size += sample.size();
                squares += weight * (2 * count(first[class]) + weight);
                products += weight * count(total[class]);
                first[class] += Cell::narrow(weight);
                (self.squares[at % BLOCK], self.products[at % BLOCK]) = (squares, products);
                sizes.weights[at % BLOCK] = size.weight;
                if C::Sample::COUNTS_ROWS_APART {
                    sizes.rows[at % BLOCK] = size.rows;
                }
                at += 1;
            },
        );
        self.last = (size, squares, products);
    }

    /// The squared difference of the branches' class shares, summed over the classes. The formula is
    /// symmetric, so negating a feature changes no bit.
    #[inline(always)]
    fn difference(&self, at: usize, weight: i64) -> MeanDifference {
        let (first, first_squares, products) =
            (small_to_float(weight), small_to_float(self.squares[at]), small_to_float(self.products[at]));
        let (second, crossed) = (self.node[0] - first, products - first_squares);
        let second_squares = self.node[1] - products - crossed;
        let squared = first_squares * (second * second) + second_squares * (first * first)
            - 2.0 * crossed * (first * second);
        MeanDifference { weights: [first, second], squared: if squared > 0.0 { squared } else { 0.0 } }
    }
}

impl<C: Criterion> PrefixSums<C> for ClassSums<'_, C> {
    #[inline(always)]
    fn advance(&mut self, known: &Known<C>, steps: Range<usize>, sizes: &mut Sizes) {
        match known {
            Known::Histogram(bins) => {
                self.add_bins(&bins[steps.start * self.width..steps.end * self.width], steps.len(), sizes)
            }
            Known::Sorted(entries, node) => self.add_rows(&entries[steps], &node.samples, sizes),
            Known::Sparse(..) => unreachable!(),
        }
    }

    #[inline(always)]
    fn limit(&self, best_so_far: f64) -> f64 {
        MeanDifferences::limit(best_so_far, self.node[0])
    }

    #[inline(always)]
    fn may_pass(&self, at: usize, weight: i64, limit: f64) -> bool {
        self.difference(at, weight).may_pass(limit)
    }

    #[inline(always)]
    fn decrease(&self, at: usize, weight: i64) -> f64 {
        self.difference(at, weight).decrease(self.node[0])
    }
}

/// Counts fit 32 bits, which SIMD multiplies in one instruction.
#[inline(always)]
fn count(cell: impl Cell) -> i64 {
    i64::from(cell.into() as u32)
}
