//! The clock and chance, as inputs of an expression. Given the same ones, it has the same value.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{Expr, ExprKind, Function};
use crate::value::{DataType, Value};

/// What random values are derived from.
pub(crate) type Seed = [u64; 2];

/// The time, in microseconds, and the seed of one run of a statement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ambient {
    pub(crate) now: i64,
    pub(crate) seed: Seed,
}

/// What `NOW()` and the random functions give, where that is not left to the machine.
#[derive(Clone, Default)]
pub(super) struct Pinned {
    pub(super) now: Option<i64>,
    /// With the number of the calls that have been given it.
    pub(super) seed: Option<(Seed, Arc<AtomicI64>)>,
}

impl Pinned {
    pub(super) fn now(&self) -> i64 {
        self.now.unwrap_or_else(|| Timestamp::now().as_microsecond())
    }

    pub(super) fn apply(&self, expr: &mut Expr) {
        if let Some(now) = self.now {
            expr.set_clock(&Expr::literal(Value::TimestampTz(now), DataType::TimestampTz));
        }
        if let Some((seed, calls)) = &self.seed {
            let entropy = Expr::literal(Value::Bytes(seed_bytes(*seed).into()), DataType::Bytes);
            expr.set_entropy(&entropy, &mut || calls.fetch_add(1, Ordering::Relaxed));
        }
    }
}

/// It comes from the operating system, since the 64 bits of `fastrand`'s state are too few to keep UUIDs apart between
/// runs. That generator serves only if the system has none.
pub(crate) fn fresh_seed() -> Seed {
    std::array::from_fn(|_| getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)))
}

pub(crate) fn seed_bytes([high, low]: Seed) -> [u8; 16] {
    (u128::from(high) << 64 | u128::from(low)).to_be_bytes()
}

/// Random bytes that follow from these parts alone.
pub(crate) fn derive(parts: &[&[u8]]) -> [u8; 16] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    std::array::from_fn(|index| hash[index])
}

/// A version 4 `UUID`, or else a `DOUBLE` from 0 up to 1.
pub(super) fn drawn(bytes: [u8; 16], data_type: &DataType) -> Value {
    if *data_type == DataType::Uuid {
        return Value::Uuid(uuid::Builder::from_random_bytes(bytes).into_uuid().into_bytes());
    }
    let fraction = u128::from_be_bytes(bytes) >> (u128::BITS - f64::MANTISSA_DIGITS);
    Value::Double(fraction as f64 / (1_u64 << f64::MANTISSA_DIGITS) as f64)
}

pub(super) fn is_random_function(name: &str) -> bool {
    name == "RANDOM" || name == "UUID"
}

impl Expr {
    pub(crate) fn reads_clock(&self) -> bool {
        self.contains(Self::is_clock)
    }

    pub(crate) fn is_random(&self) -> bool {
        self.contains(|part| part.random_arguments().is_some())
    }

    pub(crate) fn is_clock(&self) -> bool {
        matches!(&self.kind, ExprKind::Call { function: Function::Named(name), .. } if name == "NOW")
    }

    /// If this is a call of a random function, the columns that the planner has kept for it.
    pub(crate) fn random_arguments(&self) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::Call { function: Function::Named(name), arguments } if is_random_function(name) => {
                Some(arguments)
            }
            _ => None,
        }
    }

    /// Gives each call of a random function these arguments, which it does not read.
    pub(crate) fn set_random_arguments(&mut self, given: &[Expr]) {
        self.rewrite(&mut |part| {
            if part.random_arguments().is_some()
                && let ExprKind::Call { arguments, .. } = &mut part.kind
            {
                *arguments = given.to_vec();
            }
        });
    }

    /// Puts `now` in place of the clock.
    pub(crate) fn set_clock(&mut self, now: &Expr) {
        self.rewrite(&mut |part| {
            if part.is_clock() {
                *part = now.clone();
            }
        });
    }

    /// Has the random functions derive their values from some `BYTES`. Each call gets a `number` of its own.
    pub(crate) fn set_entropy(&mut self, entropy: &Expr, number: &mut dyn FnMut() -> i64) {
        self.rewrite(&mut |part| {
            if part.random_arguments().is_some() {
                let arguments = vec![entropy.clone(), Expr::literal(number(), DataType::BigInt)];
                part.kind = ExprKind::Call { function: Function::Draw, arguments };
            }
        });
    }
}
