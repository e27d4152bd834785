//! Random numbers and identifiers.

use crate::expr::registry::{Definition, computes, expands, rows, scalar, variant};
use crate::value::{DataType, Dialect, Value};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        scalar("RANDOM RAND", "A number from 0 up to 1.").with("() -> DOUBLE", computes(|_| random())).volatile(),
        scalar("UUID GEN_RANDOM_UUID", "A version 4 UUID. It is unique, but not meant as a secret.")
            .with("() -> UUID", rows(|_| Ok(uuid())).never_failing())
            .volatile(),
    ]
}

pub(super) fn variants() -> Vec<Definition> {
    let as_text = expands(|_, functions| {
        functions.in_dialect(Dialect::Standard).call("UUID", Vec::new())?.cast(&DataType::Varchar)
    });
    vec![variant("UUID").with("() -> VARCHAR", as_text)]
}

fn random() -> f64 {
    fastrand::f64()
}

/// Its bytes come from the operating system, since the 64 bits of `fastrand`'s state are too few to keep UUIDs apart
/// between runs. That generator serves only if the system has none.
fn uuid() -> Value {
    let mut bytes = [0; 16];
    if getrandom::fill(&mut bytes).is_err() {
        fastrand::fill(&mut bytes);
    }
    Value::Uuid(uuid::Builder::from_random_bytes(bytes).into_uuid().into_bytes())
}
