//! Many walks in step through trees that are laid out with each node's two children side by side.

use std::sync::atomic::{Ordering, compiler_fence};

use crate::model::rule::Split;
use crate::model::tree::Tree;

/// The most walks in one run.
pub const MAX_WALKS: usize = 256;
/// The walks in one turn of a loop. Spare lanes repeat other walks.
const LANES: usize = 4;
/// Steps between two sweeps for walks that have arrived.
const STEPS_PER_ROUND: usize = 4;

/// The node of its tree at which a walk left the steps.
#[derive(Clone, Copy, Default)]
pub struct Exit(u32);

impl Exit {
    const GOES_ON: u32 = 1 << 31;
    /// Leaves the whole tree to the plain walk.
    pub const ROOT: Self = Self(Self::GOES_ON);

    /// Whether the node is the row's last. Otherwise the plain walk takes over from it.
    #[inline]
    pub fn is_final(self) -> bool {
        self.0 & Self::GOES_ON == 0
    }

    #[inline]
    pub fn going_on(self) -> Self {
        Self(self.0 | Self::GOES_ON)
    }

    #[inline]
    pub fn node(self) -> usize {
        (self.0 & !Self::GOES_ON) as usize
    }
}

/// Adds an exit for each place of `tree`, the root first. `step` gets each split, its place and the first
/// of two places for its children. It gives the branch for each of those, or `None` if walks end there.
#[inline]
pub fn lay_out(
    tree: &Tree,
    exits: &mut Vec<Exit>,
    mut step: impl FnMut(&Split, usize, u32) -> Option<[usize; 2]>,
) {
    // In preorder, since reading a large tree in any other waits on memory at every node.
    let mut waiting = vec![exits.len()];
    exits.push(Exit(0));
    while let Some(own) = waiting.pop() {
        let (id, next) = (exits[own].node(), exits.len());
        let Some(split) = tree.split(id) else { continue };
        match step(split, own, next as u32) {
            Some(order) => {
                exits.extend(order.map(|branch| Exit(tree.children(id)[branch])));
                waiting.extend([next + order[1], next + order[0]]);
            }
            None => exits[own] = exits[own].going_on(),
        }
    }
}

/// The steps before the first sweep, and whether every walk has arrived by then.
#[derive(Clone, Copy)]
pub struct FirstRound(usize, bool);

impl FirstRound {
    pub const SHORT: Self = Self(STEPS_PER_ROUND, false);

    /// As deep as a third of the training rows had arrived.
    pub fn of(tree: &Tree) -> Self {
        let (mut depths, mut arriving) = (vec![0], vec![0.0; tree.depth() + 1]);
        for (id, node) in tree.nodes().iter().enumerate() {
            let depth = depths.pop().expect("preorder");
            depths.extend(tree.children(id).iter().map(|_| depth + 1));
            arriving[depth] += if node.is_leaf() { node.stats.rows } else { 0.0 };
        }
        let mut left = tree.nodes()[0].stats.rows / 3.0;
        let depth = arriving.iter().position(|rows| {
            left -= rows;
            left <= 0.0
        });
        // A sweep costs about as much as two more steps.
        let early = depth.filter(|depth| depth + 2 < tree.depth());
        early.map_or(Self(tree.depth(), true), |depth| Self(depth, false))
    }
}

/// The place at which each of the first `n_walks` arrives. `next` takes a walk one step from a place, given
/// its row, and `row_of` is asked only for walks below `n_walks`. Places come only from `places` and `next`.
/// `meanwhile` gets each row during the first round.
#[inline]
pub fn walk_in_step<Row: Copy>(
    mut places: [u32; MAX_WALKS],
    n_walks: usize,
    FirstRound(n_steps, is_enough): FirstRound,
    row_of: impl Fn(usize) -> Row,
    meanwhile: impl Fn(Row),
    next: impl Fn(u32, Row) -> u32 + Copy,
    goes_on: impl Fn(u32) -> bool,
) -> [u32; MAX_WALKS] {
    let Some(last_walk) = n_walks.checked_sub(1) else { return places };
    // The walks still going, each beside its row and its place.
    let mut walks: [u8; MAX_WALKS] = std::array::from_fn(|walk| walk as u8);
    let mut rows = [row_of(last_walk); MAX_WALKS];
    rows[..last_walk].iter_mut().enumerate().for_each(|(walk, row)| *row = row_of(walk));
    let mut n_going = n_walks;
    advance(&rows[..n_going.next_multiple_of(LANES)], &mut places, n_steps, meanwhile, next);
    let mut arrivals = places;
    while !is_enough && n_going > 0 {
        let mut n_left = 0;
        for at in 0..n_going {
            let (walk, place, to) = (walks[at], places[at], n_left % MAX_WALKS);
            arrivals[usize::from(walk)] = place;
            (walks[to], rows[to], places[to]) = (walk, rows[at], place);
            n_left += usize::from(goes_on(place));
        }
        n_going = n_left;
        advance(&rows[..n_going.next_multiple_of(LANES)], &mut places, STEPS_PER_ROUND, |_| (), next);
    }
    arrivals
}

/// Moves each walk on by at least `n_steps`. Two steps of every walk come before more of any, so that the
/// processor always has others to work on while one waits for its node.
#[inline(never)]
fn advance<Row: Copy>(
    rows: &[Row],
    places: &mut [u32; MAX_WALKS],
    n_steps: usize,
    meanwhile: impl Fn(Row),
    next: impl Fn(u32, Row) -> u32,
) {
    for _ in 0..n_steps.div_ceil(2) {
        for (places, &rows) in places.as_chunks_mut::<LANES>().0.iter_mut().zip(rows.as_chunks::<LANES>().0) {
            rows.into_iter().for_each(&meanwhile);
            let halfway: [u32; LANES] = std::array::from_fn(|lane| next(places[lane], rows[lane]));
            for lane in 0..LANES {
                places[lane] = next(halfway[lane], rows[lane]);
                // Keeps the compiler from shuffling the lanes into a vector, which is slower.
                compiler_fence(Ordering::SeqCst);
            }
        }
    }
}
