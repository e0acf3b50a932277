//! Lockstep tree traversal. A walk is one row going down one tree, and a place is an index into the steps,
//! where siblings are adjacent. Walks advance in rounds, and finished ones are removed between rounds.

use std::sync::atomic::{Ordering, compiler_fence};

use crate::model::rule::Split;
use crate::model::tree::Tree;

/// The most walks in one run.
pub const MAX_WALKS: usize = 256;
/// The unroll factor of `advance`. Spare lanes repeat other walks.
const LANES: usize = 4;
/// The steps in each round after the first.
const STEPS_PER_ROUND: usize = 4;

/// The id of the node at which a walk left the fast layout, with a flag in the top bit.
#[derive(Clone, Copy, Default)]
pub struct Exit(u32);

impl Exit {
    const UNFINISHED: u32 = 1 << 31;
    /// Leaves the whole tree to the plain walk.
    pub const ROOT: Self = Self(Self::UNFINISHED);

    /// Whether the node is the row's last. Otherwise the plain walk takes over from it.
    #[inline]
    pub fn is_final(self) -> bool {
        self.0 & Self::UNFINISHED == 0
    }

    #[inline]
    pub fn unfinished(self) -> Self {
        Self(self.0 | Self::UNFINISHED)
    }

    #[inline]
    pub fn node(self) -> usize {
        (self.0 & !Self::UNFINISHED) as usize
    }
}

/// Lays out `tree`, root first, appending an exit for each place. `step` gets a split, its place and the
/// first of its children's two places. It returns the branch for each of those, or `None` if walks must exit.
#[inline]
pub fn lay_out(
    tree: &Tree,
    exits: &mut Vec<Exit>,
    mut step: impl FnMut(&Split, usize, u32) -> Option<[usize; 2]>,
) {
    // In preorder, since any other order misses the cache at every node of a large tree.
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
            None => exits[own] = exits[own].unfinished(),
        }
    }
}

/// The steps in the first round, and whether they are sure to finish every walk.
#[derive(Clone, Copy)]
pub struct FirstRound(usize, bool);

impl FirstRound {
    pub const SHORT: Self = Self(STEPS_PER_ROUND, false);

    /// Runs to the depth by which a third of the training rows had reached a leaf.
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
        // Removing finished walks costs about as much as two more steps.
        let early = depth.filter(|depth| depth + 2 < tree.depth());
        early.map_or(Self(tree.depth(), true), |depth| Self(depth, false))
    }
}

/// Returns the final place of each of the first `n_walks`. `next` takes one step from a place, given the row.
/// `meanwhile` gets each row during the first round, for prefetching. Unsafe callers rely on this: `row_of`
/// gets only walks below `n_walks`, and places come only from `places` and `next`.
#[inline]
pub fn walk_in_lockstep<Row: Copy>(
    mut places: [u32; MAX_WALKS],
    n_walks: usize,
    FirstRound(n_steps, is_enough): FirstRound,
    row_of: impl Fn(usize) -> Row,
    meanwhile: impl Fn(Row),
    next: impl Fn(u32, Row) -> u32 + Copy,
    is_inner: impl Fn(u32) -> bool,
) -> [u32; MAX_WALKS] {
    let Some(last_walk) = n_walks.checked_sub(1) else { return places };
    // The unfinished walks. `walks`, `rows` and `places` are compacted together.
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
            n_left += usize::from(is_inner(place));
        }
        n_going = n_left;
        advance(&rows[..n_going.next_multiple_of(LANES)], &mut places, STEPS_PER_ROUND, |_| (), next);
    }
    arrivals
}

/// Advances each walk by at least `n_steps`, two at a time, so that the processor has other walks to work on
/// while one waits for its node to load.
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
