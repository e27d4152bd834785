//! The small tables that random queries read, and random changes to them.

use fastrand::Rng;
use millpond::{Engine, Value};

use super::domain::{Cell, Domain};

/// The columns `a`, `b` and `c`, which have one domain so that any can be compared with any other.
pub type Row = [Cell; 3];

pub const TABLES: [&str; 3] = ["keyed", "bag", "history"];

/// Events never go, so without a bound recomputation would get slower with every step.
const MOST_EVENTS: usize = 5;

pub fn schema(domain: &Domain) -> String {
    let name = domain.type_name();
    format!(
        "CREATE TABLE keyed (a {name} PRIMARY KEY, b {name}, c {name});
         CREATE TABLE bag (a {name}, b {name}, c {name});
         CREATE STREAM facts (a {name}, b {name}, c {name});
         CREATE TABLE history AS SELECT a, b, c FROM facts;"
    )
}

pub fn draw_row(domain: &Domain, rng: &mut Rng) -> Row {
    std::array::from_fn(|_| domain.draw(rng))
}

pub fn values_of(cells: &[Cell], domain: &Domain, rng: &mut Rng) -> Vec<Value> {
    cells.iter().map(|&cell| domain.input(cell, rng)).collect()
}

/// The rows of each of `TABLES`.
#[derive(Debug, Default)]
pub struct Data(pub [Vec<Row>; 3]);

impl Data {
    /// Makes one random step, here and in the engine.
    pub fn change(&mut self, engine: &mut Engine, domain: &Domain, rng: &mut Rng) {
        let [keyed, bag, history] = &mut self.0;
        let mut row = draw_row(domain, rng);
        let written = match rng.u8(..10) {
            0 => {
                keyed.retain(|other| other[0] != row[0]);
                engine.delete("keyed", &values_of(&row[..1], domain, rng))
            }
            1..4 => {
                keyed.retain(|other| other[0] != row[0]);
                keyed.push(row);
                engine.insert("keyed", &values_of(&row, domain, rng))
            }
            4 if history.len() < MOST_EVENTS => {
                history.push(row);
                engine.insert("facts", &values_of(&row, domain, rng))
            }
            _ if bag.len() > rng.usize(1..8) => {
                let row = bag.swap_remove(rng.usize(..bag.len()));
                engine.delete("bag", &values_of(&row, domain, rng))
            }
            _ => {
                // Now and then another copy of a row that is there.
                if !bag.is_empty() && rng.u8(..4) == 0 {
                    row = bag[0];
                }
                bag.push(row);
                engine.insert("bag", &values_of(&row, domain, rng))
            }
        };
        written.unwrap();
    }
}
