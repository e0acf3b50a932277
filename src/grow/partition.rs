//! Handing a node's rows and views to its two children, so that nothing is sorted or counted twice.
//!
//! The larger child stays in its parent's memory, and the smaller one moves out.

use std::mem::MaybeUninit;

use super::{Bud, Grower, Open};
use crate::error::Result;
use crate::impurity::{Criterion, subtract};
use crate::parallel::Workers;
use crate::rows::Rows;
use crate::sort::Entry;
use crate::split::Place;
use crate::view::{Column, NodeRows, View, count_rows, histogram};

/// Marks a row that goes to the smaller child. The bits below it are the row's position in its child.
const MOVES: u32 = 1 << 31;

/// What a child needs of its parent's views.
#[derive(Clone, Copy)]
struct Needs {
    n_rows: usize,
    sorted: bool,
    /// Only a child that keeps its parent's encoding can use histograms.
    histograms: bool,
}

impl<C: Criterion> Grower<'_, C> {
    /// `branches` holds 0 or 1 for each row.
    pub(super) fn partition(
        &self,
        parent: Open<C>,
        mut branches: Vec<u32>,
        places: [Place; 2],
        workers: &Workers,
    ) -> Result<[Bud<C>; 2]> {
        let Open { node: mut large, mut columns } = parent;
        let n_second = branches.iter().sum::<u32>() as usize;
        let small_branch = usize::from(2 * n_second < branches.len());
        let small =
            move_out(&mut large, &branches, small_branch as u32, n_second.min(branches.len() - n_second));

        let mut buds = [(&small, small_branch), (&large, 1 - small_branch)].map(|(node, branch)| {
            let targets = self.splitter.targets;
            let summary = node
                .criterion
                .summarize(targets, &node.total)
                .unwrap_or_else(|| targets.summarize(&node.rows));
            Bud { summary, place: places[branch], open: None }
        });
        let needs = [(&small, &buds[0]), (&large, &buds[1])].map(|(node, bud)| {
            let (n_rows, sorted) = (node.rows.len(), self.may_split(&bud.summary, bud.place));
            Needs { n_rows, sorted, histograms: sorted && node.criterion.suits(&bud.summary, n_rows) }
        });
        if needs[0].sorted || needs[1].sorted {
            if columns.iter().any(|column| matches!(column.view, View::Sorted(_))) {
                turn_into_moves(&mut branches, small_branch as u32);
            }
            let small_columns = workers.map(&mut columns, |column| {
                Ok(Column { feature: column.feature, view: self.divide(column, &branches, &small, needs) })
            })?;
            self.open(&mut buds[0], small, small_columns, needs[0]);
            self.open(&mut buds[1], large, columns, needs[1]);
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
        let feature = &self.splitter.data.features[column.feature];
        match &mut column.view {
            View::Sorted(entries) => {
                let fate = |_, entry: Entry| {
                    let to = moves[entry.row()];
                    (Entry::new(entry.key(), to & !MOVES), to & MOVES != 0)
                };
                let n_moved = match (needs[0].sorted, entries.len() == moves.len()) {
                    (false, _) => 0,
                    (true, true) => needs[0].n_rows,
                    (true, false) => entries.iter().filter(|&&entry| fate(0, entry).1).count(),
                };
                View::Sorted(divide_list(entries, n_moved, fate))
            }
            View::Histogram(bins) => {
                let [for_small, for_large] = needs.map(|needs| {
                    needs.histograms
                        && self.splitter.histograms.applies(&small.criterion, feature, needs.n_rows)
                });
                let small_bins = for_small.then(|| histogram(feature, small));
                match &small_bins {
                    _ if !for_large => column.view = View::Absent,
                    Some(small_bins) => subtract(bins, small_bins),
                    None => count_rows::<C, -1>(bins, feature, small),
                }
                small_bins.map_or(View::Absent, View::Histogram)
            }
            View::Absent | View::Constant => View::Absent,
        }
    }

    #[inline]
    fn open(&self, bud: &mut Bud<C>, mut node: NodeRows<C>, columns: Vec<Column<C>>, needs: Needs) {
        if needs.sorted {
            if !needs.histograms {
                node = NodeRows::new(node.criterion, self.splitter.targets, node.rows, &bud.summary);
            }
            bud.open = Some(Open { node, columns });
        }
    }
}

/// Takes the `n_moved` rows of one branch out of `node`.
#[inline]
fn move_out<C: Criterion>(
    node: &mut NodeRows<C>,
    branches: &[u32],
    branch: u32,
    n_moved: usize,
) -> NodeRows<C> {
    let branches = &branches[..node.rows.len()];
    let ids = divide_list(&mut node.rows.ids, n_moved, |at, id| (id, branches[at] == branch));
    let fractions = match node.rows.are_whole() {
        true => Vec::new(),
        false => {
            divide_list(&mut node.rows.fractions, n_moved, |at, fraction| (fraction, branches[at] == branch))
        }
    };
    let samples = divide_list(&mut node.samples, n_moved, |at, sample| (sample, branches[at] == branch));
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

/// Rewrites each item by `fate`, and takes out those that it flags, keeping the order of both parts.
/// `n_moved` is their number, or 0 to discard them.
#[inline]
fn divide_list<T: Copy>(items: &mut Vec<T>, n_moved: usize, fate: impl Fn(usize, T) -> (T, bool)) -> Vec<T> {
    // Each item is written to both parts and counted in one, because a branch would be mispredicted.
    let mut moved = Vec::with_capacity(if n_moved == 0 { 0 } else { n_moved + 1 });
    let mut discarded = [MaybeUninit::uninit()];
    let slots = if n_moved == 0 { &mut discarded } else { &mut moved.spare_capacity_mut()[..=n_moved] };
    let (list, mut n_kept) = (items.as_mut_slice(), 0);
    for at in 0..list.len() {
        let (item, moves) = fate(at, list[at]);
        slots[(at - n_kept).min(n_moved)].write(item);
        // SAFETY: `n_kept` rises by at most 1 an item, so it is never past `at`.
        unsafe { *list.get_unchecked_mut(n_kept) = item };
        n_kept += usize::from(!moves);
    }
    // SAFETY: Each flagged item was the last one written to its slot, and slots fill from the first on.
    unsafe { moved.set_len(n_moved.min(list.len() - n_kept)) };
    items.truncate(n_kept);
    // Giving back small amounts costs more than it frees.
    if items.capacity() - n_kept > (n_kept / 4).max(1 << 14) {
        items.shrink_to_fit();
    }
    moved
}
