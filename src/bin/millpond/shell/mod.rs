//! `millpond shell`: statements at a prompt, or from a pipe.

mod input;
mod prompt;
mod push;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use millpond::{Engine, Error, ErrorKind, Event, Outcome, Result, Rows, Statement};

use self::input::{is_quit, is_whole, is_word};
use self::prompt::Prompt;
use crate::arguments::Live;
use crate::grid::Grid;
use crate::printer::{Printer, print_grid};
use crate::signals::{self, SIGINT};
use crate::{replay, terminal};

const HELP: &str = r"End a statement with ; and Enter. Tab completes names, and Ctrl-C ends a query.

  \d         list streams and tables
  \d NAME    describe one
  \timing    turn timing off or on
  \?         this help
  \q         quit";

pub fn shell(Live { script, options }: &Live) -> Result<()> {
    let mut script_printer = options.printer();
    let replay = options.replay(script.as_deref())?.on_event(move |event: Event<'_>| script_printer.handle(event));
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
        screen_lines: None,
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
    /// The terminal's height, if results go to one.
    screen_lines: Option<usize>,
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
            self.screen_lines = if io::stdout().is_terminal() { prompt.screen_lines() } else { None };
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
            let line = line.map_err(|cause| terminal::failure("read standard input", &cause))?;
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
            (r"\timing", setting) => {
                self.is_timing = match setting {
                    "on" => true,
                    "off" => false,
                    _ => !self.is_timing,
                };
                terminal::tell(if self.is_timing { "Timing is on." } else { "Timing is off." });
                Ok(())
            }
            _ if command.starts_with('\\') => {
                Err(Error::new(ErrorKind::Syntax, format!(r"there is no command {command}; \? lists them")))
            }
            _ => self.execute(text),
        }
    }

    fn execute(&mut self, text: &str) -> Result<()> {
        for statement in &Statement::parse(text)? {
            self.run(statement)?;
        }
        Ok(())
    }

    fn run(&mut self, statement: &Statement) -> Result<()> {
        self.interrupted.store(false, Ordering::Relaxed);
        let start = Instant::now();
        let outcome = self.engine.run(statement, &[])?;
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
            Outcome::Rows(rows) => {
                self.print(&rows)?;
                terminal::count(rows.len() as u64, "row")
            }
            Outcome::Subscription(subscription) => {
                return push::watch(subscription, self.screen_lines, &self.interrupted);
            }
            _ => return Err(Error::new(ErrorKind::Unsupported, "COPY is for clients of `millpond serve`")),
        };
        if self.is_timing {
            terminal::tell(format_args!("({summary}, {milliseconds:.1} ms)"));
        } else if self.is_interactive {
            terminal::tell(format_args!("({summary})"));
        }
        Ok(())
    }

    fn print(&mut self, rows: &Rows) -> Result<()> {
        match self.screen_lines {
            Some(_) => print_grid(&mut Grid::new(rows.columns()), rows, &self.interrupted),
            None => self.printer.print(None, rows, false),
        }
    }
}
