//! Reading a slot's stream, and keeping it alive.

use std::time::{Duration, Instant};

use bytes::BufMut;

use super::Lsn;
use super::changes::Changes;
use super::connection::{Connection, SILENCE, malformed};
use super::delivery::{Delivery, Interruption, Outbox, Progress};
use super::messages::Message;
use super::socket::TICK;
use super::status::Status;
use super::watch::Watch;
use crate::connect::retry::{Attempt, Failure};

/// How often the server hears how far the changes are durable.
const REPORT_INTERVAL: Duration = Duration::from_millis(500);
/// A server that has been silent for this long is asked to reply.
const PING_AFTER: Duration = Duration::from_secs(5);
/// How long the last acknowledgement may take to arrive.
const FAREWELL: Duration = Duration::from_secs(2);

pub(super) struct Stream<'a> {
    connection: &'a mut Connection,
    status: &'a Status,
    reported_at: Instant,
    in_transaction: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn start(
        connection: &'a mut Connection,
        slot: &str,
        publication: &str,
        from: Lsn,
        status: &'a Status,
    ) -> Progress<Self> {
        connection.patience = Some(SILENCE);
        let options = format!("proto_version '1', publication_names '{publication}'");
        connection.begin_query(&format!("START_REPLICATION SLOT {slot} LOGICAL {from} ({options})"))?;
        while connection.receive().map_err(of_slot)?.0 != b'W' {}
        Ok(Self { connection, status, reported_at: Instant::now(), in_transaction: false })
    }

    /// Delivers what was committed before the `goal`, or with none all that comes.
    pub(super) fn read(
        &mut self,
        goal: Option<Goal>,
        changes: &mut Changes<'_>,
        watch: &mut Watch<'_>,
        outbox: &mut Outbox,
    ) -> Progress<()> {
        loop {
            let is_there = goal.is_some_and(|goal| changes.position() >= goal.position);
            if is_there && !self.in_transaction {
                changes.deliver()?;
                return Ok(self.send(changes, watch, outbox)?);
            }
            if !self.connection.has_message()? {
                self.wait(changes, watch, outbox)?;
                continue;
            }

            let (tag, body) = self.connection.receive().map_err(of_slot)?;
            let message = match tag {
                b'd' => Message::read(body).ok_or_else(malformed)?,
                // A server that shuts down ends the stream.
                b'c' | b'C' => {
                    return Err(Failure::from(std::io::Error::other("the server has ended the stream")).into());
                }
                _ => continue,
            };
            let bound = goal.filter(|goal| goal.is_exact).map(|goal| goal.position);
            match message {
                Message::Keepalive { position, wants_reply } => {
                    if !self.in_transaction {
                        changes.pass(bound.map_or(position, |bound| position.min(bound)));
                    }
                    if wants_reply {
                        self.report()?;
                    }
                }
                Message::Begin(commit) => match bound {
                    Some(bound) if commit >= bound => changes.pass(bound),
                    _ => self.in_transaction = true,
                },
                Message::Commit(end) => {
                    self.in_transaction = false;
                    changes.commit(end)?;
                }
                Message::Relation(relation) => {
                    watch.check_fed_by(relation.oid)?;
                    changes.define(&relation)?;
                }
                Message::Change(change) => changes.add(&change)?,
                Message::Truncate(tables) => changes.truncate(&tables)?,
                Message::Other => {}
            }
            self.send(changes, watch, outbox)?;
        }
    }

    /// Keeps the stream open until all that it has delivered is durable, so that the server can be told so.
    pub(super) fn linger(&mut self, position: Lsn, outbox: &Outbox) -> Attempt<()> {
        while self.status.acknowledged() < position && !outbox.is_stopped() {
            std::thread::park_timeout(TICK);
            self.report_if_due()?;
        }
        Ok(())
    }

    /// Tells the server how far the changes are durable, and waits until it has let the slot go.
    pub(super) fn close(mut self) -> Attempt<()> {
        self.report()?;
        self.connection.close(FAREWELL)
    }

    /// When no whole message is at hand.
    fn wait(&mut self, changes: &mut Changes<'_>, watch: &mut Watch<'_>, outbox: &mut Outbox) -> Progress<()> {
        self.report_if_due()?;
        watch.look_if_due()?;
        watch.check_all()?;
        // A backlog goes in large batches, and a fresh change at once.
        let has_more = changes.position() < watch.end_of_log() || self.connection.socket.has_buffered();
        if has_more && self.connection.poll_in_bulk()? {
            return Ok(());
        }
        if !self.in_transaction {
            changes.deliver()?;
            self.send(changes, watch, outbox)?;
        }
        if !has_more {
            self.connection.poll()?;
        }
        Ok(())
    }

    fn send(&mut self, changes: &mut Changes<'_>, watch: &mut Watch<'_>, outbox: &mut Outbox) -> Attempt<()> {
        changes.ready.drain(..).try_for_each(|delivery| self.send_one(delivery, watch, outbox))
    }

    pub(super) fn send_one(&mut self, delivery: Delivery, watch: &mut Watch<'_>, outbox: &mut Outbox) -> Attempt<()> {
        outbox.send_while(delivery, || self.report_if_due().and_then(|()| watch.look_if_due()))
    }

    fn report_if_due(&mut self) -> Attempt<()> {
        if self.reported_at.elapsed() < REPORT_INTERVAL { Ok(()) } else { self.report() }
    }

    fn report(&mut self) -> Attempt<()> {
        let Lsn(durable) = self.status.acknowledged();
        let wants_reply = self.connection.silent_for() > PING_AFTER;
        let mut body = vec![b'r'];
        // What has been written, flushed and applied, and then a clock that only the server's statistics show.
        for number in [durable, durable, durable, 0] {
            body.put_u64(number);
        }
        body.put_u8(wants_reply.into());
        self.reported_at = Instant::now();
        self.connection.send(|message| {
            postgres_protocol::message::frontend::CopyData::new(body.as_slice())?.write(message);
            Ok(())
        })
    }
}

/// A position that the log has reached.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) position: Lsn,
    /// Whether nothing later may be taken, since a snapshot is to follow.
    pub(super) is_exact: bool,
}

/// An error of the stream that no other try would cure is one of its slot.
fn of_slot(failure: Failure) -> Interruption {
    if failure.is_transient { failure.into() } else { Interruption::BrokenSlot(failure.error) }
}
