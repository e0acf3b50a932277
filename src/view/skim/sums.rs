//! Steps for a criterion with one sum of labels.

use std::ops::Range;

use super::{Block, Steps, small_to_float, to_float};
use crate::impurity::{Gap, Gaps};

pub struct Sums<Step> {
    pub gaps: Gaps,
    /// The sum and the weight in the first branch so far, and those that each step adds.
    pub first: [i64; 2],
    pub step: Step,
}

impl<Step: Fn(usize) -> [Cell; 2], Cell: Into<i64>> Steps<2> for Sums<Step> {
    #[inline(always)]
    fn take(&mut self, steps: Range<usize>, [sums, weights]: &mut Block<2>) {
        let mut first = self.first;
        for ((sum, weight), at) in sums.iter_mut().zip(weights).zip(steps) {
            let step = (self.step)(at).map(Into::into);
            first = [first[0] + step[0], first[1] + step[1]];
            [*sum, *weight] = first;
        }
        self.first = first;
    }

    #[inline(always)]
    fn gap(&self, first: [i64; 2]) -> Gap {
        let to_float = |sum| if size_of::<Cell>() <= 4 { small_to_float(sum) } else { to_float(sum) };
        self.gaps.gap_by(first, to_float)
    }

    fn per_fall(&self) -> f64 {
        self.gaps.per_fall
    }
}
