//! Which of a shard's rows reach each node, and their histograms.

use std::ops::Range;

use crate::data::{Dataset, Feature, with_ranks};
use crate::grow::Routing;
use crate::histogram::{BLOCK_ROWS, count_histograms, histogram};
use crate::impurity::Criterion;
use crate::node_index::{Column, NodeIndex, NodeRows};
use crate::split::strategy::Tuning;

/// Rows in one list, where each node's are a range. It is divided in place, since Dask has its workers
/// return freed memory to the system at once, and fresh pages are slow.
#[derive(Default)]
pub struct NodeRanges {
    ids: Vec<u32>,
    /// Empty for a node that has been split.
    ranges: Vec<Range<usize>>,
    n_followed: usize,
    scratch: Vec<u32>,
}

impl NodeRanges {
    /// Starts a tree on these rows.
    pub fn reset(&mut self, ids: impl IntoIterator<Item = u32>) {
        self.ids.clear();
        self.ids.extend(ids);
        self.ranges.clear();
        self.ranges.push(0..self.ids.len());
        self.n_followed = 0;
    }

    /// Whether it has been reset, and has followed no more than these splits of the same tree.
    pub fn can_follow(&self, routings: &[Routing]) -> bool {
        !self.ranges.is_empty() && self.n_followed <= routings.len()
    }

    pub fn of(&self, node: usize) -> &[u32] {
        &self.ids[self.ranges[node].clone()]
    }

    /// Carries out those of the splits that it has not yet. Each node's rows stay in ascending order.
    pub fn follow(&mut self, routings: &[Routing], data: &Dataset) {
        for routing in &routings[self.n_followed..] {
            let (range, branches) =
                (std::mem::take(&mut self.ranges[routing.node]), Vec::from_iter(routing.branches()));
            let (ids, mut start) = (&mut self.ids[range.clone()], range.start);
            let ends = with_ranks!(&data.features[routing.feature].ranks, rank_of => {
                let branch_of = |id: u32| branches[rank_of(id) as usize] as usize;
                if routing.n_branches == 2 {
                    vec![divide_in_two(ids, branch_of, &mut self.scratch), ids.len()]
                } else {
                    ids.sort_by_key(|&id| branch_of(id));
                    (0..routing.n_branches).map(|branch| ids.partition_point(|&id| branch_of(id) <= branch)).collect()
                }
            });
            self.ranges
                .extend(ends.into_iter().map(|end| std::mem::replace(&mut start, range.start + end)..start));
        }
        self.n_followed = routings.len();
    }
}

/// A stable partition without branches. It gives the number of rows in the first branch.
#[inline(never)]
fn divide_in_two(ids: &mut [u32], branch_of: impl Fn(u32) -> usize, scratch: &mut Vec<u32>) -> usize {
    if scratch.len() < ids.len() {
        scratch.resize(ids.len(), 0);
    }
    let (second, mut n_second) = (&mut scratch[..ids.len()], 0);
    for at in 0..ids.len() {
        let id = ids[at];
        (ids[at - n_second], second[n_second]) = (id, id);
        n_second += branch_of(id);
    }
    let n_first = ids.len() - n_second;
    ids[n_first..].copy_from_slice(&second[..n_second]);
    n_first
}

/// Each feature's part of the cells of `Counted`.
pub fn histograms_in<'a>(mut cells: &'a mut [i64], data: &Dataset, width: usize) -> Vec<&'a mut [i64]> {
    let own =
        |feature: &Feature| cells.split_off_mut(..feature.n_ranks() * width).expect("there is room for each");
    data.features.iter().map(own).collect()
}

/// Adds these rows to the histograms of `features`. `encode` fills in the samples of the rows that `block` has.
pub fn count<C: Criterion>(
    (data, features): (&Dataset, &[usize]),
    ids: &[u32],
    histograms: &mut [&mut [i64]],
    block: &mut NodeRows<C>,
    mut encode: impl FnMut(&mut NodeRows<C>),
) {
    // In blocks, whose samples stay in the cache for every feature.
    for ids in ids.chunks(BLOCK_ROWS) {
        ids.clone_into(&mut block.rows.ids);
        encode(block);
        let mut columns = Vec::from_iter(features.iter().copied().map(Column::new));
        count_histograms(columns.iter_mut(), &data.features, block, Tuning::FASTEST.counting::<C>(ids.len()));
        for Column { feature, index } in columns {
            let bins = if let NodeIndex::Histogram(bins) = index {
                bins
            } else {
                histogram(&data.features[feature], block)
            };
            histograms[feature].iter_mut().zip(bins).for_each(|(cell, more)| *cell += more.into());
        }
    }
}
