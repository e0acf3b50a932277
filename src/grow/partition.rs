//! Handing a node's rows and views to its two children, so that nothing is sorted or counted twice.
//!
//! The larger child stays in its parent's memory, and the smaller one moves out.

use super::{Bud, Grower, Open, Place};
use crate::error::Result;
use crate::impurity::{Criterion, subtract};
use crate::parallel::Workers;
use crate::rows::Rows;
use crate::sort::Entry;
use crate::targets::Summary;
use crate::view::{Column, NodeRows, View, count_rows, histogram};

/// Marks a row that goes to the smaller child. The bits below it are the row's position in its child.
const MOVES: u32 = 1 << 31;

/// What a child needs of its parent's views.
#[derive(Clone, Copy)]
struct Needs {
    sorted: bool,
    /// Only a child that keeps its parent's encoding can use histograms.
    histograms: bool,
}

impl<C: Criterion> Grower<'_, C> {
    /// `branches` holds 0 or 1 for each row.
    pub(super) fn partition(
        &self,
        parent: Open<C>,
        branches: Vec<u32>,
        place: Place,
        workers: &Workers,
    ) -> Result<[Bud<C>; 2]> {
        let Open { node: mut large, mut columns } = parent;
        let n_second = branches.iter().sum::<u32>() as usize;
        let small_branch = usize::from(2 * n_second < branches.len());
        let n_small = n_second.min(branches.len() - n_second);
        let moves = into_moves(branches, small_branch as u32);
        let fractions = match large.rows.are_whole() {
            true => Vec::new(),
            false => move_out(&mut large.rows.fractions, &moves, n_small),
        };
        let rows = Rows { ids: move_out(&mut large.rows.ids, &moves, n_small), fractions };

        let bud =
            |rows, branch| Bud { summary: self.summarize(rows), place: place.child(branch), open: None };
        let mut buds = [bud(&rows, small_branch), bud(&large.rows, 1 - small_branch)];
        let needs = buds.each_ref().map(|bud| {
            let sorted = self.may_split(&bud.summary, bud.place);
            Needs { sorted, histograms: sorted && large.encoding.suits::<C::Sample>(&bud.summary) }
        });
        if needs[0].sorted || needs[1].sorted {
            let samples = move_out(&mut large.samples, &moves, n_small);
            let total = self.splitter.criterion.total(samples.iter().copied());
            subtract(&mut large.total, &total);
            let small = NodeRows { rows, samples, total, encoding: large.encoding };
            let small_columns = workers.map(&mut columns, |column| {
                Ok(Column { feature: column.feature, view: self.divide(column, &moves, &small, needs) })
            })?;
            buds[0].open = self.opened(small, small_columns, &buds[0].summary, needs[0]);
            buds[1].open = self.opened(large, columns, &buds[1].summary, needs[1]);
        }
        if small_branch == 1 {
            buds.swap(0, 1);
        }
        Ok(buds)
    }

    /// Leaves the larger child's view in `column`, and returns the smaller child's.
    #[inline]
    fn divide(
        &self,
        column: &mut Column<C>,
        moves: &[u32],
        small: &NodeRows<C>,
        needs: [Needs; 2],
    ) -> View<C> {
        let (criterion, feature) = (self.splitter.criterion, &self.splitter.data.features[column.feature]);
        let wants_bins = |child: usize, n_rows| {
            needs[child].histograms && self.splitter.histograms.applies(criterion, feature, n_rows)
        };
        let n_small = small.rows.len();
        match &mut column.view {
            View::Sorted(entries) => {
                let moved = |_, entry: Entry| {
                    let to = moves[entry.row()];
                    (Entry::new(entry.key(), to & !MOVES), to & MOVES != 0)
                };
                View::Sorted(divide_list(entries, if needs[0].sorted { n_small } else { 0 }, moved))
            }
            View::Histogram(bins) => {
                let small_bins = wants_bins(0, n_small).then(|| histogram(criterion, feature, small));
                match &small_bins {
                    _ if !wants_bins(1, moves.len() - n_small) => column.view = View::Absent,
                    Some(small_bins) => subtract(bins, small_bins),
                    None => count_rows::<C, -1>(criterion, bins, feature, &small.rows.ids, &small.samples),
                }
                small_bins.map_or(View::Absent, View::Histogram)
            }
            View::Absent | View::Constant => View::Absent,
        }
    }

    fn opened(
        &self,
        node: NodeRows<C>,
        columns: Vec<Column<C>>,
        summary: &Summary,
        needs: Needs,
    ) -> Option<Open<C>> {
        let (criterion, targets) = (self.splitter.criterion, self.splitter.targets);
        needs.sorted.then(|| match needs.histograms {
            true => Open { node, columns },
            false => Open { node: NodeRows::new(criterion, targets, node.rows, summary), columns },
        })
    }
}

fn into_moves(mut branches: Vec<u32>, small_branch: u32) -> Vec<u32> {
    let mut n_moved = 0;
    for (branch, at) in branches.iter_mut().zip(0..) {
        let moves = *branch == small_branch;
        *branch = std::hint::select_unpredictable(moves, MOVES | n_moved, at - n_moved);
        n_moved += u32::from(moves);
    }
    branches
}

fn move_out<T: Copy + Default>(items: &mut Vec<T>, moves: &[u32], n_moved: usize) -> Vec<T> {
    divide_list(items, n_moved, |at, item| (item, moves[at] & MOVES != 0))
}

/// Rewrites each item by `fate`, and takes out those that it flags, keeping the order of both parts.
/// `n_moved` is their number, or 0 to discard them.
#[inline]
fn divide_list<T: Copy + Default>(
    items: &mut Vec<T>,
    n_moved: usize,
    fate: impl Fn(usize, T) -> (T, bool),
) -> Vec<T> {
    // Each item is written to both parts and counted in one, because a branch would be mispredicted.
    let list = items.as_mut_slice();
    let mut n_kept = 0;
    let mut moved = Vec::new();
    if n_moved == 0 {
        for at in 0..list.len() {
            let (item, moves) = fate(at, list[at]);
            list[n_kept] = item;
            n_kept += usize::from(!moves);
        }
    } else {
        moved = vec![T::default(); n_moved + 1];
        for at in 0..list.len() {
            let (item, moves) = fate(at, list[at]);
            list[n_kept] = item;
            moved[at - n_kept] = item;
            n_kept += usize::from(!moves);
        }
        moved.pop();
    }
    items.truncate(n_kept);
    // Giving back small amounts costs more than it frees.
    if items.capacity() - n_kept > (n_kept / 4).max(1 << 14) {
        items.shrink_to_fit();
    }
    moved
}
