//! A node's rows, arranged by one feature for scanning.

use crate::data::rows::Rows;
use crate::data::targets::{Summary, Targets};
use crate::data::{Feature, N_BUCKETS, Ranks, SparseRanks, with_ranks};
use crate::histogram::histogram;
use crate::impurity::{CellOf, Cells, Criterion};
use crate::split::values::SortedValues;
use crate::util::sort::{Entry, sort_entries};

/// A node's rows as a criterion sees them. A row's position is its index here.
pub struct NodeRows<C: Criterion> {
    pub criterion: C,
    pub rows: Rows,
    pub samples: Vec<C::Sample>,
    pub total: Cells<C>,
}

impl<C: Criterion> NodeRows<C> {
    pub fn new(criterion: C, targets: &Targets, rows: Rows, summary: &Summary) -> Self {
        let mut node = Self { criterion, rows, samples: Vec::new(), total: Cells::<C>::new() };
        node.encode(targets, summary);
        node
    }

    pub fn encode(&mut self, targets: &Targets, summary: &Summary) {
        self.samples = self.criterion.encode(targets, &self.rows, summary);
        self.total = self.criterion.total(self.samples.iter().copied());
    }
}

impl<C: Criterion> Drop for NodeRows<C> {
    fn drop(&mut self) {
        self.criterion.release(&mut self.rows);
    }
}

pub enum NodeIndex<C: Criterion> {
    /// Not built yet.
    Absent,
    /// Every row has the same value, here and below.
    Constant,
    /// One statistic for each rank, so that it is as exact as the sorted rows.
    Histogram(Vec<CellOf<C>>),
    /// Statistics for runs of ranks, which only bound the cuts within each. It is not scanned.
    Buckets(Vec<CellOf<C>>),
    /// Ranks with positions, in ascending order. A sparse feature's zeros are left out.
    Sorted(Vec<Entry>),
}

pub struct Column<C: Criterion> {
    pub feature: usize,
    pub index: NodeIndex<C>,
}

/// When a histogram is used in place of sorted rows.
#[derive(Clone, Copy, Debug)]
pub struct HistogramRule {
    /// The most cells that it may have for each row of the node.
    pub max_cells_per_row: usize,
    /// Failing that, a node of this many rows may use buckets.
    pub min_bucketed_rows: usize,
}

impl HistogramRule {
    /// Where each costs about as much as scanning and partitioning sorted rows.
    pub const FASTEST: Self = Self { max_cells_per_row: 2, min_bucketed_rows: 4096 };

    /// The rule that takes a node for this many times as large.
    #[inline]
    pub fn eased(self, factor: usize) -> Self {
        Self {
            max_cells_per_row: self.max_cells_per_row.saturating_mul(factor),
            min_bucketed_rows: self.min_bucketed_rows / factor,
        }
    }

    #[inline]
    pub fn applies(self, criterion: &impl Criterion, feature: &Feature, n_rows: usize) -> bool {
        // However narrow a bin is, passing it costs about as much as this many cells.
        const LEAST_WIDTH: usize = 4;
        feature.n_ranks() * criterion.width().max(LEAST_WIDTH)
            <= n_rows.saturating_mul(self.max_cells_per_row)
            && feature.zero_rank().is_none()
    }
}

impl<C: Criterion> Column<C> {
    pub fn new(feature: usize) -> Self {
        Self { feature, index: NodeIndex::Absent }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.index, NodeIndex::Constant)
    }

    /// Builds the index if need be. `None` for a constant feature.
    #[inline]
    pub fn scan<'a>(
        &'a mut self,
        feature: &Feature,
        node: &'a NodeRows<C>,
        rule: HistogramRule,
    ) -> Option<SortedValues<'a, C>> {
        let (criterion, n_rows) = (&node.criterion, node.rows.len());
        if matches!(self.index, NodeIndex::Absent | NodeIndex::Buckets(_)) {
            self.index = match rule.applies(criterion, feature, n_rows) {
                true => NodeIndex::Histogram(histogram(feature, node)),
                false => NodeIndex::Sorted(sorted(feature, &node.rows)),
            };
        }
        let is_constant = match &self.index {
            NodeIndex::Histogram(bins) => {
                let first_bin = &bins[feature.rank(node.rows.ids[0]) as usize * criterion.width()..];
                criterion.size(first_bin) == criterion.size(&node.total)
            }
            NodeIndex::Sorted(entries) => {
                entries.is_empty() || entries.len() == n_rows && entries[0].key() == entries[n_rows - 1].key()
            }
            NodeIndex::Constant => true,
            NodeIndex::Absent | NodeIndex::Buckets(_) => unreachable!(),
        };
        if is_constant {
            self.index = NodeIndex::Constant;
        }
        match &self.index {
            NodeIndex::Histogram(bins) => Some(SortedValues::of_histogram(bins, feature, node)),
            NodeIndex::Sorted(entries) => Some(SortedValues::of_sorted(entries, feature, node)),
            _ => None,
        }
    }
}

pub fn sorted(feature: &Feature, rows: &Rows) -> Vec<Entry> {
    let mut entries = match &feature.ranks {
        Ranks::Sparse(ranks) => stored_entries(ranks, &rows.ids),
        dense => with_ranks!(dense, rank_of => {
            Vec::from_iter(rows.ids.iter().enumerate().map(move |(at, &id)| Entry::new(rank_of(id), at as u32)))
        }),
    };
    sort_entries(&mut entries, feature.n_ranks() as u32 - 1);
    entries
}

/// As `sorted`, for the rows in the wanted buckets alone.
pub fn sorted_within(feature: &Feature, ids: &[u32], is_wanted: &[bool; N_BUCKETS]) -> Vec<Entry> {
    let bucket_of = feature.buckets();
    let wanted = ids.iter().zip(0..).filter(|&(&id, _)| is_wanted[usize::from(bucket_of[id as usize])]);
    let positions = Vec::from_iter(wanted.map(|(_, at)| at));
    // A loop of its own, so that many ranks can be on their way from memory at once.
    let mut entries = with_ranks!(&feature.ranks, rank_of => {
        Vec::from_iter(positions.iter().map(|&at| Entry::new(rank_of(ids[at as usize]), at)))
    });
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
