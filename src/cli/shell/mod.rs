//! `millpond shell`: statements at a prompt, or from a pipe.

mod input;
mod prompt;
mod push;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use self::input::{is_quit, is_whole, is_word};
use self::prompt::Prompt;
use crate::cli::arguments::Live;
use crate::cli::printer::Printer;
use crate::cli::result::{ShownResult, Style};
use crate::cli::signals::{self, SIGINT};
use crate::cli::{replay, terminal};
use crate::sql::{Parsed, parse};
use crate::{Engine, Error, ErrorKind, Event, Outcome, Result, Rows};

const HELP: &str = r"End a statement with ; and Enter. Tab completes names, and Ctrl-C ends a query.

  \d         list streams and tables
  \d NAME    describe one
  \dt        list tables
  \x         show each column of a row on a line of its own, or no longer
  \timing    turn timing off or on
  \?         this help
  \q         quit";

pub(super) fn shell(live: &Live) -> Result<()> {
    let options = &live.options;
    let mut script_printer = options.printer().without_end();
    let replay = options.replay(live.text())?.on_event(move |event: Event<'_>| script_printer.handle(event));
    let (mut engine, running) = replay.start()?;

    let is_interactive = io::stdin().is_terminal();
    let interrupted = signals::flag_for(if is_interactive { &[SIGINT] } else { &[] })?;
    let watched = interrupted.clone();
    engine.cancel_queries_when(move || watched.load(Ordering::Relaxed));
    let mut shell = Shell {
        engine,
        printer: options.printer(),
        interrupted,
        is_interactive,
        is_timing: is_interactive,
        has_screen: is_interactive && io::stdout().is_terminal(),
    };

    if is_interactive {
        // Before it is told to finish, the replay ends only by failing.
        shell.read_terminal(|| running.is_finished())?;
    } else {
        shell.read_pipe()?;
    }
    shell.engine.rollback();
    replay::print_warnings(&running.finish()?);
    Ok(())
}

struct Shell {
    engine: Engine,
    printer: Printer,
    interrupted: Arc<AtomicBool>,
    is_interactive: bool,
    is_timing: bool,
    has_screen: bool,
}

impl Shell {
    /// Reports each error, and goes on.
    fn read_terminal(&mut self, has_failed: impl Fn() -> bool) -> Result<()> {
        terminal::tell(format_args!(r"millpond {}. Type \? for help.", env!("CARGO_PKG_VERSION")));
        let mut prompt = Prompt::new(self.engine.session())?;
        while !has_failed() {
            let text = match prompt.read(self.engine.in_transaction())? {
                Some(text) if !is_quit(&text) => text,
                _ => break,
            };
            match self.handle(&text) {
                Err(error) if matches!(error.kind(), ErrorKind::Worker | ErrorKind::ClosedOutput) => return Err(error),
                Err(error) => terminal::tell(format_args!("error: {error}")),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Stops at the first error, because nobody is there to see it before the next statement runs.
    fn read_pipe(&mut self) -> Result<()> {
        let mut text = String::new();
        for line in io::stdin().lines() {
            let line = line.map_err(|cause| Error::io("read standard input", cause))?;
            // Parsing after every line would make a long statement quadratic.
            let may_end = text.is_empty() || line.contains(';');
            text.push_str(&line);
            text.push('\n');
            if is_quit(&text) {
                return Ok(());
            }
            if may_end && is_whole(&text) {
                self.handle(&std::mem::take(&mut text))?;
            }
        }
        self.handle(&text)
    }

    fn handle(&mut self, text: &str) -> Result<()> {
        let (command, argument) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        match (command, argument.trim()) {
            _ if is_word(text, &[r"\?", "help"]) => terminal::print(HELP),
            (r"\d", "") => self.execute("SHOW STREAMS; SHOW TABLES;"),
            (r"\d", name) => self.execute(&format!("DESCRIBE {name}")),
            (r"\dt", "") => self.execute("SHOW TABLES;"),
            (r"\timing", setting) => switch("Timing", &mut self.is_timing, setting),
            (r"\x", setting) => switch("Expanded display", &mut self.printer.style.is_expanded, setting),
            (r"\dt", _) => Err(Error::new(ErrorKind::Syntax, r"\dt takes no name; \d NAME describes a table")),
            _ if command.starts_with('\\') => {
                Err(Error::new(ErrorKind::Syntax, format!(r"there is no command {command}; \? lists them")))
            }
            _ => self.execute(text),
        }
    }

    fn execute(&mut self, text: &str) -> Result<()> {
        for statement in &parse(text, None)? {
            self.run(statement)?;
        }
        Ok(())
    }

    fn run(&mut self, statement: &Parsed) -> Result<()> {
        self.interrupted.store(false, Ordering::Relaxed);
        let start = Instant::now();
        let outcome = self.engine.run_parsed(statement)?;
        if !self.engine.in_transaction() && matches!(outcome, Outcome::Done { .. }) {
            for problem in &self.engine.commit()?.problems {
                terminal::warn(problem);
            }
        }
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;

        let summary = match outcome {
            Outcome::Done { tag, rows, notices, .. } => {
                for notice in &notices {
                    terminal::tell(format_args!("note: {notice}"));
                }
                match rows {
                    Some(rows) => format!("{tag}: {}", terminal::count(rows, "row")),
                    None => tag.to_owned(),
                }
            }
            Outcome::Rows(rows) => self.print(&rows)?.unwrap_or_else(|| terminal::count(rows.len() as u64, "row")),
            Outcome::Subscription(subscription) => {
                return push::watch(subscription, self.has_screen, &self.interrupted);
            }
        };
        if self.is_timing {
            terminal::tell(format_args!("({summary}, {milliseconds:.1} ms)"));
        } else if self.is_interactive {
            terminal::tell(format_args!("({summary})"));
        }
        Ok(())
    }

    /// Gives a remark, if it has left rows out.
    fn print(&mut self, rows: &Rows) -> Result<Option<String>> {
        let mut result = match (self.has_screen, self.printer.style.is_expanded) {
            (true, _) => self.printer.new_result(rows),
            (false, true) => ShownResult::new(rows.columns(), Style { max_rows: None, is_expanded: true }),
            (false, false) => return self.printer.print(None, rows, false).map(|()| None),
        };
        result.add(rows, &self.interrupted)?;
        result.finish()
    }
}

/// With no `setting`, it turns to the other.
fn switch(name: &str, is_on: &mut bool, setting: &str) -> Result<()> {
    *is_on = match setting {
        "on" => true,
        "off" => false,
        "" => !*is_on,
        _ => return Err(Error::new(ErrorKind::Syntax, format!("expected on or off, but found {setting}"))),
    };
    terminal::tell(format_args!("{name} is {}.", if *is_on { "on" } else { "off" }));
    Ok(())
}
