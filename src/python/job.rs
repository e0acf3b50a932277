//! Running the core from Python: other threads go on, and Ctrl-C is heard.

use pyo3::prelude::*;

use crate::error::Result;
use crate::parallel::{INLINE, Workers, count_threads};

/// Shorter jobs keep the GIL, which can take milliseconds to win back.
const MIN_DETACHED_NANOS: usize = 5_000;
/// Shorter jobs stay on the calling thread, since waking others takes about a tenth of this.
const MIN_SHARED_NANOS: usize = 500_000;

/// Runs `job`, which is expected to take roughly `nanos` on one thread.
pub fn run<T: Send>(
    py: Python<'_>,
    n_jobs: Option<isize>,
    nanos: usize,
    job: impl FnOnce(&Workers) -> Result<T> + Send,
) -> PyResult<T> {
    if nanos < MIN_DETACHED_NANOS {
        return Ok(job(&INLINE)?);
    }
    if nanos < MIN_SHARED_NANOS {
        return Ok(py.detach(|| job(&INLINE))?);
    }
    // Read with the GIL held, so that no Python thread changes the environment meanwhile.
    let n_threads = count_threads(n_jobs);
    let mut raised = None;
    let should_stop = || {
        raised = Python::try_attach(|py| py.check_signals().err()).flatten();
        raised.is_some()
    };
    py.detach(|| Workers::run(n_threads, should_stop, job))
        .map_err(|error| raised.unwrap_or_else(|| error.into()))
}
