use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Some subjects come from the input, so their number needs a bound.
const MAX_WARNINGS: usize = 20;

/// Warnings that decoders on any thread leave for the end of the run, one for each subject. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes(Arc<Mutex<BTreeMap<String, String>>>);

impl Notes {
    /// Leaves a warning, unless there is one on this subject already.
    pub(crate) fn warn(&self, subject: &str, warning: impl FnOnce() -> String) {
        let mut warnings = self.lock();
        if warnings.len() < MAX_WARNINGS && !warnings.contains_key(subject) {
            warnings.insert(subject.to_owned(), warning());
        }
    }

    pub(crate) fn warning(&self, subject: &str) -> Option<String> {
        self.lock().get(subject).cloned()
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        self.lock().values().cloned().collect()
    }

    /// A panic cannot leave the map half changed, so a poisoned lock is still good.
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
