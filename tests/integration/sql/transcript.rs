//! Runs SQL, and writes under each statement what came of it, on lines that begin with `-->`.

use std::fmt::Display;
use std::task::Poll;
use std::time::Duration;

use millpond::{Engine, Error, Outcome, Result, Subscription};

pub const MARK: &str = "-->";

pub struct Session {
    engine: Engine,
    push_queries: Vec<Subscription>,
}

/// A script in pieces that each end with a statement, without what an earlier run wrote.
pub fn pieces(script: &str) -> Vec<String> {
    let mut pieces = vec![String::new()];
    for line in script.lines().filter(|line| !line.starts_with(MARK)) {
        pieces.last_mut().unwrap().extend([line, "\n"]);
        if line.ends_with(';') {
            pieces.push(String::new());
        }
    }
    pieces
}

impl Session {
    pub fn new(workers: usize) -> Self {
        Self { engine: Engine::builder().workers(workers).build().unwrap(), push_queries: Vec::new() }
    }

    /// The script with its results, errors among them.
    pub fn transcribe(&mut self, script: &str) -> String {
        let mut transcript = String::new();
        for piece in pieces(script) {
            let lines = self.run(&piece).unwrap_or_else(|error| error_lines(&error));
            transcript += &piece;
            for line in lines {
                transcript += format!("{MARK} {line}").trim_end();
                transcript += "\n";
            }
        }
        transcript
    }

    /// Runs statements and commits them. Gives their rows, the commit's problems, and the changes of push queries.
    pub fn run(&mut self, statements: &str) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for outcome in self.engine.execute(statements)? {
            match outcome {
                Outcome::Rows(rows) => {
                    lines.push(joined(rows.columns().iter().map(|column| &column.name)));
                    lines.extend(rows.iter().map(joined));
                }
                Outcome::Subscription(subscription) => self.push_queries.push(subscription),
                _ => {}
            }
        }
        if !self.engine.in_transaction() {
            let problems = self.engine.commit()?.problems;
            lines.extend(problems.iter().map(|problem| format!("{:?} problem: {}", problem.kind, problem.message)));
        }
        for subscription in &mut self.push_queries {
            while let Poll::Ready(Some(changes)) = subscription.next_timeout(Duration::ZERO) {
                lines.extend(changes?.iter().map(|(row, diff)| format!("{diff:+} {}", joined(row))));
            }
        }
        Ok(lines)
    }
}

fn error_lines(error: &Error) -> Vec<String> {
    let mut text = error.to_string();
    // The caret shows the place, which a line number within one piece would not.
    if let Some(location) = error.location() {
        text = text.replacen(&format!("{location}: "), "", 1);
    }
    format!("{:?} error: {text}", error.kind()).lines().map(str::to_owned).collect()
}

fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" | ")
}

/// Fails at the first line that differs.
pub fn assert_same(name: &str, expected: &str, actual: &str) {
    let ending = || std::iter::once("(the end)");
    let pairs = expected.lines().chain(ending()).zip(actual.lines().chain(ending()));
    for (number, (expected, actual)) in pairs.enumerate() {
        assert_eq!(expected, actual, "{name}, line {}", number + 1);
    }
}
