//! A node's rows, arranged by one feature for scanning.

use crate::data::{Feature, rank_at, with_ranks};
use crate::impurity::{CellOf, Cells, Criterion, Encoding, Sweep};
use crate::rows::Rows;
use crate::sort::{Entry, sort_entries};
use crate::targets::{Summary, Targets};

/// A node's rows as a criterion sees them. A row's position is its index here.
pub struct NodeRows<C: Criterion> {
    pub rows: Rows,
    pub samples: Vec<C::Sample>,
    pub total: Cells<C>,
    pub encoding: Encoding,
}

impl<C: Criterion> NodeRows<C> {
    pub fn new(criterion: &C, targets: &Targets, rows: Rows, summary: &Summary) -> Self {
        let encoding = Encoding::new::<C::Sample>(targets, &rows, summary);
        let samples = encoding.samples::<C>(targets, &rows);
        Self { rows, total: criterion.total(samples.iter().copied()), samples, encoding }
    }
}

pub enum View<C: Criterion> {
    /// Not built yet.
    Absent,
    /// Every row has the same value, here and below.
    Constant,
    /// One statistic for each rank, so that it is as exact as the sorted rows.
    Histogram(Vec<CellOf<C>>),
    /// Ranks with positions, in ascending order.
    Sorted(Vec<Entry>),
}

pub struct Column<C: Criterion> {
    pub feature: usize,
    pub view: View<C>,
}

/// When a histogram is used in place of sorted rows.
#[derive(Clone, Copy, Debug)]
pub struct HistogramRule {
    /// The most cells that it may have for each row of the node.
    pub max_cells_per_row: usize,
}

impl HistogramRule {
    /// Scanning this many cells costs about as much as scanning and partitioning one sorted row.
    pub const FASTEST: Self = Self { max_cells_per_row: 2 };

    pub fn applies(self, criterion: &impl Criterion, feature: &Feature, n_rows: usize) -> bool {
        feature.n_ranks() * criterion.width() <= n_rows.saturating_mul(self.max_cells_per_row)
    }
}

impl<C: Criterion> Column<C> {
    pub fn new(feature: usize) -> Self {
        Self { feature, view: View::Absent }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.view, View::Constant)
    }

    /// Builds the view if need be, and gives its known rows. `None` for a constant feature.
    #[inline]
    pub fn scan<'a>(
        &'a mut self,
        criterion: &'a C,
        feature: &Feature,
        node: &'a NodeRows<C>,
        rule: HistogramRule,
    ) -> Option<Scan<'a, C>> {
        if matches!(self.view, View::Absent) {
            self.view = match rule.applies(criterion, feature, node.rows.len()) {
                true => View::Histogram(histogram(criterion, feature, node)),
                false => View::Sorted(sorted(feature, &node.rows)),
            };
        }
        let width = criterion.width();
        let is_constant = match &self.view {
            View::Histogram(bins) => {
                let rank = with_ranks!(&feature.ranks, ranks => rank_at(ranks, node.rows.ids[0]));
                criterion.size(&bins[rank as usize * width..][..width]) == criterion.size(&node.total)
            }
            View::Sorted(entries) => entries[0].key() == entries[entries.len() - 1].key(),
            View::Absent | View::Constant => true,
        };
        if is_constant {
            self.view = View::Constant;
        }
        let (known, missing) = match &self.view {
            View::Histogram(bins) => {
                let (known, missing) = bins.split_at(feature.missing_rank as usize * width);
                let has_missing = !missing.is_empty() && criterion.size(missing).weight > 0;
                (Known::Histogram(known), has_missing.then(|| missing.into()))
            }
            View::Sorted(entries) => {
                let n_missing =
                    entries.iter().rev().take_while(|entry| entry.key() == feature.missing_rank).count();
                let (known, missing) = entries.split_at(entries.len() - n_missing);
                let samples = missing.iter().map(|entry| node.samples[entry.row()]);
                (Known::Sorted(known), (n_missing > 0).then(|| criterion.total(samples)))
            }
            View::Absent | View::Constant => return None,
        };
        Some(Scan { criterion, samples: &node.samples, known, missing })
    }
}

pub fn histogram<C: Criterion>(criterion: &C, feature: &Feature, node: &NodeRows<C>) -> Vec<CellOf<C>> {
    let mut bins = vec![Default::default(); feature.n_ranks() * criterion.width()];
    count_rows::<C, 1>(criterion, &mut bins, feature, &node.rows.ids, &node.samples);
    bins
}

/// Adds rows to a histogram, or takes them from it if `SIGN` is -1.
pub fn count_rows<C: Criterion, const SIGN: i64>(
    criterion: &C,
    bins: &mut [CellOf<C>],
    feature: &Feature,
    ids: &[u32],
    samples: &[C::Sample],
) {
    let width = criterion.width();
    with_ranks!(&feature.ranks, ranks => {
        let ranks = ranks.as_slice();
        for (&id, &sample) in ids.iter().zip(samples) {
            let start = rank_at(ranks, id) as usize * width;
            criterion.count(&mut bins[start..start + width], sample, SIGN);
        }
    })
}

pub fn sorted(feature: &Feature, rows: &Rows) -> Vec<Entry> {
    let mut entries = with_ranks!(&feature.ranks, ranks => {
        let ranks = ranks.as_slice();
        Vec::from_iter(rows.ids.iter().enumerate().map(|(at, &id)| Entry::new(rank_at(ranks, id), at as u32)))
    });
    sort_entries(&mut entries, feature.n_ranks() as u32 - 1);
    entries
}

enum Known<'a, C: Criterion> {
    Histogram(&'a [CellOf<C>]),
    Sorted(&'a [Entry]),
}

/// A feature's known values in order, whichever view holds them. There is at least one.
pub struct Scan<'a, C: Criterion> {
    criterion: &'a C,
    samples: &'a [C::Sample],
    known: Known<'a, C>,
    /// The statistic of the rows that lack the feature, if there are any.
    pub missing: Option<Cells<C>>,
}

/// The ranks present in a node, with a statistic for each.
pub struct Levels<C: Criterion> {
    pub ranks: Vec<u32>,
    pub cells: Vec<CellOf<C>>,
}

impl<C: Criterion> Scan<'_, C> {
    /// Sweeps the known rows, and calls `at_cut` with the ranks on either side of each cut that may pass.
    #[inline]
    pub fn sweep_cuts<S: Sweep<C>>(&self, mut sweep: S, mut at_cut: impl FnMut(&mut S, [u32; 2])) {
        match self.known {
            Known::Sorted(entries) => {
                for pair in entries.windows(2) {
                    sweep.push(self.samples[pair[0].row()]);
                    // Ties come at random, so one branch on both tests is the only predictable one.
                    if (pair[0].key() != pair[1].key()) & sweep.may_pass() {
                        rarely();
                        at_cut(&mut sweep, [pair[0].key(), pair[1].key()]);
                    }
                }
            }
            Known::Histogram(bins) => {
                let mut last_rank = u32::MAX;
                for (bin, rank) in bins.chunks_exact(self.criterion.width()).zip(0..) {
                    let is_present = self.criterion.size(bin).weight > 0;
                    if is_present & (last_rank != u32::MAX) & sweep.may_pass() {
                        rarely();
                        at_cut(&mut sweep, [last_rank, rank]);
                    }
                    // An empty bin of one sum is cheaper to add than to branch on.
                    if C::SUMS_LABELS || is_present {
                        sweep.push_bin(bin);
                    }
                    last_rank = if is_present { rank } else { last_rank };
                }
            }
        }
    }

    pub fn levels(&self) -> Levels<C> {
        let mut levels = Levels { ranks: Vec::new(), cells: Vec::new() };
        match self.known {
            Known::Sorted(entries) => {
                for equals in entries.chunk_by(|a, b| a.key() == b.key()) {
                    levels.ranks.push(equals[0].key());
                    levels
                        .cells
                        .extend(self.criterion.total(equals.iter().map(|entry| self.samples[entry.row()])));
                }
            }
            Known::Histogram(bins) => {
                for (bin, rank) in bins.chunks_exact(self.criterion.width()).zip(0..) {
                    if self.criterion.size(bin).weight > 0 {
                        levels.ranks.push(rank);
                        levels.cells.extend_from_slice(bin);
                    }
                }
            }
        }
        levels
    }
}

/// Marks a path as rare, so that the compiler keeps it out of the loop.
#[cold]
#[inline]
fn rarely() {}
