//! Lockstep tree traversal. A walk is one row going down one tree, and a place is an index into the steps,
//! where siblings are adjacent. Walks advance in rounds, and finished ones are removed between rounds.

use std::ops::Range;
use std::sync::atomic::{Ordering, compiler_fence};

use crate::model::ensemble::Model;
use crate::model::rule::Split;
use crate::model::tree::Tree;
use crate::util::simd::prefetch;

/// The most walks in one run.
pub const MAX_WALKS: usize = 256;
/// The unroll factor of `advance`. Spare lanes repeat other walks.
const LANES: usize = 4;
/// The steps in each round after the first.
const STEPS_PER_ROUND: usize = 4;

/// A place for each walk of a run, tree by tree.
pub type Places = [u32; MAX_WALKS];

/// The id of the node at which a walk left the fast layout, with a flag in the top bit.
#[derive(Clone, Copy, Default)]
pub struct Exit(u32);

impl Exit {
    const UNFINISHED: u32 = 1 << 31;
    /// Leaves the whole tree to the plain walk.
    pub const ROOT: Self = Self(Self::UNFINISHED);

    #[inline]
    pub fn at(node: u32) -> Self {
        Self(node)
    }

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

/// Lays out `tree`, appending an exit for each place. `step` gets each split in preorder, its place and the
/// first of its children's two places. It returns the branch for each of those, or `None` if walks must exit.
#[inline]
pub fn lay_out(
    tree: &Tree,
    exits: &mut Vec<Exit>,
    mut step: impl FnMut(&Split, usize, u32) -> Option<[usize; 2]>,
) {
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

/// The training rows that reach a leaf at each depth, down to that of the deepest tree.
pub fn rows_by_depth(model: &Model) -> Vec<f64> {
    let max_depth = model.trees().iter().map(|tree| tree.depth()).max().unwrap_or(0);
    let mut arriving = vec![0.0; max_depth + 1];
    // A few trees stand for them all, since reading a large forest takes long.
    for tree in model.trees().iter().step_by(model.n_trees().div_ceil(8)) {
        let mut depths = vec![0];
        for (id, node) in tree.nodes().iter().enumerate() {
            let depth = depths.pop().expect("preorder");
            depths.extend(tree.children(id).iter().map(|_| depth + 1));
            arriving[depth] += if node.is_leaf() { node.stats.rows } else { 0.0 };
        }
    }
    arriving
}

/// The steps in the first round, and whether they are sure to finish every walk.
#[derive(Clone, Copy)]
pub struct FirstRound(usize, bool);

impl FirstRound {
    /// Runs to the depth by which a third of the rows have arrived. `arriving` is from `rows_by_depth`.
    pub fn new(arriving: &[f64]) -> Self {
        let max_depth = arriving.len() - 1;
        let mut left = arriving.iter().sum::<f64>() / 3.0;
        let depth = arriving.iter().position(|rows| {
            left -= rows;
            left <= 0.0
        });
        // Removing finished walks costs about as much as two more steps.
        let early = depth.filter(|depth| depth + 2 < max_depth);
        early.map_or(Self(max_depth, true), |depth| Self(depth, false))
    }
}

/// Divides the walks of some rows through some trees into runs, each of a range of trees and one of rows. A
/// few rows go through several trees at once. Each row meets the trees in order.
#[inline]
pub fn runs(n_trees: usize, n_rows: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let trees = ranges(0..n_trees, MAX_WALKS / n_rows.clamp(1, MAX_WALKS));
    trees.flat_map(move |trees| ranges(0..n_rows, MAX_WALKS).map(move |rows| (trees.clone(), rows)))
}

/// Divides `whole` into ranges of at most `len`.
#[inline]
pub fn ranges(whole: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    let end = whole.end;
    whole.step_by(len).map(move |start| start..end.min(start + len))
}

pub fn prefetch_all<T>(items: &[T]) {
    const CACHE_LINE: usize = 64;
    items.chunks(CACHE_LINE / size_of::<T>()).for_each(|line| prefetch(line.as_ptr()));
}

/// Walks each of `n_rows` rows from each of `roots`, and writes the final `places`. `next` takes one step
/// from a place, given the row. `meanwhile` gets each row during the first round, for prefetching. Unsafe callers
/// rely on this: `row_of` gets only rows below `n_rows`, and places come only from `roots` and `next`.
#[inline]
pub fn walk_in_lockstep<Row: Copy>(
    (roots, n_rows): (&[u32], usize),
    places: &mut Places,
    FirstRound(n_steps, is_enough): FirstRound,
    row_of: impl Fn(usize) -> Row,
    meanwhile: impl Fn(Row),
    next: impl Fn(u32, Row) -> u32 + Copy,
    is_inner: impl Fn(u32) -> bool,
) {
    let n_walks = roots.len() * n_rows;
    if n_walks == 0 {
        return;
    }
    let mut rows = [row_of(0); MAX_WALKS];
    places[(n_walks - 1) / LANES * LANES..][..LANES].fill(roots[0]);
    if n_rows == 1 {
        places[..n_walks].copy_from_slice(roots);
    } else {
        for (&root, first) in roots.iter().zip((0..).step_by(n_rows)) {
            places[first..][..n_rows].fill(root);
            rows[first..][..n_rows].iter_mut().enumerate().for_each(|(at, row)| *row = row_of(at));
        }
    }
    advance_all(&rows[..n_walks.next_multiple_of(LANES)], places, n_steps, meanwhile, next);
    if is_enough {
        return;
    }
    // A spare lane gets an entry past `n_going`, which is one of the walks or of the spare lanes above.
    let (mut going, mut n_going): ([u8; MAX_WALKS], _) = (std::array::from_fn(|walk| walk as u8), n_walks);
    while n_going > 0 {
        // Read from a copy, or the processor may have each load wait for the store before it.
        let (before, mut n_left) = (going, 0);
        for &walk in &before[..n_going] {
            going[n_left % MAX_WALKS] = walk;
            n_left += usize::from(is_inner(places[usize::from(walk)]));
        }
        n_going = n_left;
        advance_some(&going[..n_going.next_multiple_of(LANES)], &rows, places, next);
    }
}

/// Advances every walk by at least `n_steps`.
#[inline(never)]
fn advance_all<Row: Copy>(
    rows: &[Row],
    places: &mut Places,
    n_steps: usize,
    meanwhile: impl Fn(Row),
    next: impl Fn(u32, Row) -> u32 + Copy,
) {
    for _ in 0..n_steps.div_ceil(2) {
        for (places, &rows) in places.as_chunks_mut::<LANES>().0.iter_mut().zip(rows.as_chunks::<LANES>().0) {
            rows.into_iter().for_each(&meanwhile);
            advance(std::array::from_fn(|lane| (places[lane], rows[lane])), next, |lane, place| {
                places[lane] = place
            });
        }
    }
}

/// Advances `walks` by a round.
#[inline(never)]
fn advance_some<Row: Copy>(
    walks: &[u8],
    rows: &[Row; MAX_WALKS],
    places: &mut Places,
    next: impl Fn(u32, Row) -> u32 + Copy,
) {
    for _ in 0..STEPS_PER_ROUND / 2 {
        for walks in walks.as_chunks::<LANES>().0 {
            let walks = walks.map(usize::from);
            let starts = walks.map(|walk| (places[walk], rows[walk]));
            advance(starts, next, |lane, place| places[walks[lane]] = place);
        }
    }
}

/// Takes only two steps, so that the processor has other walks to work on while one waits for its node.
#[inline(always)]
fn advance<Row: Copy>(
    starts: [(u32, Row); LANES],
    next: impl Fn(u32, Row) -> u32,
    mut arrive: impl FnMut(usize, u32),
) {
    let halfway: [u32; LANES] = std::array::from_fn(|lane| next(starts[lane].0, starts[lane].1));
    for lane in 0..LANES {
        arrive(lane, next(halfway[lane], starts[lane].1));
        // Keeps the compiler from shuffling the lanes into a vector, which is slower.
        compiler_fence(Ordering::SeqCst);
    }
}
