//! SQLite in WAL mode, with prepared statements. Its own indexes check the id and the email.

use std::path::Path;

use anyhow::Result;
use parking_lot::Mutex;
use rusqlite::{Connection, Params};

use super::document::{Document, user_term};
use super::{CACHE_BYTES, Engine, Mode, Outcome, Visit};

const SCHEMA: &str = "
    CREATE TABLE items (
        reference INTEGER PRIMARY KEY, tenant TEXT, id TEXT, email TEXT, lsn INTEGER, json BLOB,
        UNIQUE (tenant, id), UNIQUE (tenant, email)
    );
    CREATE INDEX feed ON items (lsn);
    CREATE TABLE terms (term BLOB, reference INTEGER, PRIMARY KEY (term, reference)) WITHOUT ROWID;
";
const INSERT_ITEM: &str = "INSERT OR IGNORE INTO items (tenant, id, email, lsn, json)
    VALUES (?, ?, ?, (SELECT coalesce(max(lsn), 0) + 1 FROM items), ?)";
const UPDATE_ITEM: &str =
    "UPDATE items SET lsn = (SELECT max(lsn) + 1 FROM items), json = ? WHERE reference = ?";
const UPDATE_EMAIL: &str = "UPDATE OR IGNORE items SET email = ? WHERE reference = ?";
const INSERT_TERM: &str = "INSERT OR IGNORE INTO terms VALUES (?, ?)";
const DELETE_TERM: &str = "DELETE FROM terms WHERE term = ? AND reference = ?";
const SELECT_ITEM: &str = "SELECT json, reference FROM items WHERE tenant = ? AND id = ?";
const SELECT_PARTITION: &str = "SELECT json FROM items WHERE tenant = ?";
const SELECT_BY_TERM: &str = "SELECT json FROM terms JOIN items USING (reference) WHERE term = ?";

pub struct Sqlite {
    /// SQLite has one writer at a time, so this lock also serves as every partition's.
    connection: Mutex<Connection>,
    indexed: bool,
}

impl Sqlite {
    pub fn open(dir: &Path, mode: Mode) -> Result<Self> {
        let connection = Connection::open(dir.join("items.sqlite"))?;
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "cache_size", -i64::try_from(CACHE_BYTES >> 10)?)?;
        connection.pragma_update(None, "mmap_size", i64::MAX)?;
        if mode.durable {
            // The default log is short, so it is soon overwritten in place, where syncs are cheap.
            connection.pragma_update(None, "synchronous", "FULL")?;
        } else {
            // This syncs only at checkpoints, and a 64 MiB log makes those rare.
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            connection.pragma_update(None, "wal_autocheckpoint", 16_384)?;
        }
        connection.execute_batch(SCHEMA)?;
        Ok(Self {
            connection: Mutex::new(connection),
            indexed: mode.indexed,
        })
    }

    fn transact(&self, write: impl FnOnce(&Connection) -> Result<Outcome>) -> Result<Outcome> {
        let connection = self.connection.lock();
        execute(&connection, "BEGIN", [])?;
        let outcome = write(&connection);
        let written = matches!(outcome, Ok(Outcome::Written));
        execute(&connection, if written { "COMMIT" } else { "ROLLBACK" }, [])?;
        outcome
    }

    fn select(&self, sql: &str, parameters: impl Params, visit: Visit) -> Result<()> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached(sql)?;
        let mut rows = statement.query(parameters)?;
        while let Some(row) = rows.next()? {
            visit(row.get_ref(0)?.as_blob()?);
        }
        Ok(())
    }
}

/// Returns the number of rows changed.
fn execute(connection: &Connection, sql: &str, parameters: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(parameters)?)
}

fn execute_for_terms<'a>(
    connection: &Connection,
    sql: &str,
    terms: impl Iterator<Item = &'a [u8]>,
    reference: i64,
) -> Result<()> {
    let mut statement = connection.prepare_cached(sql)?;
    for term in terms {
        statement.execute((term, reference))?;
    }
    Ok(())
}

impl Engine for Sqlite {
    fn create(&self, json: &[u8]) -> Result<Outcome> {
        let new = Document::parse(json, self.indexed)?;
        self.transact(|connection| {
            if execute(
                connection,
                INSERT_ITEM,
                (&new.tenant, &new.id, &new.email, json),
            )? == 0
            {
                return Ok(Outcome::Conflict);
            }
            execute_for_terms(
                connection,
                INSERT_TERM,
                new.terms(),
                connection.last_insert_rowid(),
            )?;
            Ok(Outcome::Written)
        })
    }

    fn replace(&self, tenant: &str, id: &str, json: &[u8]) -> Result<Outcome> {
        let new = Document::parse(json, self.indexed)?;
        self.transact(|connection| {
            let (old_json, reference): (Vec<u8>, i64) = connection
                .prepare_cached(SELECT_ITEM)?
                .query_row((tenant, id), |row| row.try_into())?;
            let old = Document::parse(&old_json, self.indexed)?;
            if new.email != old.email
                && execute(connection, UPDATE_EMAIL, (&new.email, reference))? == 0
            {
                return Ok(Outcome::Conflict);
            }
            execute(connection, UPDATE_ITEM, (json, reference))?;
            execute_for_terms(connection, DELETE_TERM, old.terms_not_in(&new), reference)?;
            execute_for_terms(connection, INSERT_TERM, new.terms_not_in(&old), reference)?;
            Ok(Outcome::Written)
        })
    }

    fn read(&self, tenant: &str, id: &str, visit: Visit) -> Result<()> {
        self.select(SELECT_ITEM, (tenant, id), visit)
    }

    fn read_partition(&self, tenant: &str, visit: Visit) -> Result<()> {
        self.select(SELECT_PARTITION, [tenant], visit)
    }

    fn query_user(&self, user: &str, visit: Visit) -> Result<()> {
        self.select(SELECT_BY_TERM, [user_term(user)], visit)
    }

    fn settle(&self) -> Result<()> {
        Ok(self
            .connection
            .lock()
            .pragma_update(None, "wal_checkpoint", "RESTART")?)
    }

    fn disk_bytes(&self, dir: &Path) -> Result<u64> {
        crate::usage::disk_bytes(dir, "-wal")
    }
}
