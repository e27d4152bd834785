//! What flows between nodes. Its type is erased, so that one list can hold the outputs of all nodes.

use std::any::Any;
use std::rc::Rc;

use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::Stream;

use crate::operators::StepTime;
use crate::operators::{concatenated, map_containers};
use crate::runtime::{Diff, Step};

/// A container of updates whose type only the nodes at both ends of an edge know.
pub(super) type Packet = Rc<dyn Any>;
pub(super) type Packets<'scope, T = Step> = Stream<'scope, T, Vec<Packet>>;

pub(super) fn wrap<T: 'static>(updates: Vec<T>) -> Vec<Packet> {
    if updates.is_empty() { Vec::new() } else { vec![Rc::new(updates)] }
}

pub(super) fn unwrap<T: Clone + 'static>(packets: Vec<Packet>) -> Vec<T> {
    concatenated(packets.into_iter().map(|packet| Rc::unwrap_or_clone(packet.downcast().expect("edges are typed"))))
}

pub(super) fn typed<T: StepTime, D: Clone + 'static>(packets: Packets<'_, T>) -> VecCollection<'_, T, D, Diff> {
    map_containers(packets, "Typed", unwrap).as_collection()
}
