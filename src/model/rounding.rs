//! Moving a threshold to a round number or date, within the margin that the training rows leave it.

use super::rule::Rule;

/// The part of a margin that may be used. It is only an `f32`, and its edge is a training value.
const SAFE_PART: f64 = 0.99;
/// Moments are in microseconds.
const DAY: f64 = 86_400e6;
const MOMENT_STEPS: [f64; 6] = [DAY, 3_600e6, 60e6, 1e6, 1e3, 1.0];

/// What a column's numbers stand for.
#[derive(Clone, Copy)]
pub enum Scale {
    Number,
    Date,
    /// A datetime, a time or a duration.
    Moment,
}

/// A threshold that is rounded keeps no margin, so that it is printed as it is.
pub fn round_threshold(rule: &mut Rule, scale: Scale) {
    let Rule::Threshold { at, margin } = *rule else { return };
    if margin == 0.0 || !at.is_finite() {
        return;
    }
    let is_near = |number: &f64| (number - at).abs() <= SAFE_PART * f64::from(margin);
    let rounded = match scale {
        Scale::Number => {
            let to_digits = |digits: usize| format!("{at:.digits$e}").parse().expect("it is a number");
            [0.0].into_iter().chain((0..17).map(to_digits)).find(is_near)
        }
        // No date lies between a threshold and the midnight before it.
        Scale::Date => Some(at - at.rem_euclid(DAY)),
        Scale::Moment => {
            MOMENT_STEPS.into_iter().map(|step| (at / step).round_ties_even() * step).find(is_near)
        }
    };
    if let Some(at) = rounded {
        *rule = Rule::Threshold { at, margin: 0.0 };
    }
}
