//! One attempt to bring the sources up to date, and to keep them so.

use super::changes::Changes;
use super::connection::Connection;
use super::database::Database;
use super::delivery::{Delivery, Interruption, Outbox, Progress};
use super::position::{Identity, snapshot_marks};
use super::slot::Slot;
use super::snapshot::Snapshot;
use super::stream::{Goal, Stream};
use super::table::{Table, Wanted};
use super::watch::Watch;
use super::{Lsn, publication, slot};
use crate::connect::Marks;
use crate::connect::retry::Attempt;
use crate::setting::DETACH;
use crate::{Error, ErrorKind};

pub(super) struct Session<'a> {
    pub(super) database: &'a Database,
    pub(super) sources: &'a [Wanted],
    pub(super) outbox: &'a mut Outbox,
    /// That of the publication, and of the slot if it is durable.
    pub(super) name: &'a str,
    /// One for a temporary slot. That of an earlier session may still be held.
    pub(super) temporary_slot: String,
    /// Why an earlier session has given the slot up.
    pub(super) broken_slot: &'a mut Option<Error>,
}

/// An ordinary connection, and what has been found out on it.
struct Catalog {
    connection: Connection,
    role: String,
    tables: Vec<Table>,
}

impl Session<'_> {
    /// Returns once the input has ended.
    pub(super) fn run(&mut self) -> Progress<()> {
        let (connection, role) = self.database.connect(&self.outbox.stop)?;
        let mut catalog = Catalog { connection, role, tables: Vec::new() };
        self.describe(&mut catalog)?;
        if !self.database.mode.replicates() {
            return self.read_once(catalog);
        }

        let mut replication = self.database.connect_to_replicate(&self.outbox.stop)?;
        let (identity, end) = slot::identify(&mut replication)?;
        let position = self.resumption(&mut catalog, &identity, end)?;
        self.outbox.send(Delivery::EndOfStep(self.outbox.position.leaving_out_all_but(&catalog.tables)))?;
        self.publish(&mut catalog, position.is_none())?;

        let mut slot = self.name.to_owned();
        let position = match position {
            Some(position) => self.complete(&mut catalog, &identity, position)?,
            None => {
                if self.database.mode.state.is_none() {
                    slot.clone_from(&self.temporary_slot);
                }
                self.start_afresh(&mut catalog, &identity, &mut replication, &slot)?
            }
        };
        self.follow(&mut catalog, &mut replication, &slot, position)
    }

    fn describe(&self, catalog: &mut Catalog) -> Progress<()> {
        catalog.tables.clear();
        let mut failures = Vec::new();
        for source in self.sources {
            match self.database.table_of(source, &mut catalog.connection, &catalog.role, self.name) {
                Ok(table) => catalog.tables.push(table),
                Err(failure) if failure.is_transient => return Err(failure.into()),
                Err(failure) => failures.push((source.relation.id, failure.error)),
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(Interruption::Failed(failures)) }
    }

    fn read_once(&mut self, Catalog { mut connection, tables, .. }: Catalog) -> Progress<()> {
        let mut snapshot = Snapshot::begin(&mut connection, &tables.iter().collect::<Vec<_>>())?;
        for (place, table) in tables.iter().enumerate() {
            snapshot.copy(place, table, self.outbox)?;
        }
        self.outbox.send(Delivery::EndOfStep(Marks::new()))?;
        Ok(self.outbox.send(Delivery::End(Ok(())))?)
    }

    /// The position from which the slot can go on. If there is none, the slot is gone afterwards.
    fn resumption(&mut self, catalog: &mut Catalog, identity: &Identity, end: Lsn) -> Attempt<Option<Lsn>> {
        let connection = &mut catalog.connection;
        let known = &self.outbox.position;
        if self.database.mode.state.is_none() {
            return Ok(None);
        }
        if known.is_of_another_server(identity) {
            let error = Error::new(ErrorKind::State, "this is not the database that the state was taken from");
            return Err(error.with_hint("give that one's URL, or start again with a new state directory").into());
        }

        let slot = Slot::find_free(connection, self.name)?;
        let loss = match (known.lsn(), &slot) {
            (None, _) => None,
            (Some(position), _) if !known.is_on_timeline_of(identity) || position > end => {
                Some("the database has been restored, or has failed over".to_owned())
            }
            (_, None) => Some(format!("the slot {} is gone", self.name)),
            (_, Some(slot)) if slot.has_lost_log => {
                Some("the slot has lost its log to max_slot_wal_keep_size".to_owned())
            }
            (Some(position), Some(slot)) if !slot.reaches_back_to(position) => {
                Some("the slot is ahead of the state".to_owned())
            }
            _ if !publication::is_intact(connection, self.name)? => {
                Some(format!("the publication {} was dropped or altered", self.name))
            }
            (position, _) => match self.broken_slot.take() {
                Some(error) => Some(format!("the slot cannot be read: {}", error.message())),
                None => return Ok(position),
            },
        };
        if let Some(loss) = loss {
            self.database.status.tell(format!("{loss}, so all tables are read again"));
        }
        if slot.is_some() {
            slot::remove(connection, self.name)?;
        }
        Ok(None)
    }

    /// A slot can use only a publication that is older than it.
    fn publish(&self, catalog: &mut Catalog, is_new: bool) -> Progress<()> {
        if is_new {
            slot::check_has_room(&mut catalog.connection)?;
            if !publication::is_intact(&mut catalog.connection, self.name)? {
                publication::check_may_create(&mut catalog.connection, &catalog.role)?;
                publication::create(&mut catalog.connection, self.name)?;
                self.describe(catalog)?;
            }
        }
        publication::set_tables(&mut catalog.connection, self.name, &catalog.tables)?;
        self.describe(catalog)
    }

    /// Makes the slot, and reads every table as of where that starts.
    fn start_afresh(
        &mut self,
        catalog: &mut Catalog,
        identity: &Identity,
        replication: &mut Connection,
        slot: &str,
    ) -> Progress<Lsn> {
        let status = &self.database.status;
        let Self { name, database, .. } = self;
        let (kind, notice) = match database.mode.state {
            Some(_) => ("", format!("made the slot and the publication {name} in {database}; {DETACH} removes them")),
            None => {
                (" TEMPORARY", format!("made a temporary slot and the publication {name} in {database}, for this run"))
            }
        };
        status.forget_positions();
        let tables: Vec<&Table> = catalog.tables.iter().collect();
        let (mut snapshot, position) = Snapshot::with_slot(replication, &format!("{slot}{kind}"), &tables, status)?;
        status.tell_once(notice);
        for (place, table) in tables.iter().enumerate() {
            snapshot.copy(place, table, self.outbox)?;
        }
        snapshot.finish()?;
        self.outbox.send(Delivery::EndOfStep(snapshot_marks(position, identity, &tables)))?;
        Ok(position)
    }

    /// Reads the tables that the slot cannot bring up to date, and takes the others as far as their snapshot.
    fn complete(&mut self, catalog: &mut Catalog, identity: &Identity, from: Lsn) -> Progress<Lsn> {
        let Catalog { connection, role, tables } = catalog;
        let status = &self.database.status;
        let known = self.outbox.position.clone();
        let is_lacking: Vec<bool> = tables.iter().map(|table| !known.is_current(table)).collect();
        let lacking: Vec<&Table> = tables.iter().filter(|table| !known.is_current(table)).collect();
        if lacking.is_empty() {
            return Ok(from);
        }
        let stale: Vec<&str> =
            lacking.iter().filter(|table| known.has_had_rows(table)).map(|table| &*table.description.name).collect();
        if !stale.is_empty() {
            status.tell(format!(
                "reading {} again, since the stream does not have all that has changed",
                stale.join(", ")
            ));
        }

        slot::check_has_room(connection)?;
        let mut reading = self.database.connect_to_replicate(&self.outbox.stop)?;
        let slot = format!("{} TEMPORARY", self.temporary_slot);
        let (mut snapshot, position) = Snapshot::with_slot(&mut reading, &slot, &lacking, status)?;

        // No step may show the other tables beside the old rows of a stale one.
        let mut changes = Changes::new(tables, is_lacking.clone(), from, !stale.is_empty());
        let mut watch = Watch::new(connection, tables, self.name, role, status);
        let mut replication = self.database.connect_to_replicate(&self.outbox.stop)?;
        let mut stream = Stream::start(&mut replication, self.name, self.name, from, status)?;
        watch.look_now()?;
        stream.read(Some(Goal { position, is_exact: true }), &mut changes, &mut watch, self.outbox)?;
        stream.close()?;

        for place in (0..tables.len()).filter(|&place| is_lacking[place]) {
            snapshot.copy(place, &tables[place], self.outbox)?;
        }
        self.outbox.send(Delivery::EndOfStep(snapshot_marks(position, identity, &lacking)))?;
        Ok(position)
    }

    fn follow(&mut self, catalog: &mut Catalog, replication: &mut Connection, slot: &str, from: Lsn) -> Progress<()> {
        let Catalog { connection, role, tables } = catalog;
        let status = &self.database.status;
        let mut changes = Changes::new(tables, vec![false; tables.len()], from, false);
        let mut watch = Watch::new(connection, tables, self.name, role, status);
        let mut stream = Stream::start(replication, slot, self.name, from, status)?;
        if status.note_connected() {
            status.tell(format!("following {} again", self.database));
        }

        watch.look_now()?;
        watch.check_all()?;
        let goal = Goal { position: watch.end_of_log(), is_exact: false };
        let outcome = stream.read(Some(goal), &mut changes, &mut watch, self.outbox).and_then(|()| {
            if self.database.mode.follow {
                stream.send_one(Delivery::CaughtUp, &mut watch, self.outbox)?;
                return stream.read(None, &mut changes, &mut watch, self.outbox);
            }
            stream.send_one(Delivery::End(Ok(())), &mut watch, self.outbox)?;
            // All has been delivered, so a lost connection costs only the last acknowledgement.
            _ = stream.linger(changes.position(), self.outbox);
            Ok(())
        });
        // The next session needs the slot, and this connection may be the very thing that has failed.
        _ = stream.close();
        outcome
    }
}
