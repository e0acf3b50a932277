//! A node's rows, arranged by one feature for scanning.

mod counted;

pub use counted::Counted;

use crate::data::rows::Rows;
use crate::data::targets::Summary;
use crate::data::{Feature, N_BUCKETS, Ranks, SparseRanks, with_ranks};
use crate::impurity::{CellOf, Cells, Criterion};
use crate::util::sort::{Entry, sort_entries};

/// A node's rows, each encoded as a sample by the criterion. A row's position is its index in these lists.
pub struct NodeRows<C: Criterion> {
    pub criterion: C,
    pub rows: Rows,
    pub samples: Vec<C::Sample>,
    pub total: Cells<C>,
    /// In place of `rows` and `samples`, if those are on other machines.
    pub counted: Option<Box<Counted>>,
}

impl<C: Criterion> NodeRows<C> {
    pub fn new(criterion: C, response: &C::Response, rows: Rows, summary: &Summary) -> Self {
        let mut node = Self { rows, ..Self::empty(criterion) };
        node.encode(response, summary);
        node
    }

    pub fn empty(criterion: C) -> Self {
        Self {
            criterion,
            rows: Rows::default(),
            samples: Vec::new(),
            total: Cells::<C>::new(),
            counted: None,
        }
    }

    pub fn of_counts(criterion: C, counted: Counted) -> Self {
        Self { total: counted.total(&criterion), counted: Some(Box::new(counted)), ..Self::empty(criterion) }
    }

    pub fn dispersion(&self) -> f64 {
        match &self.counted {
            Some(counted) => counted.dispersion([0, 1].map(|at| self.total[at].into() as f64)),
            None => self.criterion.dispersion(&self.total, &self.samples),
        }
    }

    pub fn encode(&mut self, response: &C::Response, summary: &Summary) {
        self.samples = self.criterion.encode(response, &self.rows, summary);
        self.total = self.criterion.total(self.samples.iter().copied());
    }
}

pub enum NodeIndex<C: Criterion> {
    /// Not built yet.
    Absent,
    /// Every row has the same value, in this node and so in its descendants.
    Constant,
    /// One statistic for each rank, so that it is as exact as the sorted rows.
    Histogram(Vec<CellOf<C>>),
    /// Statistics for ranges of ranks. They only bound the cuts within each range, for branch and bound.
    Buckets(Vec<CellOf<C>>),
    /// Each row's rank and position, in ascending order. A sparse feature's zeros are left out.
    Sorted(Vec<Entry>),
}

pub struct Column<C: Criterion> {
    pub feature: usize,
    pub index: NodeIndex<C>,
}

impl<C: Criterion> Column<C> {
    pub fn new(feature: usize) -> Self {
        Self { feature, index: NodeIndex::Absent }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.index, NodeIndex::Constant)
    }

    pub fn is_absent(&self) -> bool {
        matches!(self.index, NodeIndex::Absent)
    }

    #[inline]
    pub fn mark_if_constant(&mut self, feature: &Feature, node: &NodeRows<C>) {
        let (criterion, n_rows) = (&node.criterion, node.rows.len());
        let is_constant = match &self.index {
            NodeIndex::Histogram(bins) if n_rows > 0 => {
                let first_bin = &bins[feature.rank(node.rows.ids[0]) as usize * criterion.width()..];
                criterion.size(first_bin) == criterion.size(&node.total)
            }
            NodeIndex::Sorted(entries) => {
                entries.is_empty() || entries.len() == n_rows && entries[0].key() == entries[n_rows - 1].key()
            }
            _ => false,
        };
        if is_constant {
            self.index = NodeIndex::Constant;
        }
    }
}

pub fn sorted(feature: &Feature, rows: &Rows) -> Vec<Entry> {
    let mut entries = match &feature.ranks {
        Ranks::Sparse(ranks) => stored_entries(ranks, &rows.ids),
        dense => with_ranks!(dense, rank_of => {
            let ids = rows.ids.iter().enumerate();
            Vec::from_iter(ids.map(move |(at, &id)| Entry::new(rank_of(id), at as u32)))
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
    // A separate loop, so that the cache misses on ranks overlap.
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
