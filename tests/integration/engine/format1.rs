//! Runs that were stopped half way in format 1 end as they would have. `format1/README.md` describes them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::Folder;

/// A copy of a stopped run.
struct Stopped {
    case: PathBuf,
    folder: Folder,
}

impl Stopped {
    fn new(name: &str) -> Self {
        let case = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/integration/engine/format1").join(name);
        let folder = Folder::with(&[]);
        for part in ["", "state"] {
            fs::create_dir_all(folder.path(part)).unwrap();
            for file in files(&case.join(part)) {
                fs::copy(&file, folder.path(part).join(file.file_name().unwrap())).unwrap();
            }
        }
        fs::create_dir(folder.path("out")).unwrap();
        Self { case, folder }
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_millpond"));
        command.current_dir(self.folder.path("")).stdout(Stdio::null()).stderr(Stdio::piped());
        command.args(self.folder.read("arguments.txt").split_whitespace()).args(flags.split_whitespace());
        command
    }

    fn run(&self, flags: &str) {
        let outcome = self.command(flags).output().unwrap();
        assert!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
    }

    /// Gives it the rest of its input, and compares each output with the one that format 1's release wrote.
    fn finish(&self) {
        for more in files(&self.case.join("more")) {
            self.folder.append(more.file_name().unwrap().to_str().unwrap(), &fs::read_to_string(&more).unwrap());
        }
        self.run("--workers 1 --checkpoint-every 2");
        self.run("--workers 2");

        let expected = self.folder.read("expected.txt");
        let outputs: Vec<_> = expected.split("== ").skip(1).map(|output| output.split_once('\n').unwrap()).collect();
        assert!(outputs.len() > 5);
        for (name, text) in outputs {
            assert_eq!(self.folder.read(name), text, "{name}");
        }
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).filter(|path| path.is_file())
}

fn format_version(run: &Stopped) -> u8 {
    fs::read(run.folder.path("state/checkpoint")).unwrap()[8]
}

#[test]
fn every_stateful_operator_goes_on() {
    let run = Stopped::new("operators");
    assert_eq!(format_version(&run), 1);
    run.run("--workers 3");
    assert_eq!(format_version(&run), 2);
    run.finish();
}

#[test]
fn what_sessions_defined_and_dropped_goes_on() {
    let run = Stopped::new("session");
    run.run("--workers 3");
    run.finish();
}

#[test]
fn every_saved_time_becomes_microseconds() {
    let run = Stopped::new("times");
    run.run("--workers 3");
    run.finish();
    assert!(files(&run.folder.path("state")).all(|file| !file.to_string_lossy().contains("events-")));
}

#[test]
fn a_run_that_is_refused_stays_in_format_1() {
    let run = Stopped::new("operators");
    run.folder.edit("script.sql", |script| script.extend(b"ALTER TABLE people ALTER person TYPE BOOLEAN;"));
    let before: Vec<_> = files(&run.folder.path("state")).map(|file| (fs::read(&file).unwrap(), file)).collect();
    let outcome = run.command("").output().unwrap();
    assert!(String::from_utf8_lossy(&outcome.stderr).contains("cannot hold every"));
    for (bytes, file) in before {
        assert_eq!(fs::read(file).unwrap(), bytes);
    }
}

#[test]
fn kills_while_it_is_first_opened_harm_nothing() {
    let started = Instant::now();
    Stopped::new("session").run("");
    let duration = started.elapsed();

    let run = Stopped::new("session");
    for tenths in 1..=10 {
        let mut child = run.command("").spawn().unwrap();
        std::thread::sleep(duration * tenths / 10);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    run.finish();
}
