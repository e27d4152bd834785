//! Ctrl-C and SIGTERM.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(super) use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::{Error, Result};

/// A flag that any of the signals raises. If one comes while it is still raised, the process ends at once.
pub(super) fn flag_for(signals: &[c_int]) -> Result<Arc<AtomicBool>> {
    let raised = Arc::new(AtomicBool::new(false));
    for &signal in signals {
        let failed = |cause| Error::io("handle signals", cause);
        // Handlers run in this order, so the first sees the flag as it was before the signal.
        flag::register_conditional_default(signal, Arc::clone(&raised)).map_err(failed)?;
        flag::register(signal, Arc::clone(&raised)).map_err(failed)?;
    }
    Ok(raised)
}

/// Has each of the signals unpark the calling thread, after it has raised its flags.
#[cfg(feature = "server")]
pub(super) fn wake_at(signals: &[c_int]) -> Result<()> {
    let sleeper = std::thread::current();
    #[cfg(unix)]
    let mut arrivals =
        signal_hook::iterator::Signals::new(signals).map_err(|cause| Error::io("handle signals", cause))?;
    let relay = move || {
        loop {
            #[cfg(unix)]
            arrivals.forever().next();
            // Elsewhere a signal cannot be waited for.
            #[cfg(not(unix))]
            std::thread::sleep(std::time::Duration::from_millis(100));
            sleeper.unpark();
        }
    };
    let thread = std::thread::Builder::new().name("signals".to_owned()).spawn(relay);
    thread.map(drop).map_err(|cause| Error::io("start a thread", cause))
}
