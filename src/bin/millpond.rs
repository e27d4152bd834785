//! The `millpond` command.

use std::process::ExitCode;

/// Rounds' buffers and long rows are freed by other threads than made them, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    millpond::cli::main(std::env::args_os()).into()
}
