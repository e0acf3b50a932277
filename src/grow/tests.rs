//! The order of growth must not change the tree, and the tree must account for its rows.

use super::*;
use crate::impurity::{Gradient, Gradients, Sample, StepRule};
use crate::params::{Impurity, RowLimit};
use crate::testing::{Example, mixed_cases};
use crate::util::numeric::Random;

#[test]
fn threads_and_the_order_of_growth_change_nothing() {
    for (example, params) in mixed_cases() {
        let expected = example.tree(&params);
        let shared = example.train(&params, |training| {
            Workers::run(3, |_| false, |workers| training.grow(training.all_rows(), workers)).unwrap()
        });
        assert!(shared == expected, "{params:?}");
        assert!(example.tree(&Params { max_leaf_nodes: 10_000, ..params.clone() }) == expected, "{params:?}");
    }
}

#[test]
fn letting_the_weight_stand_in_for_rows_changes_nothing() {
    for (example, params) in mixed_cases() {
        // No stricter than the default, but it makes the criterion count rows apart from weights.
        let counting = Params { min_samples_leaf: RowLimit::Share(1e-9), ..params.clone() };
        assert!(example.tree(&counting) == example.tree(&params), "{params:?}");
    }
}

#[test]
fn training_rows_reach_the_nodes_that_counted_them() {
    for (example, params) in mixed_cases() {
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
fn a_boosted_tree_comes_with_every_row_in_a_set_of_one_leaf() {
    let (example, mut random) = (Example::new(4000, (Impurity::SquaredError, 0), false, 0), Random(0));
    let samples = Vec::from_iter((0..4000).map(|_| Gradient::<i32>::new(random.below(99) as i64, 1, 1.0)));
    let rule = StepRule { penalty: 0.0, min_curvature: 0.0, max_step: f64::INFINITY };
    let gradients =
        Gradients { samples: &samples, gradient_scale: 1.0, hessian_scale: 1.0, rule, row_weight: 1.0 };
    for (max_leaf_nodes, n_threads) in [(2, 1), (31, 1), (31, 3), (usize::MAX, 3)] {
        let params = &Params { max_leaf_nodes, requires_gain: true, ..Params::default() };
        example.train(params, |training| {
            let grow = |workers: &_| {
                boosted_tree(
                    (training.data, params, training.tuning),
                    &gradients,
                    training.all_rows(),
                    workers,
                )
            };
            let (tree, sets) = Workers::run(n_threads, |_| false, grow).unwrap();
            let leaf = |&id: &u32| tree.descend(0, training.data.row(id));
            assert!(sets.iter().all(|set| set.is_sorted() && set.iter().all(|id| leaf(id) == leaf(&set[0]))));
            let mut ids = sets.concat();
            ids.sort_unstable();
            assert_eq!(ids, training.all_rows().ids);
        });
    }
}
