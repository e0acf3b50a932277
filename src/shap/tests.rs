use std::sync::Arc;

use ndarray::s;

use super::*;
use crate::model::ensemble::Model;
use crate::params::Params;
use crate::testing::{mixed_cases, with_each_instruction_set};
use crate::util::parallel::INLINE;

const N_ROWS: usize = 2 * BLOCK_ROWS + 2;

fn explained(explainer: &Explainer, predictor: &Predictor, table: &Table) -> Vec<f64> {
    let mut values = vec![0.0; table.n_rows() * table.n_columns() * explainer.expected.len()];
    explainer.values(predictor, table, &mut values, &INLINE).unwrap();
    values
}

/// The Python tests compare the values with an oracle.
#[test]
fn every_way_gives_the_same_bits_and_adds_up() {
    for (example, params) in mixed_cases().step_by(5) {
        let trees = [2, 5].map(|max_depth| Arc::new(example.tree(&Params { max_depth, ..params.clone() })));
        let predictor = Predictor::new(Model::new(trees.into(), Combination::Mean).unwrap());
        let table = Table::F64(example.matrix.slice(s![..N_ROWS, ..]));
        let explainer = Explainer::new(&predictor, MAX_KEPT_BYTES, &INLINE).unwrap();
        let values = explained(&explainer, &predictor, &table);

        let first_only = Explainer::new(&predictor, explainer.kept[0].n_bytes(), &INLINE).unwrap();
        assert_eq!((explainer.kept.len(), first_only.kept.len(), explainer.takes_blocks), (2, 1, true));
        let slowest = Explainer { takes_blocks: false, ..first_only };
        with_each_instruction_set(|_| {
            assert_eq!(explained(&explainer, &predictor, &table), values);
            assert_eq!(explained(&slowest, &predictor, &table), values);
        });

        let width = explainer.expected.len();
        let mut predictions = vec![0.0; N_ROWS * width];
        predictor.values(&table, &mut predictions, &INLINE).unwrap();
        for (values, predictions) in values.chunks(values.len() / N_ROWS).zip(predictions.chunks(width)) {
            for (output, prediction) in predictions.iter().enumerate() {
                let total: f64 = values[output..].iter().step_by(width).sum();
                assert!((total + explainer.expected[output] - prediction).abs() < 1e-12);
            }
        }
    }
}
