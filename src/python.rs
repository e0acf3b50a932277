//! The `rtree._core` module. With its submodules, the only user of pyo3.

mod arrays;
mod arrow;
mod boost;
mod buffers;
mod columns;
mod distributed;
mod edit;
mod factorize;
mod fit;
mod foreign;
mod job;
mod model;
mod nodes;
mod numbers;
mod optimal;
mod row;
mod row_reader;
mod settings;
mod shap;
mod tree;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::error::Error;

pyo3::import_exception!(rtree.serving, ModelFileError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Interrupted => PyKeyboardInterrupt::new_err(message),
            Error::Input(_) => PyValueError::new_err(message),
            Error::ModelFile(_) => ModelFileError::new_err(message),
            Error::Memory(_) => PyMemoryError::new_err(message),
            Error::Threads(_) => PyRuntimeError::new_err(message),
        }
    }
}

// Rows are read through borrowed references, which only the GIL makes safe.
#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use super::boost::PyBooster;
    #[pymodule_export]
    use super::columns::{factorize, learn_columns};
    #[pymodule_export]
    use super::distributed::{
        PyDistributedBooster, PyShard, bin_column, fit_distributed, held_out, merge_replies, quantile_edges,
    };
    #[pymodule_export]
    use super::edit::{candidate_splits, refit, resplit};
    #[pymodule_export]
    use super::fit::{bootstrap_rows, fit, fit_forest, pruning_path, root_gains};
    #[pymodule_export]
    use super::foreign::trees_from_arrays;
    #[pymodule_export]
    use super::model::{PyModel, apply_link, choose_labels, trim_heap};
    #[pymodule_export]
    use super::optimal::fit_optimal;
    #[pymodule_export]
    use super::row::RowPredictor;
    #[pymodule_export]
    use super::row_reader::RowReader;
    #[pymodule_export]
    use super::tree::{PyTree, read_model, write_model};

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MIN_HESSIAN: f64 = crate::ensemble::boost::safeguards::MIN_HESSIAN;
    #[pymodule_export]
    const TIE_TOLERANCE: f64 = crate::util::numeric::TIE_TOLERANCE;

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        std::sync::LazyLock::force(&crate::util::parallel::THREAD_CAP);
        super::row_reader::loaded_modules(module.py()).map(drop)
    }
}
