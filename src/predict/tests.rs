//! Every walker must end where the plain walk ends, and add the trees in the same order.

use std::collections::BTreeSet;

use ndarray::{Array2, ShapeBuilder, s};

use super::*;
use crate::data::table::{Floats, Table};
use crate::model::ensemble::Link;
use crate::model::rule::{Missing, Rule, Split};
use crate::model::tree::{Builder, Tree};
use crate::params::{Impurity, MissingPolicy, Params};
use crate::testing::{Example, traced, with_each_instruction_set};
use crate::util::numeric::Random;
use crate::util::parallel::{INLINE, Workers};
use crate::util::simd::InstructionSet;

const WALKERS: [&str; 5] = ["Plain", "Flat", "Partition", "Quantized", "EveryStep"];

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

/// A row's node in each tree and its values, by `Tree::walk` alone.
fn walked(model: &Model, row: &[f64]) -> (Vec<isize>, Vec<f64>) {
    let (mut nodes, mut values) = (Vec::new(), vec![0.0; model.task().width()]);
    model.start(&mut values);
    for (number, tree) in model.trees().iter().enumerate() {
        let mut endings = Vec::new();
        tree.walk(0, |feature| row[feature], |ending, ends| endings.extend(ends.then_some(ending)));
        for &(id, share) in &endings {
            let sums = values[model.slot(number)..].iter_mut().zip(tree.prediction(id));
            sums.for_each(|(sum, value)| *sum += share * model.output_scale() * value);
        }
        let (ids, shares): (Vec<usize>, Vec<f64>) = endings.into_iter().unzip();
        nodes.push(ids[first_largest(&shares)] as isize);
    }
    model.finish(&mut values);
    (nodes, values)
}

/// Under each instruction set, just `walker` must run on the table, and agree with the plain walk. Two are
/// joined by "and".
#[track_caller]
fn assert_as_plain_walk(predictor: &Predictor, table: &Table, walker: &str) {
    let task = predictor.model().task();
    let mut expected: (Vec<isize>, Vec<f64>) = Default::default();
    for row in 0..table.n_rows() {
        let row = Vec::from_iter((0..table.n_columns()).map(|feature| table.value(row, feature)));
        let ((nodes, values), mut alone) = (walked(predictor.model(), &row), vec![0.0; task.width()]);
        predictor.row_values(&row, &mut alone);
        assert_eq!(alone, values);
        expected.0.extend(nodes);
        expected.1.extend(values);
    }
    let labels = expected.1.chunks(task.target_width()).map(|shares| label::choose(shares, None) as isize);
    let labels = Vec::from_iter(labels);
    let check = |workers: &Workers| {
        let mut found = (vec![0; expected.0.len()], vec![0.0; expected.1.len()]);
        predictor.nodes(table, &mut found.0, workers)?;
        predictor.values(table, &mut found.1, workers)?;
        assert!(found == expected);
        if task.has_classes() {
            let mut classes = vec![0; labels.len()];
            predictor.classes(table, &mut classes, workers)?;
            assert!(classes == labels);
        }
        Ok(())
    };
    Workers::run(3, |_| false, check).unwrap();
    with_each_instruction_set(|set| {
        let ((), kernels) = traced(|| check(&INLINE).unwrap());
        assert_eq!(
            &kernels & &BTreeSet::from(WALKERS),
            BTreeSet::from_iter(walker.split_terminator(" and "))
        );
        match walker {
            "EveryStep" => assert!(kernels.contains(format!("{set:?}").as_str())),
            "Partition" => {
                let root = predictor.model().trees()[0].split(0).unwrap();
                let is_divided = matches!(root.rule, Rule::Threshold { .. })
                    || matches!(root.missing, Missing::Branch(0..=1));
                assert_eq!(kernels.contains("PartitionAvx2"), is_divided && set >= InstructionSet::Avx2)
            }
            _ => {}
        }
    });
}

/// Checks `rows` as row-major matrices, which `by_rows` must walk, and in the forms that `by_columns` must.
#[track_caller]
fn assert_in_each_form(predictor: &Predictor, rows: &Array2<f64>, [by_rows, by_columns]: [&str; 2]) {
    let narrow = rows.mapv(|value| value as f32);
    assert_as_plain_walk(predictor, &Table::F64(rows.view()), by_rows);
    assert_as_plain_walk(predictor, &Table::F32(narrow.view()), by_rows);
    let transposed = Array2::from_shape_fn(rows.dim().f(), |at| rows[at]);
    // Contiguous, strided, reversed and absent columns.
    let columns = (0..rows.ncols()).map(|column| match column {
        3 => None,
        0 | 4 => Some(Floats::F64(transposed.column(column))),
        2 => Some(Floats::F64(rows.slice(s![..;-1, column]))),
        _ => Some(Floats::F32(narrow.column(column))),
    });
    let table = Table::Columns { n_rows: rows.nrows(), columns: columns.collect() };
    assert_as_plain_walk(predictor, &table, by_columns);
}

fn averaged(trees: impl IntoIterator<Item = Tree>) -> Predictor {
    Predictor::new(Model::new(trees.into_iter().map(Into::into).collect(), Combination::Mean).unwrap())
}

fn first_rows(rows: &Array2<f64>, n_rows: usize) -> Array2<f64> {
    rows.slice(s![..n_rows, ..]).to_owned()
}

const POLICIES: [MissingPolicy; 3] =
    [MissingPolicy::Separate, MissingPolicy::Surrogate(2), MissingPolicy::Fractional];

#[test]
fn one_tree_agrees_with_the_plain_walk() {
    for missing in POLICIES {
        let cases = [((Impurity::Gini, 3), usize::MAX), ((Impurity::SquaredError, 0), 5)];
        for ((task, max_depth), has_levels) in
            cases.into_iter().flat_map(|case| [(case, false), (case, true)])
        {
            let mut example = Example::new(603, task, false, 0);
            example.categorical.retain(|_| has_levels);
            example.matrix.column_mut(0).mapv_inplace(|value| value / 7.0);
            let predictor = averaged([example.tree(&Params { missing, max_depth, ..Params::default() })]);
            let rows = awkward_rows(&example, &predictor.model().trees()[0]);
            let doubled =
                ndarray::concatenate![ndarray::Axis(0), rows, rows].as_standard_layout().into_owned();
            assert_in_each_form(&predictor, &doubled, ["Flat", "Partition"]);
            assert_in_each_form(&predictor, &first_rows(&rows, 11), ["Flat", "Flat"]);
            assert_in_each_form(&predictor, &first_rows(&rows, 2), ["Plain", "Plain"]);
            assert_in_each_form(&predictor, &first_rows(&rows, 0), ["", ""]);
        }
    }
}

#[test]
fn a_few_rows_are_not_copied_for_a_tree_of_many_features() {
    let (mut example, mut random) = (Example::new(603, (Impurity::Gini, 3), false, 0), Random(0));
    example.categorical.clear();
    example.matrix = Array2::from_shape_fn((603, 40), |_| random.below(1000) as f64);
    let predictor = averaged([example.tree(&Params { max_depth: 8, ..Params::default() })]);
    assert_in_each_form(&predictor, &first_rows(&example.matrix, 3), ["Flat", "Plain"]);
}

#[test]
fn chunks_after_the_first_are_partitioned_on_their_own_rows() {
    let example = Example::new(503, (Impurity::Gini, 3), false, 0);
    let predictor = averaged([example.tree(&Params { max_depth: 3, ..Params::default() })]);
    let rows = Array2::from_shape_fn((17_001, 6).f(), |(row, column)| example.matrix[(row % 503, column)]);
    assert_as_plain_walk(&predictor, &Table::F64(rows.view()), "Partition");
}

#[test]
fn a_few_trees_agree_with_the_plain_walk() {
    for missing in POLICIES {
        for has_levels in [false, true] {
            let mut example = Example::new(603, (Impurity::Gini, 3), false, 0);
            example.categorical.retain(|_| has_levels);
            example.matrix.column_mut(0).mapv_inplace(|value| value / 7.0);
            let params = |max_depth| Params { missing, max_depth, ..Params::default() };
            let predictor = averaged([usize::MAX, 2].map(|max_depth| example.tree(&params(max_depth))));
            let rows = awkward_rows(&example, &predictor.model().trees()[0]);
            for n_rows in [2, 7, 603] {
                assert_in_each_form(&predictor, &first_rows(&rows, n_rows), ["Flat"; 2]);
            }
        }
    }
}

#[test]
fn a_subset_with_a_third_branch_for_missing_values_agrees_with_the_plain_walk() {
    let example = Example::new(50, (Impurity::Gini, 3), false, 0);
    let stump = example.tree(&Params { max_depth: 1, ..Params::default() });
    let rule = Rule::Subset([(0, false), (1, true)].into());
    let mut split = Some(Split { feature: 0, rule, missing: Missing::Branch(2), had_missing: true });
    let mut builder = Builder::new(*stump.header(), 4);
    for id in [0, 1, 2, 0] {
        builder.push(stump.nodes()[id].stats, stump.values(id), split.take());
    }
    let predictor = averaged([builder.finish()]);
    let rows = Array2::from_shape_fn((600, 6), |(row, _)| [0.0, 1.0, 2.0, f64::NAN][row % 4]);
    assert_in_each_form(&predictor, &rows, ["Flat", "Partition"]);
}

#[test]
fn large_quantized_trees_agree_with_the_plain_walk() {
    let tasks = [(Impurity::SquaredError, 0), (Impurity::Gini, 2), (Impurity::Gini, 7), (Impurity::Gini, 9)];
    for (task, has_levels) in tasks.into_iter().zip([true, false, true, false]) {
        let mut example = Example::new(5003, task, false, 0);
        example.categorical.retain(|_| has_levels);
        // With several rows in a leaf, some leaves are pure and some are not.
        let params = |seed| Params {
            seed,
            max_features: 2,
            max_leaf_nodes: 1 + 200 * seed as usize,
            ..Params::default()
        };
        let predictor = averaged((0..13).map(|seed| example.tree(&params(seed))));
        let rows = awkward_rows(&example, &predictor.model().trees()[12]);
        for n_rows in [1, 9, 100, 531] {
            assert_in_each_form(&predictor, &first_rows(&rows, n_rows), ["Quantized"; 2]);
        }
    }
}

#[test]
fn boosted_trees_agree_with_the_plain_walk() {
    let example = Example::new(203, (Impurity::SquaredError, 0), false, 0);
    let params =
        |seed| Params { seed, max_features: 2, max_leaf_nodes: 1 + seed as usize % 9, ..Params::default() };
    // More trees than one run holds, whose runs do not start at the first score.
    let trees = Vec::from_iter((0..261).map(|seed| example.tree(&params(seed)).into()));
    for (baseline, link) in [(vec![0.3], Link::Identity), (vec![0.3, 1e6, -2.0], Link::Identity)] {
        let predictor =
            Predictor::new(Model::new(Vec::clone(&trees), Combination::Sum { baseline, link }).unwrap());
        let rows = awkward_rows(&example, &trees[8]);
        for (n_rows, walker) in [
            (1, "Quantized"),
            (2, "Quantized"),
            (8, "EveryStep"),
            (66, "EveryStep and Quantized"),
            (75, "EveryStep"),
        ] {
            assert_in_each_form(&predictor, &first_rows(&rows, n_rows), [walker; 2]);
        }
    }
}

#[test]
fn quantized_subsets_agree_with_the_plain_walk() {
    for (n_levels, max_leaves, walker) in [
        (2, 20, "EveryStep"),
        (15, 20, "EveryStep"),
        (16, 20, "EveryStep"),
        (300, 6, "EveryStep"),
        (300, 80, "Quantized"),
        (17, 700, "Quantized"),
    ] {
        let (mut example, mut random) = (Example::new(2001, (Impurity::Gini, 3), false, 0), Random(1));
        for &column in &example.categorical {
            let level = |old: f64| if old.is_nan() { old } else { random.below(n_levels) as f64 };
            example.matrix.column_mut(column).mapv_inplace(level);
        }
        let params = |seed| Params { seed, max_features: 2, max_leaf_nodes: max_leaves, ..Params::default() };
        let predictor = averaged((0..12).map(|seed| example.tree(&params(seed))));
        let mut splits = predictor.model().trees().iter().flat_map(|tree| tree.splits());
        assert!(splits.any(|split| matches!(split.rule, Rule::Subset(_))));
        let odd = [f64::NAN, -f64::NAN, -1.0, n_levels as f64, 65_536.0, 1e6];
        let rows = first_rows(&example.matrix, 704);
        let rows = rows.mapv(|value| odd.get(random.below(30)).copied().unwrap_or(value));
        assert_as_plain_walk(&predictor, &Table::F64(rows.view()), walker);
    }
}

/// Makes trees of one split, whose leaves differ.
fn stumps() -> impl Fn(u32, Rule, u32) -> Tree {
    let example = Example::new(50, (Impurity::Gini, 3), false, 0);
    let stump = example.tree(&Params { max_depth: 1, ..Params::default() });
    move |feature, rule, missing| {
        let mut split = Some(Split { feature, rule, missing: Missing::Branch(missing), had_missing: true });
        let mut builder = Builder::new(*stump.header(), 3);
        for id in 0..3 {
            builder.push(stump.nodes()[id].stats, stump.values(id), split.take());
        }
        builder.finish()
    }
}

#[test]
fn subsets_of_high_levels_are_quantized_only_while_they_fit() {
    let stump = stumps();
    for (level, n_subsets, walker) in [(65_534, 1, "EveryStep"), (65_535, 1, "Flat"), (65_534, 2, "Flat")] {
        let subset = || stump(0, Rule::Subset([(1, true), (level, true)].into()), 0);
        // The same feature has thresholds too, and a subset may name no level.
        let others = (0..24).map(|at| stump(0, Rule::Threshold { at: at.into(), margin: 0.0 }, 1));
        let empty = stump(1, Rule::Subset([].into()), 1);
        let predictor = averaged(std::iter::repeat_with(subset).take(n_subsets).chain(others).chain([empty]));
        let values = [f64::NAN, -1.0, 0.0, 1.0, 65_533.0, 65_534.0, 65_535.0, 65_536.0, 65_537.0];
        let rows = Array2::from_shape_fn((64, 6), |(row, _)| values[row % values.len()]);
        assert_as_plain_walk(&predictor, &Table::F64(rows.view()), walker);
    }
}

#[test]
fn walkers_keep_the_extreme_thresholds_and_both_zeros() {
    let ends = [0.0, f64::MIN_POSITIVE, 5e-324, 1.0, f64::MAX, f64::INFINITY];
    let values = Vec::from_iter(ends.into_iter().flat_map(|end| [end, -end]));
    let stump = stumps();
    let splits = values.iter().flat_map(|&at| [(at, 0), (at, 1)]);
    let trees =
        Vec::from_iter(splits.map(|(at, missing)| stump(0, Rule::Threshold { at, margin: 0.0 }, missing)));
    let rows = Array2::from_shape_fn((39, 6), |(row, _)| values.get(row % 13).copied().unwrap_or(f64::NAN));
    for tree in &trees {
        assert_in_each_form(&averaged([tree.clone()]), &rows, ["Flat", "Partition"]);
    }
    let predictor = averaged(trees);
    assert_in_each_form(&predictor, &rows, ["EveryStep"; 2]);
    for row in 0..13 {
        assert_in_each_form(&predictor, &rows.slice(s![row..=row, ..]).to_owned(), ["Quantized"; 2]);
    }
}

#[test]
fn a_feature_may_have_more_thresholds_than_one_column_can_rank() {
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
                Split { feature: 0, rule, missing: Missing::Branch(middle % 2), had_missing: true }
            });
            builder.push(stump.nodes()[id].stats, stump.values(id), split);
        }
        builder.finish()
    };
    let values = [
        f64::NAN,
        -1.0,
        0.0,
        0.5,
        32_767.5,
        32_768.5,
        65_533.5,
        65_534.0,
        65_534.5,
        65_535.0,
        65_535.5,
        65_998.5,
        7e4,
    ];
    let rows = Array2::from_shape_fn((300, 6), |(row, _)| values[row % values.len()]);
    for n_thresholds in [65_535, 65_536, 66_000] {
        let predictor = averaged((0..16).map(|at| tree(4200 * at..n_thresholds.min(4200 * (at + 1)))));
        assert_as_plain_walk(&predictor, &Table::F64(rows.view()), "Quantized");
    }
}
