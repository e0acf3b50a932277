//! One tree's Shapley values for a block of rows, in one depth-first traversal.
//!
//! An edge's factor at the point t is `cover + t × gap`, where its gap is `share - cover`. It replaces the factor
//! of the path's previous edge on the same column. On the way down, a split gets the product of the other columns'
//! factors. On the way up it gets its children's values, and credits its column with the gaps of its own edges in
//! place of the previous edge's gap, which an ancestor credits to all the leaves below it.
//!
//! A vector has `ROWS` rows at `POINTS` points. Each row's arithmetic is the same in any shape, and so is its result.

use super::plan::{Edge, Plan, SPREAD, Step};
use crate::error::Result;
use crate::util::lanes::{Lanes, only_if};
use crate::util::memory;
use crate::util::simd::{Vectorized, larger, widest};

pub const BLOCK_ROWS: usize = 16;
/// A smaller factor adds nothing that a float could show, and its reciprocal could overflow.
const MIN_FACTOR: f64 = 1e-300;

pub struct Block<'a, const ROWS: usize> {
    /// The used features.
    pub columns: &'a [[f64; ROWS]],
    /// The tree's outputs are added to a column's sums, which start `stride` apart.
    pub sums: &'a mut [[f64; ROWS]],
    pub stride: usize,
}

/// A split on the present path.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Frame<const ROWS: usize> {
    /// Of the edge to it.
    shares: Lanes<ROWS>,
    routes: [f64; ROWS],
    cover: f64,
    column: u32,
    previous: u32,
}

/// Aligned, so that no load straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Pair<const LANES: usize>(Lanes<LANES>, Lanes<LANES>);

/// An entry for each depth. That of depth 0 stands for a path without edges.
#[derive(Default)]
pub struct Stacks<const ROWS: usize, const POINTS: usize, const LANES: usize> {
    frames: Vec<Frame<ROWS>>,
    /// For each group of points: the other columns' factors times the point's weight, and the reciprocal of the
    /// previous edge's factor.
    products: Vec<Pair<LANES>>,
    /// For each output and group of points: the children's values summed by their edges' covers, and by their gaps.
    totals: Vec<Pair<LANES>>,
    points: Vec<Lanes<POINTS>>,
}

/// The size of the stacks for a block of rows.
pub fn block_bytes(plan: &Plan) -> usize {
    let of_pairs = size_of::<Pair<BLOCK_ROWS>>() * plan.points.len() * (1 + plan.n_outputs);
    (plan.depth + 1).saturating_mul(size_of::<Frame<BLOCK_ROWS>>() + of_pairs)
}

fn lengthen<T: Copy>(list: &mut Vec<T>, len: usize, item: T) -> Result<()> {
    memory::reserve(list, len.saturating_sub(list.len()))?;
    list.resize(len.max(list.len()), item);
    Ok(())
}

/// The shares of the rows that take `edge`, given those that its column has let through so far.
#[inline(always)]
fn shares_through<const ROWS: usize>(edge: &Edge, routes: &[f64; ROWS], so_far: Lanes<ROWS>) -> Lanes<ROWS> {
    let Edge { route, spread, .. } = *edge;
    so_far * Lanes::from_fn(|row| only_if(routes[row] == route, 1.0) + only_if(routes[row] == SPREAD, spread))
}

impl<const ROWS: usize> Frame<ROWS> {
    /// The cover and the gaps of the edge to it.
    #[inline(always)]
    fn terms<const LANES: usize>(&self) -> (Lanes<LANES>, Lanes<LANES>) {
        (Lanes::all(self.cover), (self.shares - Lanes::all(self.cover)).tiled())
    }
}

/// The numbers of outputs and of groups of points.
type Sizes = (usize, usize);

impl<const ROWS: usize, const POINTS: usize, const LANES: usize> Stacks<ROWS, POINTS, LANES> {
    pub fn prepare(&mut self, plan: &Plan) -> Result<()> {
        const { assert!(LANES == ROWS * POINTS) };
        let (n_groups, zeros) = (plan.points.len().div_ceil(POINTS), Pair(Lanes::all(0.0), Lanes::all(0.0)));
        let top = Frame { shares: Lanes::all(1.0), routes: [0.0; ROWS], cover: 1.0, column: 0, previous: 0 };
        lengthen(&mut self.frames, plan.depth + 1, top)?;
        lengthen(&mut self.products, (plan.depth + 1) * n_groups, zeros)?;
        lengthen(&mut self.totals, (plan.depth + 1) * n_groups * plan.n_outputs, zeros)?;
        self.points.clear();
        for (group, products) in plan.points.chunks(POINTS).zip(&mut self.products) {
            // A spare lane has no weight.
            let point = |at: usize| group.get(at).copied().unwrap_or((0.5, 0.0));
            self.points.push(Lanes::from_fn(|at| point(at).0));
            products.0 = Lanes::<POINTS>::from_fn(|at| point(at).1).stretched();
        }
        Ok(())
    }

    pub fn traverse(&mut self, plan: &Plan, block: Block<ROWS>) {
        widest(Traversal(self, plan, block))
    }

    #[inline(always)]
    fn enter(
        &mut self,
        step: &Step,
        (endings, values): (&[Edge], &[f64]),
        (n_outputs, n_groups): Sizes,
        block: &Block<ROWS>,
    ) {
        let (depth, frames, points) = (step.depth as usize, &mut *self.frames, &self.points[..n_groups]);
        let parent = &frames[depth - 1];
        let shares = shares_through(&step.edge, &parent.routes, frames[parent.previous as usize].shares);
        let Lanes(routes) = step.test.route(&block.columns[step.column as usize], block.columns);
        let frame =
            Frame { shares, routes, cover: step.edge.cover, column: step.column, previous: step.previous };
        let (cover, gaps) = frame.terms::<LANES>();
        frames[depth] = frame;

        let previous = &frames[step.previous as usize];
        let (above, own) = self.products[(depth - 1) * n_groups..][..2 * n_groups].split_at_mut(n_groups);
        if step.previous == 0 {
            for group in 0..n_groups {
                own[group].0 = above[group].0 * (cover + points[group].stretched() * gaps);
            }
        } else {
            let (old_cover, old_gaps) = previous.terms::<LANES>();
            for group in 0..n_groups {
                let t = points[group].stretched();
                let old = old_cover + t * old_gaps;
                let reciprocal = Lanes::from_fn(|lane| 1.0 / larger(old.0[lane], MIN_FACTOR));
                own[group] = Pair(above[group].0 * (cover + t * gaps) * reciprocal, reciprocal);
            }
        }

        let so_far = previous.shares;
        for output in 0..n_outputs {
            let (mut by_cover, mut by_gap) = (0.0, Lanes::all(0.0));
            for at in 0..endings.len() {
                let (edge, value) = (&endings[at], values[at * n_outputs + output]);
                by_cover += edge.cover * value;
                by_gap = by_gap
                    + (shares_through(edge, &routes, so_far) - Lanes::all(edge.cover)) * Lanes::all(value);
            }
            for totals in &mut self.totals[(depth * n_outputs + output) * n_groups..][..n_groups] {
                *totals = Pair(Lanes::all(by_cover), by_gap.tiled());
            }
        }
    }

    #[inline(always)]
    fn leave<const IS_REPEAT: bool>(
        &mut self,
        depth: usize,
        (n_outputs, n_groups): Sizes,
        block: &mut Block<ROWS>,
    ) {
        let (frame, points) = (&self.frames[depth], &self.points[..n_groups]);
        let ((cover, gaps), (_, old_gaps)) =
            (frame.terms::<LANES>(), self.frames[frame.previous as usize].terms());
        let (products, len) = (&self.products[depth * n_groups..][..n_groups], n_outputs * n_groups);
        let (above, own) = self.totals[(depth - 1) * len..][..2 * len].split_at_mut(len);
        for output in 0..n_outputs {
            let (above, own) =
                (&mut above[output * n_groups..][..n_groups], &own[output * n_groups..][..n_groups]);
            let mut credit = Lanes::<ROWS>::all(0.0);
            for group in 0..n_groups {
                let (Pair(by_cover, by_gap), Pair(others, reciprocal)) = (own[group], products[group]);
                let (mut value, mut change) = (by_cover + points[group].stretched() * by_gap, by_gap);
                if IS_REPEAT {
                    value = value * reciprocal;
                    change = change - old_gaps * value;
                }
                above[group] = Pair(above[group].0 + cover * value, above[group].1 + gaps * value);
                let terms = others * change;
                for point in 0..POINTS {
                    credit = credit + Lanes::from_fn(|row| terms.0[point * ROWS + row]);
                }
            }
            let sums = &mut block.sums[frame.column as usize * block.stride + output];
            *sums = (Lanes(*sums) + credit).0;
        }
    }

    #[inline(always)]
    fn run(&mut self, plan: &Plan, sizes: Sizes, mut block: Block<ROWS>) {
        let (mut endings, mut values) = (plan.endings.as_slice(), plan.values.as_slice());
        for (at, step) in plan.steps.iter().enumerate() {
            let n_endings = step.n_endings as usize;
            self.enter(step, (&endings[..n_endings], values), sizes, &block);
            (endings, values) = (&endings[n_endings..], &values[n_endings * sizes.0..]);
            let next_depth = plan.steps.get(at + 1).map_or(1, |next| next.depth as usize);
            for depth in (next_depth..step.depth as usize + 1).rev() {
                match self.frames[depth].previous {
                    0 => self.leave::<false>(depth, sizes, &mut block),
                    _ => self.leave::<true>(depth, sizes, &mut block),
                }
            }
        }
    }
}

struct Traversal<'a, const ROWS: usize, const POINTS: usize, const LANES: usize>(
    &'a mut Stacks<ROWS, POINTS, LANES>,
    &'a Plan,
    Block<'a, ROWS>,
);

impl<const ROWS: usize, const POINTS: usize, const LANES: usize> Vectorized
    for Traversal<'_, ROWS, POINTS, LANES>
{
    type Output = ();

    #[inline(always)]
    fn run(self) {
        let Self(stacks, plan, block) = self;
        // Constants remove the loops over outputs and groups.
        match (plan.n_outputs, stacks.points.len()) {
            (1, 1) if ROWS == 1 => stacks.run(plan, (1, 1), block),
            (1, 2) if ROWS == 1 => stacks.run(plan, (1, 2), block),
            (1, n_groups) => stacks.run(plan, (1, n_groups), block),
            sizes => stacks.run(plan, sizes, block),
        }
    }
}
