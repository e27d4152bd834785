//! The real binary is killed at random moments, and ends with the bytes of an unbroken run.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::Folder;
use super::workload::{SCRIPT, VIEWS, inputs};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn prepare(ticks: u64) -> Folder {
    let folder = Folder::with(&[("script.sql", SCRIPT)]);
    inputs(0..ticks).iter().for_each(|(name, text)| folder.append(name, text));
    folder
}

fn command(folder: &Folder, workers: u8, checkpoint_every: u8) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_millpond"));
    command.current_dir(folder.path("")).stdout(Stdio::null()).stderr(Stdio::piped());
    command.args("run script.sql --state state --close --commit-every 5 --on-error skip --rejects rejects".split(' '));
    command.args(["--workers", &workers.to_string(), "--checkpoint-every", &checkpoint_every.to_string()]);
    command.args(VIEWS.iter().flat_map(|view| ["--changes".to_owned(), format!("{view}={view}")]));
    command.args(["--upserts", "hops=upserts", "--output", "pairs=events", "--output", "visits=rows"]);
    #[cfg(feature = "sqlite")]
    command.args(["--sink", "towns=sqlite:sink.db"]);
    command
}

fn results(folder: &Folder) -> Vec<String> {
    let files = VIEWS.iter().chain(&["upserts", "events", "rows", "rejects"]).map(|name| folder.read(name));
    files.chain(database_rows(folder)).collect()
}

#[cfg(feature = "sqlite")]
fn database_rows(folder: &Folder) -> Option<String> {
    let query = "SELECT group_concat(town || ',' || score || ',' || least, ';' ORDER BY town) FROM towns";
    Some(rusqlite::Connection::open(folder.path("sink.db")).unwrap().query_row(query, [], |row| row.get(0)).unwrap())
}

#[cfg(not(feature = "sqlite"))]
fn database_rows(_: &Folder) -> Option<String> {
    None
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_like_an_unbroken_one() {
    kill_again_and_again(&[]);
}

#[test]
fn so_does_one_in_which_all_state_spills() {
    kill_again_and_again(&["--memory-limit", "1"]);
}

/// `MILLPOND_KILLS=200` is the full test. `MILLPOND_SEED` and `MILLPOND_TICKS` vary it.
fn kill_again_and_again(flags: &[&str]) {
    let (seed, ticks) = (setting("MILLPOND_SEED", 1), setting("MILLPOND_TICKS", 200));
    let (unbroken, started) = (prepare(ticks), Instant::now());
    let outcome = command(&unbroken, 2, 10).output().unwrap();
    assert!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
    let (duration, expected) = (started.elapsed(), results(&unbroken));

    let (mut random, mut kills_left) = (fastrand::Rng::with_seed(seed), setting("MILLPOND_KILLS", 6));
    while kills_left > 0 {
        let folder = prepare(ticks);
        loop {
            let mut child = command(&folder, random.u8(1..4), random.u8(1..20)).args(flags).spawn().unwrap();
            let deadline = Instant::now() + duration.mul_f64(random.f64() * 0.7);
            while kills_left > 0 && child.try_wait().unwrap().is_none() {
                if Instant::now() >= deadline {
                    child.kill().unwrap();
                    break;
                }
                std::thread::sleep(Duration::from_micros(200));
            }
            let outcome = child.wait_with_output().unwrap();
            match outcome.status.code() {
                None => kills_left -= 1,
                Some(0) => break,
                Some(_) => panic!("seed {seed}: {}", String::from_utf8_lossy(&outcome.stderr)),
            }
        }
        results(&folder).iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected, "seed {seed}"));
    }
}
