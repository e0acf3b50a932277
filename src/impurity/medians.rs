//! Absolute error about the weighted median.

use std::marker::PhantomData;
use std::ops::{Add, Sub};
use std::sync::Arc;

use super::sample::{round, scale_for};
use super::{Criterion, FractionalRow, Predictions, Sample, Scales, Size, Sweep};
use crate::data::rows::Rows;
use crate::data::targets::{Summary, Targets};
use crate::util::numeric::TIE_TOLERANCE;

/// Below this mean deviation, in fixed point, rounding the labels could reach the tie tolerance.
const LEAST_DEVIATION: f64 = (1u64 << 42) as f64;

/// The cells are the weight of each distinct label, and the row count. A sample's label is its cell's index.
#[derive(Clone)]
pub struct Medians<'t> {
    target: usize,
    /// The distinct labels in ascending order, as `(label - centre) × label_scale`.
    labels: Arc<[i64]>,
    centre: f64,
    label_scale: f64,
    weight_scale: f64,
    targets: PhantomData<&'t ()>,
}

/// Some rows' weight, and their sum of weight × label.
#[derive(Clone, Copy, Default)]
struct Mass {
    weight: i64,
    moment: i128,
}

impl Mass {
    fn at(label: i64, weight: i64) -> Self {
        Self { weight, moment: i128::from(label) * i128::from(weight) }
    }

    /// The weighted absolute error about `median`, given the part of these rows that lies below it.
    fn cost(self, below: Mass, median: i64) -> i128 {
        let excess = self - below - below;
        excess.moment - Mass::at(median, excess.weight).moment
    }
}

impl Add for Mass {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { weight: self.weight + other.weight, moment: self.moment + other.moment }
    }
}

impl Sub for Mass {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { weight: self.weight - other.weight, moment: self.moment - other.moment }
    }
}

/// The cumulative weights at the lower and the upper median. The two medians differ only where the weight
/// divides exactly in half between two labels.
fn halves(weight: i64) -> [i64; 2] {
    let slack = (weight as f64 * TIE_TOLERANCE / 2.0) as i64;
    [(weight + 1) / 2 - slack, weight / 2 + 1 + slack]
}

impl Medians<'_> {
    pub fn new(target: usize) -> Self {
        Self {
            target,
            labels: Arc::default(),
            centre: 0.0,
            label_scale: 1.0,
            weight_scale: 1.0,
            targets: PhantomData,
        }
    }

    fn masses(&self, cells: &[i64]) -> impl Iterator<Item = Mass> {
        self.labels.iter().zip(cells).map(|(&label, &weight)| Mass::at(label, weight))
    }

    /// The first label at which the weight reaches `wanted`, and the mass below it.
    fn reach(&self, cells: &[i64], wanted: i64) -> (i64, Mass) {
        let mut below = Mass::default();
        for (mass, &label) in self.masses(cells).zip(self.labels.iter()) {
            if below.weight + mass.weight >= wanted {
                return (label, below);
            }
            below = below + mass;
        }
        (0, below)
    }

    fn cost(&self, cells: &[i64]) -> i128 {
        let total = self.masses(cells).fold(Mass::default(), Add::add);
        let (median, below) = self.reach(cells, (total.weight + 1) / 2);
        total.cost(below, median)
    }

    /// The midpoint of two labels, less the centre.
    fn between(&self, [low, high]: [i64; 2]) -> f64 {
        (low as f64).midpoint(high as f64) / self.label_scale
    }
}

impl<'t> Criterion for Medians<'t> {
    type Response = Targets<'t>;
    type Sample = FractionalRow;
    type Sweep<'a>
        = MedianSweep<'a>
    where
        Self: 'a;

    fn encode(&mut self, targets: &Targets, rows: &Rows, summary: &Summary) -> Vec<FractionalRow> {
        (self.centre, self.weight_scale) =
            (summary.locations[self.target].centre, FractionalRow::weight_scale(summary));
        let mut order =
            Vec::from_iter(rows.ids.iter().map(|&id| targets.label(id, self.target) - self.centre).zip(0..));
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        self.label_scale = scale_for(order[0].0.abs().max(order[order.len() - 1].0));
        let (mut labels, mut cells) = (Vec::new(), vec![0; rows.len()]);
        for equals in order.chunk_by(|a, b| a.0 == b.0) {
            equals.iter().for_each(|&(_, at): &(f64, usize)| cells[at] = labels.len() as i64);
            labels.push(round(equals[0].0 * self.label_scale));
        }
        self.labels = labels.into();
        let weight_of = |row| FractionalRow::fixed_weight(targets.weight_of(row), self.weight_scale);
        rows.iter().zip(cells).map(|(row, cell)| FractionalRow::new(cell, weight_of(row), row.1)).collect()
    }

    fn can_keep_encoding(&self, summary: &Summary, n_rows: usize) -> bool {
        // Work is proportional to the number of cells, so re-encode once most belong to absent labels.
        self.labels.len() <= 2 * n_rows
            && (self.labels.len() == 1
                || summary.locations[self.target].deviation * self.label_scale >= LEAST_DEVIATION)
            && FractionalRow::keeps_precision(self.weight_scale, summary)
    }

    fn scales(&self) -> Scales {
        Scales { weight: self.weight_scale, cost: (self.weight_scale * self.label_scale).min(f64::MAX) }
    }

    fn width(&self) -> usize {
        self.labels.len() + 1
    }

    #[inline]
    fn count(&self, cells: &mut [i64], sample: FractionalRow, sign: i64) {
        cells[sample.label() as usize] += sign * sample.weight();
        cells[self.labels.len()] += sign * sample.rows();
    }

    fn size(&self, cells: &[i64]) -> Size {
        Size { rows: cells[self.labels.len()], weight: cells[..self.labels.len()].iter().sum() }
    }

    fn score(&self, cells: &[i64]) -> f64 {
        -(self.cost(cells) as f64)
    }

    fn append_prediction(&self, cells: &[i64], prediction: &mut Predictions) {
        prediction.push(self.between(halves(self.size(cells).weight).map(|half| self.reach(cells, half).0)));
    }

    fn sweep<'a>(&'a self, first: &'a mut [i64], total: &'a [i64]) -> MedianSweep<'a> {
        let mut sums =
            Vec::from_iter(self.masses(first).zip(self.masses(total)).map(|(part, all)| [part, all]));
        let add = |a: [Mass; 2], b: [Mass; 2]| [a[0] + b[0], a[1] + b[1]];
        let wholes = sums.iter().copied().fold(Default::default(), add);
        for at in 0..sums.len() {
            let own = sums[at];
            if let Some(parent) = sums.get_mut(at | (at + 1)) {
                *parent = add(*parent, own);
            }
        }
        let (size, total_cost) = (self.size(first), self.cost(total));
        MedianSweep {
            criterion: self,
            sums,
            wholes,
            size,
            total_cost,
            ceiling: f64::INFINITY,
            best_so_far: 0.0,
        }
    }
}

pub struct MedianSweep<'a> {
    criterion: &'a Medians<'a>,
    /// A Fenwick tree by label, of the first branch and of all the rows, so a median takes log n steps.
    sums: Vec<[Mass; 2]>,
    wholes: [Mass; 2],
    size: Size,
    total_cost: i128,
    /// An upper bound: the last decrease computed, plus the most that the rows pushed since could have added.
    ceiling: f64,
    best_so_far: f64,
}

/// The mass of one branch, from those of the first branch and of all the rows.
#[inline]
fn of_branch<const BRANCH: usize>([first, all]: [Mass; 2]) -> Mass {
    if BRANCH == 0 { first } else { all - first }
}

impl MedianSweep<'_> {
    fn push_weight(&mut self, mut cell: usize, weight: i64) {
        let labels = &self.criterion.labels;
        let mass = Mass::at(labels[cell], weight);
        let farthest = (labels[cell] - labels[0]).max(labels[labels.len() - 1] - labels[cell]);
        self.ceiling += weight as f64 * farthest as f64 * (1.0 + TIE_TOLERANCE);
        self.wholes[0] = self.wholes[0] + mass;
        while let Some([first, _]) = self.sums.get_mut(cell) {
            *first = *first + mass;
            cell |= cell + 1;
        }
    }

    /// As `Medians::reach`, within one branch.
    fn reach<const BRANCH: usize>(&self, wanted: i64) -> (i64, Mass) {
        let (mut n_below, mut below) = (0, Mass::default());
        for step in (0..=self.sums.len().ilog2()).rev().map(|bit| 1 << bit) {
            if let Some(&sums) = self.sums.get(n_below + step - 1) {
                let more = below + of_branch::<BRANCH>(sums);
                (n_below, below) = std::hint::select_unpredictable(
                    more.weight < wanted,
                    (n_below + step, more),
                    (n_below, below),
                );
            }
        }
        (self.criterion.labels[n_below.min(self.sums.len() - 1)], below)
    }

    fn cost<const BRANCH: usize>(&self) -> i128 {
        let whole = of_branch::<BRANCH>(self.wholes);
        let (median, below) = self.reach::<BRANCH>((whole.weight + 1) / 2);
        whole.cost(below, median)
    }

    fn median<const BRANCH: usize>(&self) -> f64 {
        let labels = halves(of_branch::<BRANCH>(self.wholes).weight).map(|half| self.reach::<BRANCH>(half).0);
        self.criterion.centre + self.criterion.between(labels)
    }
}

impl Sweep<Medians<'_>> for MedianSweep<'_> {
    fn push(&mut self, sample: FractionalRow) {
        self.push_weight(sample.label() as usize, sample.weight());
        self.size += sample.size();
    }

    fn push_bin(&mut self, bin: &[i64]) {
        let present = bin[..self.sums.len()].iter().enumerate().filter(|&(_, &weight)| weight > 0);
        present.for_each(|(cell, &weight)| self.push_weight(cell, weight));
        self.size += self.criterion.size(bin);
    }

    fn first_size(&self) -> Size {
        self.size
    }

    fn decrease(&mut self) -> f64 {
        self.ceiling = (self.total_cost - self.cost::<0>() - self.cost::<1>()) as f64;
        self.ceiling
    }

    fn set_best_so_far(&mut self, best_so_far: f64) {
        self.best_so_far = best_so_far;
    }

    fn may_pass(&self) -> bool {
        self.ceiling >= self.best_so_far
    }

    fn predictions(&self) -> Option<[f64; 2]> {
        Some([self.median::<0>(), self.median::<1>()])
    }
}
