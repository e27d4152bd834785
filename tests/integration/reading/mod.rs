//! Snapshots, pull queries and subscriptions, through the library.

mod agreement;
mod conversions;
pub(crate) mod examples;
mod keys;
mod queries;
mod round_trips;
mod snapshots;
mod subscriptions;
#[cfg(all(feature = "postgres", feature = "server"))]
mod wire;

use millpond::Engine;

fn engine_with(script: &str) -> Engine {
    let mut engine = Engine::builder().workers(2).build().unwrap();
    engine.execute(script).unwrap();
    engine.commit().unwrap();
    engine
}
