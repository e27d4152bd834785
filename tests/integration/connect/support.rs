use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;

use crate::waiting::eventually;

/// A scratch folder with a script, in which `millpond run` runs.
pub struct Job(tempfile::TempDir);

/// A run that is killed when it is dropped.
pub struct Running {
    child: Child,
    errors: tempfile::NamedTempFile,
}

impl Job {
    pub fn new(script: &str) -> Self {
        let job = Self(tempfile::tempdir().unwrap());
        job.write("script.sql", script);
        job
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn append(&self, name: &str, text: &str) {
        OpenOptions::new().append(true).create(true).open(self.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn spawn(&self, flags: &[&str]) -> Running {
        let errors = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_millpond"));
        command.current_dir(&self.0).args(["run", "script.sql"]).args(flags).stdin(Stdio::null());
        command.stdout(File::create(self.path("stdout")).unwrap()).stderr(errors.reopen().unwrap());
        Running { child: command.spawn().unwrap(), errors }
    }

    /// Gives what the run printed.
    #[track_caller]
    pub fn succeeds(&self, flags: &[&str]) -> String {
        self.spawn(flags).succeeds();
        self.read("stdout")
    }

    /// Gives the whole error, which must hold `expected`.
    #[track_caller]
    pub fn fails(&self, flags: &[&str], expected: &str) -> String {
        self.spawn(flags).fails(expected)
    }
}

impl Running {
    /// Gives its warnings.
    #[track_caller]
    pub fn succeeds(self) -> String {
        let (code, errors) = self.finish();
        assert_eq!(code, Some(0), "{errors}");
        errors
    }

    #[track_caller]
    pub fn fails(self, expected: &str) -> String {
        let (code, errors) = self.finish();
        assert!(
            matches!(code, Some(1 | 2)) && errors.contains(expected),
            "exit {code:?} without {expected:?}: {errors}"
        );
        errors
    }

    /// Waits until `done`, while the run goes on.
    #[track_caller]
    pub fn until(&mut self, mut done: impl FnMut() -> bool) {
        eventually(|| {
            assert!(self.child.try_wait().unwrap().is_none(), "the run ended: {}", self.errors());
            done()
        });
    }

    fn finish(mut self) -> (Option<i32>, String) {
        eventually(|| self.child.try_wait().unwrap().is_some());
        (self.child.wait().unwrap().code(), self.errors())
    }

    fn errors(&self) -> String {
        fs::read_to_string(&self.errors).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn script(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(name))
}

/// Runs one of a server's script's commands, and gives what it printed.
pub fn control(name: &str, command: &str) -> String {
    let output = script(name).arg(command).output().unwrap();
    assert!(output.status.success(), "{name} {command}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The address of a server that hangs up on everyone.
pub fn broken_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for connection in listener.incoming() {
            drop(connection);
        }
    });
    address
}

/// A name that no earlier test has left on a server.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}
