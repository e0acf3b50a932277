//! A feature's known values at one node, in order, whichever index holds them.

use super::strategy::IndexKind;
use crate::data::Feature;
use crate::histogram::histogram;
use crate::impurity::{CellOf, Cells, Criterion, Sample, Size, Sweep, add};
use crate::node_index::{Column, NodeIndex, NodeRows, sorted};
use crate::util::sort::Entry;

pub enum Known<'a, C: Criterion> {
    /// One statistic for each rank. Scanning it reads no row.
    Histogram(&'a [CellOf<C>]),
    Sorted(&'a [Entry], &'a NodeRows<C>),
    /// The negative and the positive entries, the node, and the rank and the statistic of the zeros.
    Sparse([&'a [Entry]; 2], &'a NodeRows<C>, u32, Cells<C>),
}

/// There is at least one known value.
pub struct SortedValues<'a, C: Criterion> {
    pub criterion: &'a C,
    pub known: Known<'a, C>,
    /// The statistic of the rows with a missing value, if there are any.
    pub missing: Option<Cells<C>>,
}

/// The rows of one rank. Their statistic is computed on demand, since storing many wide ones is costly.
pub enum Level<'a, C: Criterion> {
    Bin(&'a [CellOf<C>]),
    Rows(&'a [Entry], &'a NodeRows<C>),
}

impl<C: Criterion> Level<'_, C> {
    /// Its statistic, which may be counted in `scratch`.
    #[inline]
    pub fn cells<'s>(&'s self, scratch: &'s mut [CellOf<C>]) -> &'s [CellOf<C>] {
        if let Self::Bin(cells) = self {
            return cells;
        }
        scratch.fill(Default::default());
        self.add_to(scratch);
        scratch
    }

    #[inline]
    pub fn size(&self, criterion: &C) -> Size {
        let mut size = Size::default();
        match *self {
            Self::Bin(cells) => size = criterion.size(cells),
            Self::Rows(entries, node) => {
                entries.iter().for_each(|entry| size += node.samples[entry.row()].size())
            }
        }
        size
    }

    #[inline]
    pub fn add_to(&self, sums: &mut [CellOf<C>]) {
        match *self {
            Self::Bin(cells) => add(sums, cells),
            Self::Rows(entries, node) => {
                entries.iter().for_each(|entry| node.criterion.count(sums, node.samples[entry.row()], 1))
            }
        }
    }

    #[inline(always)]
    pub fn push_to(&self, sweep: &mut impl Sweep<C>) {
        match *self {
            Self::Bin(cells) => sweep.push_bin(cells),
            Self::Rows(entries, node) => {
                entries.iter().for_each(|entry| sweep.push(node.samples[entry.row()]))
            }
        }
    }
}

fn total<C: Criterion>(entries: &[Entry], node: &NodeRows<C>) -> Cells<C> {
    node.criterion.total(entries.iter().map(|entry| node.samples[entry.row()]))
}

impl<'a, C: Criterion> SortedValues<'a, C> {
    /// Builds the column's index if it has none that can be scanned. `None` for a constant feature.
    #[inline]
    pub fn of_column(
        column: &'a mut Column<C>,
        feature: &Feature,
        node: &'a NodeRows<C>,
        kind: impl FnOnce() -> IndexKind,
    ) -> Option<Self> {
        if matches!(column.index, NodeIndex::Absent | NodeIndex::Buckets(_)) {
            column.index = match (&node.counted, kind()) {
                (Some(counted), _) => counted.index(column.feature, &node.criterion),
                (None, IndexKind::Histogram) => NodeIndex::Histogram(histogram(feature, node)),
                (None, IndexKind::Sorted | IndexKind::Buckets) => {
                    NodeIndex::Sorted(sorted(feature, &node.rows))
                }
            };
        }
        column.mark_if_constant(feature, node);
        match &column.index {
            NodeIndex::Histogram(bins) => Some(Self::of_histogram(bins, feature, &node.criterion)),
            NodeIndex::Sorted(entries) => Some(Self::of_sorted(entries, feature, node)),
            _ => None,
        }
    }

    #[inline]
    pub fn of_histogram(bins: &'a [CellOf<C>], feature: &Feature, criterion: &'a C) -> Self {
        let (known, missing) = bins.split_at(feature.missing_rank as usize * criterion.width());
        let has_missing = !missing.is_empty() && criterion.size(missing).weight > 0;
        Self { criterion, known: Known::Histogram(known), missing: has_missing.then(|| missing.into()) }
    }

    #[inline]
    pub fn of_sorted(entries: &'a [Entry], feature: &Feature, node: &'a NodeRows<C>) -> Self {
        let n_missing = entries.iter().rev().take_while(|entry| entry.key() == feature.missing_rank).count();
        let (listed, missing) = entries.split_at(entries.len() - n_missing);
        let known = match feature.zero_rank().filter(|_| entries.len() < node.rows.len()) {
            Some(zero_rank) => {
                let mut zeros = Cells::<C>::from_slice(&node.total);
                let cells = zeros.as_mut_slice();
                entries.iter().for_each(|entry| node.criterion.count(cells, node.samples[entry.row()], -1));
                let parts = listed.split_at(listed.partition_point(|entry| entry.key() < zero_rank));
                Known::Sparse(parts.into(), node, zero_rank, zeros)
            }
            None => Known::Sorted(listed, node),
        };
        Self { criterion: &node.criterion, known, missing: (n_missing > 0).then(|| total(missing, node)) }
    }

    /// How many bins or rows a cut can follow. 0 for a sparse feature, which has both.
    #[inline]
    pub fn n_steps(&self) -> usize {
        match self.known {
            Known::Histogram(bins) => bins.len() / self.criterion.width() - 1,
            Known::Sorted(entries, _) => entries.len() - 1,
            Known::Sparse(..) => 0,
        }
    }

    /// Calls `visit` with each rank present, in order, and its rows.
    #[inline]
    pub fn for_each_level<'s>(&'s self, mut visit: impl FnMut(u32, Level<'s, C>)) {
        let groups = |entries: &'a [Entry], node| {
            let equal_values = entries.chunk_by(|a, b| a.key() == b.key());
            equal_values.map(move |equals| (equals[0].key(), Level::Rows(equals, node)))
        };
        let visit = |(rank, level)| visit(rank, level);
        match self.known {
            Known::Sorted(entries, node) => groups(entries, node).for_each(visit),
            Known::Sparse([negative, positive], node, zero_rank, ref zeros) => {
                let zeros = (zero_rank, Level::Bin(zeros));
                groups(negative, node).chain([zeros]).chain(groups(positive, node)).for_each(visit)
            }
            Known::Histogram(bins) => {
                self.present_bins(bins).map(|(rank, bin)| (rank, Level::Bin(bin))).for_each(visit)
            }
        }
    }

    pub fn levels(&self) -> Vec<(u32, Level<'_, C>)> {
        let mut levels = Vec::new();
        self.for_each_level(|rank, level| levels.push((rank, level)));
        levels
    }

    fn present_bins(&self, bins: &'a [CellOf<C>]) -> impl DoubleEndedIterator<Item = (u32, &'a [CellOf<C>])> {
        let criterion = self.criterion;
        let ranked = bins.chunks_exact(criterion.width()).enumerate().map(|(rank, bin)| (rank as u32, bin));
        ranked.filter(|(_, bin)| criterion.size(bin).weight > 0)
    }

    /// The lowest and the highest rank present.
    pub fn extremes(&self) -> [u32; 2] {
        let ends = match &self.known {
            Known::Sorted(entries, _) => [entries.first(), entries.last()].map(|end| Some(end?.key())),
            Known::Sparse([negative, positive], _, zero_rank, _) => [negative.first(), positive.last()]
                .map(|end| Some(end.map_or(*zero_rank, |entry| entry.key()))),
            Known::Histogram(bins) => {
                [self.present_bins(bins).next(), self.present_bins(bins).next_back()].map(|end| Some(end?.0))
            }
        };
        ends.map(|end| end.expect("a known value"))
    }

    /// The statistic of the ranks below `bound`, and the nearest rank on each side of it. Both must exist.
    pub fn below(&self, bound: u32) -> (Cells<C>, [u32; 2]) {
        if let Known::Sorted(entries, node) = self.known {
            let at = entries.partition_point(|entry| entry.key() < bound);
            return (total(&entries[..at], node), [entries[at - 1].key(), entries[at].key()]);
        }
        let (levels, mut cells) = (self.levels(), self.criterion.zero());
        let at = levels.partition_point(|level| level.0 < bound);
        levels[..at].iter().for_each(|level| level.1.add_to(&mut cells));
        (cells, [levels[at - 1].0, levels[at].0])
    }
}
