//! The crate's one error type.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller asked for the job to stop.
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Input(String),
    #[error("{0}")]
    ModelFile(String),
    #[error("Could not start threads ({0}). Try a smaller n_jobs.")]
    Threads(String),
    #[error("Fitting this table needs about {0} MiB of working memory, which could not be reserved.")]
    Memory(usize),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses input unless `condition` holds.
pub fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Input(message.to_owned())) }
}
