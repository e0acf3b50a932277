//! The best stump on each branch of many cuts, in one pass over the sorted columns. Each branch has a SIMD lane.
//!
//! It ignores the least rows of a leaf.

use std::ops::Range;

use super::lane_losses::{LaneLoss, Vector};
use super::loss::Loss;
use super::search::Timer;
use super::sorted::{Column, Cut, Entry, Subproblem};
use crate::error::Result;
use crate::util::lanes::{Lanes, Number};
use crate::util::simd::{Vectorized, widest};

/// The clock is read before a column with more entries than this, and once a pass.
const MIN_TIMED_ENTRIES: usize = 4096;

pub trait Kernel: Send {
    /// The most cuts in a pass.
    fn n_cuts(&self) -> usize;

    /// For each cut, each branch's least objective as a leaf or a stump.
    fn pass(&mut self, rows: &Subproblem, cuts: &[Cut], timer: &Timer) -> Result<Vec<[f64; 2]>>;
}

/// Aligned, so that a row is one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Line<V>(pub V);

pub struct LaneKernel<'a, L: LaneLoss<N>, const N: usize> {
    loss: &'a Loss,
    scorer: L,
    /// For each row, a bit for each cut that has it in the listed branch. Zero between passes.
    masks: Vec<u16>,
    /// For each row, its amount in the lanes of its branches. The first half are the listed branches.
    lines: Vec<Line<Vector<L, N>>>,
    levels: Vec<Vector<L, N>>,
}

impl<'a, L: LaneLoss<N> + 'a, const N: usize> LaneKernel<'a, L, N> {
    pub fn boxed(loss: &'a Loss, scorer: L) -> Box<dyn Kernel + 'a> {
        let (n_rows, zero) = (loss.weights.len(), Line(Lanes::all(L::Cell::default())));
        Box::new(Self { loss, scorer, masks: vec![0; n_rows], lines: vec![zero; n_rows], levels: Vec::new() })
    }
}

impl<L: LaneLoss<N>, const N: usize> Kernel for LaneKernel<'_, L, N> {
    fn n_cuts(&self) -> usize {
        N / 2
    }

    fn pass(&mut self, rows: &Subproblem, cuts: &[Cut], timer: &Timer) -> Result<Vec<[f64; 2]>> {
        timer.check()?;
        let (mut lanes, mut greatest) = ([[0; 2]; N], [0.0; N]);
        for (at, cut) in cuts.iter().enumerate() {
            let (column, masks) = (rows.column(cut.column as usize), &mut *self.masks);
            let listed = cut.visit_listed(&column, |entries| {
                entries.iter().for_each(|it| masks[it.row as usize] |= 1 << at)
            });
            lanes[at] = [at + N / 2 * listed, at + N / 2 * (1 - listed)];
            greatest[lanes[at][0]] = cut.greatest(&column);
            greatest[lanes[at][1]] = rows.greatest - greatest[lanes[at][0]];
        }
        let objectives = widest(Pass(self, rows, greatest, timer))?;
        Ok(lanes[..cuts.len()].iter().map(|lanes| lanes.map(|lane| objectives[lane])).collect())
    }
}

struct Pass<'a, 'b, L: LaneLoss<N>, const N: usize>(
    &'a mut LaneKernel<'b, L, N>,
    &'a Subproblem,
    [f64; N],
    &'a Timer<'a>,
);

impl<L: LaneLoss<N>, const N: usize> Vectorized for Pass<'_, '_, L, N> {
    type Output = Result<[f64; N]>;

    #[inline(always)]
    fn run(self) -> Self::Output {
        let Self(LaneKernel { loss, scorer, masks, lines, levels }, rows, greatest, timer) = self;
        let (mut total, zero) = (scorer.zero(), L::Cell::default());
        for &row in &rows.rows {
            let (row, mask) = (row as usize, std::mem::take(&mut masks[row as usize]));
            let amount = scorer.amount(row);
            let vector = Lanes::from_fn(|lane| {
                if (mask & 1 << (lane % (N / 2)) != 0) == (lane < N / 2) { amount } else { zero }
            });
            lines[row] = Line(vector);
            scorer.add_row(total.as_mut(), vector, row);
        }
        let scan = Scan { scorer: &*scorer, lines, total };
        let as_leaf = scorer.score(scorer.zero().as_ref(), scan.total.as_ref());
        let mut best = as_leaf;
        for number in 0..rows.n_columns() {
            let column = rows.column(number);
            if column.entries.len() > MIN_TIMED_ENTRIES {
                timer.check()?;
            }
            best = match column.is_categorical() {
                true => best.max(scan.subsets(&column, levels)),
                false => scan.cuts(&column, best),
            };
        }
        let bases = scorer.bases(&rows.rows, lines, scan.total.as_ref(), Lanes(greatest));
        let objectives = Lanes::from_fn(|lane| {
            let loss_after = |score: L::Cell| (bases.0[lane] - score.to_f64()).max(0.0);
            loss_after(as_leaf.0[lane]).min(loss_after(best.0[lane]) + loss.per_leaf) + loss.per_leaf
        });
        Ok(objectives.0)
    }
}

struct Scan<'a, L: LaneLoss<N>, const N: usize> {
    scorer: &'a L,
    lines: &'a [Line<Vector<L, N>>],
    total: L::Sums,
}

impl<L: LaneLoss<N>, const N: usize> Scan<'_, L, N> {
    #[inline(always)]
    fn add(&self, sums: &mut [Vector<L, N>], entries: &[Entry]) {
        for entry in entries {
            self.scorer.add_row(sums, self.lines[entry.row as usize].0, entry.row as usize);
        }
    }

    /// A score is the same for either branch, so the values above the unlisted one are added from the top down.
    #[inline(always)]
    fn cuts(&self, column: &Column, best: Vector<L, N>) -> Vector<L, N> {
        let (n_known, n_runs) = (column.n_known, column.runs.len());
        let (below, above, missing) = match column.unlisted {
            Some(run) if run == n_known => (0..n_known, 1..n_known, n_runs..n_runs),
            Some(run) => (0..run, run + 1..n_known, n_known..n_runs),
            None => (0..n_known - 1, 0..0, n_known..n_runs),
        };
        let mut sums = self.scorer.zero();
        if missing.is_empty() {
            return self.sweep::<false>(column, [below, above], &sums, best);
        }
        self.add(sums.as_mut(), column.entries_of(missing));
        let best = best.max(self.scorer.score(sums.as_ref(), self.total.as_ref()));
        self.sweep::<true>(column, [below, above], &sums, best)
    }

    #[inline(always)]
    fn sweep<const HAS_MISSING: bool>(
        &self,
        column: &Column,
        [below, above]: [Range<usize>; 2],
        missing: &L::Sums,
        mut best: Vector<L, N>,
    ) -> Vector<L, N> {
        let (mut sums, mut with_missing, mut start) = (self.scorer.zero(), self.scorer.zero(), 0);
        for run in &column.runs[below] {
            self.add(sums.as_mut(), &column.entries[start..run.end as usize]);
            best = best.max(self.score::<HAS_MISSING>(&sums, missing, &mut with_missing));
            start = run.end as usize;
        }
        if !above.is_empty() {
            let (mut sums, mut end) = (self.scorer.zero(), column.runs[above.end - 1].end as usize);
            for before in column.runs[above.start - 1..above.end - 1].iter().rev() {
                self.add(sums.as_mut(), &column.entries[before.end as usize..end]);
                best = best.max(self.score::<HAS_MISSING>(&sums, missing, &mut with_missing));
                end = before.end as usize;
            }
        }
        best
    }

    #[inline(always)]
    fn score<const HAS_MISSING: bool>(
        &self,
        sums: &L::Sums,
        missing: &L::Sums,
        both: &mut L::Sums,
    ) -> Vector<L, N> {
        let (sums, missing, both, total) =
            (sums.as_ref(), missing.as_ref(), both.as_mut(), self.total.as_ref());
        if !HAS_MISSING {
            return self.scorer.score(sums, total);
        }
        for cell in 0..both.len() {
            both[cell] = sums[cell] + missing[cell];
        }
        self.scorer.score(sums, total).max(self.scorer.score(both, total))
    }

    #[inline(always)]
    fn subsets(&self, column: &Column, levels: &mut Vec<Vector<L, N>>) -> Vector<L, N> {
        let (mut rest, mut sums) = (self.total.clone(), self.scorer.zero());
        levels.clear();
        for run in (0..column.runs.len()).filter(|&run| column.unlisted != Some(run)) {
            self.add(sums.as_mut(), column.entries_of(run..run + 1));
            for cell in 0..sums.as_ref().len() {
                let sum = std::mem::replace(&mut sums.as_mut()[cell], Lanes::all(L::Cell::default()));
                rest.as_mut()[cell] = rest.as_ref()[cell] - sum;
                levels.push(sum);
            }
        }
        if column.unlisted.is_some() {
            levels.extend_from_slice(rest.as_ref());
        }
        self.scorer.best_subset(levels, self.total.as_ref())
    }
}
