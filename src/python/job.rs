//! Running the core from Python: long jobs release the GIL and can be interrupted by Ctrl-C.

use pyo3::prelude::*;

use crate::error::Result;
use crate::util::parallel::{INLINE, Workers, count_threads};

/// Shorter jobs keep the GIL, which can take milliseconds to win back.
const MIN_DETACHED_NANOS: usize = 5_000;
/// Shorter jobs stay on the calling thread, since waking others takes about a tenth of this.
pub const MIN_SHARED_NANOS: usize = 500_000;

/// Called periodically with the number of parts done, such as a forest's trees.
pub type OnProgress = Box<dyn Fn(Python, usize) -> PyResult<()> + Send + Sync>;

pub struct Job<'py> {
    py: Python<'py>,
    n_jobs: Option<isize>,
    /// Roughly how long it takes on one thread.
    nanos: usize,
    /// A shorter job for one thread stays on the caller's, whose cache is warm, and Ctrl-C waits for it.
    pub min_interruptible_nanos: usize,
    pub on_progress: Option<OnProgress>,
}

impl<'py> Job<'py> {
    pub fn new(py: Python<'py>, n_jobs: Option<isize>, nanos: usize) -> Self {
        Self { py, n_jobs, nanos, min_interruptible_nanos: MIN_SHARED_NANOS, on_progress: None }
    }

    pub fn run<T: Send>(self, work: impl FnOnce(&Workers) -> Result<T> + Send) -> PyResult<T> {
        let Self { py, n_jobs, nanos, min_interruptible_nanos, on_progress } = self;
        if nanos < MIN_DETACHED_NANOS {
            return Ok(work(&INLINE)?);
        }
        let n_threads = if nanos < MIN_SHARED_NANOS { 1 } else { count_threads(n_jobs) };
        if n_threads == 1 && nanos < min_interruptible_nanos {
            return Ok(py.detach(|| work(&INLINE))?);
        }
        let mut raised = None;
        let should_stop = |n_done: usize| {
            let report = |py: Python| on_progress.iter().try_for_each(|report| report(py, n_done));
            raised = Python::try_attach(|py| py.check_signals().and_then(|()| report(py)).err()).flatten();
            raised.is_some()
        };
        py.detach(|| Workers::run(n_threads, should_stop, work))
            .map_err(|error| raised.unwrap_or_else(|| error.into()))
    }
}
