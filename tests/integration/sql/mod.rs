//! The SQL dialect: results, errors, limits, and the examples in the manual.

mod connection;
mod fuzz;
mod golden;
mod limits;
mod manual;
mod transcript;
