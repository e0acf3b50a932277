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
    shares: [f64; ROWS],
    routes: [f64; ROWS],
    cover: f64,
    column: u32,
    previous: u32,
}

/// Aligned, so that no load straddles two cache lines.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Pair<const LANES: usize>([f64; LANES], [f64; LANES]);

/// An entry for each depth. That of depth 0 stands for a path without edges.
#[derive(Default)]
pub struct Stacks<const ROWS: usize, const POINTS: usize, const LANES: usize> {
    frames: Vec<Frame<ROWS>>,
    /// For each group of points: the other columns' factors times the point's weight, and the reciprocal of the
    /// previous edge's factor.
    products: Vec<Pair<LANES>>,
    /// For each output and group of points: the children's values summed by their edges' covers, and by their gaps.
    totals: Vec<Pair<LANES>>,
    points: Vec<[f64; POINTS]>,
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
fn shares_through<const ROWS: usize>(edge: &Edge, routes: &[f64; ROWS], so_far: &[f64; ROWS]) -> [f64; ROWS] {
    let mut shares = [0.0; ROWS];
    for row in 0..ROWS {
        let spread = if routes[row] == SPREAD { edge.spread } else { 0.0 };
        shares[row] = so_far[row] * if routes[row] == edge.route { 1.0 } else { spread };
    }
    shares
}

#[inline(always)]
fn gaps<const ROWS: usize>(mut shares: [f64; ROWS], cover: f64) -> [f64; ROWS] {
    shares.iter_mut().for_each(|share| *share -= cover);
    shares
}

impl<const ROWS: usize, const POINTS: usize, const LANES: usize> Stacks<ROWS, POINTS, LANES> {
    pub fn prepare(&mut self, plan: &Plan) -> Result<()> {
        const { assert!(LANES == ROWS * POINTS) };
        let (n_groups, zeros) = (plan.points.len().div_ceil(POINTS), Pair([0.0; LANES], [0.0; LANES]));
        let top = Frame { shares: [1.0; ROWS], routes: [0.0; ROWS], cover: 1.0, column: 0, previous: 0 };
        lengthen(&mut self.frames, plan.depth + 1, top)?;
        lengthen(&mut self.products, (plan.depth + 1) * n_groups, zeros)?;
        lengthen(&mut self.totals, (plan.depth + 1) * n_groups * plan.n_outputs, zeros)?;
        self.points.clear();
        for (group, products) in plan.points.chunks(POINTS).zip(&mut self.products) {
            // A spare lane has no weight.
            let point = |at: usize| group.get(at).copied().unwrap_or((0.5, 0.0));
            self.points.push(std::array::from_fn(|at| point(at).0));
            products.0 = std::array::from_fn(|lane| point(lane / ROWS).1);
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
        n_outputs: usize,
        block: &Block<ROWS>,
    ) {
        let (depth, n_groups) = (step.depth as usize, self.points.len());
        let parent = &self.frames[depth - 1];
        let shares =
            shares_through(&step.edge, &parent.routes, &self.frames[parent.previous as usize].shares);
        let mut routes = [0.0; ROWS];
        step.test.route(&block.columns[step.column as usize], block.columns, &mut routes);
        let (cover, own_gaps) = (step.edge.cover, gaps(shares, step.edge.cover));
        self.frames[depth] = Frame { shares, routes, cover, column: step.column, previous: step.previous };

        let previous = &self.frames[step.previous as usize];
        let (above, own) = self.products[(depth - 1) * n_groups..][..2 * n_groups].split_at_mut(n_groups);
        let groups = own.iter_mut().zip(&*above).zip(&self.points);
        if step.previous == 0 {
            for ((own, &Pair(above, _)), t) in groups {
                for lane in 0..LANES {
                    own.0[lane] = above[lane] * (cover + t[lane / ROWS] * own_gaps[lane % ROWS]);
                }
            }
        } else {
            let (old_cover, old_gaps) = (previous.cover, gaps(previous.shares, previous.cover));
            for ((own, &Pair(above, _)), &t) in groups {
                for lane in 0..LANES {
                    own.1[lane] =
                        1.0 / larger(old_cover + t[lane / ROWS] * old_gaps[lane % ROWS], MIN_FACTOR);
                    own.0[lane] =
                        above[lane] * (cover + t[lane / ROWS] * own_gaps[lane % ROWS]) * own.1[lane];
                }
            }
        }

        for output in 0..n_outputs {
            let (mut by_cover, mut by_gap) = (0.0, [0.0; ROWS]);
            for (at, edge) in endings.iter().enumerate() {
                let (value, shares) =
                    (values[at * n_outputs + output], shares_through(edge, &routes, &previous.shares));
                by_cover += edge.cover * value;
                for row in 0..ROWS {
                    by_gap[row] += (shares[row] - edge.cover) * value;
                }
            }
            for totals in &mut self.totals[(depth * n_outputs + output) * n_groups..][..n_groups] {
                for lane in 0..LANES {
                    (totals.0[lane], totals.1[lane]) = (by_cover, by_gap[lane % ROWS]);
                }
            }
        }
    }

    #[inline(always)]
    fn leave<const IS_REPEAT: bool>(&mut self, depth: usize, n_outputs: usize, block: &mut Block<ROWS>) {
        let (frame, n_groups) = (&self.frames[depth], self.points.len());
        let previous = &self.frames[frame.previous as usize];
        let (cover, own_gaps) = (frame.cover, gaps(frame.shares, frame.cover));
        let old_gaps = gaps(previous.shares, previous.cover);
        let (products, len) = (&self.products[depth * n_groups..][..n_groups], n_outputs * n_groups);
        let (above, own) = self.totals[(depth - 1) * len..][..2 * len].split_at_mut(len);
        for output in 0..n_outputs {
            let sums = &mut block.sums[frame.column as usize * block.stride + output];
            let (above, own) =
                (&mut above[output * n_groups..][..n_groups], &own[output * n_groups..][..n_groups]);
            let mut credit = [0.0; ROWS];
            for group in 0..n_groups {
                let (Pair(by_cover, by_gap), Pair(others, reciprocal)) = (&own[group], &products[group]);
                let (t, mut totals, mut terms) = (self.points[group], above[group], [0.0; LANES]);
                for lane in 0..LANES {
                    let (mut value, mut change) =
                        (by_cover[lane] + t[lane / ROWS] * by_gap[lane], by_gap[lane]);
                    if IS_REPEAT {
                        value *= reciprocal[lane];
                        change -= old_gaps[lane % ROWS] * value;
                    }
                    terms[lane] = others[lane] * change;
                    totals.0[lane] += cover * value;
                    totals.1[lane] += own_gaps[lane % ROWS] * value;
                }
                above[group] = totals;
                for lane in 0..LANES {
                    credit[lane % ROWS] += terms[lane];
                }
            }
            for row in 0..ROWS {
                sums[row] += credit[row];
            }
        }
    }

    #[inline(always)]
    fn run(&mut self, plan: &Plan, n_outputs: usize, mut block: Block<ROWS>) {
        let (mut endings, mut values) = (plan.endings.as_slice(), plan.values.as_slice());
        for (at, step) in plan.steps.iter().enumerate() {
            let n_endings = step.n_endings as usize;
            self.enter(step, (&endings[..n_endings], values), n_outputs, &block);
            (endings, values) = (&endings[n_endings..], &values[n_endings * n_outputs..]);
            let next_depth = plan.steps.get(at + 1).map_or(1, |next| next.depth as usize);
            for depth in (next_depth..step.depth as usize + 1).rev() {
                match self.frames[depth].previous {
                    0 => self.leave::<false>(depth, n_outputs, &mut block),
                    _ => self.leave::<true>(depth, n_outputs, &mut block),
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
        match plan.n_outputs {
            // As a constant, it removes the loops over outputs.
            1 => stacks.run(plan, 1, block),
            n_outputs => stacks.run(plan, n_outputs, block),
        }
    }
}
