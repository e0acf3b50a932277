//! The losses that boosting minimises, as functions of a row's label and scores.

use serde::{Deserialize, Serialize};

use crate::data::targets::quantile;
use crate::model::ensemble::Link;
use crate::util::numeric::Sum;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    /// Half the squared error.
    Squared,
    Absolute,
    Quantile(f64),
    Poisson,
    Gamma,
    /// With its variance power, between 1 and 2.
    Tweedie(f64),
    /// Log loss between two classes, with one score.
    Binomial,
    /// Log loss with a score for each of this many classes.
    Multinomial(usize),
}

/// Keeps the baseline scores finite when a class has no weight.
const LEAST_SHARE: f64 = 10.0 * f64::EPSILON;

impl Loss {
    pub fn n_scores(self) -> usize {
        if let Self::Multinomial(n_classes) = self { n_classes } else { 1 }
    }

    pub fn has_classes(self) -> bool {
        matches!(self, Self::Binomial | Self::Multinomial(_))
    }

    /// Whether scores are logarithms, of odds or of a mean.
    pub fn is_on_log_scale(self) -> bool {
        !matches!(self, Self::Squared | Self::Absolute | Self::Quantile(_))
    }

    /// Whether the predictions from these scores are finite.
    pub fn are_sound(self, scores: &[f64]) -> bool {
        let is_exponent = self.is_on_log_scale() && !self.has_classes();
        let sound = f64::MIN..if is_exponent { f64::MAX.ln() } else { f64::MAX };
        scores.iter().fold(true, |are_sound, score| are_sound & sound.contains(score))
    }

    /// For a loss without curvature, the quantile of its residuals that a leaf predicts.
    pub fn leaf_quantile(self) -> Option<f64> {
        match self {
            Self::Absolute => Some(0.5),
            Self::Quantile(share) => Some(share),
            _ => None,
        }
    }

    /// The best constant scores. `rows` are labels with their weights.
    pub fn baseline(self, rows: impl Iterator<Item = (f64, f64)> + Clone) -> Vec<f64> {
        let total = Sum::of(rows.clone().map(|(_, weight)| weight));
        let mean = Sum::of(rows.clone().map(|(label, weight)| label * (weight / total)));
        let log = |share: f64| share.max(LEAST_SHARE).ln();
        match self {
            Self::Squared => vec![mean],
            Self::Absolute => vec![quantile(&mut Vec::from_iter(rows), 0.5)],
            Self::Quantile(share) => vec![quantile(&mut Vec::from_iter(rows), share)],
            Self::Poisson | Self::Gamma | Self::Tweedie(_) => vec![mean.max(f64::MIN_POSITIVE).ln()],
            Self::Binomial => vec![log(mean) - log(1.0 - mean)],
            Self::Multinomial(n_classes) => {
                let mut shares = vec![0.0; n_classes];
                rows.for_each(|(label, weight)| shares[label as usize] += weight / total);
                let centre = shares.iter().map(|&share| log(share)).sum::<f64>() / n_classes as f64;
                shares.into_iter().map(|share| log(share) - centre).collect()
            }
        }
    }

    /// The negative gradient and the hessian for each of `scores`, which is in row-major order.
    pub fn gradients(self, labels: &[f64], scores: &[f64]) -> Vec<[f64; 2]> {
        let rows = labels.iter().zip(scores).map(|(&label, &score)| (label, score));
        let of_share = |is_label: f64, share: f64| [is_label - share, share * (1.0 - share)];
        match self {
            Self::Squared => rows.map(|(label, score)| [label - score, 1.0]).collect(),
            // A row that is predicted exactly has a gradient of 0.
            Self::Absolute => rows
                .map(|(label, score)| [f64::from(label > score) - f64::from(label < score), 1.0])
                .collect(),
            Self::Quantile(share) => rows
                .map(|(label, score)| {
                    [share * f64::from(label > score) + (share - 1.0) * f64::from(label < score), 1.0]
                })
                .collect(),
            Self::Gamma => {
                rows.map(|(label, score)| label / score.exp()).map(|ratio| [ratio - 1.0, ratio]).collect()
            }
            Self::Tweedie(power) => rows
                .map(|(label, score)| tweedie_terms(label, score, power))
                .map(|[seen, expected]| [seen - expected, (power - 1.0) * seen + (2.0 - power) * expected])
                .collect(),
            Self::Poisson => rows.map(|(label, score)| [label - score.exp(), score.exp()]).collect(),
            Self::Binomial => {
                // With the `exp` calls in a loop of their own, the divisions can be pipelined.
                let odds_against = Vec::from_iter(scores.iter().map(|score| (-score).exp()));
                labels
                    .iter()
                    .zip(odds_against)
                    .map(|(&label, odds)| of_share(label, 1.0 / (1.0 + odds)))
                    .collect()
            }
            Self::Multinomial(n_classes) => {
                let (mut shares, mut gradients) = (scores.to_vec(), Vec::with_capacity(scores.len()));
                for (shares, &label) in shares.chunks_mut(n_classes).zip(labels) {
                    Link::Softmax.apply(shares);
                    gradients.extend(
                        shares
                            .iter()
                            .enumerate()
                            .map(|(class, &share)| of_share(f64::from(class == label as usize), share)),
                    );
                }
                gradients
            }
        }
    }

    /// One row's loss. A deviance leaves out the part that no score changes.
    #[inline]
    pub fn of(self, label: f64, scores: &[f64]) -> f64 {
        let (score, residual) = (scores[0], label - scores[0]);
        match self {
            Self::Squared => residual * residual / 2.0,
            Self::Absolute => residual.abs(),
            Self::Quantile(share) => residual * if residual >= 0.0 { share } else { share - 1.0 },
            Self::Poisson => score.exp() - label * score,
            Self::Gamma => label / score.exp() + score,
            Self::Tweedie(power) => {
                let [seen, expected] = tweedie_terms(label, score, power);
                seen / (power - 1.0) + expected / (2.0 - power)
            }
            Self::Binomial => score.max(0.0) - label * score + (1.0 + (-score.abs()).exp()).ln(),
            Self::Multinomial(_) => {
                let largest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                scores.iter().map(|score| (score - largest).exp()).sum::<f64>().ln() + largest
                    - scores[label as usize]
            }
        }
    }
}

/// The label and the mean, each times the mean to the power `1 - power`.
#[inline]
fn tweedie_terms(label: f64, score: f64, power: f64) -> [f64; 2] {
    // Where all labels are 0 the score falls without limit, and 0 × infinity would be NaN.
    [if label > 0.0 { label * ((1.0 - power) * score).exp() } else { 0.0 }, ((2.0 - power) * score).exp()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_are_the_derivatives_of_the_loss() {
        const STEP: f64 = 1e-4;
        for loss in [
            Loss::Squared,
            Loss::Absolute,
            Loss::Quantile(0.2),
            Loss::Poisson,
            Loss::Gamma,
            Loss::Tweedie(1.3),
            Loss::Binomial,
            Loss::Multinomial(3),
        ] {
            for label in [0.0, 1.0] {
                let scores = &[0.3, -1.2, 2.0][..loss.n_scores()];
                let gradients = loss.gradients(&[label], scores);
                for (at, [neg_gradient, hessian]) in gradients.into_iter().enumerate() {
                    let [below, here, above] = [-STEP, 0.0, STEP].map(|shift| {
                        let mut shifted = scores.to_vec();
                        shifted[at] += shift;
                        loss.of(label, &shifted)
                    });
                    assert!((neg_gradient - (below - above) / (2.0 * STEP)).abs() < 1e-6, "{loss:?}");
                    let curvature = (below - 2.0 * here + above) / (STEP * STEP);
                    assert!(loss.leaf_quantile().is_some() || (hessian - curvature).abs() < 1e-5, "{loss:?}");
                }
            }
        }
    }
}
