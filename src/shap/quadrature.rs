//! Gauss-Legendre quadrature on the interval from 0 to 1.

use std::f64::consts::PI;

/// Points with their weights, for a product of fewer than `n_columns` linear factors that are not negative.
///
/// Half as many points are exact. Such a product's Chebyshev coefficients fall as `exp(-k² / n_columns)`, so
/// beyond 64 columns `4 √n_columns` points leave an error of `exp(-64)`, far below rounding.
pub fn points_for(n_columns: usize) -> Vec<(f64, f64)> {
    let n_points = n_columns.div_ceil(2).min((16 * n_columns).isqrt() + 1);
    (0..n_points).map(|number| point(number, n_points)).collect()
}

/// A root of the Legendre polynomial, by Newton's method from the usual estimate.
fn point(number: usize, n_points: usize) -> (f64, f64) {
    let mut x = (PI * (number as f64 + 0.75) / (n_points as f64 + 0.5)).cos();
    for _ in 0..6 {
        let (value, slope) = legendre(n_points, x);
        x -= value / slope;
    }
    ((1.0 + x) / 2.0, 1.0 / ((1.0 - x * x) * legendre(n_points, x).1.powi(2)))
}

/// The value and the slope.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut previous, mut value) = (1.0, x);
    for n in (2..=degree).map(|n| n as f64) {
        (previous, value) = (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * previous) / n);
    }
    (value, degree as f64 * (x * value - previous) / (x * x - 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_power_is_integrated_to_rounding() {
        for n_columns in (1..200).chain([1000, 20_000]) {
            let terms =
                points_for(n_columns).into_iter().map(|(t, weight)| weight * t.powi(n_columns as i32 - 1));
            assert!((terms.sum::<f64>() - 1.0 / n_columns as f64).abs() < 1e-14, "{n_columns}");
        }
    }
}
