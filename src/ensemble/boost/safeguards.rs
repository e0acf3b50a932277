//! What keeps a Newton step from overshooting where the loss has little curvature.

use super::Loss;

/// A branch needs this much hessian, or its step would be mostly noise.
pub const MIN_HESSIAN: f64 = 1e-3;
/// The automatic `max_delta_step` for scores on a log scale, where well-behaved steps are about 1.
const AUTO_MAX_STEP: f64 = 5.0;
/// The cap, in rows, on the automatic `min_curvature`, which grows with the number of classes.
const MAX_AUTO_CURVATURE: f64 = 8.0;

pub struct Safeguards {
    /// Before the learning rate.
    pub max_step: f64,
    /// The least hessian in a branch.
    pub min_hessian: f64,
    /// A step divides by at least this.
    pub min_curvature: f64,
    /// Whether the learning rate is halved for a round that would raise the loss.
    pub backtracks: bool,
}

impl Safeguards {
    /// The limits are XGBoost's, with `None` for "auto". Every leaf has a row of at least `row_weight`. A
    /// larger unit, such as the median, would freeze leaves of light rows.
    pub fn new(
        loss: Loss,
        max_delta_step: Option<f64>,
        min_child_weight: Option<f64>,
        row_weight: f64,
    ) -> Self {
        let backtracks = max_delta_step.is_none() && loss.is_on_log_scale();
        let max_step = match max_delta_step {
            Some(step) if step > 0.0 => step,
            _ if backtracks => AUTO_MAX_STEP,
            _ => f64::INFINITY,
        };
        let min_hessian = min_child_weight.unwrap_or(0.0).max(MIN_HESSIAN);
        // A few rows of a rare class have a hessian near 0, and the more classes the rarer each is. Their
        // step is shortened rather than their split refused, so that a rare class can still be learned.
        let n_rows = match min_child_weight {
            None if loss.has_classes() => (loss.n_scores() as f64 / 2.0).clamp(1.0, MAX_AUTO_CURVATURE),
            _ => 0.0,
        };
        Self { max_step, min_hessian, min_curvature: min_hessian.max(n_rows * row_weight), backtracks }
    }

    /// Whether Newton steps of at most `largest`, at this rate, might raise the loss, so that it must be
    /// computed. Along a step of length d, the curvature of a loss on a log scale grows by at most a factor
    /// of e^d. Several scores that move at once have twice the length and twice the curvature.
    pub fn must_check_loss(&self, loss: Loss, rate: f64, largest: f64) -> bool {
        let rate = if loss.n_scores() > 1 { 2.0 * rate } else { rate };
        self.backtracks && rate * (rate * largest).exp() > 1.0
    }
}
