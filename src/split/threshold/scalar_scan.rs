//! The scalar scan: moves rows or bins to the first branch one by one, and stops at each cut that may beat
//! the best so far. It serves every criterion and option, and the other kernels are tested against it.

use crate::impurity::{CellOf, Criterion, Sweep};
use crate::split::values::{Known, SortedValues};
use crate::util::simd::note_run;
use crate::util::sort::Entry;

/// The number of rows that one bound can skip. Larger blocks give looser bounds.
const BLOCK: usize = 16;
/// With fewer rows left than this, a bound rarely rules a block out.
const MIN_SKIPPING_ROWS: usize = 2 * BLOCK;

/// The rank and the statistic of a sparse feature's zeros, and the entries after them.
type Zeros<'a, C> = (u32, &'a [CellOf<C>], &'a [Entry]);

/// Calls `at_cut` with the ranks on either side of each cut that may beat the sweep's best so far.
/// All of it is inlined, since a sweep whose address is passed on cannot stay in registers.
#[inline(always)]
pub fn for_each_cut<C: Criterion, S: Sweep<C>>(
    values: &SortedValues<C>,
    mut sweep: S,
    mut at_cut: impl FnMut(&mut S, [u32; 2]),
) {
    let rows = |entries, then| Remaining::Rows { entries, n_unskippable: 0, then };
    let (mut remaining, samples) = match values.known {
        Known::Histogram(bins) => (Remaining::Bins { bins, rank: 0 }, &[][..]),
        Known::Sorted(entries, node) => (rows(entries, None), &node.samples[..]),
        Known::Sparse([negative, positive], node, rank, ref zeros) => {
            (rows(negative, Some((rank, &zeros[..], positive))), &node.samples[..])
        }
    };
    while let Some(neighbours) = remaining.next_cut(values.criterion, samples, &mut sweep) {
        at_cut(&mut sweep, neighbours);
    }
}

/// The bins or rows that are still in the second branch.
enum Remaining<'a, C: Criterion> {
    /// `rank` is that of the first bin.
    Bins { bins: &'a [CellOf<C>], rank: u32 },
    Rows {
        entries: &'a [Entry],
        /// What is left of a block that could not be ruled out.
        n_unskippable: usize,
        then: Option<Zeros<'a, C>>,
    },
}

impl<C: Criterion> Remaining<'_, C> {
    /// The ranks on either side of the next cut that may beat the best so far.
    #[inline(always)]
    fn next_cut(
        &mut self,
        criterion: &C,
        samples: &[C::Sample],
        sweep: &mut impl Sweep<C>,
    ) -> Option<[u32; 2]> {
        match self {
            Self::Bins { bins, rank } => next_among_bins(criterion, bins, rank, sweep),
            Self::Rows { entries, n_unskippable, then } => loop {
                if let Some(cut) = next_among_rows(entries, n_unskippable, samples, sweep) {
                    return Some(cut);
                }
                let (zero_rank, zeros, positive) = (*then)?;
                let cut = if let Some(last) = entries.split_off_first() {
                    sweep.push(samples[last.row()]);
                    [last.key(), zero_rank]
                } else {
                    sweep.push_bin(zeros);
                    (*entries, *n_unskippable, *then) = (positive, 0, None);
                    [zero_rank, positive.first()?.key()]
                };
                if sweep.may_pass() {
                    return Some(cut);
                }
            },
        }
    }
}

/// Leaves the last entry unpushed, as no cut follows it.
#[inline(always)]
fn next_among_rows<C: Criterion>(
    entries: &mut &[Entry],
    n_unskippable: &mut usize,
    samples: &[C::Sample],
    sweep: &mut impl Sweep<C>,
) -> Option<[u32; 2]> {
    while entries.len() > 1 {
        if *n_unskippable == 0 {
            while entries.len() >= MIN_SKIPPING_ROWS
                && sweep.skip(entries[..BLOCK].iter().map(|entry| samples[entry.row()]))
            {
                note_run("skipping blocks");
                *entries = &entries[BLOCK..];
            }
            *n_unskippable = if entries.len() >= MIN_SKIPPING_ROWS { BLOCK } else { entries.len() - 1 };
        }
        let block = &entries[..=*n_unskippable];
        for at in 1..block.len() {
            let (last, next) = (block[at - 1], block[at]);
            sweep.push(samples[last.row()]);
            // Equal ranks are unpredictable, so `black_box` keeps the test that nearly always fails first.
            if sweep.may_pass() && std::hint::black_box(last.key() != next.key()) {
                (*entries, *n_unskippable) = (&entries[at..], *n_unskippable - at);
                return Some([last.key(), next.key()]);
            }
        }
        (*entries, *n_unskippable) = (&entries[*n_unskippable..], 0);
    }
    None
}

#[inline(always)]
fn next_among_bins<C: Criterion>(
    criterion: &C,
    bins: &mut &[CellOf<C>],
    rank: &mut u32,
    sweep: &mut impl Sweep<C>,
) -> Option<[u32; 2]> {
    let width = criterion.width();
    while let Some(bin) = bins.split_off(..width) {
        *rank += 1;
        let is_present = criterion.size(bin).weight > 0;
        if C::IS_NARROW || is_present {
            sweep.push_bin(bin);
            if sweep.may_pass() && std::hint::black_box(is_present) {
                let (own, n_empty) =
                    (*rank - 1, bins.chunks_exact(width).position(|bin| criterion.size(bin).weight > 0)?);
                (*bins, *rank) = (&bins[n_empty * width..], *rank + n_empty as u32);
                return Some([own, *rank]);
            }
        }
    }
    None
}
