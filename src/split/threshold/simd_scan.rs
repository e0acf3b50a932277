//! The SIMD scan, for criteria whose score is quadratic.
//!
//! Exact prefix sums are computed for a block of cuts, which is then scored without branches. The scalar scan
//! instead mispredicts at each new best cut.

mod classes;
mod one_sum;

use std::hint::black_box;
use std::ops::Range;

use super::Cut;
use crate::impurity::{CellOf, Criterion, MeanDifferences, Quadratic, Sample, Size};
use crate::split::values::Known;
use crate::split::{FeatureSearch, Sides};
use crate::util::batched_loads::batched;
use crate::util::simd::{Vectorized, largest, note_run, widest};
use crate::util::sort::Entry;
use classes::ClassSums;
use one_sum::{NewtonSteps, OneSum};

pub use classes::MAX_COUNT;
pub use one_sum::MAX_GRADIENT_ROWS;

const LANES: usize = 8;
const BLOCK: usize = 64;
/// Fewer rows of one value are scanned faster than they are found and skipped.
const MIN_SKIPPED_ROWS: usize = 16;

/// A number for each step of a block. A step moves one row or one bin to the first branch.
type Block<T> = [T; BLOCK];

/// The size of the first branch after each step.
struct Sizes {
    weights: [i64; BLOCK + LANES],
    /// Unused unless the sample counts rows apart.
    rows: Block<i64>,
}

/// A criterion's sums over the first branch, for one block at a time.
trait PrefixSums<C: Criterion> {
    /// Takes these steps, which follow those of the last block.
    fn advance(&mut self, known: &Known<C>, steps: Range<usize>, sizes: &mut Sizes);
    /// `best_so_far` in the units that `may_pass` takes.
    fn limit(&self, best_so_far: f64) -> f64;
    /// As `Sweep::may_pass`, after step `at` of the block, when the first branch has this weight.
    fn may_pass(&self, at: usize, weight: i64, limit: f64) -> bool;
    fn decrease(&self, at: usize, weight: i64) -> f64;
}

impl<C: Criterion> FeatureSearch<'_, C> {
    /// As `best_cut`. `first` is the statistic of the rows that start in the first branch.
    #[inline(always)]
    pub(super) fn simd_scan(
        &self,
        form: Quadratic,
        first: &mut [CellOf<C>],
        least: Size,
        best_so_far: f64,
    ) -> Option<Cut> {
        let (criterion, total) = (self.criterion, self.scored);
        let (start, size) = (criterion.size(first), criterion.size(total));
        // Each branch needs a known value, and missing values are second unless they start first.
        let stay_second = self.values.missing.as_ref().filter(|_| start.weight == 0);
        let end = size.weight - stay_second.map_or(0, |missing| criterion.size(missing).weight);
        let mut range = [least, size - least];
        if !C::Sample::COUNTS_ROWS_APART {
            range = [least.weight.max(least.rows), size.weight - least.weight.max(least.rows)]
                .map(|weight| Size { rows: weight, weight });
        }
        (range[0].weight, range[1].weight) =
            (range[0].weight.max(start.weight + 1), range[1].weight.min(end - 1));
        let scan = Scan { search: self, start: self.skip_lowest_value(first), range, best_so_far };
        let first = &*first;
        let best = match form {
            Quadratic::LabelSum { factor } => {
                let differences = MeanDifferences {
                    total: [total[0].into(), size.weight],
                    per_decrease: size.weight as f64 / factor,
                };
                widest((scan, || OneSum::new(differences, first, total, criterion)))
            }
            Quadratic::Newton(rule) => {
                let steps = NewtonSteps { rule, total_score: criterion.score(total) };
                widest((scan, || OneSum::new(steps, first, total, criterion)))
            }
            Quadratic::Classes(n_classes) => {
                widest((scan, || ClassSums::new(n_classes, first, total, criterion)))
            }
        }?;
        let neighbours = match self.values.known {
            Known::Histogram(bins) => {
                note_run("SIMD scan of a histogram");
                let mut later = bins.chunks_exact(criterion.width()).skip(best.step + 1);
                [best.step, best.step + 1 + later.position(|bin| criterion.size(bin).weight > 0)?]
                    .map(|rank| rank as u32)
            }
            Known::Sorted(entries, _) => {
                note_run("SIMD scan of sorted rows");
                [entries[best.step].key(), entries[best.step + 1].key()]
            }
            Known::Sparse(..) => unreachable!("the strategy gives these to the scalar scan"),
        };
        let weights = [best.weight as f64, (size.weight - best.weight) as f64];
        Some(Cut { decrease: best.decrease, neighbours, sides: Sides { weights, middle: None } })
    }

    /// Many columns are mostly zero, and no cut parts equal values. Adds all but one of the sorted rows that
    /// have the lowest value to `first`, if they are many, and gives their number.
    #[inline(always)]
    fn skip_lowest_value(&self, first: &mut [CellOf<C>]) -> usize {
        let Known::Sorted(entries, node) = self.values.known else { return 0 };
        let is_lowest = |entry: &Entry| entry.key() == entries[0].key();
        if !entries.get(MIN_SKIPPED_ROWS).is_some_and(is_lowest) {
            return 0;
        }
        note_run("skipping the lowest value");
        let skipped = &entries[..entries.partition_point(is_lowest) - 1];
        let (criterion, samples) = (self.criterion.clone(), node.samples.as_slice());
        batched::<4, _, _>(skipped, |entry| samples[entry.row()], |sample| criterion.count(first, sample, 1));
        skipped.len()
    }
}

struct Scan<'a, C: Criterion> {
    search: &'a FeatureSearch<'a, C>,
    /// The steps that are taken already.
    start: usize,
    /// The least and the most that the first branch may hold.
    range: [Size; 2],
    best_so_far: f64,
}

/// The best cut follows this step, and leaves this weight in the first branch.
#[derive(Clone, Copy)]
struct Best {
    step: usize,
    decrease: f64,
    weight: i64,
}

/// Calls `visit` with each position below `len`, which is a multiple of `LANES`, and its lane.
#[inline(always)]
fn for_each_lane(len: usize, mut visit: impl FnMut(usize, usize)) {
    for start in (0..BLOCK).step_by(LANES).take_while(|&start| start < len) {
        for lane in 0..LANES {
            visit(start + lane, lane);
        }
        // Without this barrier, the compiler unrolls four vectors and leaves shorter blocks to scalar code.
        black_box(());
    }
}

/// The sums come from a closure, so that their blocks are made in place rather than copied.
impl<C: Criterion, P: PrefixSums<C>, F: FnOnce() -> P> Vectorized for (Scan<'_, C>, F) {
    type Output = Option<Best>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let (Scan { search, start, range: [least, most], mut best_so_far }, mut sums) = (self.0, self.1());
        let (known, tolerance) = (&search.values.known, search.node_search.tolerance);
        let (mut sizes, mut best) = (Sizes { weights: [0; _], rows: [0; _] }, None);
        let n_steps = search.values.n_steps();
        for start in (start..n_steps).step_by(BLOCK) {
            let len = BLOCK.min(n_steps - start);
            sums.advance(known, start..start + len, &mut sizes);
            let limit = sums.limit(best_so_far);
            // Whole vectors are scored. In the last, the lanes past the end get a weight that no cut may have.
            let n_lanes = len.next_multiple_of(LANES).min(BLOCK);
            if len < BLOCK {
                sizes.weights[len..len + LANES].fill(0);
            }
            let passes = |at: usize| {
                let (weight, rows) = (sizes.weights[at], sizes.rows[at]);
                let has_rows = !C::Sample::COUNTS_ROWS_APART | (rows >= least.rows) & (rows <= most.rows);
                let has_weight = (weight >= least.weight) & (weight <= most.weight);
                has_rows & has_weight & sums.may_pass(at, weight, limit)
            };
            let mut any = [0; LANES];
            for_each_lane(
                n_lanes,
                #[inline(always)]
                |at, lane| any[lane] |= u64::from(passes(at)).wrapping_neg(),
            );
            if any.iter().fold(0, |any, lane| any | lane) == 0 {
                continue;
            }
            let mut decreases = [f64::NEG_INFINITY; BLOCK];
            for_each_lane(
                n_lanes,
                #[inline(always)]
                |at, _| {
                    let decrease = sums.decrease(at, sizes.weights[at]);
                    decreases[at] = if passes(at) { decrease } else { f64::NEG_INFINITY };
                },
            );
            if let Known::Sorted(entries, _) = known {
                for (decrease, pair) in decreases.iter_mut().zip(entries[start..].windows(2)) {
                    *decrease = if pair[0].key() == pair[1].key() { f64::NEG_INFINITY } else { *decrease };
                }
            }
            let top = largest(&decreases);
            if top <= best_so_far {
                continue;
            }
            // A cut below this cannot affect the winner, even through a chain of ties across the whole block.
            let enough = top - (BLOCK + 1) as f64 * tolerance;
            let flags = decreases.iter().enumerate();
            let mut near = flags.fold(0, |near, (at, &decrease)| near | u64::from(decrease >= enough) << at);
            while near != 0 {
                let at = near.trailing_zeros() as usize;
                near &= near - 1;
                if decreases[at] > best_so_far {
                    best =
                        Some(Best { step: start + at, decrease: decreases[at], weight: sizes.weights[at] });
                    best_so_far = decreases[at] + tolerance;
                }
            }
        }
        best
    }
}
