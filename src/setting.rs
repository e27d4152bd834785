//! The settings that messages name, as their user knows them: Rust's methods, the command's flags or Python's keywords.

use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering};

/// A message also goes to files, to clients and into stored failures, so it is worded once, where it is made.
static NAMING: AtomicU8 = AtomicU8::new(Naming::Rust as u8);

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) enum Naming {
    Rust,
    Command,
    Python,
}

/// Its names, in the order of [`Naming`].
pub(crate) struct Setting([&'static str; 3]);

pub(crate) const ALLOW_EXTERNAL: Setting =
    Setting(["ServerBuilder::allow_external", "--allow-external", "allow_external=True"]);
pub(crate) const CHANGES: Setting = Setting(["Replay::changes", "--changes", "run(changes=…)"]);
pub(crate) const CLOSE: Setting = Setting(["Replay::close", "--close", "run(close=True)"]);
#[cfg(feature = "kafka")]
pub(crate) const COMMIT_EVERY: Setting = Setting(["Replay::commit_every", "--commit-every", "commit_every="]);
#[cfg(feature = "postgres")]
pub(crate) const DETACH: Setting = Setting(["millpond::detach", "`millpond detach`", "`millpond detach`"]);
pub(crate) const DIALECT: Setting = Setting(["EngineBuilder::dialect", "--dialect", "dialect="]);
pub(crate) const EXECUTE: Setting = Setting(["Engine::execute", "`millpond run`", "db.sql with no parameters"]);
pub(crate) const FEED: Setting = Setting(["Engine::feed", "--input", "replay() or follow()"]);
#[cfg(feature = "postgres")]
pub(crate) const FOLLOW: Setting = Setting(["Replay::follow", "--follow", "follow=True"]);
pub(crate) const INPUT: Setting = Setting(["Replay::input", "--input", "inputs="]);
pub(crate) const MAX_STATE: Setting = Setting(["EngineBuilder::max_state", "--max-state", "max_state="]);
pub(crate) const MEMORY_LIMIT: Setting = Setting(["memory_limit", "--memory-limit", "memory_limit="]);
pub(crate) const NOW: Setting = Setting(["EngineBuilder::now", "--now", "now="]);
pub(crate) const OUTPUT: Setting = Setting(["Replay::output", "--output", "run(outputs=…)"]);
pub(crate) const POSTGRES: Setting = Setting(["Replay::postgres", "--postgres URL", "postgres="]);
pub(crate) const REJECTS: Setting = Setting(["Replay::rejects", "--rejects", "rejects="]);
#[cfg(feature = "avro")]
pub(crate) const SCHEMA_REGISTRY: Setting =
    Setting(["Kafka::schema_registry", "--schema-registry URL", "the command's --schema-registry URL"]);
pub(crate) const SINK: Setting = Setting(["Replay::sink", "--sink", "run(sinks=…)"]);
pub(crate) const SKIP_ERRORS: Setting =
    Setting(["Replay::on_error(OnError::Skip)", "--on-error skip", "on_error=\"skip\""]);
pub(crate) const TEMP_DIR: Setting = Setting(["EngineBuilder::temp_dir", "--temp-dir", "temp_dir="]);
pub(crate) const TEST: Setting = Setting(["a Replay", "`millpond test`", "millpond.run"]);

/// The setting that lets this relation lose its history.
pub(crate) fn rebuild(name: &str) -> String {
    chosen([format!("EngineBuilder::rebuild({name:?})"), format!("--rebuild {name}"), format!("rebuild=[{name:?}]")])
}

fn chosen<T: Clone>(names: [T; 3]) -> T {
    names[usize::from(NAMING.load(Ordering::Relaxed))].clone()
}

impl Naming {
    /// For the whole process.
    #[cfg(feature = "cli")]
    pub(crate) fn adopt(self) {
        NAMING.store(self as u8, Ordering::Relaxed);
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(chosen(self.0))
    }
}
