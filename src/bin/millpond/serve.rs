//! `millpond serve`.

use std::sync::atomic::Ordering;
use std::time::Duration;

use millpond::server::{Server, ServerBuilder};
use millpond::{Event, Result};

use crate::arguments::{Live, Serve};
use crate::replay::print_warnings;
use crate::signals::{self, SIGINT, SIGTERM};
use crate::terminal;

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub fn serve(serve: &Serve) -> Result<()> {
    // The addresses are taken first, so that a mistake in them does not wait for a long replay.
    let listener = serve.builder()?.bind()?;

    let Live { script, options } = &serve.live;
    let stop = signals::flag_for(&[SIGINT, SIGTERM])?;
    let mut printer = options.printer();
    let replay = options.replay(script.as_deref())?.stop_when(stop.clone());
    let (engine, running) = replay.on_event(move |event: Event<'_>| printer.handle(event)).start()?;

    // Loading frees about as much as it keeps.
    mimalloc::collect(true);
    let server = listener.serve(&engine)?;
    if let Some(address) = server.metrics_address() {
        terminal::tell(format_args!("metrics on http://{address}/metrics"));
    }
    terminal::tell(format_args!("listening on {}", server.address()));

    while !stop.load(Ordering::Relaxed) && !running.is_finished() {
        std::thread::sleep(SIGNAL_CHECK_INTERVAL);
        // The allocator gives memory back only when it is called, which an idle server would never do.
        mimalloc::collect(false);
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
