//! The grower's shortcuts must not change the tree.

use super::*;
use crate::node_index::HistogramRule;
use crate::params::{Impurity, RowLimit};
use crate::testing::Example;

fn settings() -> impl Iterator<Item = (Example, Params)> {
    let policies = [MissingPolicy::Separate, MissingPolicy::Surrogate(3), MissingPolicy::Fractional];
    let criteria = [(Impurity::Gini, 2), (Impurity::Entropy, 2), (Impurity::Gini, 5), (Impurity::Entropy, 5)];
    let criteria = criteria.into_iter().chain([(Impurity::SquaredError, 0), (Impurity::Poisson, 0)]);
    criteria.flat_map(move |criterion| policies.map(|policy| (criterion, policy))).zip(0..).flat_map(
        |((criterion, missing), seed)| {
            [false, true].map(|is_weighted| {
                let is_multiway = seed % 4 == 0;
                let params = Params { missing, is_multiway, max_depth: 9, ..Params::default() };
                (Example::new(1500, criterion, is_weighted, seed), params)
            })
        },
    )
}

#[test]
fn histograms_and_sorted_scans_give_the_same_tree() {
    for (example, params) in settings() {
        let trees = [0, 2, usize::MAX].map(|max_cells_per_row| {
            example.train(&params, |training| {
                let training = Training {
                    histograms: HistogramRule { max_cells_per_row, ..training.histograms },
                    ..training
                };
                training.grow(training.all_rows(), &INLINE).unwrap()
            })
        });
        assert!(trees[0].nodes().len() > 100);
        assert!(trees[0] == trees[1] && trees[1] == trees[2], "{params:?}");
    }
}

#[test]
fn threads_and_the_order_of_growth_change_nothing() {
    for (example, params) in settings() {
        let expected = example.tree(&params);
        let shared = example.train(&params, |training| {
            Workers::run(3, None, |_| false, |workers| training.grow(training.all_rows(), workers)).unwrap()
        });
        assert!(shared == expected, "{params:?}");
        assert!(example.tree(&Params { max_leaf_nodes: 10_000, ..params.clone() }) == expected, "{params:?}");
    }
}

#[test]
fn letting_the_weight_stand_in_for_rows_changes_nothing() {
    for (example, params) in settings() {
        // As lax a limit as the default, but one that has rows counted.
        let counting = Params { min_samples_leaf: RowLimit::Share(1e-9), ..params.clone() };
        assert!(example.tree(&counting) == example.tree(&params), "{params:?}");
    }
}

#[test]
fn training_rows_reach_the_nodes_that_counted_them() {
    for (example, params) in settings() {
        let (tree, table) = (example.tree(&params), example.table());
        let mut rows = vec![0.0; tree.nodes().len()];
        for row in 0..table.n_rows() {
            tree.walk(0, |feature| table.value(row, feature), |(id, share), _| rows[id] += share);
        }
        for (node, rows) in tree.nodes().iter().zip(rows) {
            assert!((node.stats.rows - rows).abs() < 1e-9, "{params:?}");
        }
    }
}

#[test]
fn small_subtrees_change_nothing() {
    for (criterion, seed) in [(Impurity::Gini, 2), (Impurity::SquaredError, 0)].into_iter().zip(0..) {
        let example = |is_weighted| Example::new(2000, criterion, is_weighted, seed).plain();
        for (example, max_features) in [
            (example(false), 13),
            (example(true), 13),
            (example(false), 2),
            (example(true).with_two_targets(), 9),
            (example(false).drawn(3), 4),
            // Some tiny nodes then have more draws than a byte counts.
            (example(false).drawn(20), 13),
        ] {
            let [with, without] = [true, false].map(|small_subtrees| {
                example.train(&Params { max_features, ..Params::default() }, |training| {
                    Training { small_subtrees, ..training }.grow(training.all_rows(), &INLINE).unwrap()
                })
            });
            assert!(with.nodes().len() > 500 && with == without, "{criterion:?}");
        }
    }
}

#[test]
fn a_subtrees_own_table_changes_nothing() {
    let plain = |criterion| Example::new(3000, criterion, false, 0).plain();
    let others = [
        (plain((Impurity::Gini, 2)).drawn(3), Params { max_features: 3, ..Params::default() }),
        (plain((Impurity::Gini, 5)).with_two_targets(), Params::default()),
        (plain((Impurity::SquaredError, 0)), Params { draws_splits: true, ..Params::default() }),
        (plain((Impurity::SquaredError, 0)), Params { monotonic: vec![1; 13], ..Params::default() }),
        (plain((Impurity::AbsoluteError, 0)), Params { min_impurity_decrease: 1e-4, ..Params::default() }),
        (plain((Impurity::Entropy, 5)), Params { selection: Selection::C45, ..Params::default() }),
    ];
    let deeper = settings().step_by(5).map(|(example, params)| (example, Params { max_depth: 13, ..params }));
    for (example, params) in deeper.chain(others) {
        let with = example.train(&params, |training| {
            let training = Training { copies: CopyRule { min_rows: 10, min_table_values: 0 }, ..training };
            Workers::run(3, None, |_| false, |workers| training.grow(training.all_rows(), workers)).unwrap()
        });
        assert!(with.nodes().len() > 100 && with == example.tree(&params), "{params:?}");
    }
}

#[test]
fn shortcuts_change_nothing_under_extreme_weights() {
    let criteria =
        [(Impurity::Gini, 2), (Impurity::Entropy, 2), (Impurity::SquaredError, 0), (Impurity::Poisson, 0)];
    // Weights by a row's first value, from 0 to 1, and whether its label is high.
    let weighings: [fn(f64, bool) -> f64; 5] = [
        |at, _| if at > 0.5 { 1e-13 } else { 1.0 },
        |at, _| if at < 0.5 { 1e-13 } else { 1.0 },
        |_, is_high| if is_high { 1e-8 } else { 1.0 },
        |_, is_high| if is_high { 1.0 } else { 1e-8 },
        |at, _| (-750.0 * at).exp(),
    ];
    for (seed, criterion) in (0..).zip(criteria) {
        for (number, weigh) in weighings.into_iter().enumerate() {
            let example = Example::new(1500, criterion, false, seed).plain().weighed(weigh);
            let [with, without] =
                [(true, 60), (false, usize::MAX)].map(|(small_subtrees, min_bucketed_rows)| {
                    example.train(&Params::default(), |training| {
                        let histograms = HistogramRule { min_bucketed_rows, ..training.histograms };
                        let training = Training { histograms, small_subtrees, ..training };
                        let tree = training.grow(training.all_rows(), &INLINE).unwrap();
                        // In a node as pure as this, every cut is within a few ties of the best.
                        tree.collapsed(|id| tree.nodes()[id].stats.impurity < 100.0 * TIE_TOLERANCE).unwrap()
                    })
                });
            assert!(with.nodes().len() > 20 && with == without, "{criterion:?} {number}");
        }
    }
}

#[test]
fn buckets_change_nothing() {
    let criteria =
        [(Impurity::Gini, 2), (Impurity::Entropy, 2), (Impurity::SquaredError, 0), (Impurity::Poisson, 0)];
    let settings = [
        Params { max_depth: 7, ..Params::default() },
        Params { max_features: 2, ..Params::default() },
        Params { min_samples_leaf: RowLimit::Count(40.0), ..Params::default() },
        Params { max_leaf_nodes: 40, ..Params::default() },
        Params { missing: MissingPolicy::Fractional, max_depth: 6, ..Params::default() },
    ];
    for (seed, criterion) in (0..).zip(criteria) {
        for (params, is_weighted) in settings.iter().flat_map(|params| [(params, false), (params, true)]) {
            let example = Example::new(1500, criterion, is_weighted, seed);
            let example = if params.missing == MissingPolicy::Separate { example.plain() } else { example };
            let [with, without] = [60, usize::MAX].map(|min_bucketed_rows| {
                example.train(params, |training| {
                    let histograms = HistogramRule { min_bucketed_rows, ..training.histograms };
                    Training { histograms, ..training }.grow(training.all_rows(), &INLINE).unwrap()
                })
            });
            assert!(with.nodes().len() > 20 && with == without, "{criterion:?} {params:?}");
        }
    }
}
