//! Threads and cancellation. The only user of rayon.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// `map` splits its items into about this many batches, enough to balance the load between threads.
const MAX_BATCHES: usize = 256;
const MAX_IDLE_POOLS: usize = 4;

/// Idle pools, each with the id of the process that built it. A job has its pool to itself, so a prediction
/// never queues behind another caller's fit.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// `OMP_NUM_THREADS`. It is read once, as OpenMP reads it, since libraries such as Dask set it later on
/// for the processes that they start.
pub static THREAD_CAP: LazyLock<usize> = LazyLock::new(|| {
    let setting = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
    let cap = setting.split(',').next().and_then(|outermost| outermost.trim().parse().ok());
    cap.filter(|&cap| cap > 0).unwrap_or(usize::MAX)
});

/// A job's handle on its threads.
pub struct Workers {
    is_parallel: bool,
    /// `None` if the job cannot be cancelled and reports no progress.
    signals: Option<Arc<Signals>>,
}

#[derive(Default)]
struct Signals {
    is_cancelled: AtomicBool,
    n_done: AtomicUsize,
}

/// Runs on the calling thread, for work too short to parallelize or interrupt.
pub static INLINE: Workers = Workers { is_parallel: false, signals: None };

impl Workers {
    /// Runs `job` on `n_threads` threads. The calling thread waits, and every `POLL_INTERVAL` calls
    /// `should_stop` with the number of `count_one_done` calls so far.
    pub fn run<T: Send>(
        n_threads: usize,
        mut should_stop: impl FnMut(usize) -> bool,
        job: impl FnOnce(&Workers) -> Result<T> + Send,
    ) -> Result<T> {
        let signals = Arc::new(Signals::default());
        let workers = &Self { is_parallel: n_threads > 1, signals: Some(Arc::clone(&signals)) };
        let pool = take_pool(n_threads.max(1))?;
        let (sender, receiver) = mpsc::sync_channel(1);
        let outcome = pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(job(workers))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(outcome) => break outcome,
                    Err(mpsc::RecvTimeoutError::Timeout)
                        if !should_stop(signals.n_done.load(Ordering::Relaxed)) => {}
                    // If the job panicked instead, the scope raises that as it ends.
                    Err(_) => {
                        signals.is_cancelled.store(true, Ordering::Relaxed);
                        break Err(Error::Interrupted);
                    }
                }
            }
        });
        return_pool(pool);
        outcome
    }

    /// Fails once the job has been cancelled.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// For work that cannot return an error. Once cancelled it may return anything: the result is discarded.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.signals.as_ref().is_some_and(|signals| signals.is_cancelled.load(Ordering::Relaxed))
    }

    pub fn n_threads(&self) -> usize {
        if self.is_parallel { rayon::current_num_threads() } else { 1 }
    }

    /// The calling thread's number, below `n_threads`.
    pub fn thread_index(&self) -> usize {
        rayon::current_thread_index().filter(|_| self.is_parallel).unwrap_or(0)
    }

    pub fn count_one_done(&self) {
        if let Some(signals) = &self.signals {
            signals.n_done.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// A single-threaded handle that shares this job's cancellation and progress.
    pub fn alone(&self) -> Self {
        Self { is_parallel: false, signals: self.signals.clone() }
    }

    /// The results of `work` on each item, in order.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let checked = |item| self.check().and_then(|()| work(item));
        if self.is_parallel {
            let items = Vec::from_iter(items);
            let batch = items.len().div_ceil(MAX_BATCHES).max(1);
            return items.into_par_iter().with_max_len(batch).map(checked).collect();
        }
        let items = items.into_iter();
        let mut results = Vec::with_capacity(items.size_hint().0);
        for item in items {
            results.push(checked(item)?);
        }
        Ok(results)
    }

    /// Runs `first`, and `work` on every task that either of them hands off.
    pub fn work_through<T: Send, R: Send>(
        &self,
        first: impl FnOnce(HandOff<T>) -> R + Send,
        work: impl Fn(T, HandOff<T>) + Sync,
    ) -> R {
        match self.is_parallel {
            true => rayon::scope(|scope| first(Some(&|task| spawn(scope, task, &work)))),
            false => first(None),
        }
    }
}

/// Queues a task for any thread of the pool. `None` in a single-threaded job.
pub type HandOff<'a, T> = Option<&'a dyn Fn(T)>;

/// A lock that survives `fork`. A `Mutex` held during a fork would stay locked for ever in the child.
#[derive(Default)]
pub struct ForkSafeLock {
    /// The process id of the holder, or 0. A forked child has another id, so it sees the lock as free.
    holder: AtomicU32,
}

impl ForkSafeLock {
    pub fn with<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Guard<'a>(&'a AtomicU32);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.store(0, Ordering::Release);
            }
        }

        let process = std::process::id();
        while self.holder.swap(process, Ordering::Acquire) == process {
            std::thread::sleep(Duration::from_micros(100));
        }
        let _guard = Guard(&self.holder);
        work()
    }
}

/// The threads for scikit-learn's `n_jobs`. `None` is every core that this process may use, capped by
/// `OMP_NUM_THREADS`; -1 is every core, -2 all but one.
pub fn count_threads(n_jobs: Option<isize>) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    match n_jobs {
        Some(count @ 1..=8) => count as usize,
        // Threads beyond the cores only cost memory.
        Some(count @ 1..) => cores().clamp(8, count as usize),
        Some(from_end) => cores().saturating_add_signed(from_end + 1).max(1),
        None => cores().min(*THREAD_CAP),
    }
}

fn spawn<'a, T: Send + 'a, W: Fn(T, HandOff<T>) + Sync>(scope: &Scope<'a>, task: T, work: &'a W) {
    scope.spawn(move |scope| work(task, Some(&|other| spawn(scope, other, work))));
}

fn take_pool(n_threads: usize) -> Result<ThreadPool> {
    // Never wait for the lock: in a forked child its holder may not exist.
    if let Ok(mut idle) = IDLE_POOLS.try_lock() {
        // A pool from before a fork has no threads, and dropping it would try to wake them.
        let process = std::process::id();
        idle.extract_if(.., |(builder, _)| *builder != process).for_each(std::mem::forget);
        if let Some(index) = idle.iter().rposition(|(_, pool)| pool.current_num_threads() == n_threads) {
            return Ok(idle.remove(index).1);
        }
    }
    let builder =
        ThreadPoolBuilder::new().num_threads(n_threads).thread_name(|index| format!("rtree-{index}"));
    builder.build().map_err(|error| Error::Threads(error.to_string()))
}

fn return_pool(pool: ThreadPool) {
    if let Ok(mut idle) = IDLE_POOLS.try_lock() {
        if idle.len() == MAX_IDLE_POOLS {
            idle.remove(0);
        }
        idle.push((std::process::id(), pool));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_keeps_the_order() {
        let squares = Workers::run(3, |_| false, |workers| workers.map(0..100, |n| Ok(n * n))).unwrap();
        assert_eq!(squares, Vec::from_iter((0..100).map(|n| n * n)));
    }

    #[test]
    fn an_endless_job_stops_when_asked() {
        let endless = |workers: &Workers| -> Result<()> {
            loop {
                workers.check()?;
            }
        };
        assert!(matches!(Workers::run(1, |_| true, endless), Err(Error::Interrupted)));
    }
}
