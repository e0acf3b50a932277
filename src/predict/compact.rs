//! Splits compiled for speed: many walks go in step, with no branch that depends on a value.

use std::ops::Mul;

use crate::model::Model;
use crate::rule::{Missing, Rule, Split};
use crate::tree::Tree;

/// The most walks in one run.
pub const MAX_WALKS: usize = 256;
/// The walks in one turn of a loop. Spare lanes repeat other walks.
const LANES: usize = 4;
/// Steps between two sweeps for walks that have arrived.
const STEPS_PER_ROUND: usize = 4;

pub trait Float: Copy + PartialOrd + Mul<Output = Self> + Into<f64> {
    /// The least value of this type that is not below `bound`. NaN stays NaN.
    fn at_least(bound: f64) -> Self;
}

impl Float for f64 {
    fn at_least(bound: f64) -> Self {
        bound
    }
}

impl Float for f32 {
    fn at_least(bound: f64) -> Self {
        let nearest = bound as f32;
        if f64::from(nearest) < bound { nearest.next_up() } else { nearest }
    }
}

/// A walk moves to `next`, or to the step after that if `value × sign >= bound`. NaN fails that test, so
/// the sign chooses the side of missing values. An exit has a NaN bound and is its own `next`.
#[derive(Clone, Copy)]
struct Step<F> {
    bound: F,
    sign: F,
    column: u32,
    next: u32,
}

/// A step at the place `own` within its tree, as a comparison that known values pass from `edge` up, or
/// else below it. No value reaches an edge of NaN.
pub struct Test {
    pub column: usize,
    pub edge: f64,
    pub passes_below: bool,
    pub own: usize,
    pub next: usize,
}

/// Where in `Compact::sides` a subset's table lies. It starts at code -1 and ends at `last_code`, and
/// both ends stand for missing.
#[derive(Clone, Copy)]
struct Lookup {
    start: u32,
    last_code: f32,
}

/// For a step that is no subset: it always finds the first side.
const NO_LOOKUP: Lookup = Lookup { start: 0, last_code: -1.0 };

/// The node of its tree at which a walk left the compact steps.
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
    pub fn node(self) -> usize {
        (self.0 & !Self::GOES_ON) as usize
    }
}

pub struct Compact<F> {
    /// The first step of each tree.
    roots: Vec<u32>,
    /// For each tree, the steps before the first sweep, and whether every walk has arrived by then.
    first_rounds: Vec<(usize, bool)>,
    /// One more than the largest column that a step reads.
    width: usize,
    steps: Vec<Step<F>>,
    /// For each step, its node.
    exits: Vec<Exit>,
    /// For each step, unless there are no subsets.
    lookups: Vec<Lookup>,
    sides: Vec<u8>,
    /// Columns in which some step cannot route a missing value. A row with one takes the plain walk.
    gapless_columns: Vec<usize>,
}

impl<F: Float> Compact<F> {
    /// `column_of` gives a feature's position in the rows that will be run.
    pub fn new(model: &Model, column_of: impl Fn(usize) -> usize) -> Self {
        let n_nodes = model.trees().iter().map(|tree| tree.nodes().len()).sum();
        let (steps, exits) = (Vec::with_capacity(n_nodes), Vec::with_capacity(n_nodes));
        let mut compact = Self {
            roots: Vec::new(),
            first_rounds: model.trees().iter().map(|tree| first_round(tree)).collect(),
            width: 1,
            steps,
            exits,
            lookups: Vec::new(),
            sides: vec![0],
            gapless_columns: Vec::new(),
        };
        for tree in model.trees() {
            compact.roots.push(compact.steps.len() as u32);
            compact.exits.push(Exit(0));
            // Breadth first, so that the steps that most rows take lie together.
            while let Some(id) = compact.exits.get(compact.steps.len()).map(|exit| exit.node()) {
                let split = tree.nodes()[id].split.as_ref();
                compact
                    .push(split.map(|split| (split, column_of(split.feature as usize))), tree.children(id));
            }
        }
        if !compact.lookups.is_empty() {
            compact.lookups.resize(compact.steps.len(), NO_LOOKUP);
        }
        compact.gapless_columns.sort_unstable();
        compact.gapless_columns.dedup();
        for (step, own) in compact.steps.iter().zip(0..) {
            let is_exit = step.next == own
                && step.bound.into().is_nan()
                && compact.lookups.get(own as usize).is_none_or(|it| it.start == 0);
            assert!(is_exit || step.next as usize + 1 < compact.steps.len(), "`advance` relies on this");
            compact.width = compact.width.max(step.column as usize + 1);
        }
        compact
    }

    /// Adds the step of the next node in line: a leaf, or a split with its column.
    fn push(&mut self, split: Option<(&Split, usize)>, children: &[u32]) {
        let own = self.steps.len();
        let exit = Step { bound: F::at_least(f64::NAN), sign: F::at_least(1.0), column: 0, next: own as u32 };
        let Some((split, column)) = split else { return self.steps.push(exit) };
        let mut step = Step { column: column as u32, next: self.exits.len() as u32, ..exit };
        let mut order = [0, 1];
        match (&split.rule, &split.missing) {
            (&Rule::Threshold { at, .. }, Missing::Branch(0)) if at < f64::INFINITY => {
                step.bound = F::at_least(at.next_up())
            }
            (Rule::Threshold { .. }, Missing::Branch(0)) => {}
            (&Rule::Threshold { at, .. }, missing) => {
                (step.bound, step.sign, order) = (F::at_least(-at), F::at_least(-1.0), [1, 0]);
                self.gapless_columns.extend((!matches!(missing, Missing::Branch(_))).then_some(column));
            }
            (Rule::Subset(levels), &Missing::Branch(missing)) if self.has_room_for(levels) => {
                let (start, last_code) = (self.sides.len(), levels.last().map_or(0, |level| level.0 + 1));
                self.sides.resize(start + last_code as usize + 2, missing as u8);
                levels.iter().for_each(|&(level, side)| self.sides[start + 1 + level as usize] = side.into());
                self.lookups.resize(own, NO_LOOKUP);
                self.lookups.push(Lookup { start: start as u32, last_code: last_code as f32 });
            }
            _ => {
                self.exits[own].0 |= Exit::GOES_ON;
                return self.steps.push(exit);
            }
        }
        self.exits.extend(order.map(|branch| Exit(children[branch])));
        self.steps.push(step);
    }

    /// A table has a byte for every code up to its last level, so a few high ones do not earn one.
    fn has_room_for(&self, levels: &[(u32, bool)]) -> bool {
        let last_level = levels.last().map_or(0, |level| level.0 as usize);
        last_level < (256 + 16 * levels.len()).min(1 << 20) && self.sides.len() < 1 << 30
    }

    /// Walks the rows of `block`, at most `MAX_WALKS` of `width` values each, through one tree.
    pub fn run_rows(&self, tree: usize, block: &[F], width: usize, exits: &mut [Exit]) {
        self.run(block, width, [self.roots[tree]; MAX_WALKS], self.first_rounds[tree], exits);
        for &column in &self.gapless_columns {
            let values = block[column..].iter().step_by(width);
            let gaps = exits.iter_mut().zip(values).filter(|&(_, &value)| value.into().is_nan());
            gaps.for_each(|(exit, _)| *exit = Exit::ROOT);
        }
    }

    /// Each tree's tests and the node at each of its places, if thresholds alone route every row.
    pub fn threshold_trees(&self) -> Option<impl Iterator<Item = (Vec<Test>, &[Exit])>> {
        let ends = self.roots[1..].iter().map(|&root| root as usize).chain([self.steps.len()]);
        let trees = self.roots.iter().map(|&root| root as usize).zip(ends).map(|(root, end)| {
            let tests = self.steps[root..end].iter().enumerate().map(|(own, step)| {
                let (bound, passes_below) = (step.bound.into(), step.sign.into() < 0.0);
                let edge = match passes_below {
                    true if bound == f64::NEG_INFINITY => f64::NAN,
                    true => (-bound).next_up(),
                    false => bound,
                };
                Test {
                    column: step.column as usize,
                    edge,
                    passes_below,
                    own,
                    next: step.next as usize - root,
                }
            });
            (tests.filter(|test| test.next != test.own).collect(), &self.exits[root..end])
        });
        (self.lookups.is_empty() && self.gapless_columns.is_empty()).then_some(trees)
    }

    /// Walks one row through at most `MAX_WALKS` trees, from `first_tree` on.
    pub fn run_trees(&self, first_tree: usize, row: &[F], exits: &mut [Exit]) {
        if self.gapless_columns.iter().any(|&column| row[column].into().is_nan()) {
            return exits.fill(Exit::ROOT);
        }
        let mut places = [0; MAX_WALKS];
        places[..exits.len()].copy_from_slice(&self.roots[first_tree..][..exits.len()]);
        self.run(row, 0, places, (STEPS_PER_ROUND, false), exits);
    }

    /// Walks one row through one tree. With nothing to overlap, guessing each branch beats waiting for it.
    #[inline]
    pub fn run_alone(&self, row: &[F]) -> Exit {
        let mut place = 0;
        loop {
            let step = &self.steps[place];
            let value = row[step.column as usize];
            if value * step.sign >= step.bound {
                place = step.next as usize + std::hint::black_box(1);
            } else if step.next as usize == place {
                return self.exits[place];
            } else if value.into().is_nan() && !self.gapless_columns.is_empty() {
                return Exit(self.exits[place].0 | Exit::GOES_ON);
            } else {
                place = (step.next
                    + self.lookups.get(place).map_or(0, |&lookup| self.side(lookup, value.into())))
                    as usize;
            }
        }
    }

    /// Walk `i` starts at the root `places[i]`, and reads the values from `i × stride` on.
    #[inline]
    fn run(
        &self,
        values: &[F],
        stride: usize,
        mut places: [u32; MAX_WALKS],
        first_round: (usize, bool),
        exits: &mut [Exit],
    ) {
        // The walks still going, each beside its place.
        let (mut n_going, (n_steps, is_enough)) = (exits.len(), first_round);
        let Some(last_walk) = exits.len().checked_sub(1) else { return };
        let mut walks: [u8; MAX_WALKS] = std::array::from_fn(|walk| (walk as u8).min(last_walk as u8));
        assert!(last_walk * stride + self.width <= values.len());
        let advance = |n_going: usize, walks: &[u8; MAX_WALKS], places: &mut [u32; MAX_WALKS], n_steps| {
            let (walks, places) = (&walks.as_chunks().0[..n_going.div_ceil(LANES)], places.as_chunks_mut().0);
            // SAFETY: Places start at roots and change only in `advance`, and no walk's number is above
            // the last, whose values were just checked.
            unsafe {
                match self.lookups.is_empty() {
                    true => self.advance::<false>(values, stride, walks, places, n_steps),
                    false => self.advance::<true>(values, stride, walks, places, n_steps),
                }
            }
        };
        advance(n_going, &walks, &mut places, n_steps);
        let mut arrivals = places;
        while !is_enough && n_going > 0 {
            let mut n_left = 0;
            for at in 0..n_going {
                let (walk, place) = (walks[at], places[at]);
                arrivals[usize::from(walk)] = place;
                (walks[n_left % MAX_WALKS], places[n_left % MAX_WALKS]) = (walk, place);
                n_left += usize::from(self.steps[place as usize].next != place);
            }
            n_going = n_left;
            advance(n_going, &walks, &mut places, STEPS_PER_ROUND);
        }
        exits.iter_mut().zip(arrivals).for_each(|(exit, place)| *exit = self.exits[place as usize]);
    }

    /// Moves each walk on by at least `n_steps`. Two steps of every walk come before more of any, so that the
    /// processor always has others to work on while one waits for its node.
    ///
    /// # Safety
    ///
    /// Each walk's place must be a step, and `values` must hold `self.width` values from its start on.
    #[inline(never)]
    unsafe fn advance<const HAS_SUBSETS: bool>(
        &self,
        values: &[F],
        stride: usize,
        walks: &[[u8; LANES]],
        places: &mut [[u32; LANES]],
        n_steps: usize,
    ) {
        let steps = self.steps.as_slice();
        let next = |place: u32, start: usize| {
            // SAFETY: `new` checked that a step leads only to steps, and reads below `self.width`.
            // A subset's bound is NaN, so at most one of the two tests adds 1.
            let (step, value) = unsafe {
                let step = steps.get_unchecked(place as usize);
                (step, *values.get_unchecked(start + step.column as usize))
            };
            let side = if HAS_SUBSETS { self.side(self.lookups[place as usize], value.into()) } else { 0 };
            step.next + side + u32::from(value * step.sign >= step.bound)
        };
        for _ in 0..n_steps.div_ceil(2) {
            for (places, walks) in places.iter_mut().zip(walks) {
                let starts = walks.map(|walk| usize::from(walk) * stride);
                for _ in 0..2 {
                    for lane in 0..LANES {
                        places[lane] = next(places[lane], starts[lane]);
                    }
                }
            }
        }
    }

    #[inline]
    fn side(&self, lookup: Lookup, value: f64) -> u32 {
        // Adding this leaves a small whole number, plus 1, in the low bits. It is quicker than a cast.
        const TO_INDEX: f64 = ((1u64 << 52) + 1) as f64;
        let known = if value > -1.0 { value } else { -1.0 };
        let code = if known < lookup.last_code.into() { known } else { lookup.last_code.into() };
        self.sides[(lookup.start + (code + TO_INDEX).to_bits() as u32) as usize].into()
    }
}

/// The depth by which a third of the training rows had arrived, and whether that is the tree's depth.
fn first_round(tree: &Tree) -> (usize, bool) {
    let (mut depths, mut arriving) = (vec![0; tree.nodes().len()], vec![0.0; tree.depth() + 1]);
    for (id, node) in tree.nodes().iter().enumerate() {
        let depth = depths[id];
        tree.children(id).iter().for_each(|&child| depths[child as usize] = depth + 1);
        arriving[depth] += if node.split.is_none() { node.stats.rows } else { 0.0 };
    }
    let mut left = tree.nodes()[0].stats.rows / 3.0;
    let depth = arriving.iter().position(|rows| {
        left -= rows;
        left <= 0.0
    });
    // A sweep costs about as much as two more steps.
    depth.filter(|depth| depth + 2 < tree.depth()).map_or((tree.depth(), true), |depth| (depth, false))
}
