//! The real binary, run in a scratch directory.

mod changelogs;
#[cfg(all(target_os = "linux", feature = "server"))]
mod idle;
#[cfg(target_os = "linux")]
mod limits;
mod one_line;
mod run;
#[cfg(all(feature = "server", feature = "postgres"))]
mod serve;
mod shell;
mod study;
mod tools;
mod values;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

const SALES: &str = "
    CREATE TABLE orders (id INT PRIMARY KEY, shop VARCHAR, cents BIGINT);
    CREATE TABLE revenue AS SELECT shop, SUM(cents) AS cents FROM orders GROUP BY shop;
";
const ORDERS: &str = "id,shop,cents,__deleted\n1,north,100,\n2,south,40,\n1,north,120,\n2,,,true\n";

struct Scratch(tempfile::TempDir);

#[derive(Debug)]
struct Finished {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Scratch {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
            std::fs::write(scratch.path(name), text).unwrap();
        }
        scratch
    }

    fn sales() -> Self {
        Self::with(&[("sales.sql", SALES), ("orders.csv", ORDERS)])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A program with all three of its streams piped.
    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_remove("MILLPOND_PASSWORD").env("MILLPOND_HISTORY", self.path("history"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn spawn(&self, arguments: &str) -> Child {
        self.program(env!("CARGO_BIN_EXE_millpond")).args(arguments.split_whitespace()).spawn().unwrap()
    }

    fn run(&self, arguments: &str) -> Finished {
        Finished::of(self.spawn(arguments), "")
    }

    /// `sql` is the argument of `-c`.
    fn with_sql(&self, arguments: &str, sql: &str) -> Child {
        let mut command = self.program(env!("CARGO_BIN_EXE_millpond"));
        command.args(arguments.split_whitespace()).args(["-c", sql]).spawn().unwrap()
    }

    fn query(&self, sql: &str) -> Finished {
        Finished::of(self.with_sql("run", sql), "")
    }

    fn pipe(&self, input: &str, arguments: &str) -> Finished {
        Finished::of(self.spawn(arguments), input)
    }
}

impl Finished {
    fn of(mut child: Child, input: &str) -> Self {
        if let Some(mut stdin) = child.stdin.take() {
            // A program that fails early reads none of it.
            _ = stdin.write_all(input.as_bytes());
        }
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Standard output, of a program that succeeded.
    #[track_caller]
    fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Standard error, of a program that ended with this status.
    #[track_caller]
    fn failure(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[cfg(unix)]
fn signal(child: &Child, name: &str) {
    let status = Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap();
    assert!(status.success());
}
