//! Ctrl-C and SIGTERM.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use millpond::Result;
pub use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::terminal;

/// A flag that any of the signals raises. If one comes while it is still raised, the process ends at once.
pub fn flag_for(signals: &[c_int]) -> Result<Arc<AtomicBool>> {
    let raised = Arc::new(AtomicBool::new(false));
    for &signal in signals {
        let failed = |cause| terminal::failure("handle signals", &cause);
        // Handlers run in this order, so the first sees the flag as it was before the signal.
        flag::register_conditional_default(signal, Arc::clone(&raised)).map_err(failed)?;
        flag::register(signal, Arc::clone(&raised)).map_err(failed)?;
    }
    Ok(raised)
}
