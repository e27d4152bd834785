//! What an error tells a program.

use std::error::Error as _;
use std::io;
use std::time::Duration;

use millpond::{Error, ErrorKind, Fetched, Replay, Result, Sink, SinkCommit, Source};

use super::{Folder, engine};
use crate::waiting::eventually;

const SCRIPT: &str = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); SELECT * FROM t;";

struct Faulty(fn() -> Result<()>);

impl Source for Faulty {
    fn fetch(&mut self, _: Duration) -> Result<Fetched> {
        self.0().map(|()| Fetched::End)
    }
}

impl Sink for Faulty {
    fn write(&mut self, _: &SinkCommit) -> Result<()> {
        self.0()
    }
}

/// The errors of a source, a sink and a callback that do this.
fn errors_of(fault: fn() -> Result<()>) -> [Error; 3] {
    let replay = || Replay::new(SCRIPT);
    [replay().source("t", Faulty(fault)), replay().sink("t", Faulty(fault)), replay().on_event(move |_| fault())]
        .map(|replay| replay.run().unwrap_err())
}

#[test]
fn the_systems_error_is_the_source() {
    let error = engine("").execute("CREATE TABLE t (id INT) WITH (PATH='no/such.csv')").unwrap_err();
    assert_eq!(error.source().unwrap().downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_programs_own_error_comes_back_as_the_source() {
    for error in errors_of(|| Err(Error::new(ErrorKind::Io, "mine").with_source(std::fmt::Error))) {
        assert!(error.source().unwrap().is::<std::fmt::Error>(), "{error}");
    }
}

#[test]
fn a_panic_keeps_its_message() {
    for error in errors_of(|| panic!("the queue is gone")) {
        assert!(error.kind() == ErrorKind::Worker && error.message().contains("the queue is gone"), "{error}");
    }
}

#[test]
fn a_hint_names_the_librarys_setting() {
    let folder = Folder::with(&[("t.csv", "id\nx\n")]);
    let error = folder.replay("CREATE TABLE t (id INT) WITH (PATH='t.csv')").run().unwrap_err();
    assert!(error.hint().unwrap().starts_with("Replay::on_error(OnError::Skip) goes on"), "{error}");
}

#[test]
fn a_failed_output_ends_a_running_replay_that_has_nothing_else_to_do() {
    struct Second(bool);
    impl Sink for Second {
        fn write(&mut self, _: &SinkCommit) -> Result<()> {
            if std::mem::replace(&mut self.0, true) { Err(Error::new(ErrorKind::Io, "full")) } else { Ok(()) }
        }
    }
    let (mut engine, running) = Replay::new("CREATE TABLE t (id INT);").sink("t", Second(false)).start().unwrap();
    engine.insert("t", &1).unwrap();
    _ = engine.commit();
    eventually(|| running.is_finished());
    assert_eq!(running.finish().unwrap_err().message(), "full");
}
