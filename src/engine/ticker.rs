//! The thread that takes a step when only time has passed: for temporal filters, and for sources that have gone quiet.

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::alarm::{Alarm, Look};
use super::writer::Writer;
use crate::{Error, Result};

/// Rows whose times lie closer together than this leave in one commit.
const LEAST_PAUSE: Duration = Duration::from_millis(20);
/// How often quiet sources are looked for within their timeout.
const LOOKS_PER_TIMEOUT: u32 = 4;

/// Dropping it ends its thread.
pub(super) struct Ticker {
    alarm: Arc<Alarm>,
    thread: Option<JoinHandle<()>>,
}

impl Ticker {
    pub(super) fn start(
        writer: Arc<Mutex<Writer>>,
        alarm: Arc<Alarm>,
        is_clock_running: bool,
        idle_timeout: Option<Duration>,
    ) -> Result<Self> {
        let own_alarm = alarm.clone();
        let next_look = move |may_close: bool| match idle_timeout {
            Some(timeout) if may_close => {
                Instant::now().checked_add(timeout / LOOKS_PER_TIMEOUT).map_or(Look::Never, Look::At)
            }
            Some(_) => Look::AfterNews,
            None => Look::Never,
        };
        let run = move || {
            let mut look = next_look(true);
            while let Some(has_rung) = own_alarm.wait(is_clock_running, look) {
                let Ok(mut writer) = writer.lock() else { return };
                // If the engine has failed, its sessions are told.
                if writer.pass_time(has_rung, idle_timeout).is_err() {
                    return;
                }
                look = next_look(writer.may_close_windows());
                drop(writer);
                thread::sleep(LEAST_PAUSE);
            }
        };
        let thread = thread::Builder::new().name("clock".to_owned()).spawn(run);
        Ok(Self { alarm, thread: Some(thread.map_err(|cause| Error::io("start a thread", cause))?) })
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.alarm.stop();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}
