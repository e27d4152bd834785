//! The `millpond` command. It uses only the library's public API.

mod arguments;
mod changelog;
mod demo;
mod grid;
mod options;
mod printer;
mod replay;
#[cfg(feature = "server")]
mod serve;
mod shell;
mod signals;
mod terminal;
mod test;
mod units;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use millpond::{Error, ErrorKind, Result};

use crate::arguments::{Arguments, Command};

/// The exit code for a mistake in the flags.
const WRONG_FLAGS: u8 = 2;

/// Rounds' buffers and long rows are freed by other threads than made them, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(refusal) => return report_flags(&refusal),
    };
    match dispatch(arguments.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => report(&error),
    }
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

fn report(error: &Error) -> ExitCode {
    if error.kind() == ErrorKind::ClosedOutput {
        return ExitCode::SUCCESS;
    }
    terminal::tell(format_args!("error: {error}"));
    // A misuse that has a place is in the script, not among the flags.
    let is_in_flags =
        matches!(error.kind(), ErrorKind::Usage | ErrorKind::UnknownRelation) && error.location().is_none();
    if is_in_flags { ExitCode::from(WRONG_FLAGS) } else { ExitCode::FAILURE }
}

fn report_flags(refusal: &clap::Error) -> ExitCode {
    if !refusal.use_stderr() {
        // Help that nobody reads to the end is no failure.
        _ = refusal.print();
        return ExitCode::SUCCESS;
    }
    // The refusal repeats the argument, which may be a URL with a password in it.
    let mut text = refusal.to_string();
    for argument in std::env::args_os() {
        if let Some((_, rest)) = argument.to_str().and_then(|argument| argument.split_once("://"))
            && !rest.is_empty()
        {
            text = text.replace(&format!("://{rest}"), "://…");
        }
    }
    terminal::tell(text.trim_end());
    ExitCode::from(WRONG_FLAGS)
}
