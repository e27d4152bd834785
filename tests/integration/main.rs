//! Every integration test, in one binary so that it links once.

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod cluster;
mod connect;
mod engine;
mod formats;
mod functions;
mod layers;
mod plans;
mod reading;
#[path = "../../src/seeds.rs"]
mod seeds;
mod sql;
mod typed;
mod waiting;
