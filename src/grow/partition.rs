//! Handing a node's rows and views to its two children, so that nothing is sorted or counted twice.
//!
//! The larger child stays in its parent's memory, and the smaller one moves out.

use super::lists::{Branch, MOVES, Moves, move_marked};
use super::{Bud, Grower, Open};
use crate::data::rows::Rows;
use crate::error::Result;
use crate::histogram::{count_buckets, count_rows, count_together, group_len, histogram};
use crate::impurity::{Criterion, subtract};
use crate::node_index::{Column, HistogramRule, NodeRows, View};
use crate::split::Place;
use crate::util::parallel::Workers;

/// What a child needs of its parent's views.
#[derive(Clone, Copy)]
struct Needs {
    n_rows: usize,
    is_open: bool,
    views: bool,
    /// Histograms are of no use otherwise.
    keeps_encoding: bool,
    rule: HistogramRule,
}

impl Needs {
    fn buckets(&self) -> bool {
        self.views && self.keeps_encoding && self.n_rows >= self.rule.min_bucketed_rows
    }
}

impl<C: Criterion> Grower<'_, C> {
    /// `branches` holds 0 or 1 for each row.
    pub(super) fn partition(
        &self,
        mut large: Box<Open<C>>,
        mut branches: Vec<u32>,
        places: [Place; 2],
        workers: &Workers,
    ) -> Result<[Bud<C>; 2]> {
        let n_second = branches.iter().sum::<u32>() as usize;
        let small_branch = usize::from(2 * n_second < branches.len());
        let small = move_out(
            &mut large.node,
            Branch(&branches, small_branch as u32),
            n_second.min(branches.len() - n_second),
        );
        let [first, second] = places;
        let (small_place, large_place) = if small_branch == 0 { (first, second) } else { (second, first) };
        let mut buds = [self.closed_bud(&small, small_place), self.closed_bud(&large.node, large_place)];
        let needs = [self.needs(&small, &buds[0]), self.needs(&large.node, &buds[1])];
        let columns = &mut large.columns;
        if needs.iter().all(|needs| !needs.views) {
            columns.iter_mut().for_each(|column| column.view = View::Absent);
        }
        let small_columns = match columns.iter().all(|column| matches!(column.view, View::Absent)) {
            true if needs[0].is_open => columns.iter().map(|column| Column::new(column.feature)).collect(),
            true => Vec::new(),
            false => {
                if columns.iter().any(|column| matches!(column.view, View::Sorted(_))) {
                    turn_into_moves(&mut branches, small_branch as u32);
                }
                let mut divided = Vec::from_iter(columns.iter().map(|column| Column::new(column.feature)));
                let len = group_len(columns.len(), workers.n_threads());
                workers.map(columns.chunks_mut(len).zip(divided.chunks_mut(len)), |(columns, divided)| {
                    self.count_small(columns, divided, &small, needs);
                    for (column, own) in columns.iter_mut().zip(divided) {
                        workers.check()?;
                        let counted = std::mem::replace(&mut own.view, View::Absent);
                        own.view = self.divide(column, counted, &branches, &small, needs);
                    }
                    Ok(())
                })?;
                // Most sparse features have nothing in a small child, which may wait long for its turn.
                if divided.len() > needs[0].n_rows {
                    divided.retain(|column| !column.is_constant());
                    divided.shrink_to(divided.len().next_power_of_two());
                }
                divided
            }
        };
        if needs[0].is_open {
            self.open(&mut buds[0], Box::new(Open { node: small, columns: small_columns }), needs[0]);
        }
        if needs[1].is_open {
            self.open(&mut buds[1], large, needs[1]);
        }
        if small_branch == 1 {
            buds.swap(0, 1);
        }
        Ok(buds)
    }

    #[inline(always)]
    fn closed_bud(&self, node: &NodeRows<C>, place: Place) -> Bud<C> {
        let targets = self.splitter.targets;
        let summary = node.criterion.summarize(targets, &node.total, &node.samples);
        Bud { summary: summary.unwrap_or_else(|| targets.summarize(&node.rows)), place, open: None }
    }

    #[inline(always)]
    fn needs(&self, node: &NodeRows<C>, bud: &Bud<C>) -> Needs {
        let (n_rows, is_open) = (node.rows.len(), self.may_split(&bud.summary, &bud.place));
        let views = is_open && !self.is_twig(n_rows);
        Needs {
            n_rows,
            is_open,
            views,
            rule: self.splitter.histograms_at(&bud.place, n_rows),
            keeps_encoding: is_open && node.criterion.suits(&bud.summary, n_rows),
        }
    }

    /// Counts, several features at a time, the histograms and buckets that `divide` will want of the smaller child.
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
            has: impl Fn(&View<C>) -> bool,
        ) -> impl Iterator<Item = &'a mut Column<C>> {
            divided
                .iter_mut()
                .zip(columns)
                .filter_map(move |(own, parents)| has(&parents.view).then_some(own))
        }
        let features = &self.splitter.data.features;
        if needs[0].views && needs[0].keeps_encoding {
            let group =
                whose_parent(columns, divided, |view| matches!(view, View::Histogram(_) | View::Absent));
            count_together(group, features, small, needs[0].rule);
        }
        if needs.iter().any(Needs::buckets) {
            count_buckets(
                whose_parent(columns, divided, |view| matches!(view, View::Buckets(_))),
                features,
                small,
            );
        }
    }

    /// Leaves the larger child's view in `column`, and returns the smaller child's, which may be `counted`.
    #[inline]
    fn divide(
        &self,
        column: &mut Column<C>,
        counted: View<C>,
        moves: &[u32],
        small: &NodeRows<C>,
        needs: [Needs; 2],
    ) -> View<C> {
        let feature = &self.splitter.data.features[column.feature];
        match &mut column.view {
            View::Sorted(entries) => {
                let n_moved = match (needs[0].views, entries.len() == moves.len()) {
                    (false, _) => 0,
                    (true, true) => needs[0].n_rows,
                    (true, false) => entries.iter().filter(|entry| moves[entry.row()] & MOVES != 0).count(),
                };
                match move_marked(entries, Moves(moves), n_moved) {
                    moved if !moved.is_empty() => View::Sorted(moved),
                    _ if needs[0].views => View::Constant,
                    _ => View::Absent,
                }
            }
            View::Histogram(bins) => {
                let [for_small, for_large] = needs.map(|needs| {
                    needs.views
                        && needs.keeps_encoding
                        && needs.rule.applies(&small.criterion, feature, needs.n_rows)
                });
                let small_bins = match counted {
                    View::Histogram(bins) => Some(bins),
                    _ => for_small.then(|| histogram(feature, small)),
                };
                match &small_bins {
                    _ if !for_large => column.view = View::Absent,
                    Some(small_bins) => subtract(bins, small_bins),
                    None => count_rows::<C, -1, 1>(bins, feature, small),
                }
                small_bins.map_or(View::Absent, View::Histogram)
            }
            View::Buckets(bins) => {
                match &counted {
                    View::Buckets(small_bins) if needs[1].buckets() => subtract(bins, small_bins),
                    _ => column.view = View::Absent,
                }
                if needs[0].buckets() { counted } else { View::Absent }
            }
            View::Absent | View::Constant => counted,
        }
    }

    #[inline]
    fn open(&self, bud: &mut Bud<C>, mut open: Box<Open<C>>, needs: Needs) {
        if !needs.keeps_encoding {
            open.node.encode(self.splitter.targets, &bud.summary);
        }
        bud.open = Some(open);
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
    NodeRows { criterion: node.criterion.clone(), rows: Rows { ids, fractions }, samples, total }
}

fn turn_into_moves(branches: &mut [u32], small_branch: u32) {
    let mut n_moved = 0;
    for (branch, at) in branches.iter_mut().zip(0..) {
        let moves = *branch == small_branch;
        *branch = std::hint::select_unpredictable(moves, MOVES | n_moved, at - n_moved);
        n_moved += u32::from(moves);
    }
}
