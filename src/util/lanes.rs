//! A short vector of numbers with arithmetic on every lane. Working on whole values lets the compiler use SIMD.

use std::ops::{Add, Div, Mul, Sub};

pub trait Number:
    Copy
    + Default
    + Send
    + Sync
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! number {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    )*};
}

number!(i16, i32, f64);

#[derive(Clone, Copy)]
pub struct Lanes<const N: usize, T = f64>(pub [T; N]);

impl<const N: usize, T: Number> Lanes<N, T> {
    #[inline(always)]
    pub fn all(value: T) -> Self {
        Self([value; N])
    }

    /// Unlike `std::array::from_fn`, it is always inlined.
    #[inline(always)]
    pub fn from_fn(value_of: impl Fn(usize) -> T) -> Self {
        let (mut lanes, mut lane) = ([T::default(); N], 0);
        while lane < N {
            lanes[lane] = value_of(lane);
            lane += 1;
        }
        Self(lanes)
    }

    /// Neither may hold a NaN.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self::from_fn(|lane| if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] })
    }

    /// The whole vector, again and again.
    #[inline(always)]
    pub fn tiled<const M: usize>(self) -> Lanes<M, T> {
        Lanes::from_fn(|lane| self.0[lane % N])
    }

    /// Each lane, several times over.
    #[inline(always)]
    pub fn stretched<const M: usize>(self) -> Lanes<M, T> {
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
        impl<const N: usize, T: Number> $trait for Lanes<N, T> {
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
lanewise!(Div, div);
