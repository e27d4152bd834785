//! Line editing, history and completion.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::DefaultHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use super::input::is_whole;
use crate::{Engine, Error, ErrorKind, Result};

const HISTORY_ENTRIES: usize = 1000;

const KEYWORDS: &str = "ADVANCE ANALYZE ASOF BEGIN BETWEEN BIGINT BOOLEAN CASE CHANGES COMMIT CREATE DECIMAL DELETE \
    DESCRIBE DISTINCT DOUBLE DROP EMIT EXISTS EXPLAIN FINAL FROM FULL FUNCTIONS GRACE GROUP HAVING HOPPING INSERT INTO \
    JOIN LEFT LIMIT NULL ORDER PARTITION PERIOD PRIMARY RETENTION RIGHT ROLLBACK SELECT SESSION SHOW SIZE STREAM \
    STREAMS TABLE TABLES TIMESTAMP TUMBLING UNION UPDATE VALUES VARCHAR WHERE WINDOW WITH WITHIN";

pub(super) struct Prompt {
    editor: Editor<Sql, DefaultHistory>,
    history: Option<PathBuf>,
}

impl Prompt {
    pub(super) fn new(engine: Engine) -> Result<Self> {
        let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES);
        let mut editor = Editor::with_config(config.map_err(failure)?.build()).map_err(failure)?;
        editor.set_helper(Some(Sql(engine)));
        let default = || Some(std::env::home_dir()?.join(".millpond_history"));
        let history = std::env::var_os("MILLPOND_HISTORY").map(PathBuf::from).or_else(default);
        if let Some(path) = &history {
            // The shell works as well without a history.
            _ = editor.load_history(path);
        }
        Ok(Self { editor, history })
    }

    /// The next whole statement or command, or `None` at the end of input. Ctrl-C gives up what has been typed.
    pub(super) fn read(&mut self, in_transaction: bool) -> Result<Option<String>> {
        match self.editor.readline(if in_transaction { "millpond*> " } else { "millpond> " }) {
            Ok(text) => {
                _ = self.editor.add_history_entry(&text);
                if let Some(path) = &self.history {
                    _ = self.editor.append_history(path);
                }
                Ok(Some(text))
            }
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(cause) => Err(failure(cause)),
        }
    }
}

fn failure(cause: ReadlineError) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read the terminal: {cause}"))
}

/// What the editor knows of SQL.
struct Sql(Engine);

impl Sql {
    fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for relation in self.0.relations() {
            names.extend(relation.columns.into_iter().map(|column| column.name));
            names.push(relation.name);
        }
        names
    }

    fn functions(&self) -> Vec<String> {
        let Ok(rows) = self.0.reader().snapshot().query("SHOW FUNCTIONS", ()) else { return Vec::new() };
        rows.into_iter().filter_map(|row| Some(row.first()?.as_str()?.to_owned())).collect()
    }
}

impl Completer for Sql {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..cursor].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        let typed = &line[start..cursor];
        let matching = |words: Vec<String>| -> BTreeSet<String> {
            words.into_iter().filter(|word| word.to_lowercase().starts_with(&typed.to_lowercase())).collect()
        };
        let mut candidates = matching(self.names());
        if !typed.is_empty() {
            let in_typed_case =
                |word: &str| if typed == typed.to_lowercase() { word.to_lowercase() } else { word.into() };
            let functions = self.functions();
            let words = KEYWORDS.split_whitespace().chain(functions.iter().map(String::as_str));
            candidates.extend(matching(words.map(in_typed_case).collect()));
        }
        Ok((start, candidates.into_iter().collect()))
    }
}

impl Validator for Sql {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if is_whole(context.input()) { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Sql {
    type Hint = String;
}

impl Highlighter for Sql {}

impl Helper for Sql {}
