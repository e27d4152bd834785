//! The SQL API, replays, and durable state.

#[cfg(feature = "arrow")]
mod arrow;
mod bank;
mod clock;
#[cfg(all(unix, feature = "cli"))]
mod crashes;
mod durable;
mod edits;
mod ends;
mod errors;
mod failures;
mod files;
mod following;
#[cfg(feature = "cli")]
mod format1;
mod fuzz;
mod indexes;
mod large_steps;
mod ordering;
mod outputs;
mod restarts;
mod sources;
mod spilling;
mod statements;
mod stored_plans;
mod transactions;
mod undeclared;
mod workload;
mod writing;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use millpond::{Engine, EngineBuilder, ErrorKind, Event, Replay, Rows, Subscription, Value};

use crate::waiting::PATIENCE;

fn engine(script: &str) -> Engine {
    let mut engine = Engine::builder().workers(2).build().unwrap();
    engine.execute(script).unwrap();
    engine
}

fn line(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(",")
}

fn lines(rows: &Rows) -> Vec<String> {
    rows.iter().map(|row| line(&row)).collect()
}

fn select(engine: &mut Engine, sql: &str) -> Vec<String> {
    lines(&engine.query(sql, ()).unwrap())
}

fn failure(engine: &mut Engine, script: &str) -> ErrorKind {
    engine.execute(script).unwrap_err().kind()
}

fn subscription(engine: &mut Engine, query: &str) -> Subscription {
    let millpond::Outcome::Subscription(subscription) = engine.execute(query).unwrap().remove(0) else {
        panic!("{query}")
    };
    subscription
}

/// The next commit's rows, each with its diff.
fn next_changes(subscription: &mut Subscription) -> Vec<String> {
    let Poll::Ready(changes) = subscription.next_timeout(PATIENCE) else { panic!("no changes came") };
    changes.unwrap().unwrap().iter().map(|(row, diff)| format!("{} {diff:+}", line(&row))).collect()
}

/// A scratch folder, which the paths in its scripts are relative to.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.append(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn append(&self, name: &str, text: &str) {
        let mut file = fs::File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The lines of a file after its header.
    fn records(&self, name: &str) -> Vec<String> {
        self.read(name).lines().skip(1).map(str::to_owned).collect()
    }

    fn replay(&self, script: &str) -> Replay {
        Replay::new(script).origin(self.path("script.sql")).engine(Engine::builder().workers(2))
    }

    /// An engine whose state is in the folder.
    fn stored(&self) -> EngineBuilder {
        Engine::builder().workers(2).state(self.path("state"))
    }

    /// A replay that goes on from the last.
    fn resumed(&self, script: &str) -> Replay {
        self.replay(script).engine(self.stored())
    }
}

/// Runs a replay, and gives each row that it shows, after the name of its result.
fn printed(replay: Replay) -> Vec<String> {
    let shown = Arc::new(Mutex::new(Vec::new()));
    let screen = shown.clone();
    let show = move |event: Event<'_>| {
        if let Event::Rows { name, rows, .. } = event {
            screen.lock().unwrap().extend(lines(rows).iter().map(|row| format!("{}: {row}", name.unwrap_or("-"))));
        }
        Ok(())
    };
    replay.on_event(show).run().unwrap();
    shown.lock().unwrap().clone()
}
