//! The settings that messages name: by their methods in the library, and by their flags in the command.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

/// A message also goes to files, to clients and into stored failures, so it is worded once, where it is made.
static IS_COMMAND: AtomicBool = AtomicBool::new(false);

#[cfg(feature = "cli")]
pub(crate) fn name_as_flags() {
    IS_COMMAND.store(true, Ordering::Relaxed);
}

pub(crate) struct Setting {
    method: &'static str,
    flag: &'static str,
}

pub(crate) const ALLOW_EXTERNAL: Setting = Setting::new("ServerBuilder::allow_external", "--allow-external");
pub(crate) const CHANGES: Setting = Setting::new("Replay::changes", "--changes");
pub(crate) const CLOSE: Setting = Setting::new("Replay::close", "--close");
#[cfg(feature = "kafka")]
pub(crate) const COMMIT_EVERY: Setting = Setting::new("Replay::commit_every", "--commit-every");
#[cfg(feature = "postgres")]
pub(crate) const DETACH: Setting = Setting::new("millpond::detach", "`millpond detach`");
pub(crate) const DIALECT: Setting = Setting::new("EngineBuilder::dialect", "--dialect");
#[cfg(feature = "postgres")]
pub(crate) const FOLLOW: Setting = Setting::new("Replay::follow", "--follow");
pub(crate) const INPUT: Setting = Setting::new("Replay::input", "--input");
pub(crate) const MAX_STATE: Setting = Setting::new("EngineBuilder::max_state", "--max-state");
pub(crate) const MEMORY_LIMIT: Setting = Setting::new("memory_limit", "--memory-limit");
pub(crate) const NOW: Setting = Setting::new("EngineBuilder::now", "--now");
pub(crate) const OUTPUT: Setting = Setting::new("Replay::output", "--output");
pub(crate) const POSTGRES: Setting = Setting::new("Replay::postgres", "--postgres URL");
pub(crate) const REJECTS: Setting = Setting::new("Replay::rejects", "--rejects");
#[cfg(feature = "avro")]
pub(crate) const SCHEMA_REGISTRY: Setting = Setting::new("Kafka::schema_registry", "--schema-registry URL");
pub(crate) const SKIP_ERRORS: Setting = Setting::new("Replay::on_error(OnError::Skip)", "--on-error skip");
pub(crate) const TEMP_DIR: Setting = Setting::new("EngineBuilder::temp_dir", "--temp-dir");
pub(crate) const TEST: Setting = Setting::new("a Replay", "`millpond test`");

/// The setting that lets this relation lose its history.
pub(crate) fn rebuild(name: &str) -> String {
    if IS_COMMAND.load(Ordering::Relaxed) {
        format!("--rebuild {name}")
    } else {
        format!("EngineBuilder::rebuild({name:?})")
    }
}

impl Setting {
    const fn new(method: &'static str, flag: &'static str) -> Self {
        Self { method, flag }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if IS_COMMAND.load(Ordering::Relaxed) { self.flag } else { self.method })
    }
}
