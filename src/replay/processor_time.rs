//! How much of the processor's time goes to the one thread that orders the inputs.

/// Fewer clock ticks than this say too little.
const ENOUGH_TICKS: u64 = 10;

/// In a `stat` file, the fields between the process's name and its user and system times.
const FIELDS_BEFORE_TIMES: usize = 11;

/// Clock ticks of this thread, and of the whole process.
#[derive(Clone, Copy, Default)]
pub(super) struct ProcessorTime {
    thread: u64,
    process: u64,
}

impl ProcessorTime {
    /// Adds the time that `work` takes, where the system says.
    pub(super) fn measure<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let before = Self::now();
        let result = work();
        if let (Some(before), Some(after)) = (before, Self::now()) {
            self.thread += after.thread - before.thread;
            self.process += after.process - before.process;
        }
        result
    }

    pub(super) fn thread_share(self) -> Option<f64> {
        if self.process >= ENOUGH_TICKS { Some(self.thread as f64 / self.process as f64) } else { None }
    }

    fn now() -> Option<Self> {
        Some(Self { thread: ticks("/proc/thread-self/stat")?, process: ticks("/proc/self/stat")? })
    }
}

fn ticks(path: &str) -> Option<u64> {
    let stat = std::fs::read_to_string(path).ok()?;
    // The name stands in parentheses, and may hold anything.
    let (_, fields) = stat.rsplit_once(')')?;
    let user_and_system = fields.split_whitespace().skip(FIELDS_BEFORE_TIMES).take(2);
    user_and_system.map(|field| field.parse::<u64>().ok()).sum()
}
