//! Partitioning training rows among the branches of a split.

use std::hint::select_unpredictable;

use smallvec::{SmallVec, smallvec};

use super::lists::{Branch, move_marked};
use crate::data::rows::Rows;
use crate::data::{Dataset, Feature, with_ranks};
use crate::impurity::Response;
use crate::model::rule::{Route, Rule, Split};
use crate::split::ByRank;
use crate::util::batched_loads::mapped;
use crate::util::numeric::Sum;

/// In place of a branch: the rule treats the row's value as missing, or the row is spread over every branch.
pub const UNROUTED: u32 = u32::MAX;
/// In place of a branch: the row's level has no branch, so the row stops at this node.
pub const STOPPED: u32 = u32::MAX - 1;

/// From this many rows, it is faster to find the threshold's rank and compare ranks than values.
const MIN_SEARCHING_ROWS: usize = 16;
/// Filling a table of this many ranks costs about as much as searching for one row's level.
const MAX_RANKS_PER_ROW: usize = 64;

fn code(route: Route) -> u32 {
    match route {
        Route::Branch(branch) => branch,
        Route::Stop => STOPPED,
        Route::Spread => UNROUTED,
    }
}

/// Each row's branch by the split's rule alone.
pub fn route_known(split: &Split, data: &Dataset, rows: &Rows) -> Vec<u32> {
    let feature = &data.features[split.feature as usize];
    if let (&Rule::Threshold { at, .. }, MIN_SEARCHING_ROWS..) = (&split.rule, rows.len()) {
        return route_by_rank(feature, feature.n_ranks_up_to(at), UNROUTED, rows);
    }
    let route = |rank| split.rule.route(feature.value_of_rank(rank)).map_or(UNROUTED, code);
    with_ranks!(&feature.ranks, rank_of => {
        if feature.n_ranks() >= rows.len() {
            return rows.ids.iter().map(|&id| route(rank_of(id))).collect();
        }
        let by_rank = &Vec::from_iter((0..feature.n_ranks() as u32).map(route))[..];
        mapped(&rows.ids, move |id| by_rank[rank_of(id) as usize])
    })
}

/// The same for a split just found among these rows, which is faster by their ranks than by their values.
/// Missing values get the branch `missing`, which may be `UNROUTED`. `None` if ranks would not be faster.
pub fn route_found(feature: &Feature, by_rank: ByRank, missing: u32, rows: &Rows) -> Option<Vec<u32>> {
    match by_rank {
        ByRank::Below(n_first) => Some(route_by_rank(feature, n_first, missing, rows)),
        ByRank::Sides(sides) if feature.n_ranks() <= MAX_RANKS_PER_ROW * rows.len() => {
            let mut branches: SmallVec<[u32; 64]> = smallvec![missing; feature.n_ranks()];
            let branches = branches.as_mut_slice();
            sides.iter().for_each(|&(rank, side)| branches[rank as usize] = side.into());
            let branches = &*branches;
            Some(
                with_ranks!(&feature.ranks, rank_of => mapped(&rows.ids, move |id| branches[rank_of(id) as usize])),
            )
        }
        ByRank::Sides(_) => None,
    }
}

/// For a threshold that has `n_first` ranks below it.
fn route_by_rank(feature: &Feature, n_first: u32, missing: u32, rows: &Rows) -> Vec<u32> {
    let (mut branches, missing_rank) =
        (with_ranks!(&feature.ranks, rank_of => mapped(&rows.ids, rank_of)), feature.missing_rank);
    // Kept separate from the loads of the ranks, so that this loop is vectorized.
    for rank in &mut branches {
        *rank = select_unpredictable(*rank == missing_rank, missing, u32::from(*rank >= n_first));
    }
    branches
}

/// Routes the rows that the rule could not. Those to be spread over every branch stay `UNROUTED`.
pub fn route_missing(split: &Split, data: &Dataset, rows: &Rows, branches: &mut [u32]) {
    for (branch, &id) in branches.iter_mut().zip(&rows.ids).filter(|(branch, _)| **branch == UNROUTED) {
        *branch = code(split.missing.route(data.row(id)));
    }
}

/// The rows of a split's branches. Spread rows are held once, and joined to one branch at a time.
pub struct BranchRows {
    /// Each branch's own rows, and its share of those that are spread.
    pub branches: Vec<(Rows, f64)>,
    pub spread: Rows,
}

/// Rows that are `STOPPED` are left out. If no row has a branch of its own, the shares are equal.
pub fn partition_rows(
    rows: &Rows,
    branches: &[u32],
    n_branches: usize,
    response: &impl Response,
) -> BranchRows {
    let mut parts = vec![(Rows::default(), Sum::default()); n_branches];
    let mut spread = Rows::default();
    for (row, &branch) in rows.iter().zip(branches) {
        if branch == UNROUTED {
            spread.push(row.0, row.1);
        } else if let Some((part, weight)) = parts.get_mut(branch as usize) {
            part.push(row.0, row.1);
            weight.add(response.weight_of(row));
        }
    }
    let known = Sum::of(parts.iter().map(|(_, weight)| weight.total()));
    let share = |weight: Sum| if known > 0.0 { weight.total() / known } else { 1.0 / n_branches as f64 };
    BranchRows { branches: parts.into_iter().map(|(part, weight)| (part, share(weight))).collect(), spread }
}

/// Each branch's rows, with its share of those that are spread.
pub fn divide_rows(
    mut rows: Rows,
    branches: &[u32],
    n_branches: usize,
    response: &impl Response,
) -> Vec<Rows> {
    if n_branches == 2 && rows.are_whole() && branches.iter().fold(0, |all, branch| all | branch) <= 1 {
        let second = move_marked(&mut rows.ids, Branch(branches, 1), branches.iter().sum::<u32>() as usize);
        return vec![rows, Rows::whole(second)];
    }
    let BranchRows { branches, spread } = partition_rows(&rows, branches, n_branches, response);
    branches
        .into_iter()
        .map(|(own, share)| if share > 0.0 { own.joined(&spread, share) } else { own })
        .collect()
}
