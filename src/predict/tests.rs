//! Every layout must end where the plain walk ends.

use ndarray::{Array2, ShapeBuilder};

use super::*;
use crate::numeric::Random;
use crate::parallel::INLINE;
use crate::params::{Impurity, MissingPolicy, Params};
use crate::rule::Rule;
use crate::testing::Example;

/// The training rows, with values moved onto thresholds, next to them, and to the extremes.
fn awkward_rows(example: &Example, tree: &Tree) -> Array2<f64> {
    let mut values = vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0];
    for split in tree.splits().take(20) {
        if let Rule::Threshold { at, .. } = split.rule {
            values.extend([at, at.next_up(), at.next_down(), (at as f32).next_up().into()]);
        }
    }
    let mut random = Random(0);
    example.matrix.mapv(|value| values.get(random.below(4 * values.len())).copied().unwrap_or(value))
}

fn assert_as_plain_walk(predictor: &Predictor, table: &Table) {
    let mut nodes = vec![0; table.n_rows()];
    predictor.nodes(table, &mut nodes, &INLINE).unwrap();
    for (row, node) in nodes.into_iter().enumerate() {
        assert_eq!(node as usize, predictor.node_of(Err(0), |feature| table.value(row, feature)));
    }
}

#[test]
fn compact_steps_agree_with_the_plain_walk() {
    for missing in [MissingPolicy::Separate, MissingPolicy::Surrogate(2), MissingPolicy::Fractional] {
        for has_levels in [false, true] {
            let mut example = Example::new(1003, 3, false, 0);
            example.categorical.retain(|_| has_levels);
            example.matrix.column_mut(0).mapv_inplace(|value| value / 7.0);
            let predictor = Predictor::new(example.tree(&Params { missing, ..Params::new(Impurity::Gini) }));
            let rows = awkward_rows(&example, predictor.tree());
            let by_columns = Array2::from_shape_fn(rows.dim().f(), |at| rows[at]);
            assert_as_plain_walk(&predictor, &Table::F64(rows.view()));
            assert_as_plain_walk(&predictor, &Table::F32(rows.mapv(|value| value as f32).view()));
            assert_as_plain_walk(&predictor, &Table::F64(by_columns.view()));
        }
    }
}
