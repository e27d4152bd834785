//! The `millpond` command, for a program that carries it. It is the only part of the crate that prints.

mod arguments;
mod changelog;
mod demo;
mod flags;
mod grid;
mod live_table;
mod options;
mod printer;
mod replay;
mod result;
#[cfg(feature = "server")]
mod serve;
mod shell;
pub mod show;
mod signals;
mod study;
mod terminal;
mod test;
mod units;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command};
use crate::setting::Naming;
use crate::{Error, ErrorKind, Result};

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const WRONG_FLAGS: u8 = 2;

/// Runs the command, and gives its exit status. The first argument is the program's name.
///
/// It takes the process for its own: it handles signals, and from then on errors name flags and not the library's
/// settings.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    Naming::Command.adopt();
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let command = match Arguments::try_parse_from(&arguments) {
        Ok(parsed) => parsed.command,
        Err(refusal) => return report_flags(&refusal, &arguments),
    };
    match dispatch(command) {
        Ok(()) => SUCCESS,
        Err(error) => report(&error),
    }
}

/// From now on, the messages of this process name settings by the keywords of millpond's Python package.
pub fn name_settings_for_python() {
    Naming::Python.adopt();
}

fn dispatch(command: Command) -> Result<()> {
    // Whatever the command, a cluster's other processes only compute for process 0.
    if let Some((script, options)) = command.replay()
        && options.membership.is_follower()
    {
        options.replay(script)?.run()?;
        return Ok(());
    }
    match command {
        Command::Run(run) => replay::run(&run),
        Command::Explain(explain) => replay::explain(&explain),
        Command::Study(options) => study::study(&options),
        Command::Compact(options) => changelog::compact(&options),
        Command::Diff(options) => changelog::diff(&options),
        Command::Test(options) => test::test(&options),
        Command::Shell(live) => shell::shell(&live),
        #[cfg(feature = "server")]
        Command::Serve(options) => serve::serve(&options),
        #[cfg(feature = "postgres")]
        Command::Detach(options) => replay::detach(&options),
        Command::Demo(options) => demo::demo(&options),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "millpond", &mut script);
            terminal::print(String::from_utf8_lossy(&script).trim_end())
        }
    }
}

fn report(error: &Error) -> u8 {
    if error.kind() == ErrorKind::ClosedOutput {
        return SUCCESS;
    }
    terminal::tell(format_args!("error: {error}"));
    // A misuse that has a place is in the script, not among the flags.
    let is_in_flags =
        matches!(error.kind(), ErrorKind::Usage | ErrorKind::UnknownRelation) && error.location().is_none();
    if is_in_flags { WRONG_FLAGS } else { FAILURE }
}

fn report_flags(refusal: &clap::Error, arguments: &[OsString]) -> u8 {
    if !refusal.use_stderr() {
        // Help that nobody reads to the end is no failure.
        _ = refusal.print();
        return SUCCESS;
    }
    // The refusal repeats the argument, which may be a URL with a password in it.
    let mut text = refusal.to_string();
    for argument in arguments {
        if let Some((_, rest)) = argument.to_str().and_then(|argument| argument.split_once("://"))
            && !rest.is_empty()
        {
            text = text.replace(&format!("://{rest}"), "://…");
        }
    }
    terminal::tell(text.trim_end());
    WRONG_FLAGS
}
