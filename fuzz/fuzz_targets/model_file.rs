//! Any file body with a valid checksum must be refused, or give trees that predict consistently.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ndarray::Array2;
use rtree::data::table::Table;
use rtree::model::ensemble::{Combination, Model};
use rtree::model::format;
use rtree::model::rule::{Rule, Split};
use rtree::model::tree::Tree;
use rtree::predict::Predictor;
use rtree::util::parallel::INLINE;

/// At least `MIN_FLAT_ROWS`, so that a batch uses the `Flat` layout.
const N_ROWS: usize = 20;
/// A tree's `n_features` is unchecked here. The Python loader compares it with the file's column list before
/// allocating anything for it, and this limit stands in for that check.
const MAX_FEATURES: usize = 256;

fuzz_target!(|body: &[u8]| {
    let Ok((description, trees)) = format::read(&format::seal(body)) else { return };
    let again = format::read(&format::write(&description, false, &trees).unwrap())
        .expect("what was written reads back");
    assert_eq!((&again.0, &again.1), (&description, &trees));

    for tree in trees.into_iter().filter(|tree| tree.header().n_features <= MAX_FEATURES) {
        assert_eq!(tree.collapsed(|_| false).unwrap(), tree);
        let rows = rows_for(&tree);
        let predictor = Predictor::new(Model::new(vec![tree.into()], Combination::Mean).unwrap());
        assert!(predictor.model().importances().iter().all(|share| (0.0..=1.0).contains(share)));
        check_batch(&predictor, &Table::F64(rows.view()));
        check_batch(&predictor, &Table::F32(rows.mapv(|value| value as f32).view()));
        check_batch(&predictor, &Table::F64(rows.t().as_standard_layout().t()));
    }
});

/// Rows of missing values, unseen levels, and values on both sides of the tree's own splits.
fn rows_for(tree: &Tree) -> Array2<f64> {
    let n_features = tree.header().n_features;
    let mut choices = vec![vec![f64::NAN, -1.0]; n_features];
    let mut has_levels = vec![false; n_features];
    for (feature, rule) in tree.splits().flat_map(Split::rules) {
        let choices = &mut choices[feature as usize];
        match rule {
            Rule::Threshold { at, .. } => choices.extend([*at, at.next_up()]),
            Rule::Subset(levels) => choices.extend(levels.iter().map(|&(level, _)| f64::from(level))),
            Rule::Multiway(levels) => choices.extend(levels.iter().copied().map(f64::from)),
        }
        has_levels[feature as usize] |= !matches!(rule, Rule::Threshold { .. });
    }
    Array2::from_shape_fn((N_ROWS, n_features), |(row, feature)| {
        let value = choices[feature][(row * (2 * feature + 1) + row / 3) % choices[feature].len()];
        // The encoder gives a categorical column nothing but codes.
        if has_levels[feature] { value.trunc().clamp(-1.0, u32::MAX.into()) } else { value }
    })
}

/// Batch prediction must agree with `Tree::walk` and with one-row prediction.
fn check_batch(predictor: &Predictor, table: &Table) {
    let tree = &predictor.model().trees()[0];
    let (task, width) = (tree.header().task, tree.header().task.width());
    let (mut nodes, mut classes, mut values) =
        ([0; N_ROWS], vec![0; N_ROWS * task.n_targets], vec![0.0; N_ROWS * width]);
    predictor.nodes(table, &mut nodes, &INLINE).unwrap();
    predictor.classes(table, &mut classes, &INLINE).unwrap();
    predictor.values(table, &mut values, &INLINE).unwrap();

    for (row, values) in values.chunks(width).enumerate() {
        let value_of = |feature| table.value(row, feature);
        let mut endings = Vec::new();
        tree.walk(0, value_of, |ending, ends| endings.extend(ends.then_some(ending)));
        assert!((endings.iter().map(|&(_, share)| share).sum::<f64>() - 1.0).abs() < 1e-6);
        assert!(endings.iter().any(|&(id, _)| id as isize == nodes[row]));

        let (whole, mut alone) = (Vec::from_iter((0..table.n_columns()).map(value_of)), vec![0.0; width]);
        predictor.row_values(&whole, &mut alone);
        assert_eq!(values, alone);
        if task.has_classes() {
            assert!(task.n_targets > 1 || classes[row] as usize == predictor.row_class(&whole));
            assert!((values.iter().sum::<f64>() / task.n_targets as f64 - 1.0).abs() < 1e-6);
        }
    }
}
