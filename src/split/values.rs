//! Reading a feature's known values in order, whichever index holds them.

use std::marker::PhantomData;

use super::threshold::scalar_scan::ScalarScan;
use super::threshold::simd_scan::{BestCut, Bins, Counts, FEW, FewRows, Rows, SimdScan, Sums};
use crate::data::Feature;
use crate::impurity::{Cell, CellOf, Cells, Criterion, PrefixSums, Sample, Size, Sweep, add};
use crate::node_index::NodeRows;
use crate::util::sort::Entry;

enum Known<'a, C: Criterion> {
    Histogram(&'a [CellOf<C>]),
    Sorted(&'a [Entry]),
    /// The negative and the positive entries, around the rank and the statistic of the zeros.
    Sparse([&'a [Entry]; 2], u32, Cells<C>),
}

pub struct IsSparse;

/// There is at least one known value.
pub struct SortedValues<'a, C: Criterion> {
    node: &'a NodeRows<C>,
    known: Known<'a, C>,
    /// The statistic of the rows that lack the feature, if there are any.
    pub missing: Option<Cells<C>>,
}

/// The rows of one rank. Their statistic is made on demand, since it can be wide and levels many.
pub enum Level<'a, C: Criterion> {
    Bin(&'a [CellOf<C>]),
    Rows(&'a [Entry], &'a NodeRows<C>),
}

impl<C: Criterion> Level<'_, C> {
    pub fn cells(&self) -> Cells<C> {
        match *self {
            Self::Bin(cells) => cells.into(),
            Self::Rows(entries, node) => total(entries, node),
        }
    }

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

    pub fn add_to(&self, sums: &mut [CellOf<C>]) {
        match *self {
            Self::Bin(cells) => add(sums, cells),
            Self::Rows(entries, node) => {
                entries.iter().for_each(|entry| node.criterion.count(sums, node.samples[entry.row()], 1))
            }
        }
    }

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
    #[inline]
    pub fn of_histogram(bins: &'a [CellOf<C>], feature: &Feature, node: &'a NodeRows<C>) -> Self {
        let (known, missing) = bins.split_at(feature.missing_rank as usize * node.criterion.width());
        let has_missing = !missing.is_empty() && node.criterion.size(missing).weight > 0;
        Self { node, known: Known::Histogram(known), missing: has_missing.then(|| missing.into()) }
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
                Known::Sparse(parts.into(), zero_rank, zeros)
            }
            None => Known::Sorted(listed),
        };
        Self { node, known, missing: (n_missing > 0).then(|| total(missing, node)) }
    }

    /// Sweeps the known rows, and calls `at_cut` with the ranks on either side of each cut that may pass.
    /// All of it is inlined, since a sweep whose address is passed on cannot stay in registers.
    #[inline(always)]
    pub fn sweep_cuts<S: Sweep<C>>(&self, mut sweep: S, mut at_cut: impl FnMut(&mut S, [u32; 2])) {
        let (criterion, samples) = (&self.node.criterion, self.node.samples.as_slice());
        let mut scan = match &self.known {
            Known::Histogram(bins) => ScalarScan::Bins { bins, rank: 0 },
            Known::Sorted(entries) => ScalarScan::Rows { entries, n_unskippable: 0, then: None },
            Known::Sparse([entries, positive], rank, zeros) => ScalarScan::Rows {
                entries,
                n_unskippable: 0,
                then: Some((*rank, zeros.as_slice(), *positive)),
            },
        };
        while let Some(neighbours) = scan.next_cut(criterion, samples, &mut sweep) {
            at_cut(&mut sweep, neighbours);
        }
    }

    /// The best cut above `best_so_far` if every cut is admissible, with its neighbours. `first` is the statistic
    /// of rows that come before these, which only `PrefixSums::Sums` may have. `Err` for a sparse feature.
    #[inline(always)]
    pub fn simd_scan(
        &self,
        prefix_sums: PrefixSums,
        first: &mut [CellOf<C>],
        total: &[CellOf<C>],
        (best_so_far, tolerance): (f64, f64),
    ) -> Result<Option<(BestCut, [u32; 2])>, IsSparse> {
        let (criterion, samples) = (&self.node.criterion, self.node.samples.as_slice());
        let (width, start) = (criterion.width(), [first[0].into(), first[1].into()]);
        let of = PhantomData::<C::Sample>;
        Ok(match self.known {
            Known::Histogram(bins) => {
                let simd_scan =
                    SimdScan { n_steps: bins.len() / width, entries: &[], best_so_far, tolerance };
                let best = match prefix_sums {
                    PrefixSums::Sums(differences) if C::Sample::COUNTS_ROWS_APART => {
                        let (items, read) = (bins.as_chunks().0, |&[sum, weight, _]: &[_; 3]| [sum, weight]);
                        Sums { differences, first: start, items, read, of }.best(simd_scan)
                    }
                    PrefixSums::Sums(differences) => Sums {
                        differences,
                        first: start,
                        items: bins.as_chunks().0,
                        read: |bin: &[_; 2]| *bin,
                        of,
                    }
                    .best(simd_scan),
                    PrefixSums::Counts(len) => {
                        simd_scan.over(Counts::new(&mut first[..len], total, Bins(bins, width)))
                    }
                };
                best.and_then(|best| {
                    let is_present = |&at: &usize| criterion.size(&bins[at * width..]).weight > 0;
                    let neighbours = [best.step, (best.step + 1..simd_scan.n_steps).find(is_present)?];
                    Some((best, neighbours.map(|rank| rank as u32)))
                })
            }
            Known::Sorted(entries) => {
                let simd_scan = SimdScan { n_steps: entries.len() - 1, entries, best_so_far, tolerance };
                let read = move |entry: &Entry| {
                    let sample = samples[entry.row()];
                    [sample.label(), sample.weight()].map(CellOf::<C>::narrow)
                };
                let best = match prefix_sums {
                    PrefixSums::Sums(differences) => {
                        Sums { differences, first: start, items: entries, read, of }.best(simd_scan)
                    }
                    PrefixSums::Counts(len) if criterion.size(total).weight < FEW => {
                        let rows = FewRows::new(Rows(entries, samples), &total[..len]);
                        simd_scan.over(Counts::new(&mut first[..len], total, rows))
                    }
                    PrefixSums::Counts(len) => {
                        simd_scan.over(Counts::new(&mut first[..len], total, Rows(entries, samples)))
                    }
                };
                best.map(|best| {
                    let neighbours = [entries[best.step].key(), entries[best.step + 1].key()];
                    (best, neighbours)
                })
            }
            Known::Sparse(..) => return Err(IsSparse),
        })
    }

    /// The ranks present, in order, each with its rows.
    pub fn levels(&self) -> Vec<(u32, Level<'_, C>)> {
        let node = self.node;
        let groups = |entries: &'a [Entry]| {
            entries
                .chunk_by(|a, b| a.key() == b.key())
                .map(move |equals| (equals[0].key(), Level::Rows(equals, node)))
        };
        match &self.known {
            Known::Sorted(entries) => groups(entries).collect(),
            Known::Sparse([negative, positive], zero_rank, zeros) => {
                groups(negative).chain([(*zero_rank, Level::Bin(zeros))]).chain(groups(positive)).collect()
            }
            Known::Histogram(bins) => {
                self.present_bins(bins).map(|(rank, bin)| (rank, Level::Bin(bin))).collect()
            }
        }
    }

    fn present_bins(&self, bins: &'a [CellOf<C>]) -> impl DoubleEndedIterator<Item = (u32, &'a [CellOf<C>])> {
        let criterion = &self.node.criterion;
        let ranked = bins.chunks_exact(criterion.width()).enumerate().map(|(rank, bin)| (rank as u32, bin));
        ranked.filter(|(_, bin)| criterion.size(bin).weight > 0)
    }

    /// The lowest and the highest rank present.
    pub fn extremes(&self) -> [u32; 2] {
        let ends = match &self.known {
            Known::Sorted(entries) => [entries.first(), entries.last()].map(|end| Some(end?.key())),
            Known::Sparse([negative, positive], zero_rank, _) => [negative.first(), positive.last()]
                .map(|end| Some(end.map_or(*zero_rank, |entry| entry.key()))),
            Known::Histogram(bins) => {
                [self.present_bins(bins).next(), self.present_bins(bins).next_back()].map(|end| Some(end?.0))
            }
        };
        ends.map(|end| end.expect("a known value"))
    }

    /// The statistic of the ranks below `bound`, and the nearest rank on each side of it. Both must exist.
    pub fn below(&self, bound: u32) -> (Cells<C>, [u32; 2]) {
        if let Known::Sorted(entries) = self.known {
            let at = entries.partition_point(|entry| entry.key() < bound);
            return (total(&entries[..at], self.node), [entries[at - 1].key(), entries[at].key()]);
        }
        let (levels, mut cells) = (self.levels(), self.node.criterion.zero());
        let at = levels.partition_point(|level| level.0 < bound);
        levels[..at].iter().for_each(|level| level.1.add_to(&mut cells));
        (cells, [levels[at - 1].0, levels[at].0])
    }
}
