//! Random numbers and identifiers.

use crate::expr::ambient::{drawn, fresh_seed, seed_bytes};
use crate::expr::registry::{Definition, computes, expands, rows, scalar, variant};
use crate::value::{DataType, Dialect};

pub(super) fn definitions() -> Vec<Definition> {
    vec![
        scalar("RANDOM RAND", "A number from 0 up to 1.")
            .with("() -> DOUBLE", computes(|_| fastrand::f64()))
            .volatile(),
        scalar("UUID GEN_RANDOM_UUID", "A version 4 UUID. It is unique, but not meant as a secret.")
            .with("() -> UUID", rows(|_| Ok(drawn(seed_bytes(fresh_seed()), &DataType::Uuid))).never_failing())
            .volatile(),
    ]
}

pub(super) fn variants() -> Vec<Definition> {
    let as_text = expands(|_, functions| {
        functions.in_dialect(Dialect::Standard).call("UUID", Vec::new())?.cast(&DataType::Varchar)
    });
    vec![variant("UUID").with("() -> VARCHAR", as_text)]
}
