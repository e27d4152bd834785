//! `millpond serve`.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use super::arguments::Serve;
use super::replay::print_warnings;
use super::signals::{self, SIGINT, SIGTERM};
use super::terminal;
use crate::server::{Server, ServerBuilder};
use crate::{Event, Result};

/// The allocator gives memory back only when it is called, and only what has been free for a while.
const COLLECTION_INTERVAL: Duration = Duration::from_millis(50);
const COLLECTIONS_AFTER_WORK: u32 = 30;

pub(super) fn serve(serve: &Serve) -> Result<()> {
    // The addresses are taken first, so that a mistake in them does not wait for a long replay.
    let listener = serve.builder()?.bind()?;

    let options = &serve.live.options;
    let stop = signals::flag_for(&[SIGINT, SIGTERM])?;
    let mut printer = options.printer().without_end();
    let replay = options.replay(serve.live.text())?.stop_when(stop.clone());
    let (engine, running) = replay.on_event(move |event: Event<'_>| printer.handle(event)).start()?;

    // Loading frees about as much as it keeps.
    mimalloc::collect(true);
    let server = listener.serve(&engine)?;
    if let Some(address) = server.metrics_address() {
        terminal::tell(format_args!("metrics on http://{address}/metrics"));
    }
    terminal::tell(format_args!("listening on {}", server.address()));

    server.wake_after_requests();
    running.at_end.listen();
    signals::wake_at(&[SIGINT, SIGTERM])?;
    let mut collections_left = COLLECTIONS_AFTER_WORK;
    while !stop.load(Ordering::Relaxed) && !running.is_finished() {
        if collections_left == 0 {
            // Inputs that are followed bring work with no request.
            if !options.progress.follow {
                thread::park();
            }
            collections_left = COLLECTIONS_AFTER_WORK;
            continue;
        }
        thread::sleep(COLLECTION_INTERVAL);
        mimalloc::collect(false);
        collections_left -= 1;
    }
    drop(server);
    print_warnings(&running.finish()?);
    Ok(())
}

impl Serve {
    fn builder(&self) -> Result<ServerBuilder> {
        let mut server = Server::builder(&self.listen).allow_external(self.allow_external);
        if let Some(password) = terminal::read_secret(self.password_file.as_deref(), "MILLPOND_PASSWORD")? {
            server = server.password(password);
        }
        let read_only_file = self.read_only_password_file.as_deref();
        if let Some(password) = terminal::read_secret(read_only_file, "MILLPOND_READ_ONLY_PASSWORD")? {
            server = server.read_only_password(password);
        }
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            server = server.tls(certificate, key);
        }
        if let Some(address) = &self.metrics {
            server = server.metrics(address);
        }
        if let Some(connections) = self.max_connections {
            server = server.max_connections(connections.into());
        }
        if let Some(bytes) = self.max_query_memory {
            server = server.max_query_memory(bytes);
        }
        Ok(server)
    }
}
