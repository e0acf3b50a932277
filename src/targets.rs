//! What is to be predicted, with the rows' weights, and the statistics of any set of rows.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use crate::error::{Result, require};
use crate::numeric::{NOISE, Sum, exponent, power_of_two, scale_by};
use crate::params::Impurity;
use crate::rows::Rows;
use crate::tree::{Stats, Task, Units};

pub enum Labels<'a> {
    Classes { codes: &'a [u32], n_classes: usize },
    Numbers(Cow<'a, [f64]>),
}

/// Labels and weights, the latter and numeric labels kept in `units`.
pub struct Targets<'a> {
    pub labels: Labels<'a>,
    pub weights: Option<Cow<'a, [f64]>>,
    pub units: Units,
}

pub type Values = SmallVec<[f64; 2]>;

/// What a tree keeps of a node's rows, and what the grower needs of them besides.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub stats: Stats,
    /// As `Tree::values` gives them.
    pub values: Values,
    pub is_pure: bool,
    /// The mean of numeric labels, in their kept unit.
    pub centre: f64,
}

impl<'a> Targets<'a> {
    /// Labels must be finite, and weights finite and not negative.
    pub fn new(mut labels: Labels<'a>, weights: Option<&'a [f64]>) -> Result<Self> {
        let mut units = Units::default();
        match &mut labels {
            Labels::Classes { codes, n_classes } => {
                require(
                    codes.iter().all(|&code| (code as usize) < *n_classes),
                    "A class code is too large.",
                )?;
            }
            // Squares must stay in range, yet scaling down further than that would merge small labels.
            Labels::Numbers(numbers) => units.impurity = 2 * rescale(numbers, -100..=400),
        }
        let mut weights = weights.map(Cow::Borrowed);
        if let Some(weights) = &mut weights {
            units.weight = rescale(weights, -60..=60);
        }
        let targets = Self { labels, weights, units };
        let n_weights = targets.weights.as_ref().map_or(targets.n_rows(), |weights| weights.len());
        require(n_weights == targets.n_rows(), "There must be one weight for each label.")?;
        Ok(targets)
    }

    pub fn n_rows(&self) -> usize {
        match &self.labels {
            Labels::Classes { codes, .. } => codes.len(),
            Labels::Numbers(numbers) => numbers.len(),
        }
    }

    pub fn task(&self) -> Task {
        match self.labels {
            Labels::Classes { n_classes, .. } => Task::Classes(n_classes),
            Labels::Numbers(_) => Task::Numbers,
        }
    }

    pub fn has_class_rows(&self) -> bool {
        self.weights.is_some() && self.task() != Task::Numbers
    }

    #[inline]
    pub fn weight(&self, id: u32) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[id as usize])
    }

    /// The weight of a fraction of a row, which never underflows to nothing.
    #[inline]
    pub fn weight_of(&self, (id, fraction): (u32, f64)) -> f64 {
        (self.weight(id) * fraction).max(f64::MIN_POSITIVE)
    }

    /// A predicted number in the unit that the labels are kept in.
    #[inline]
    pub fn kept_number(&self, number: f64) -> f64 {
        if self.units.impurity == 0 { number } else { scale_by(number, -self.units.impurity / 2) }
    }

    /// Those of `ids` that count: a row of no weight is as if absent.
    pub fn present(&self, ids: impl IntoIterator<Item = u32>) -> Rows {
        let mut ids = Vec::from_iter(ids);
        if self.weights.is_some() {
            ids.retain(|&id| self.weight(id) > 0.0);
        }
        Rows::whole(ids)
    }

    /// `rows` must not be empty.
    pub fn summarize(&self, rows: &Rows, impurity: Impurity) -> Summary {
        let is_plain = self.weights.is_none() && rows.are_whole();
        let mut summary = match &self.labels {
            Labels::Classes { codes, n_classes } if is_plain => {
                summarize_classes(count_classes(codes, *n_classes, &rows.ids), *n_classes, impurity)
            }
            Labels::Classes { codes, n_classes } => {
                summarize_classes(self.weigh_classes(codes, *n_classes, rows), *n_classes, impurity)
            }
            Labels::Numbers(numbers) if is_plain => {
                self.summarize_numbers(rows.ids.iter().map(|&id| (numbers[id as usize], 1.0)))
            }
            Labels::Numbers(numbers) => {
                self.summarize_numbers(rows.iter().map(|row| (numbers[row.0 as usize], self.weight_of(row))))
            }
        };
        summary.stats.rows = if rows.are_whole() { rows.len() as f64 } else { rows.fractions.iter().sum() };
        summary
    }

    fn weigh_classes(&self, codes: &[u32], n_classes: usize, rows: &Rows) -> Values {
        let mut sums: SmallVec<[_; 4]> = smallvec![(Sum::default(), 0.0); n_classes];
        let by_class = sums.as_mut_slice();
        for row in rows.iter() {
            let (weight, count) = &mut by_class[codes[row.0 as usize] as usize];
            weight.add(self.weight_of(row));
            *count += row.1;
        }
        // Near ties become exact ones, so that the label is always the first largest share.
        let heaviest = sums.iter().map(|(weight, _)| weight.total()).fold(0.0, f64::max);
        let snapped = |weight: f64| if weight >= heaviest * (1.0 - NOISE) { heaviest } else { weight };
        let weights = sums.iter().map(|(weight, _)| snapped(weight.total()));
        weights.chain(sums.iter().map(|&(_, count)| count).filter(|_| self.has_class_rows())).collect()
    }

    /// Two passes, the second about the first one's mean, so that a large common offset costs no precision.
    fn summarize_numbers(&self, rows: impl Iterator<Item = (f64, f64)> + Clone) -> Summary {
        let first = rows.clone().next().map_or(0.0, |(number, _)| number);
        let (mut weight, mut rough, mut is_pure) = (Sum::default(), 0.0, true);
        for (number, row_weight) in rows.clone() {
            weight.add(row_weight);
            rough += row_weight * (number - first);
            is_pure &= number == first;
        }
        let weight = weight.total();
        let (mut centre, mut impurity) = (first + rough / weight, 0.0);
        if !is_pure {
            let (mut sum, mut squares) = (0.0, Sum::default());
            for (number, row_weight) in rows {
                let deviation = number - centre;
                sum += row_weight * deviation;
                squares.add(row_weight * deviation * deviation);
            }
            let offset = sum / weight;
            centre += offset;
            impurity = (squares.total() / weight - offset * offset).max(0.0);
        }
        let mean = if self.units.impurity == 0 { centre } else { scale_by(centre, self.units.impurity / 2) };
        Summary { stats: Stats { rows: 0.0, weight, impurity }, values: smallvec![mean], is_pure, centre }
    }
}

/// Brings the largest magnitude within `exponents` by a power of two, and returns the power taken out.
fn rescale(values: &mut Cow<[f64]>, exponents: std::ops::RangeInclusive<i32>) -> i32 {
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let excess = exponent(largest) - exponent(largest).clamp(*exponents.start(), *exponents.end());
    if largest == 0.0 || excess == 0 {
        return 0;
    }
    // A value that underflows must not become a zero, which for a weight would drop its row.
    let scaled = |value: f64| (value.abs() * power_of_two(-excess)).max(f64::MIN_POSITIVE).copysign(value);
    *values = values.iter().map(|&value| if value == 0.0 { 0.0 } else { scaled(value) }).collect();
    excess
}

fn count_classes(codes: &[u32], n_classes: usize, ids: &[u32]) -> Values {
    if n_classes == 2 {
        let second: u32 = ids.iter().map(|&id| codes[id as usize]).sum();
        return smallvec![(ids.len() - second as usize) as f64, second.into()];
    }
    let mut counts: SmallVec<[u32; 16]> = smallvec![0; n_classes];
    let by_class = counts.as_mut_slice();
    ids.iter().for_each(|&id| by_class[codes[id as usize] as usize] += 1);
    counts.iter().map(|&count| f64::from(count)).collect()
}

fn summarize_classes(values: Values, n_classes: usize, impurity: Impurity) -> Summary {
    let present = values[..n_classes].iter().copied().filter(|&weight| weight > 0.0);
    let weight: f64 = present.clone().sum();
    let is_pure = present.clone().count() == 1;
    let shares = present.map(|class_weight| class_weight / weight);
    let impurity = match impurity {
        _ if is_pure => 0.0,
        Impurity::Entropy => entropy(shares),
        _ => shares.map(|share| share * (1.0 - share)).sum(),
    };
    Summary { stats: Stats { rows: 0.0, weight, impurity }, values, is_pure, centre: 0.0 }
}

/// In bits.
pub fn entropy(shares: impl Iterator<Item = f64>) -> f64 {
    shares.filter(|&share| share > 0.0).map(|share| -share * share.log2()).sum()
}
