//! Every layout must end where the plain walk ends.

use ndarray::{Array2, ShapeBuilder};

use super::*;
use crate::data::table::Table;
use crate::model::rule::{Missing, Rule, Split};
use crate::model::tree::{Builder, Tree};
use crate::params::{Impurity, MissingPolicy, Params};
use crate::testing::Example;
use crate::util::numeric::Random;
use crate::util::parallel::INLINE;

/// The training rows, with values moved onto thresholds, next to them, and to the extremes.
fn awkward_rows(example: &Example, tree: &Tree) -> Array2<f64> {
    let mut values = vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0];
    for split in tree.splits().take(20) {
        if let Rule::Threshold { at, .. } = split.rule {
            values.extend([at, at.next_up(), at.next_down(), (at as f32).next_up().into()]);
        }
    }
    let mut random = Random(0);
    let mut rows =
        example.matrix.mapv(|value| values.get(random.below(4 * values.len())).copied().unwrap_or(value));
    for &column in &example.categorical {
        rows.column_mut(column).mapv_inplace(|code| code.floor().clamp(-1.0, 40.0));
    }
    rows
}

fn assert_as_plain_walk(predictor: &Predictor, table: &Table) {
    let n_trees = predictor.model().trees().len();
    let (mut nodes, mut values) = (vec![0; table.n_rows() * n_trees], vec![0.0; table.n_rows() * 3]);
    predictor.nodes(table, &mut nodes, &INLINE).unwrap();
    predictor.values(table, &mut values, &INLINE).unwrap();
    for (row, (nodes, values)) in nodes.chunks(n_trees).zip(values.chunks(3)).enumerate() {
        let row = Vec::from_iter((0..table.n_columns()).map(|feature| table.value(row, feature)));
        for (tree, &node) in nodes.iter().enumerate() {
            assert_eq!(node as usize, predictor.node_of(tree, Err(0), |feature| row[feature]));
        }
        let mut alone = [0.0; 3];
        predictor.row_values(&row, &mut alone);
        assert_eq!(values, alone);
    }
}

#[test]
fn flat_steps_agree_with_the_plain_walk() {
    for missing in [MissingPolicy::Separate, MissingPolicy::Surrogate(2), MissingPolicy::Fractional] {
        for has_levels in [false, true] {
            let mut example = Example::new(1003, (Impurity::Gini, 3), false, 0);
            example.categorical.retain(|_| has_levels);
            example.matrix.column_mut(0).mapv_inplace(|value| value / 7.0);
            let trees = [usize::MAX, 2, 5]
                .map(|max_depth| example.tree(&Params { missing, max_depth, ..Params::default() }).into());
            let predictor = Predictor::new(Model::new(trees.into(), Combination::Mean).unwrap());
            let rows = awkward_rows(&example, &predictor.model().trees()[0]);
            let by_columns = Array2::from_shape_fn(rows.dim().f(), |at| rows[at]);
            assert_as_plain_walk(&predictor, &Table::F64(rows.view()));
            assert_as_plain_walk(&predictor, &Table::F32(rows.mapv(|value| value as f32).view()));
            assert_as_plain_walk(&predictor, &Table::F64(by_columns.view()));
        }
    }
}

#[test]
fn a_subset_with_a_third_branch_for_missing_values_agrees_with_the_plain_walk() {
    let example = Example::new(50, (Impurity::Gini, 3), false, 0);
    let stump = example.tree(&Params { max_depth: 1, ..Params::default() });
    let rule = Rule::Subset([(0, false), (1, true)].into());
    let mut split = Some(Split { feature: 0, rule, missing: Missing::Branch(2) });
    let mut builder = Builder::new(*stump.header(), 4);
    for id in [0, 1, 2, 0] {
        builder.push(stump.nodes()[id].stats, stump.values(id), split.take());
    }
    let predictor = Predictor::new(Model::new(vec![builder.finish().into()], Combination::Mean).unwrap());
    let rows = Array2::from_shape_fn((600, 6), |(row, _)| [0.0, 1.0, 2.0, f64::NAN][row % 4]);
    assert_as_plain_walk(&predictor, &Table::F64(rows.view()));
}

#[test]
fn quantized_trees_agree_with_the_plain_walk() {
    let mut example = Example::new(1003, (Impurity::Gini, 3), false, 0);
    example.categorical.clear();
    let params = |seed| Params {
        seed,
        max_features: 2,
        max_leaf_nodes: 1 + (seed * seed) as usize,
        ..Params::default()
    };
    let trees = (0..16).map(|seed| example.tree(&params(seed)).into()).collect();
    let predictor = Predictor::new(Model::new(trees, Combination::Mean).unwrap());
    assert!(predictor.quantized().is_some());
    let rows = awkward_rows(&example, &predictor.model().trees()[15]);
    assert_as_plain_walk(&predictor, &Table::F64(rows.view()));
    assert_as_plain_walk(&predictor, &Table::F32(rows.mapv(|value| value as f32).view()));
}

#[test]
fn quantized_subsets_agree_with_the_plain_walk() {
    for (n_levels, max_leaves, is_quantized) in
        [(2, 20, true), (16, 20, true), (17, 20, true), (256, 80, true), (257, 20, false), (17, 200, false)]
    {
        let (mut example, mut random) = (Example::new(3001, (Impurity::Gini, 3), false, 0), Random(1));
        for &column in &example.categorical {
            let level = |old: f64| if old.is_nan() { old } else { random.below(n_levels) as f64 };
            example.matrix.column_mut(column).mapv_inplace(level);
        }
        let params = |seed| Params { seed, max_features: 2, max_leaf_nodes: max_leaves, ..Params::default() };
        let trees = (0..16).map(|seed| example.tree(&params(seed)).into()).collect();
        let predictor = Predictor::new(Model::new(trees, Combination::Mean).unwrap());
        let mut splits = predictor.model().trees().iter().flat_map(|tree| tree.splits());
        assert!(splits.any(|split| matches!(split.rule, Rule::Subset(_))));
        assert_eq!(predictor.quantized().is_some(), is_quantized);
        let odd = [f64::NAN, -1.0, n_levels as f64, 1e6];
        let rows = example.matrix.mapv(|value| odd.get(random.below(20)).copied().unwrap_or(value));
        assert_as_plain_walk(&predictor, &Table::F64(rows.view()));
    }
}

#[test]
fn codes_keep_the_extreme_thresholds_and_both_zeros() {
    let ends = [0.0, f64::MIN_POSITIVE, 5e-324, 1.0, f64::MAX, f64::INFINITY];
    let values = Vec::from_iter(ends.into_iter().flat_map(|end| [end, -end]));
    let example = Example::new(50, (Impurity::Gini, 3), false, 0);
    let stump = example.tree(&Params { max_depth: 1, ..Params::default() });
    let trees = values.iter().flat_map(|&at| [(at, 0), (at, 1)]).map(|(at, branch)| {
        let mut split = Some(Split {
            feature: 0,
            rule: Rule::Threshold { at, margin: 0.0 },
            missing: Missing::Branch(branch),
        });
        let mut builder = Builder::new(*stump.header(), 3);
        for id in 0..3 {
            builder.push(stump.nodes()[id].stats, stump.values(id), split.take());
        }
        builder.finish().into()
    });
    let predictor = Predictor::new(Model::new(trees.collect(), Combination::Mean).unwrap());
    assert!(predictor.quantized().is_some());
    let rows = Array2::from_shape_fn((600, 6), |(row, _)| values.get(row % 13).copied().unwrap_or(f64::NAN));
    assert_as_plain_walk(&predictor, &Table::F64(rows.view()));
}

#[test]
fn codes_serve_up_to_the_most_thresholds_that_they_can_number() {
    let example = Example::new(50, (Impurity::Gini, 3), false, 0);
    let stump = example.tree(&Params { max_depth: 1, ..Params::default() });
    // Each tree halves its own run of whole numbers, down to single ones.
    let tree = |numbers: std::ops::Range<u32>| {
        let (mut builder, mut waiting) = (Builder::new(*stump.header(), 0), vec![numbers]);
        while let Some(numbers) = waiting.pop() {
            let (middle, id) = (numbers.start.midpoint(numbers.end), numbers.start as usize % 3);
            let split = (!numbers.is_empty()).then(|| {
                waiting.extend([middle + 1..numbers.end, numbers.start..middle]);
                let rule = Rule::Threshold { at: middle.into(), margin: 0.0 };
                Split { feature: 0, rule, missing: Missing::Branch(middle % 2) }
            });
            builder.push(stump.nodes()[id].stats, stump.values(id), split);
        }
        builder.finish().into()
    };
    let values = [f64::NAN, -1.0, 0.0, 0.5, 32_767.5, 32_768.5, 65_533.5, 65_534.0, 65_534.5, 65_535.5];
    let rows = Array2::from_shape_fn((300, 6), |(row, _)| values[row % values.len()]);
    for (n_thresholds, is_quantized) in [(65_535, true), (65_536, false)] {
        let trees = (0..16).map(|at| tree(4096 * at..n_thresholds.min(4096 * (at + 1)))).collect();
        let predictor = Predictor::new(Model::new(trees, Combination::Mean).unwrap());
        assert_eq!(predictor.quantized().is_some(), is_quantized);
        assert_as_plain_walk(&predictor, &Table::F64(rows.view()));
    }
}
