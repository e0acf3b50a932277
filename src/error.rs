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
    /// Out of memory, with the bytes needed if a check before the work found the shortage.
    #[error("{}", shortage(*.0))]
    Memory(Option<usize>),
}

fn shortage(bytes: Option<usize>) -> String {
    match bytes.map(|bytes| bytes >> 20) {
        Some(size) => format!("This needs about {size} MiB of working memory, which could not be reserved."),
        None => "Memory ran out. Use fewer rows, fewer or smaller trees, or a smaller n_jobs.".into(),
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns `Error::Input` unless `condition` holds.
pub fn require(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Input(message.to_owned())) }
}
