//! Random numbers and identifiers.

use crate::expr::registry::{Definition, computes, rows, scalar};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        scalar("RANDOM RAND", "A number from 0 up to 1.").with("() -> DOUBLE", computes(|_| random())).volatile(),
        scalar("UUID GEN_RANDOM_UUID", "A version 4 UUID. It is unique, but not meant as a secret.")
            .with("() -> VARCHAR", rows(|_| Ok(uuid())).never_failing())
            .volatile(),
    ]
}

fn random() -> f64 {
    fastrand::f64()
}

/// Its bytes come from the operating system, since the 64 bits of `fastrand`'s state are too few to keep UUIDs apart
/// between runs. That generator serves only if the system has none.
fn uuid() -> String {
    let mut bytes = [0; 16];
    if getrandom::fill(&mut bytes).is_err() {
        fastrand::fill(&mut bytes);
    }
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}
