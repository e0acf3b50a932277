//! Partitioning a node's rows and indexes between two children, so that nothing is sorted or counted twice.
//!
//! The larger child stays in its parent's memory, and the smaller one moves out.

use super::lists::{Branch, MOVES, Moves, move_marked};
use super::{Grower, PendingNode, SearchState};
use crate::data::Feature;
use crate::data::rows::Rows;
use crate::error::Result;
use crate::histogram::{count_buckets, count_histograms, count_rows, group_len, histogram};
use crate::impurity::{Criterion, Response, subtract};
use crate::node_index::{Column, NodeIndex, NodeRows};
use crate::split::NodeContext;
use crate::split::strategy::{IndexKind, NodeStrategy};
use crate::util::parallel::Workers;

/// What a child needs of its parent's indexes.
#[derive(Clone, Copy)]
struct Needs<'a> {
    n_rows: usize,
    may_split: bool,
    indexes: bool,
    /// Whether it keeps its parent's fixed-point encoding, without which it cannot reuse histograms.
    keeps_encoding: bool,
    strategy: NodeStrategy<'a>,
}

impl Needs<'_> {
    fn buckets(&self) -> bool {
        self.indexes && self.keeps_encoding && self.strategy.may_have_buckets
    }

    #[inline]
    fn histogram<C: Criterion>(&self, criterion: &C, number: usize, features: &[Feature]) -> bool {
        self.indexes
            && self.keeps_encoding
            && self.strategy.index(criterion, number, &features[number]) == IndexKind::Histogram
    }
}

impl<C: Criterion> Grower<'_, C> {
    /// `branches` holds 0 or 1 for each row.
    pub(super) fn partition(
        &self,
        mut large: Box<SearchState<C>>,
        mut branches: Vec<u32>,
        contexts: [NodeContext; 2],
        workers: &Workers,
    ) -> Result<[PendingNode<C>; 2]> {
        let n_second = branches.iter().sum::<u32>() as usize;
        let small_branch = usize::from(2 * n_second < branches.len());
        let small = move_out(
            &mut large.node,
            Branch(&branches, small_branch as u32),
            n_second.min(branches.len() - n_second),
        );
        let [first, second] = contexts;
        let (small_context, large_context) =
            if small_branch == 0 { (first, second) } else { (second, first) };
        let mut children =
            [self.summarized(&small, small_context), self.summarized(&large.node, large_context)];
        let needs = [self.needs(&small, &children[0]), self.needs(&large.node, &children[1])];
        let columns = &mut large.columns;
        if needs.iter().all(|needs| !needs.indexes) {
            columns.iter_mut().for_each(|column| column.index = NodeIndex::Absent);
        }
        let small_columns = match columns.iter().all(Column::is_absent) {
            true if needs[0].may_split => columns.iter().map(|column| Column::new(column.feature)).collect(),
            true => Vec::new(),
            false => {
                if columns.iter().any(|column| matches!(column.index, NodeIndex::Sorted(_))) {
                    turn_into_moves(&mut branches, small_branch as u32);
                }
                let mut divided = Vec::from_iter(columns.iter().map(|column| Column::new(column.feature)));
                let len = group_len(columns.len(), workers.n_threads());
                workers.map(columns.chunks_mut(len).zip(divided.chunks_mut(len)), |(columns, divided)| {
                    self.count_small(columns, divided, &small, needs);
                    for (column, own) in columns.iter_mut().zip(divided) {
                        workers.check()?;
                        let counted = std::mem::replace(&mut own.index, NodeIndex::Absent);
                        own.index = self.divide(column, counted, &branches, &small, needs);
                    }
                    Ok(())
                })?;
                // Saves memory while the child waits: most sparse features are all zero in a small child.
                if divided.len() > needs[0].n_rows {
                    divided.retain(|column| !column.is_constant());
                    divided.shrink_to(divided.len().next_power_of_two());
                }
                divided
            }
        };
        self.settle(
            &mut children[0],
            || Box::new(SearchState { node: small, columns: small_columns }),
            needs[0],
        );
        self.settle(&mut children[1], || large, needs[1]);
        if small_branch == 1 {
            children.swap(0, 1);
        }
        Ok(children)
    }

    #[inline(always)]
    fn summarized(&self, node: &NodeRows<C>, context: NodeContext) -> PendingNode<C> {
        let summary = node.criterion.summarize(self.response, &node.total, &node.samples);
        PendingNode {
            summary: summary.unwrap_or_else(|| self.response.summarize(&node.rows)),
            context,
            state: None,
        }
    }

    #[inline(always)]
    fn needs(&self, node: &NodeRows<C>, pending: &PendingNode<C>) -> Needs<'_> {
        let (n_rows, may_split) = (node.rows.len(), self.may_split(&pending.summary, &pending.context));
        let indexes = may_split && !self.splitter.strategy.is_small_subtree(n_rows);
        Needs {
            n_rows,
            may_split,
            indexes,
            strategy: self.splitter.strategy.at_node(pending.context.depth, n_rows),
            keeps_encoding: may_split && node.criterion.can_keep_encoding(&pending.summary, n_rows),
        }
    }

    /// Counts, several features per pass, the smaller child's histograms and buckets that `divide` needs.
    #[inline]
    fn count_small(
        &self,
        columns: &[Column<C>],
        divided: &mut [Column<C>],
        small: &NodeRows<C>,
        needs: [Needs; 2],
    ) {
        fn whose_parent<'a, C: Criterion>(
            columns: &[Column<C>],
            divided: &'a mut [Column<C>],
            has: impl Fn(&NodeIndex<C>) -> bool,
        ) -> impl Iterator<Item = &'a mut Column<C>> {
            divided
                .iter_mut()
                .zip(columns)
                .filter_map(move |(own, parents)| has(&parents.index).then_some(own))
        }
        let features = &self.splitter.data.features;
        let group = whose_parent(columns, divided, |index| matches!(index, NodeIndex::Histogram(_)));
        count_histograms(
            group.filter(|it| needs[0].histogram(&small.criterion, it.feature, features)),
            features,
            small,
            needs[0].strategy.counting(&small.criterion),
        );
        if needs.iter().any(Needs::buckets) {
            count_buckets(
                whose_parent(columns, divided, |index| matches!(index, NodeIndex::Buckets(_))),
                features,
                small,
            );
        }
    }

    /// Leaves the larger child's index in `column`, and returns the smaller child's. `counted` is what
    /// `count_small` built for it, if anything.
    #[inline]
    fn divide(
        &self,
        column: &mut Column<C>,
        counted: NodeIndex<C>,
        moves: &[u32],
        small: &NodeRows<C>,
        needs: [Needs; 2],
    ) -> NodeIndex<C> {
        let feature = &self.splitter.data.features[column.feature];
        match &mut column.index {
            NodeIndex::Sorted(entries) => {
                let n_moved = match (needs[0].indexes, entries.len() == moves.len()) {
                    (false, _) => 0,
                    (true, true) => needs[0].n_rows,
                    (true, false) => entries.iter().filter(|entry| moves[entry.row()] & MOVES != 0).count(),
                };
                match move_marked(entries, Moves(moves), n_moved) {
                    moved if !moved.is_empty() => NodeIndex::Sorted(moved),
                    _ if needs[0].indexes => NodeIndex::Constant,
                    _ => NodeIndex::Absent,
                }
            }
            NodeIndex::Histogram(bins) => {
                let features = &self.splitter.data.features;
                let [for_small, for_large] =
                    needs.map(|it| it.histogram(&small.criterion, column.feature, features));
                let small_bins = match counted {
                    NodeIndex::Histogram(bins) => Some(bins),
                    _ => for_small.then(|| histogram(feature, small)),
                };
                match &small_bins {
                    _ if !for_large => column.index = NodeIndex::Absent,
                    Some(small_bins) => subtract(bins, small_bins),
                    None => count_rows::<C, -1, 1>(bins, feature, small),
                }
                small_bins.map_or(NodeIndex::Absent, NodeIndex::Histogram)
            }
            NodeIndex::Buckets(bins) => {
                match &counted {
                    NodeIndex::Buckets(small_bins) if needs[1].buckets() => subtract(bins, small_bins),
                    _ => column.index = NodeIndex::Absent,
                }
                if needs[0].buckets() { counted } else { NodeIndex::Absent }
            }
            NodeIndex::Absent | NodeIndex::Constant => counted,
        }
    }

    /// Gives a child its search state if it may split, and otherwise finishes it as a leaf.
    #[inline(always)]
    fn settle(&self, child: &mut PendingNode<C>, rows: impl FnOnce() -> Box<SearchState<C>>, needs: Needs) {
        if needs.may_split {
            let state = child.state.insert(rows());
            if !needs.keeps_encoding {
                state.node.encode(self.response, &child.summary);
            }
        } else if self.leaf_rows.is_some() {
            self.finish_leaf(rows().node);
        }
    }
}

/// Takes the `n_moved` rows of one branch out of `node`.
#[inline]
fn move_out<C: Criterion>(node: &mut NodeRows<C>, branch: Branch, n_moved: usize) -> NodeRows<C> {
    let ids = move_marked(&mut node.rows.ids, branch, n_moved);
    let fractions = match node.rows.are_whole() {
        true => Vec::new(),
        false => move_marked(&mut node.rows.fractions, branch, n_moved),
    };
    let samples = move_marked(&mut node.samples, branch, n_moved);
    let total = node.criterion.total(samples.iter().copied());
    subtract(&mut node.total, &total);
    NodeRows {
        criterion: node.criterion.clone(),
        rows: Rows { ids, fractions },
        samples,
        total,
        counted: None,
    }
}

/// Replaces each row's branch by its mark for `Moves`.
fn turn_into_moves(branches: &mut [u32], small_branch: u32) {
    let mut n_moved = 0;
    for (branch, at) in branches.iter_mut().zip(0..) {
        let moves = *branch == small_branch;
        *branch = std::hint::select_unpredictable(moves, MOVES | n_moved, at - n_moved);
        n_moved += u32::from(moves);
    }
}
