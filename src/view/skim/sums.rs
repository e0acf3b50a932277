//! Steps for a criterion with one sum of labels.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Block, Steps, small_to_float, to_float};
use crate::impurity::{Gap, Gaps, Sample};

pub struct Sums<S, Step> {
    pub gaps: Gaps,
    /// The sum and the weight in the first branch so far, and those that each step adds.
    pub first: [i64; 2],
    pub step: Step,
    pub of: PhantomData<S>,
}

impl<S: Sample, Step: Fn(usize) -> [S::Cell; 2]> Steps<2> for Sums<S, Step> {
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
        let of_sum = |sum| if size_of::<S::Cell>() <= 4 { small_to_float(sum) } else { to_float(sum) };
        let of_weight = |weight| if S::IS_COUNTED { small_to_float(weight) } else { to_float(weight) };
        self.gaps.gap_by(first, of_sum, of_weight)
    }

    fn per_fall(&self) -> f64 {
        self.gaps.per_fall
    }
}
