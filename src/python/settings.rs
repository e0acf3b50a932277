//! Converts the Python package's `Settings`, already validated there, to `Params`.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::params::{Impurity, Interactions, MissingPolicy, Params, RowLimit, Selection};

#[derive(FromPyObject)]
pub struct Settings<'py> {
    criterion: String,
    missing: String,
    max_surrogates: usize,
    is_multiway: bool,
    random_splitter: bool,
    monotonic: Vec<i8>,
    interactions: Option<InteractionSetting>,
    max_depth: Option<usize>,
    min_samples_split: (f64, bool),
    min_samples_leaf: (f64, bool),
    min_weight_fraction_leaf: f64,
    max_features: Option<usize>,
    max_leaf_nodes: Option<usize>,
    min_impurity_decrease: f64,
    min_gain: f64,
    seed: u64,
    pub ccp_alpha: f64,
    pub folds: Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>)>,
    pub uses_1se_rule: bool,
    pub pessimism: Option<(f64, f64, bool)>,
    pub n_jobs: Option<isize>,
}

#[derive(FromPyObject)]
enum InteractionSetting {
    AtMost(usize),
    Within(Vec<Vec<usize>>),
}

pub fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("The core has no setting {name:?}."))
}

impl Settings<'_> {
    pub fn params(&self) -> PyResult<(Impurity, Params)> {
        let (impurity, selection) = match self.criterion.as_str() {
            "gini" => (Impurity::Gini, Selection::Gain),
            "entropy" => (Impurity::Entropy, Selection::Gain),
            "gain_ratio" => (Impurity::Entropy, Selection::GainRatio),
            "c45" => (Impurity::Entropy, Selection::C45),
            "squared_error" => (Impurity::SquaredError, Selection::Gain),
            "absolute_error" => (Impurity::AbsoluteError, Selection::Gain),
            "poisson" => (Impurity::Poisson, Selection::Gain),
            other => return Err(unknown(other)),
        };
        let missing = match self.missing.as_str() {
            "separate" | "error" => MissingPolicy::Separate,
            "surrogate" => MissingPolicy::Surrogate(self.max_surrogates),
            "fractional" => MissingPolicy::Fractional,
            other => return Err(unknown(other)),
        };
        let limit =
            |(amount, is_share)| if is_share { RowLimit::Share(amount) } else { RowLimit::Count(amount) };
        let params = Params {
            selection,
            missing,
            is_multiway: self.is_multiway,
            random_splitter: self.random_splitter,
            monotonic: self.monotonic.clone(),
            interactions: match &self.interactions {
                None => Interactions::Any,
                Some(InteractionSetting::AtMost(count)) => Interactions::AtMost(*count),
                Some(InteractionSetting::Within(groups)) => Interactions::Within(groups.clone()),
            },
            max_depth: self.max_depth.unwrap_or(usize::MAX),
            min_samples_split: limit(self.min_samples_split),
            min_samples_leaf: limit(self.min_samples_leaf),
            min_weight_fraction_leaf: self.min_weight_fraction_leaf,
            max_features: self.max_features.unwrap_or(usize::MAX),
            max_leaf_nodes: self.max_leaf_nodes.unwrap_or(usize::MAX),
            min_impurity_decrease: self.min_impurity_decrease,
            min_gain: self.min_gain,
            seed: self.seed,
            // `Booster::new` sets these.
            min_weight_leaf: 0.0,
            requires_gain: false,
            regularizes_levels: false,
        };
        Ok((impurity, params))
    }
}
