//! Criteria: statistics of sets of rows, which add and subtract, and the score that they give a split.
//!
//! Statistics are integers: weights and labels are encoded in fixed point. Sums are then exact in any order,
//! so a histogram, a sorted scan and a parent minus one child all agree to the bit, on any number of threads.

mod classes;
mod gradients;
mod label_sum;
mod mean_difference;
mod medians;
mod multi_output;
mod sample;

use std::ops::{AddAssign, Sub, SubAssign};

use bytemuck::cast;
use smallvec::SmallVec;

pub use classes::Classes;
pub use gradients::{Gradient, Gradients, StepRule, second_moments};
pub use label_sum::LabelSum;
pub use mean_difference::{MeanDifference, MeanDifferences};
pub use medians::Medians;
pub use multi_output::MultiOutput;
pub use sample::{Bootstrap, FractionalRow, Sample, UnitRow, WeightedRow};

use crate::data::rows::Rows;
use crate::data::targets::{Summary, Targets};
use crate::model::tree::{Stats, Task, Units};
use crate::params::Impurity;

/// One number of a statistic.
pub trait Cell:
    Copy + Default + Send + Sync + AddAssign + SubAssign + Sub<Output = Self> + Into<i64>
{
    /// `value` must fit.
    fn narrow(value: i64) -> Self;

    /// Adds to two cells, or takes from them if `sign` is -1.
    #[inline(always)]
    fn count_pair(cells: &mut [Self; 2], pair: [i64; 2], sign: i64) {
        cells[0] += Self::narrow(sign * pair[0]);
        cells[1] += Self::narrow(sign * pair[1]);
    }
}

impl Cell for i32 {
    fn narrow(value: i64) -> Self {
        value as i32
    }

    /// One 64-bit addition. These cells are counts, so neither carries into the other.
    #[inline(always)]
    fn count_pair(cells: &mut [Self; 2], pair: [i64; 2], sign: i64) {
        *cells = cast(cast::<_, i64>(*cells) + sign * cast::<_, i64>(pair.map(Self::narrow)));
    }
}

impl Cell for i64 {
    fn narrow(value: i64) -> Self {
        value
    }
}

pub type CellOf<C> = <<C as Criterion>::Sample as Sample>::Cell;

/// The statistic of one set of rows.
pub type Cells<C> = SmallVec<[CellOf<C>; 4]>;

/// The same as a local variable, with room on the stack for many classes.
pub type Scratch<C> = SmallVec<[CellOf<C>; 32]>;

/// What each level of a feature predicts, with room on the stack for dozens of levels and several classes.
pub type Predictions = SmallVec<[f64; 512]>;

/// The form of a score that is a sum of squares over a weight, which the SIMD kernels compute themselves.
#[derive(Clone, Copy)]
pub enum Quadratic {
    /// `factor` × the first cell² / weight.
    LabelSum { factor: f64 },
    /// The squares of the first so many cells, added up, / weight.
    Classes(usize),
    /// The rule's score, which is at most the first cell² / weight.
    Newton(StepRule),
}

impl Quadratic {
    /// How many of a statistic's cells are squared.
    #[inline(always)]
    pub fn n_sums(self) -> usize {
        if let Self::Classes(n_classes) = self { n_classes } else { 1 }
    }

    #[inline(always)]
    pub fn factor(self) -> f64 {
        if let Self::LabelSum { factor } = self { factor } else { 1.0 }
    }
}

/// A row count and a weight, encoded. `WeightedRow` counts no rows, and gives the weight for both.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub rows: i64,
    pub weight: i64,
}

impl Size {
    pub fn covers(self, least: Size) -> bool {
        self.rows >= least.rows && self.weight >= least.weight
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self { rows: self.rows - part.rows, weight: self.weight - part.weight }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.weight += more.weight;
    }
}

/// A node's fixed-point scales: the encoded value of a unit of weight, and of a unit of weight × impurity.
#[derive(Clone, Copy, Debug)]
pub struct Scales {
    pub weight: f64,
    pub cost: f64,
}

impl Default for Scales {
    fn default() -> Self {
        Self { weight: 1.0, cost: 1.0 }
    }
}

/// What a tree is fitted to: `Targets`, or in boosting `Gradients`.
pub trait Response: Sized + Sync {
    fn task(&self) -> Task;
    fn units(&self) -> Units;
    /// `rows` must not be empty.
    fn summarize(&self, rows: &Rows) -> Summary;
    /// The weight of a row, given by its number and its fraction.
    fn weight_of(&self, row: (u32, f64)) -> f64;
    /// The labels, which some kernels read directly. `None` in boosting.
    fn targets(&self) -> Option<&Targets<'_>>;
    /// A copy with only these rows, renumbered from 0. `None` in boosting.
    fn of_rows(&self, ids: &[u32]) -> Option<Self>;
}

impl Response for Targets<'_> {
    fn task(&self) -> Task {
        self.task
    }

    fn units(&self) -> Units {
        self.units
    }

    #[inline]
    fn summarize(&self, rows: &Rows) -> Summary {
        self.summarize(rows)
    }

    #[inline]
    fn weight_of(&self, row: (u32, f64)) -> f64 {
        self.weight_of(row)
    }

    fn targets(&self) -> Option<&Targets<'_>> {
        Some(self)
    }

    fn of_rows(&self, ids: &[u32]) -> Option<Self> {
        Some(self.of_rows(ids))
    }
}

/// An impurity measure. Each node has its own copy, which holds the encoding of the node's samples.
pub trait Criterion: Clone + Send + Sync {
    type Response: Response;
    type Sample: Sample;
    type Sweep<'a>: Sweep<Self>
    where
        Self: 'a;

    /// Whether a statistic is so few cells that adding an empty one is cheaper than testing for it.
    const IS_NARROW: bool = false;
    /// Whether `Sweep::may_pass_within` rules anything out.
    const CAN_USE_BUCKETS: bool = false;

    /// Chooses a fixed-point encoding for these rows, and gives their samples in it.
    fn encode(&mut self, response: &Self::Response, rows: &Rows, summary: &Summary) -> Vec<Self::Sample>;
    /// Whether a descendant with this summary can keep the encoding, and so its samples and histograms.
    fn can_keep_encoding(&self, summary: &Summary, n_rows: usize) -> bool;
    fn scales(&self) -> Scales;

    /// The number of cells in one statistic.
    fn width(&self) -> usize;
    /// Adds `sample` once, or takes it away if `sign` is -1.
    fn count(&self, cells: &mut [CellOf<Self>], sample: Self::Sample, sign: i64);
    fn size(&self, cells: &[CellOf<Self>]) -> Size;
    /// A split's decrease in weight × impurity is the sum of its branches' scores minus the node's score.
    /// `cells` must count at least one row.
    fn score(&self, cells: &[CellOf<Self>]) -> f64;
    /// Appends what the rows would predict, up to a shift: one number for each numeric target or pair of
    /// classes, or else the share of each class.
    fn append_prediction(&self, cells: &[CellOf<Self>], prediction: &mut Predictions);
    /// A sweep over the rows of `total`, with those of `first` already in the first branch.
    fn sweep<'a>(&'a self, first: &'a mut [CellOf<Self>], total: &'a [CellOf<Self>]) -> Self::Sweep<'a>;

    /// `None` leaves the criterion to the scalar kernels.
    #[inline(always)]
    fn quadratic(&self) -> Option<Quadratic> {
        None
    }

    /// An upper bound on the decrease of any split of the node, encoded.
    #[inline]
    fn max_decrease(&self, stats: &Stats) -> f64 {
        stats.cost() * self.scales().cost
    }

    /// The rows' summary, if it follows from their statistic and samples without reading the labels again.
    fn summarize(
        &self,
        _response: &Self::Response,
        _total: &[CellOf<Self>],
        _samples: &[Self::Sample],
    ) -> Option<Summary> {
        None
    }

    /// The expected decrease of a split chosen in advance, if the labels are pure noise.
    fn dispersion(&self, _total: &[CellOf<Self>], _samples: &[Self::Sample]) -> f64 {
        0.0
    }

    fn zero(&self) -> Cells<Self> {
        SmallVec::from_elem(Default::default(), self.width())
    }

    /// The statistic of no rows.
    #[inline(always)]
    fn scratch(&self) -> Scratch<Self> {
        SmallVec::from_elem(Default::default(), self.width())
    }

    #[inline]
    fn total(&self, samples: impl IntoIterator<Item = Self::Sample>) -> Cells<Self> {
        if Self::IS_NARROW {
            // Cells on the stack can stay in registers.
            let mut cells = [Default::default(); 4];
            samples.into_iter().for_each(|sample| self.count(&mut cells, sample, 1));
            return SmallVec::from_buf_and_len(cells, self.width());
        }
        let mut total = self.zero();
        let cells = &mut total[..self.width()];
        samples.into_iter().for_each(|sample| self.count(cells, sample, 1));
        total
    }
}

/// Moves rows, in order, from the second branch of a split to the first.
pub trait Sweep<C: Criterion> {
    fn push(&mut self, sample: C::Sample);
    fn push_bin(&mut self, bin: &[CellOf<C>]);
    fn first_size(&self) -> Size;
    /// The decrease in weight × impurity. Neither branch may be empty.
    fn decrease(&mut self) -> f64;
    /// Sets the decrease that `may_pass` compares with.
    fn set_best_so_far(&mut self, best_so_far: f64);
    /// A quick test that is true whenever `decrease` is above the best so far, and may be true otherwise.
    fn may_pass(&self) -> bool;
    /// A quick upper bound on `decrease`, as a numerator and a denominator that depends only on weights.
    fn decrease_bound(&self) -> Option<(f64, f64)> {
        None
    }

    /// Pushes all of `samples` if no cut among or just after them can beat the best so far, or else none.
    fn skip(&mut self, _samples: impl Iterator<Item = C::Sample> + Clone) -> bool {
        false
    }

    /// True whenever a cut before, among or after some further rows, in any order, could beat the best so
    /// far. `halves` are the statistics of those whose encoded label is not positive, and of the others.
    fn may_pass_within(&self, _halves: [&[CellOf<C>]; 2]) -> bool {
        true
    }

    /// What each branch would predict, if that is one number: a label as stored, or the second class's share.
    fn predictions(&self) -> Option<[f64; 2]> {
        None
    }
}

#[inline]
pub fn add<T: Cell>(cells: &mut [T], more: &[T]) {
    cells.iter_mut().zip(more).for_each(|(cell, &more)| *cell += more);
}

#[inline]
pub fn subtract<T: Cell>(cells: &mut [T], part: &[T]) {
    cells.iter_mut().zip(part).for_each(|(cell, &part)| *cell -= part);
}

/// `x·log2(x)`, of which entropies are made, with small counts looked up.
#[derive(Clone, Copy, Default)]
pub struct EntropyTerms<'a>(pub &'a [f64]);

impl EntropyTerms<'_> {
    const MAX_TABLE_LEN: usize = 1 << 20;

    /// The table for weights that are whole numbers.
    pub fn table(impurity: Impurity, n_rows: usize) -> Vec<f64> {
        let len = if impurity == Impurity::Entropy { (n_rows + 1).min(Self::MAX_TABLE_LEN) } else { 0 };
        (0..len as i64).map(Self::compute).collect()
    }

    fn compute(x: i64) -> f64 {
        if x == 0 { 0.0 } else { x as f64 * (x as f64).log2() }
    }

    #[inline]
    fn of(self, x: i64) -> f64 {
        self.0.get(x as usize).copied().unwrap_or_else(|| Self::compute(x))
    }
}
