//! The database's tables, and what goes in and out of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use redb::{
    Database, Durability, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition,
    TableError,
};
use serde::de::DeserializeOwned;

use super::{Block, Coverage, FORMAT, HeldWords, Manifest, StoreError};

/// `format`, `coverage` and `manifest`.
const META: TableDefinition<&str, &[u8]> = TableDefinition::new("meta");
/// Blocks, by their run and their last word.
const BLOCKS: TableDefinition<(u64, &[u8]), &[u8]> = TableDefinition::new("blocks");
/// The tailer's records.
const POSITIONS: TableDefinition<u64, &[u8]> = TableDefinition::new("positions");
/// [`HeldWords`], by the key of their record. A state need not have this table.
const HELD: TableDefinition<u64, &[u8]> = TableDefinition::new("held");
const KEYS: TableDefinition<&[u8], ()> = TableDefinition::new("keys");
const KEYS_BY_AGE: TableDefinition<(i64, &[u8]), ()> = TableDefinition::new("keys_by_age");

/// How long an idempotency key is remembered.
const KEY_SECONDS: i64 = 7 * 86_400;

/// What one transaction changes.
#[derive(Default)]
pub struct Changes<'a> {
    pub coverage: Option<&'a Coverage>,
    pub manifest: Option<&'a Manifest>,
    /// Blocks to add to runs.
    pub blocks: Vec<(u64, Vec<Arc<Block>>)>,
    pub dead_runs: Vec<u64>,
    pub positions: Option<&'a BTreeMap<u64, Option<Vec<u8>>>>,
    pub held: Option<&'a BTreeMap<u64, Option<Vec<u8>>>>,
    /// Idempotency keys, which take the manifest's time.
    pub keys: &'a [Vec<u8>],
    /// Leaves it to a later transaction to make this one durable.
    pub provisional: bool,
}

pub fn write(database: &Database, changes: &Changes<'_>) -> Result<(), StoreError> {
    let mut transaction = database.begin_write()?;
    if changes.provisional {
        transaction.set_durability(Durability::None)?;
    } else {
        transaction.set_quick_repair(true);
    }
    {
        let mut meta = transaction.open_table(META)?;
        if let Some(coverage) = changes.coverage {
            meta.insert("format", &*postcard::to_stdvec(&FORMAT)?)?;
            meta.insert("coverage", &*postcard::to_stdvec(coverage)?)?;
        }
        if let Some(manifest) = changes.manifest {
            meta.insert("manifest", &*postcard::to_stdvec(manifest)?)?;
        }
        let mut blocks = transaction.open_table(BLOCKS)?;
        for &run in &changes.dead_runs {
            blocks.retain_in((run, &[][..])..(run + 1, &[][..]), |_, _| false)?;
        }
        for (run, added) in &changes.blocks {
            for block in added {
                blocks.insert((*run, &*block.last_word), &*block.data)?;
            }
        }
        for (table, records) in [(POSITIONS, changes.positions), (HELD, changes.held)] {
            let mut table = transaction.open_table(table)?;
            for (key, record) in records.into_iter().flatten() {
                match record {
                    Some(record) => table.insert(key, &**record)?,
                    None => table.remove(key)?,
                };
            }
        }
    }
    write_keys(&transaction, changes)?;
    Ok(transaction.commit()?)
}

fn write_keys(
    transaction: &redb::WriteTransaction,
    changes: &Changes<'_>,
) -> Result<(), StoreError> {
    let (mut keys, mut by_age) =
        (transaction.open_table(KEYS)?, transaction.open_table(KEYS_BY_AGE)?);
    let Some(now) = changes.manifest.and_then(|manifest| manifest.time) else { return Ok(()) };
    for expired in by_age.extract_if(..(now - KEY_SECONDS, &[][..]), |_, _| true)?.take(10_000) {
        keys.remove(expired?.0.value().1)?;
    }
    for key in changes.keys {
        keys.insert(&**key, ())?;
        by_age.insert((now, &**key), ())?;
    }
    Ok(())
}

pub fn meta<T: DeserializeOwned>(database: &Database, name: &'static str) -> Result<T, StoreError> {
    let table = database.begin_read()?.open_table(META)?;
    Ok(postcard::from_bytes(table.get(name)?.ok_or(StoreError::Missing(name))?.value())?)
}

pub fn positions(database: &Database) -> Result<Vec<(u64, Vec<u8>)>, StoreError> {
    let table = database.begin_read()?.open_table(POSITIONS)?;
    let rows =
        table.iter()?.map(|row| row.map(|(key, record)| (key.value(), record.value().to_vec())));
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn held(database: &Database) -> Result<Vec<(u64, HeldWords)>, StoreError> {
    let table = match database.begin_read()?.open_table(HELD) {
        Err(TableError::TableDoesNotExist(_)) => return Ok(vec![]),
        table => table?,
    };
    let rows = table.iter()?.map(|row| {
        let (key, words) = row?;
        Ok((key.value(), postcard::from_bytes(words.value())?))
    });
    rows.collect()
}

/// Every run that has a block, in ascending order.
pub fn run_ids(database: &Database) -> Result<Vec<u64>, StoreError> {
    let table = database.begin_read()?.open_table(BLOCKS)?;
    let mut ids: Vec<u64> = Vec::new();
    while let Some(next) = ids.last().map_or(Some(0), |id| id.checked_add(1))
        && let Some(row) = table.range((next, &[][..])..)?.next()
    {
        ids.push(row?.0.value().0);
    }
    Ok(ids)
}

pub fn block_from(
    read: &ReadTransaction,
    run: u64,
    word: &[u8],
) -> Result<Option<Block>, StoreError> {
    let table = read.open_table(BLOCKS)?;
    let row = table.range((run, word)..(run + 1, &[][..]))?.next().transpose()?;
    Ok(row.map(|(key, data)| Block {
        last_word: key.value().1.into(),
        data: data.value().into(),
        records: 0,
    }))
}

pub fn has_key(read: &ReadTransaction, key: &[u8]) -> Result<bool, StoreError> {
    Ok(read.open_table(KEYS)?.get(key)?.is_some())
}

#[cfg(test)]
pub fn set_format(database: &Database, format: u8) {
    let transaction = database.begin_write().unwrap();
    transaction.open_table(META).unwrap().insert("format", &[format][..]).unwrap();
    transaction.commit().unwrap();
}
