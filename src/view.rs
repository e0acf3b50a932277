//! A node's rows, arranged by one feature for scanning.

mod cursor;
mod scan;

pub use scan::{Level, Scan};

use crate::data::{Feature, Ranks, SparseRanks, with_ranks};
use crate::impurity::{CellOf, Cells, Criterion};
use crate::rows::Rows;
use crate::sort::{Entry, sort_entries};
use crate::targets::{Summary, Targets};

/// A node's rows as a criterion sees them. A row's position is its index here.
pub struct NodeRows<C: Criterion> {
    pub criterion: C,
    pub rows: Rows,
    pub samples: Vec<C::Sample>,
    pub total: Cells<C>,
}

impl<C: Criterion> NodeRows<C> {
    pub fn new(mut criterion: C, targets: &Targets, rows: Rows, summary: &Summary) -> Self {
        let samples = criterion.encode(targets, &rows, summary);
        Self { total: criterion.total(samples.iter().copied()), criterion, rows, samples }
    }
}

pub enum View<C: Criterion> {
    /// Not built yet.
    Absent,
    /// Every row has the same value, here and below.
    Constant,
    /// One statistic for each rank, so that it is as exact as the sorted rows.
    Histogram(Vec<CellOf<C>>),
    /// Ranks with positions, in ascending order. A sparse feature's zeros are left out.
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

    #[inline]
    pub fn applies(self, criterion: &impl Criterion, feature: &Feature, n_rows: usize) -> bool {
        feature.n_ranks() * criterion.width() <= n_rows.saturating_mul(self.max_cells_per_row)
            && feature.zero_rank().is_none()
    }
}

impl<C: Criterion> Column<C> {
    pub fn new(feature: usize) -> Self {
        Self { feature, view: View::Absent }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.view, View::Constant)
    }

    /// Builds the view if need be. `None` for a constant feature.
    #[inline]
    pub fn scan<'a>(
        &'a mut self,
        feature: &Feature,
        node: &'a NodeRows<C>,
        rule: HistogramRule,
    ) -> Option<Scan<'a, C>> {
        let (criterion, n_rows) = (&node.criterion, node.rows.len());
        if matches!(self.view, View::Absent) {
            self.view = match rule.applies(criterion, feature, n_rows) {
                true => View::Histogram(histogram(feature, node)),
                false => View::Sorted(sorted(feature, &node.rows)),
            };
        }
        let is_constant = match &self.view {
            View::Histogram(bins) => {
                let first_bin = &bins[feature.rank(node.rows.ids[0]) as usize * criterion.width()..];
                criterion.size(first_bin) == criterion.size(&node.total)
            }
            View::Sorted(entries) => {
                entries.is_empty() || entries.len() == n_rows && entries[0].key() == entries[n_rows - 1].key()
            }
            View::Absent | View::Constant => true,
        };
        if is_constant {
            self.view = View::Constant;
        }
        match &self.view {
            View::Histogram(bins) => Some(Scan::of_histogram(bins, feature, node)),
            View::Sorted(entries) => Some(Scan::of_sorted(entries, feature, node)),
            View::Absent | View::Constant => None,
        }
    }
}

pub fn histogram<C: Criterion>(feature: &Feature, node: &NodeRows<C>) -> Vec<CellOf<C>> {
    let mut bins = vec![Default::default(); feature.n_ranks() * node.criterion.width()];
    count_rows::<C, 1>(&mut bins, feature, node);
    bins
}

/// Adds a node's rows to a histogram, or takes them from it if `SIGN` is -1.
pub fn count_rows<C: Criterion, const SIGN: i64>(
    bins: &mut [CellOf<C>],
    feature: &Feature,
    node: &NodeRows<C>,
) {
    // A copy, which the compiler knows that writing to the bins cannot change.
    let criterion = node.criterion.clone();
    let width = criterion.width();
    with_ranks!(&feature.ranks, rank_of => {
        for (&id, &sample) in node.rows.ids.iter().zip(&node.samples) {
            let start = rank_of(id) as usize * width;
            criterion.count(&mut bins[start..start + width], sample, SIGN);
        }
    })
}

pub fn sorted(feature: &Feature, rows: &Rows) -> Vec<Entry> {
    if let Some(order) = feature.take_order_of(&rows.ids) {
        return order;
    }
    let mut entries = match &feature.ranks {
        Ranks::Sparse(ranks) => stored_entries(ranks, &rows.ids),
        dense => with_ranks!(dense, rank_of => {
            Vec::from_iter(rows.ids.iter().enumerate().map(|(at, &id)| Entry::new(rank_of(id), at as u32)))
        }),
    };
    sort_entries(&mut entries, feature.n_ranks() as u32 - 1);
    entries
}

/// The rows among `ids` that are not zero, found by looking up the shorter list in the longer.
fn stored_entries(sparse: &SparseRanks, ids: &[u32]) -> Vec<Entry> {
    if ids.len() < sparse.rows.len() {
        let entries = ids.iter().zip(0..).map(|(&id, at)| Entry::new(sparse.of(id), at));
        return entries.filter(|entry| entry.key() != sparse.zero_rank).collect();
    }
    let stored = sparse.rows.iter().zip(&sparse.ranks).flat_map(|(row, &rank)| {
        let first = ids.partition_point(|id| id < row);
        (first..ids.len()).take_while(move |&at| ids[at] == *row).map(move |at| Entry::new(rank, at as u32))
    });
    stored.collect()
}
