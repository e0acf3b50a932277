//! Each kernel, forced to run under each instruction set, must grow the tree that the scalar scan does.

use std::collections::BTreeSet;

use super::*;
use crate::grow::{Training, boosted_tree};
use crate::impurity::{Gradient, Gradients, Sample, StepRule};
use crate::model::tree::Tree;
use crate::params::RowLimit;
use crate::testing::{Example, mixed_cases, traced, with_each_instruction_set};
use crate::util::numeric::{Random, TIE_TOLERANCE};
use crate::util::parallel::INLINE;

/// The scalar scan of sorted rows, and nothing else.
const SCALAR: Tuning = Tuning {
    max_cells_per_row: 0,
    min_bucketed_rows: usize::MAX,
    max_all_pairs_rows: 0,
    max_all_pairs_class_rows: 0,
    min_simd_steps: usize::MAX,
    min_simd_class_steps: usize::MAX,
    min_estimated_levels: usize::MAX,
    min_rows_counted_together: usize::MAX,
    min_packed_rows: usize::MAX,
    min_compact_rows: usize::MAX,
    ..Tuning::FASTEST
};
const ALL_PAIRS: Tuning = Tuning {
    max_all_pairs_rows: all_pairs::MAX_ROWS,
    max_all_pairs_class_rows: all_pairs::MAX_ROWS,
    ..SCALAR
};
const SIMD: Tuning =
    Tuning { min_simd_steps: 1, min_simd_class_steps: 1, max_simd_rows: usize::MAX, ..SCALAR };
const BUCKETS: Tuning = Tuning { min_bucketed_rows: 60, ..SCALAR };

const GINI: (Impurity, usize) = (Impurity::Gini, 2);
const FIVE_CLASSES: (Impurity, usize) = (Impurity::Gini, 5);
const SQUARED: (Impurity, usize) = (Impurity::SquaredError, 0);
const ONE_SUM: [(Impurity, usize); 4] = [GINI, (Impurity::Entropy, 2), SQUARED, (Impurity::Poisson, 0)];

/// The tree, and the kernels that grew it.
fn grown(example: &Example, params: &Params, tuning: &Tuning) -> (Tree, BTreeSet<&'static str>) {
    let (tree, ran) = example
        .train(params, |it| traced(|| Training { tuning, ..it }.grow(it.all_rows(), &INLINE).unwrap()));
    // In a nearly pure node, every cut is within a few tie tolerances of the best.
    (tree.collapsed(|id| tree.nodes()[id].stats.impurity < 100.0 * TIE_TOLERANCE).unwrap(), ran)
}

/// Asserts that `tuning` grows the same tree as `SCALAR`, and that only `tuning` runs `kernels`.
fn assert_as_scalar(example: &Example, params: &Params, tuning: Tuning, kernels: &[&str]) {
    let (expected, ran) = grown(example, params, &SCALAR);
    assert!(expected.nodes().len() > 20 && !kernels.iter().any(|kernel| ran.contains(kernel)), "{ran:?}");
    let is_vectorized = kernels.iter().any(|kernel| kernel.starts_with("SIMD") || *kernel == "all pairs");
    with_each_instruction_set(|set| {
        let (tree, ran) = grown(example, params, &tuning);
        assert!(kernels.iter().all(|kernel| ran.contains(kernel)), "{ran:?} {params:?}");
        assert_eq!(ran.contains(format!("{set:?}").as_str()), is_vectorized, "{ran:?}");
        assert!(tree == expected, "{set:?} {params:?}");
    });
}

#[test]
fn histograms() {
    for (example, params) in mixed_cases() {
        assert_as_scalar(&example, &params, Tuning { max_cells_per_row: 2, ..SCALAR }, &["histogram"]);
    }
}

/// The scalar scan skips blocks of sorted rows, but never bins.
#[test]
fn skipping_blocks() {
    let only_histograms = Tuning { max_cells_per_row: usize::MAX, ..SCALAR };
    for (example, params) in mixed_cases().step_by(3) {
        let example = example.plain();
        let [with, without] = [SCALAR, only_histograms].map(|it| grown(&example, &params, &it));
        assert!(with.1.contains("skipping blocks") && !without.1.contains("skipping blocks"), "{params:?}");
        assert!(with.0 == without.0, "{params:?}");
    }
}

#[test]
fn counting_together() {
    let tuning = Tuning { max_cells_per_row: 2, min_rows_counted_together: 0, ..SCALAR };
    for criterion in [GINI, FIVE_CLASSES, SQUARED] {
        let example = || Example::new(1500, criterion, false, 0);
        for (example, max_features) in [(example(), 6), (example().bootstrapped(3), 4)] {
            let params = Params { max_features, max_depth: 8, ..Params::default() };
            assert_as_scalar(&example, &params, tuning, &["counting together"]);
        }
    }
}

#[test]
fn simd_scan() {
    let indexes = [(0, "SIMD scan of sorted rows"), (usize::MAX, "SIMD scan of a histogram")];
    for (seed, criterion) in (0..).zip([GINI, FIVE_CLASSES, SQUARED]) {
        let example = |is_weighted| Example::new(600, criterion, is_weighted, seed);
        let mut cases = vec![
            (example(false), MissingPolicy::Separate, 1.0),
            (example(false), MissingPolicy::Surrogate(2), 7.0),
            (example(false).bootstrapped(3), MissingPolicy::Separate, 1.0),
            (example(false).bootstrapped(3), MissingPolicy::Separate, 4.0),
        ];
        if criterion != FIVE_CLASSES {
            cases.push((example(true), MissingPolicy::Separate, 1.0));
            cases.push((example(true), MissingPolicy::Fractional, 3.0));
        }
        for (mut example, missing, min_rows) in cases {
            // A histogram of the first column would be slow.
            example.matrix.column_mut(0).mapv_inplace(|value| (value / 400.0).floor());
            let min_samples_leaf = RowLimit::Count(min_rows);
            let params = Params { missing, min_samples_leaf, max_depth: 7, ..Params::default() };
            for (max_cells_per_row, kernel) in indexes {
                assert_as_scalar(&example, &params, Tuning { max_cells_per_row, ..SIMD }, &[kernel]);
            }
        }
    }
}

#[test]
fn simd_scan_of_columns_that_are_mostly_zero() {
    for (criterion, min_bucketed_rows) in [(FIVE_CLASSES, usize::MAX), (GINI, 60), (SQUARED, 60)] {
        let mut example = Example::new(1500, criterion, false, 0);
        for (column, least) in [(0, 60_000.0), (1, 500.0)] {
            example.matrix.column_mut(column).mapv_inplace(|value| if value < least { 0.0 } else { value });
        }
        let (params, tuning) =
            (Params { max_depth: 7, ..Params::default() }, Tuning { min_bucketed_rows, ..SIMD });
        assert_as_scalar(
            &example,
            &params,
            tuning,
            &["SIMD scan of sorted rows", "skipping the lowest value"],
        );
    }
}

#[test]
fn boosting() {
    let (example, mut random) = (Example::new(1500, SQUARED, false, 0), Random(0));
    let mut draw = |bound: usize| random.below(bound) as i64;
    let samples = Vec::from_iter(
        (0..1500).map(|_| Gradient::<i32>::new(draw(1 << 30) - (1 << 29), 1 + draw(1 << 29), 1.0)),
    );
    let unit = f64::from(1 << 29);
    let histograms = Tuning { max_cells_per_row: 2, min_packed_rows: 100, ..SIMD };
    for (penalty, min_curvature, max_step) in [(0.0, 0.0, f64::INFINITY), (unit, 8.0 * unit, 0.2)] {
        let rule = StepRule { penalty, min_curvature, max_step };
        let gradients = Gradients {
            samples: &samples,
            gradient_scale: unit,
            hessian_scale: unit,
            rule,
            row_weight: unit,
        };
        let min_samples_leaf = RowLimit::Count(5.0);
        let params =
            &Params { max_leaf_nodes: 60, min_samples_leaf, requires_gain: true, ..Params::default() };
        let grown = |tuning: &Tuning| {
            example.train(params, |it| {
                traced(|| {
                    boosted_tree((it.data, params, tuning), &gradients, it.all_rows(), &INLINE).unwrap().0
                })
            })
        };
        let (expected, ran) = grown(&SCALAR);
        let kernels = ["SIMD scan of sorted rows", "SIMD scan of a histogram", "packed gradients"];
        assert!(expected.nodes().len() > 100 && !kernels.iter().any(|kernel| ran.contains(kernel)));
        with_each_instruction_set(|set| {
            let (tree, ran) = grown(&histograms);
            assert!(tree == expected && kernels.iter().all(|kernel| ran.contains(kernel)), "{set:?} {ran:?}");
        });
    }
}

#[test]
fn simd_estimates_of_subsets() {
    let tuning = Tuning { min_estimated_levels: 2, ..SCALAR };
    // With one mean for each level, all subsets are tried only if `min_samples_leaf` forbids the best prefix.
    for (criterion, min_rows) in [(FIVE_CLASSES, 1.0), (FIVE_CLASSES, 6.0), (GINI, 9.0), (SQUARED, 9.0)] {
        let example = |is_weighted| Example::new(800, criterion, is_weighted, 0);
        for mut example in [example(false), example(true), example(false).bootstrapped(3)] {
            example.matrix.column_mut(5).mapv_inplace(|level| level % 11.0);
            let params =
                Params { min_samples_leaf: RowLimit::Count(min_rows), max_depth: 7, ..Params::default() };
            assert_as_scalar(&example, &params, tuning, &["SIMD estimates of subsets"]);
        }
    }
}

#[test]
fn all_pairs_with_levels_and_missing_values() {
    for (seed, criterion) in (0..).zip([GINI, FIVE_CLASSES, SQUARED]) {
        let example = |is_weighted| Example::new(700, criterion, is_weighted, seed);
        for (example, max_features, min_rows) in [
            (example(false), 6, 1.0),
            (example(false), 6, 3.0),
            (example(true), 6, 1.0),
            (example(true), 3, 4.0),
            (example(false).bootstrapped(3), 2, 1.0),
            (example(false).bootstrapped(3), 6, 2.0),
        ] {
            let params =
                Params { max_features, min_samples_leaf: RowLimit::Count(min_rows), ..Params::default() };
            assert_as_scalar(&example, &params, ALL_PAIRS, &["all pairs"]);
        }
    }
}

#[test]
fn all_pairs() {
    for (criterion, seed) in [GINI, SQUARED].into_iter().zip(0..) {
        let example = |is_weighted| Example::new(1000, criterion, is_weighted, seed).plain();
        for (example, max_features, kernels) in [
            (example(false), 13, &["all pairs", "packed sums"][..]),
            (example(true), 13, &["all pairs"]),
            (example(false), 2, &["all pairs"]),
            (example(true).with_two_targets(), 9, &["all pairs"]),
            (example(false).bootstrapped(3), 4, &["all pairs", "packed sums"]),
            // Some small nodes then have more draws than a byte counts.
            (example(false).bootstrapped(20), 13, &["all pairs"]),
        ] {
            assert_as_scalar(&example, &Params { max_features, ..Params::default() }, ALL_PAIRS, kernels);
        }
    }
}

#[test]
fn buckets() {
    let settings = [
        Params { max_depth: 7, ..Params::default() },
        Params { max_features: 2, ..Params::default() },
        Params { min_samples_leaf: RowLimit::Count(40.0), ..Params::default() },
        Params { max_leaf_nodes: 40, ..Params::default() },
        Params { missing: MissingPolicy::Fractional, max_depth: 6, ..Params::default() },
    ];
    for (seed, criterion) in (0..).zip(ONE_SUM) {
        for (params, is_weighted) in settings.iter().flat_map(|params| [(params, false), (params, true)]) {
            let mut example = Example::new(1500, criterion, is_weighted, seed).plain();
            example.matrix.column_mut(3).iter_mut().step_by(7).for_each(|value| *value = f64::NAN);
            assert_as_scalar(&example, params, BUCKETS, &["buckets"]);
        }
    }
}

#[test]
fn compact_rows() {
    let plain = |criterion| Example::new(1500, criterion, false, 0).plain();
    let others = [
        (plain(GINI).bootstrapped(3), Params { max_features: 3, ..Params::default() }),
        (plain((Impurity::Gini, 5)).with_two_targets(), Params::default()),
        (plain(SQUARED), Params { random_splitter: true, ..Params::default() }),
        (plain(SQUARED), Params { monotonic: vec![1; 13], ..Params::default() }),
        (plain((Impurity::AbsoluteError, 0)), Params { min_impurity_decrease: 1e-4, ..Params::default() }),
        (plain((Impurity::Entropy, 5)), Params { selection: Selection::C45, ..Params::default() }),
    ];
    let deeper =
        mixed_cases().step_by(5).map(|(example, params)| (example, Params { max_depth: 13, ..params }));
    let tuning = Tuning { min_compact_rows: 10, min_uncached_values: 0, max_cells_per_row: 2, ..SCALAR };
    for (example, params) in deeper.chain(others) {
        assert_as_scalar(&example, &params, tuning, &["compact rows"]);
    }
}

#[test]
fn extreme_weights() {
    // Each weight depends on the row's first feature, scaled to 0..1, and on whether its label is high.
    let weighings: [fn(f64, bool) -> f64; 5] = [
        |at, _| if at > 0.5 { 1e-13 } else { 1.0 },
        |at, _| if at < 0.5 { 1e-13 } else { 1.0 },
        |_, is_high| if is_high { 1e-8 } else { 1.0 },
        |_, is_high| if is_high { 1.0 } else { 1e-8 },
        |at, _| (-750.0 * at).exp(),
    ];
    let fastest = Tuning { min_bucketed_rows: 60, ..Tuning::FASTEST };
    for (seed, criterion) in (0..).zip(ONE_SUM) {
        for (number, weigh) in weighings.into_iter().enumerate() {
            let example = Example::new(1500, criterion, false, seed).plain().weighed(weigh);
            let [with, without] = [fastest, SCALAR].map(|it| grown(&example, &Params::default(), &it).0);
            assert!(with.nodes().len() > 20 && with == without, "{criterion:?} {number}");
        }
    }
}

#[test]
fn options_that_all_pairs_cannot_honour_rule_it_out() {
    let example = Example::new(300, SQUARED, false, 0).plain();
    for params in [
        Params { min_weight_fraction_leaf: 0.01, ..Params::default() },
        Params { min_impurity_decrease: 1e-4, ..Params::default() },
        Params { monotonic: vec![1; 13], ..Params::default() },
        Params { interactions: Interactions::AtMost(2), ..Params::default() },
        Params { random_splitter: true, ..Params::default() },
        Params { missing: MissingPolicy::Surrogate(1), ..Params::default() },
        Params { max_leaf_nodes: 100, ..Params::default() },
    ] {
        assert_as_scalar(&example, &params, ALL_PAIRS, &[]);
    }
}
