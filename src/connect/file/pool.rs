//! The threads that decode blocks.

use std::sync::{Arc, OnceLock};
use std::thread;

use crossbeam_channel::{SendError, Sender};

type Job = Box<dyn FnOnce() + Send>;

/// Threads that decode blocks for any number of readers. They start with the first job, and end with the last clone.
#[derive(Clone)]
pub(crate) struct DecodePool {
    threads: usize,
    jobs: Arc<OnceLock<Sender<Job>>>,
}

impl DecodePool {
    pub(crate) fn new(threads: usize) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self { threads: threads.clamp(1, cores), jobs: Arc::default() }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads
    }

    /// A job must neither wait nor panic. Readers bound how many they have queued.
    pub(super) fn run(&self, job: impl FnOnce() + Send + 'static) {
        let jobs = self.jobs.get_or_init(|| start_threads(self.threads));
        // The queue is closed only if no thread could be started.
        if let Err(SendError(job)) = jobs.send(Box::new(job)) {
            job();
        }
    }
}

fn start_threads(count: usize) -> Sender<Job> {
    let (jobs, queue) = crossbeam_channel::unbounded::<Job>();
    for _ in 0..count {
        let queue = queue.clone();
        let work = move || {
            for job in queue {
                job();
            }
        };
        // With fewer threads than asked for, or none, the jobs still get done.
        let _ = thread::Builder::new().name("millpond-decode".into()).spawn(work);
    }
    jobs
}
