//! Criteria that need one sum of labels: squared error, Poisson, and Gini or entropy between two classes.

use std::f64::consts::LN_2;
use std::marker::PhantomData;

use super::sample::{LEAST_TOTAL, round, scale_for};
use super::{
    Cell, Criterion, EntropyTerms, MeanDifferences, Predictions, Quadratic, Sample, Scales, Size, Sweep,
};
use crate::data::rows::Rows;
use crate::data::targets::{Location, Summary, Targets, Values, poisson_deviance};
use crate::params::Impurity;

/// Labels are re-encoded once a node's mean is this many deviations from `centre`. The rounding error of a
/// score grows with the square of that distance.
const MAX_DRIFT: f64 = 8.0;

/// The cells are the sum, the weight and, if the sample counts them apart, the rows.
#[derive(Clone)]
pub struct LabelSum<'t, S> {
    target: usize,
    impurity: Impurity,
    terms: EntropyTerms<'t>,
    weight_scale: f64,
    /// A label is held as `weight × (label - origin) × label_scale`.
    label_scale: f64,
    /// The mean of the node where labels were encoded. The origin is this for squared error, and otherwise 0.
    centre: f64,
    sample: PhantomData<S>,
}

impl<'t, S: Sample> LabelSum<'t, S> {
    pub fn new(targets: &Targets, target: usize, terms: EntropyTerms<'t>) -> Self {
        let impurity = targets.impurity;
        Self {
            target,
            impurity,
            terms,
            weight_scale: 1.0,
            label_scale: 1.0,
            centre: 0.0,
            sample: PhantomData,
        }
    }

    fn origin(&self) -> f64 {
        if self.impurity == Impurity::SquaredError { self.centre } else { 0.0 }
    }

    /// How far a node's labels typically are from the origin, if they were encoded there.
    #[inline]
    fn typical_size(&self, location: &Location) -> f64 {
        if self.impurity == Impurity::Poisson { location.centre } else { location.deviation }
    }

    /// The mean label less the origin.
    fn mean(&self, sum: i64, weight: i64) -> f64 {
        sum as f64 / weight as f64 * (self.weight_scale / self.label_scale)
    }

    #[inline(always)]
    fn differences(&self, total: &[S::Cell]) -> MeanDifferences {
        let total: [i64; 2] = [total[0].into(), total[1].into()];
        let [sum, weight] = total.map(|cell| cell as f64);
        // Cuts are skipped by this bound. For entropy and Poisson it is the split's chi-squared.
        let per_decrease = match self.impurity {
            Impurity::Entropy => LN_2 * sum * (total[1] - total[0]) as f64 / weight,
            Impurity::Poisson => sum,
            Impurity::Gini => weight / 2.0,
            Impurity::SquaredError => weight,
            Impurity::AbsoluteError => unreachable!(),
        };
        MeanDifferences { total, per_decrease }
    }

    #[inline]
    fn score_of(&self, sum: i64, weight: i64) -> f64 {
        match self.impurity {
            Impurity::Entropy => self.terms.of(sum) + self.terms.of(weight - sum) - self.terms.of(weight),
            // A branch of zeros alone would predict 0, which Poisson does not allow.
            Impurity::Poisson if sum == 0 => f64::NEG_INFINITY,
            Impurity::Poisson => poisson_deviance(
                sum as f64,
                weight as f64 / self.weight_scale * self.centre * self.label_scale,
            ),
            // The Gini impurity of two classes is twice the variance of their codes.
            Impurity::Gini => 2.0 * (sum as f64).powi(2) / weight as f64,
            Impurity::SquaredError => (sum as f64).powi(2) / weight as f64,
            Impurity::AbsoluteError => unreachable!(),
        }
    }
}

impl<'t, S: Sample> Criterion for LabelSum<'t, S> {
    type Response = Targets<'t>;
    type Sample = S;
    type Sweep<'a>
        = LabelSumSweep<'a, S>
    where
        Self: 'a;

    const IS_NARROW: bool = true;
    const CAN_USE_BUCKETS: bool = true;

    fn encode(&mut self, targets: &Targets, rows: &Rows, summary: &Summary) -> Vec<S> {
        self.weight_scale = S::weight_scale(summary);
        let weight_of = |row| if S::IS_WEIGHTED { targets.weight_of(row) } else { 1.0 };
        let (target, weight_scale) = (self.target, self.weight_scale);
        if self.impurity.is_for_classes() {
            self.label_scale = weight_scale;
            return Vec::from_iter(rows.iter().map(|row| {
                let weight = S::fixed_weight(weight_of(row), weight_scale);
                S::new(if targets.label(row.0, target) > 0.0 { weight } else { 0 }, weight, row.1)
            }));
        }
        self.centre = summary.locations[target].centre;
        let origin = self.origin();
        let label_of = |row: (u32, f64)| weight_of(row) * (targets.label(row.0, target) - origin);
        self.label_scale = scale_for(match targets.is_part {
            // A bound on the sum below, over all the node's rows.
            true => summary.stats.weight * self.typical_size(&summary.locations[target]),
            false => rows.iter().map(|row| label_of(row).abs()).sum(),
        });
        Vec::from_iter(rows.iter().map(|row| {
            let label = round(label_of(row) * self.label_scale);
            let must_count = self.impurity == Impurity::Poisson && targets.label(row.0, target) > 0.0;
            S::new(
                if must_count { label.max(1) } else { label },
                S::fixed_weight(weight_of(row), weight_scale),
                row.1,
            )
        }))
    }

    #[inline]
    fn can_keep_encoding(&self, summary: &Summary, _: usize) -> bool {
        let keeps_labels = summary.locations.get(self.target).is_none_or(|location| {
            let size = self.typical_size(location);
            (size == 0.0 || summary.stats.weight * size * self.label_scale >= LEAST_TOTAL)
                && (location.centre - self.centre).abs() <= MAX_DRIFT * location.deviation
        });
        keeps_labels && S::keeps_precision(self.weight_scale, summary)
    }

    #[inline]
    fn scales(&self) -> Scales {
        let cost = match self.impurity {
            Impurity::SquaredError => (self.label_scale / self.weight_scale * self.label_scale).min(f64::MAX),
            _ => self.label_scale,
        };
        Scales { weight: self.weight_scale, cost }
    }

    #[inline]
    fn summarize(&self, targets: &Targets, total: &[S::Cell], samples: &[S]) -> Option<Summary> {
        (S::IS_COUNTED && targets.task.n_classes == 2).then(|| {
            let (second, first) = (total[0].into() as f64, (total[1] - total[0]).into() as f64);
            let rows = samples.len() as f64;
            let second_rows = if S::IS_WEIGHTED {
                samples.iter().filter(|it| it.label() > 0).count() as f64
            } else {
                second
            };
            Summary::of_classes(
                Values::from_buf([first, second, rows - second_rows, second_rows]),
                rows,
                targets,
            )
        })
    }

    #[inline]
    fn width(&self) -> usize {
        2 + usize::from(S::COUNTS_ROWS_APART)
    }

    #[inline]
    fn count(&self, cells: &mut [S::Cell], sample: S, sign: i64) {
        let cells = &mut cells[..self.width()];
        Cell::count_pair(
            cells.first_chunk_mut().expect("two cells"),
            [sample.label(), sample.weight()],
            sign,
        );
        if S::COUNTS_ROWS_APART {
            cells[2] += Cell::narrow(sign * sample.rows());
        }
    }

    #[inline]
    fn size(&self, cells: &[S::Cell]) -> Size {
        Size { rows: cells[self.width() - 1].into(), weight: cells[1].into() }
    }

    fn score(&self, cells: &[S::Cell]) -> f64 {
        self.score_of(cells[0].into(), cells[1].into())
    }

    fn append_prediction(&self, cells: &[S::Cell], prediction: &mut Predictions) {
        prediction.push(self.mean(cells[0].into(), cells[1].into()));
    }

    #[inline(always)]
    fn quadratic(&self) -> Option<Quadratic> {
        match self.impurity {
            Impurity::Gini => Some(Quadratic::LabelSum { factor: 2.0 }),
            Impurity::SquaredError => Some(Quadratic::LabelSum { factor: 1.0 }),
            Impurity::Entropy | Impurity::Poisson | Impurity::AbsoluteError => None,
        }
    }

    #[inline(always)]
    fn sweep<'a>(&'a self, first: &'a mut [S::Cell], total: &'a [S::Cell]) -> LabelSumSweep<'a, S> {
        let (differences, sum, size) = (self.differences(total), first[0].into(), self.size(first));
        let total_score =
            (!matches!(self.impurity, Impurity::Gini | Impurity::SquaredError)).then(|| self.score(total));
        LabelSumSweep {
            criterion: self,
            sum,
            size,
            differences,
            total_score,
            per_difference: differences.per_decrease.recip(),
            best_so_far: 0.0,
        }
    }
}

pub struct LabelSumSweep<'a, S> {
    criterion: &'a LabelSum<'a, S>,
    sum: i64,
    size: Size,
    differences: MeanDifferences,
    /// `None` for Gini and squared error, where the difference of means gives the decrease exactly.
    total_score: Option<f64>,
    per_difference: f64,
    best_so_far: f64,
}

impl<S: Sample> LabelSumSweep<'_, S> {
    /// The sum and the weight of each branch.
    #[inline(always)]
    fn branches(&self) -> [(i64, i64); 2] {
        [
            (self.sum, self.size.weight),
            (self.differences.total[0] - self.sum, self.differences.total[1] - self.size.weight),
        ]
    }

    #[inline(always)]
    fn first(&self) -> [i64; 2] {
        [self.sum, self.size.weight]
    }

    /// Whether no cut can pass among further rows of this weight, sum, and sum of negative labels.
    #[inline(always)]
    fn rules_out(&self, sum: i64, negative: i64, weight: i64) -> bool {
        // How far the difference of means could move either way, with the rows in the worst order.
        // Subtraction is in integers, since a light branch or class would round away in floats.
        let (total_sum, total_weight) = (self.differences.total[0] as f64, self.differences.total[1] as f64);
        let (up, down) = match self.criterion.impurity.is_for_classes() {
            true => (
                sum as f64 * (self.differences.total[1] - self.differences.total[0]) as f64,
                (weight - sum) as f64 * total_sum,
            ),
            false => {
                let drift = total_sum.abs() * weight as f64;
                ((sum - negative) as f64 * total_weight + drift, -negative as f64 * total_weight + drift)
            }
        };
        let (weights, difference) = self.differences.signed(self.first());
        let (before, first) = (weights[0] * weights[1], self.size.weight + weight);
        let after = first as f64 * (self.differences.total[1] - first) as f64;
        let least = self.best_so_far * if before < after { before } else { after };
        ((difference + up).powi(2) < least) & ((difference - down).powi(2) < least)
    }
}

impl<S: Sample> Sweep<LabelSum<'_, S>> for LabelSumSweep<'_, S> {
    #[inline(always)]
    fn push(&mut self, sample: S) {
        self.sum += sample.label();
        self.size += sample.size();
    }

    #[inline(always)]
    fn push_bin(&mut self, bin: &[S::Cell]) {
        self.sum += bin[0].into();
        self.size += self.criterion.size(bin);
    }

    #[inline(always)]
    fn first_size(&self) -> Size {
        self.size
    }

    #[inline(always)]
    fn decrease(&mut self) -> f64 {
        let Some(total_score) = self.total_score else {
            return self.differences.at(self.first()).decrease(self.differences.per_decrease);
        };
        let [first, second] = self.branches();
        self.criterion.score_of(first.0, first.1) + self.criterion.score_of(second.0, second.1) - total_score
    }

    #[inline(always)]
    fn set_best_so_far(&mut self, best_so_far: f64) {
        self.best_so_far = MeanDifferences::limit(best_so_far, self.differences.per_decrease);
    }

    #[inline(always)]
    fn may_pass(&self) -> bool {
        self.differences.at(self.first()).may_pass(self.best_so_far)
    }

    #[inline(always)]
    fn decrease_bound(&self) -> Option<(f64, f64)> {
        let difference = self.differences.at(self.first());
        Some((
            if difference.squared == 0.0 { 0.0 } else { difference.squared * self.per_difference },
            difference.product(),
        ))
    }

    #[inline(always)]
    fn skip(&mut self, samples: impl Iterator<Item = S> + Clone) -> bool {
        let (mut sum, mut negative, mut size) = (0, 0, Size::default());
        for sample in samples {
            sum += sample.label();
            negative += sample.label().min(0);
            size += sample.size();
        }
        let rules_out = self.rules_out(sum, negative, size.weight);
        if rules_out {
            self.sum += sum;
            self.size += size;
        }
        rules_out
    }

    #[inline(always)]
    fn may_pass_within(&self, halves: [&[S::Cell]; 2]) -> bool {
        let [low, high] = halves.map(|half| (half[0].into(), half[1].into()));
        let both = (low.0 + high.0, low.1 + high.1);
        if !self.criterion.impurity.is_for_classes() {
            return !self.rules_out(both.0, low.0, both.1);
        }
        // A decrease is convex in the weight of each class, so it is largest with all or none of each.
        [(0, 0), low, high, both].into_iter().fold(self.best_so_far < 0.0, |may_pass, (sum, weight)| {
            let size = Size { weight: self.size.weight + weight, ..self.size };
            let is_cut = (1..self.differences.total[1]).contains(&size.weight);
            may_pass | is_cut & Self { sum: self.sum + sum, size, ..*self }.may_pass()
        })
    }

    #[inline(always)]
    fn predictions(&self) -> Option<[f64; 2]> {
        Some(self.branches().map(|(sum, weight)| self.criterion.origin() + self.criterion.mean(sum, weight)))
    }
}
