//! A node's summary from exact sums, for rows that lie on several machines.

use super::summary::{MAX_CANCELLATION, even_ties};
use super::{Location, Summary, Targets, Values, poisson_deviance};
use crate::params::Impurity;
use crate::util::exact_sum::ExactSum;
use crate::util::totals::Totals;

/// A sum of squares below this may have lost terms to underflow.
const LEAST_SQUARES: f64 = 1e-280;

impl Targets<'_> {
    /// What `summary_of` needs to know of these rows. Each numeric target is measured from its origin.
    pub fn tally(&self, ids: &[u32], origins: &[f64]) -> Totals {
        if self.task.has_classes() { self.tally_classes(ids) } else { self.tally_numbers(ids, origins) }
    }

    /// The summary of all the rows that were tallied, and whether the origins were near enough to their
    /// means. If not, its centres are better ones.
    pub fn summary_of(&self, tally: &Totals, origins: &[f64]) -> (Summary, bool) {
        if self.task.has_classes() { (self.of_classes(tally), true) } else { self.of_numbers(tally, origins) }
    }

    /// Any weight of each class, and then its rows.
    fn tally_classes(&self, ids: &[u32]) -> Totals {
        let mut counts = vec![0; self.task.width()];
        let mut weights = vec![ExactSum::default(); if self.weights.is_some() { counts.len() } else { 0 }];
        for target in 0..self.task.n_targets {
            for &id in ids {
                let at = target * self.task.n_classes + self.label(id, target) as usize;
                counts[at] += 1;
                weights.get_mut(at).into_iter().for_each(|weight| weight.add(self.weight_of((id, 1.0))));
            }
        }
        let mut tally = Totals::of_exact(&weights);
        tally.sums.extend(counts);
        tally
    }

    fn of_classes(&self, tally: &Totals) -> Summary {
        let (n_classes, width) = (self.task.n_classes, self.task.width());
        let counts = tally.sums[tally.sums.len() - width..].iter().map(|&count| count as f64);
        let mut values = Values::from_iter(counts.clone().chain(counts.clone()));
        if self.weights.is_some() {
            values[..width].iter_mut().zip(tally.exact()).for_each(|(value, sum)| *value = sum.total());
            values[..width].chunks_mut(n_classes).for_each(even_ties);
        }
        Summary::of_classes(values, counts.take(n_classes).sum(), self)
    }

    /// The weight, each target's sum and loss about its origin, and the rows. The maxima are each target's
    /// largest label, and its least negated.
    fn tally_numbers(&self, ids: &[u32], origins: &[f64]) -> Totals {
        let mut sums = vec![ExactSum::of(ids.iter().map(|&id| self.weight_of((id, 1.0))))];
        let mut maxima = Vec::new();
        for (target, &origin) in origins.iter().enumerate() {
            let ([mut sum, mut loss], mut ends) = ([ExactSum::default(); 2], [f64::NEG_INFINITY; 2]);
            for &id in ids {
                let (label, weight) = (self.label(id, target), self.weight_of((id, 1.0)));
                sum.add(weight * (label - self.summed_from(origin)));
                loss.add(weight * self.divergence(label, origin));
                ends = [ends[0].max(label), ends[1].max(-label)];
            }
            sums.extend([sum, loss]);
            maxima.extend(ends);
        }
        let mut tally = Totals { maxima, ..Totals::of_exact(&sums) };
        tally.sums.push(ids.len() as i64);
        tally
    }

    fn of_numbers(&self, tally: &Totals, origins: &[f64]) -> (Summary, bool) {
        let sums = Vec::from_iter(tally.exact().map(|sum| sum.total()));
        let (mut summary, mut is_precise) = (Summary { is_pure: true, ..Summary::default() }, true);
        (summary.stats.rows, summary.stats.weight) = (tally.sums[tally.sums.len() - 1] as f64, sums[0]);
        for ((own, ends), &origin) in sums[1..].chunks(2).zip(tally.maxima.chunks(2)).zip(origins) {
            let (least, largest, offset) = (-ends[1], ends[0], own[0] / sums[0]);
            let centre = (self.summed_from(origin) + offset).clamp(least, largest);
            // The mean loss about any origin is that about the mean, plus the mean's own.
            let (centre, excess) = match self.impurity {
                Impurity::Poisson if least < largest => {
                    let centre = centre.max(f64::MIN_POSITIVE);
                    (centre, self.divergence(centre, origin))
                }
                _ => (centre, offset * offset),
            };
            let impurity = if least < largest { (own[1] / sums[0] - excess).max(0.0) } else { 0.0 };
            is_precise &= least == largest || excess <= MAX_CANCELLATION * impurity;
            let deviation = match self.impurity {
                Impurity::Poisson => (2.0 * impurity * centre).sqrt(),
                // The scale of the fixed point rests on it, so it must not be too small.
                _ if impurity * sums[0] < LEAST_SQUARES => largest - least,
                _ => impurity.sqrt(),
            };
            summary.stats.impurity += impurity / origins.len() as f64;
            summary.is_pure &= least == largest;
            summary.values.push(self.real_number(centre));
            summary.locations.push(Location { centre, deviation });
        }
        (summary, is_precise)
    }

    /// Poisson takes a plain sum, since none of its terms is negative and its mean must stay above zero.
    #[inline]
    fn summed_from(&self, origin: f64) -> f64 {
        if self.impurity == Impurity::Poisson { 0.0 } else { origin }
    }

    #[inline]
    fn divergence(&self, label: f64, origin: f64) -> f64 {
        match self.impurity {
            Impurity::Poisson => poisson_deviance(label, origin.max(f64::MIN_POSITIVE)),
            Impurity::SquaredError => (label - origin).powi(2),
            Impurity::Gini | Impurity::Entropy | Impurity::AbsoluteError => unreachable!(),
        }
    }
}
