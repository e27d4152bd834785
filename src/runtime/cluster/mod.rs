//! Workers in several processes.
//!
//! Every pair of processes shares a connection for timely's own traffic. Process 0 has one more to each of the others,
//! which carries commands out and replies back, so a cluster runs the same code as threads do.

mod channel;
mod config;
mod control;
mod greeting;
mod handshake;
mod link;

pub use config::Cluster;
pub(super) use control::{Followers, follow};
pub(super) use link::Network;
