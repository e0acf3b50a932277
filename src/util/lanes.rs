//! A short vector of floats with arithmetic on every lane. Working on whole values lets the compiler use SIMD.

use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy)]
pub struct Lanes<const N: usize>(pub [f64; N]);

impl<const N: usize> Lanes<N> {
    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; N])
    }

    /// Unlike `std::array::from_fn`, it is always inlined.
    #[inline(always)]
    pub fn from_fn(value_of: impl Fn(usize) -> f64) -> Self {
        let (mut lanes, mut lane) = ([0.0; N], 0);
        while lane < N {
            lanes[lane] = value_of(lane);
            lane += 1;
        }
        Self(lanes)
    }

    /// The whole vector, again and again.
    #[inline(always)]
    pub fn tiled<const M: usize>(self) -> Lanes<M> {
        Lanes::from_fn(|lane| self.0[lane % N])
    }

    /// Each lane, several times over.
    #[inline(always)]
    pub fn stretched<const M: usize>(self) -> Lanes<M> {
        Lanes::from_fn(|lane| self.0[lane / (M / N)])
    }
}

/// `value` or 0, without the branch that an `if` on floats is compiled to.
#[inline(always)]
pub fn only_if(condition: bool, value: f64) -> f64 {
    f64::from_bits(std::hint::select_unpredictable(condition, value.to_bits(), 0))
}

macro_rules! lanewise {
    ($trait:ident, $method:ident) => {
        impl<const N: usize> $trait for Lanes<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|lane| self.0[lane].$method(other.0[lane]))
            }
        }
    };
}

lanewise!(Add, add);
lanewise!(Sub, sub);
lanewise!(Mul, mul);
