//! `millpond test`: scripts that check themselves.

use std::fs;
use std::path::{Path, PathBuf};

use super::arguments::Test;
use super::terminal;
use crate::{EngineBuilder, Error, ErrorKind, Replay, Result};

pub(super) fn test(Test { paths, workers, language }: &Test) -> Result<()> {
    let mut files = Vec::new();
    for path in paths {
        find_scripts(path, &mut files)?;
    }

    let mut tests = 0;
    let mut failures = 0;
    for file in &files {
        let text = terminal::read_file(file)?;
        for case in Case::split(&text) {
            let title = match case.name {
                Some(name) => format!("{}: {name}", file.display()),
                None => file.display().to_string(),
            };
            tests += 1;
            let line = match case.failure(file, language.engine().workers(usize::from(*workers))) {
                None => format!("ok    {title}"),
                Some(why) => {
                    failures += 1;
                    format!("FAIL  {title}\n      {}", why.replace('\n', "\n      "))
                }
            };
            // The exit status must tell of every test, even if nobody reads this far.
            _ = terminal::print(line);
        }
    }

    match (tests, failures) {
        (0, _) => Err(Error::new(ErrorKind::Io, "there is no *.sql file in those directories")),
        (_, 0) => terminal::print(format_args!("{} passed", terminal::count(tests, "test"))),
        _ => Err(Error::new(ErrorKind::Assertion, format!("{failures} of {} failed", terminal::count(tests, "test")))),
    }
}

fn find_scripts(path: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        found.push(path.to_owned());
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> =
        entries.map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?;
    entries.sort();
    let is_script = |entry: &Path| entry.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"));
    // A link to a directory could lead in a circle.
    entries.retain(|entry| if entry.is_dir() { !entry.is_symlink() } else { is_script(entry) });
    for entry in &entries {
        find_scripts(entry, found)?;
    }
    Ok(())
}

/// One test of a file.
#[derive(Clone, Default)]
struct Case<'a> {
    name: Option<&'a str>,
    /// What comes before the file's first test, and then this one, each line at its own number.
    script: String,
    /// If the script should fail, some text of the error.
    expected_error: Option<&'a str>,
}

impl<'a> Case<'a> {
    fn split(text: &'a str) -> Vec<Self> {
        let mut preamble = Self::default();
        let mut cases: Vec<Self> = Vec::new();
        for (number, line) in text.trim_start_matches('\u{feff}').split_inclusive('\n').enumerate() {
            let directive = directive(line);
            if let Some(("test", name)) = directive {
                let gap = "\n".repeat(number - preamble.script.lines().count());
                cases.push(Self { name: Some(name), script: preamble.script.clone() + &gap, expected_error: None });
            }
            let case = cases.last_mut().unwrap_or(&mut preamble);
            case.script.push_str(line);
            match directive {
                // This one names a Java class, which means nothing here.
                Some(("expected.error", _)) if case.expected_error.is_none() => case.expected_error = Some(""),
                Some(("expected.message", text)) => case.expected_error = Some(text),
                _ => {}
            }
        }
        if cases.is_empty() { vec![preamble] } else { cases }
    }

    /// Runs the test, and says why it failed if it did.
    fn failure(&self, file: &Path, engine: EngineBuilder) -> Option<String> {
        let replay = Replay::new(&self.script).origin(file).engine(engine);
        match (replay.on_event(|_| Ok(())).run(), self.expected_error) {
            (Ok(_), None) => None,
            (Ok(_), Some(_)) => Some("expected an error, but the script succeeded".to_owned()),
            (Err(error), None) => Some(error.to_string()),
            (Err(error), Some(text)) if error.message().contains(text) => None,
            (Err(error), Some(text)) => Some(format!("expected an error with \"{text}\", but got\n{error}")),
        }
    }
}

/// The name and the value of a line of the form `--@NAME: VALUE`.
fn directive(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().strip_prefix("--@")?.split_once(':')?;
    Some((name.trim(), value.trim()))
}
