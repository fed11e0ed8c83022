//! The database's tables, and what goes in and out of them.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use rayon::prelude::*;
use redb::{ReadTransaction, ReadableTable, TableDefinition, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zstd::bulk::{Compressor, Decompressor};

use super::error::{FORMAT, StoreError};
use super::record::{PaneRecord, encode};
use crate::model::{CursorKey, InputId, PaneMeta};
use crate::run::{Block, Pane};

/// It has `format` as postcard, which every release can read, and `coverage` and `checkpoint` as JSON.
pub const META: TableDefinition<&str, &[u8]> = TableDefinition::new("meta");
/// The panes that make up the counts, by the id of their run.
const PANES: TableDefinition<u64, &[u8]> = TableDefinition::new("panes");
/// Blocks, by their run and their last word. Each is a [`block_header`] and the block's data.
const BLOCKS: TableDefinition<(u64, &[u8]), &[u8]> = TableDefinition::new("blocks");
/// Cursors, by their input and its number for them.
const CURSORS: TableDefinition<(u8, u64), &[u8]> = TableDefinition::new("cursors");
const KEYS: TableDefinition<&[u8], ()> = TableDefinition::new("keys");
const KEYS_BY_AGE: TableDefinition<(i64, &[u8]), ()> = TableDefinition::new("keys_by_age");

/// The forms of a block.
const PLAIN: u8 = 255;
const ZSTD: u8 = 254;
/// No block is larger: it is closed long before, and its last record has one day's counts at most.
const LARGEST_BLOCK: u64 = 64 << 20;

/// So many blocks for each thread are compressed at a time, and fewer are not worth another thread.
const SHARE_BLOCKS: usize = 8;

/// How long an idempotency key is remembered, in seconds of uptime.
const KEY_SECONDS: i64 = 7 * 86_400;
/// A checkpoint expires this many keys more than it adds, at most.
const MOST_EXPIRED: usize = 10_000;

/// A pane as the tables list it: the id of its run, what it covers, and the size of its run.
pub type Listed = (u64, PaneMeta, u64);

pub fn meta_bytes(read: &ReadTransaction, name: &'static str) -> Result<Vec<u8>, StoreError> {
    Ok(read.open_table(META)?.get(name)?.ok_or(StoreError::Missing(name))?.value().into())
}

pub fn format(read: &ReadTransaction) -> Result<u32, StoreError> {
    Ok(postcard::from_bytes(&meta_bytes(read, "format")?)?)
}

pub fn meta<T: DeserializeOwned>(
    read: &ReadTransaction,
    name: &'static str,
) -> Result<T, StoreError> {
    Ok(serde_json::from_slice(&meta_bytes(read, name)?)?)
}

pub fn set_meta(
    write: &WriteTransaction,
    name: &str,
    value: &impl Serialize,
) -> Result<(), StoreError> {
    let mut meta = write.open_table(META)?;
    meta.insert("format", &*encode(&FORMAT))?;
    meta.insert(name, &*serde_json::to_vec(value)?)?;
    Ok(())
}

pub fn create(write: &WriteTransaction) -> Result<(), StoreError> {
    let _ = (write.open_table(PANES)?, write.open_table(BLOCKS)?, write.open_table(CURSORS)?);
    let _ = (write.open_table(KEYS)?, write.open_table(KEYS_BY_AGE)?);
    Ok(())
}

pub fn panes(read: &ReadTransaction) -> Result<Vec<Listed>, StoreError> {
    let table = read.open_table(PANES)?;
    let rows = table.iter()?.map(|row| {
        let (run, record) = row?;
        let record: PaneRecord = postcard::from_bytes(record.value())?;
        Ok((run.value(), record.meta(), record.run_bytes))
    });
    rows.collect()
}

pub fn change_panes(
    write: &WriteTransaction,
    removed: &[u64],
    added: &[&Pane],
) -> Result<(), StoreError> {
    let mut panes = write.open_table(PANES)?;
    for run in removed {
        panes.remove(run)?;
    }
    for pane in added {
        panes.insert(pane.run.id, &*encode(&PaneRecord::of(pane)))?;
    }
    Ok(())
}

/// Every run that has a block, in ascending order.
pub fn run_ids(read: &ReadTransaction) -> Result<Vec<u64>, StoreError> {
    let table = read.open_table(BLOCKS)?;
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
    let Some((key, value)) = row else { return Ok(None) };
    let ((_, last_word), value) = (key.value(), value.value());
    let data = match value.split_first_chunk() {
        // A block from format 1 has no header. Its first word shares nothing, so it starts with 0.
        _ if value.starts_with(&[0]) => value.into(),
        Some((header, data)) if *header == block_header(header[0], run, last_word, data) => {
            match header[0] {
                PLAIN => data.into(),
                _ => decompress(data).map_err(|_| StoreError::Block)?,
            }
        }
        _ => return Err(StoreError::Block),
    };
    Ok(Some(Block::read(last_word.into(), data)))
}

fn decompress(data: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let size = zstd::zstd_safe::get_frame_content_size(data).ok().flatten().unwrap_or(0);
    DECOMPRESSOR.with_borrow_mut(|it| it.decompress(data, size.min(LARGEST_BLOCK) as usize))
}

/// The form of a block, and a checksum of it and its key. redb checks its own only at a start.
fn block_header(form: u8, run: u64, last_word: &[u8], data: &[u8]) -> [u8; 9] {
    let seed = xxh3_64_with_seed(last_word, run) ^ u64::from(!form);
    let mut header = [form; 9];
    header[1..].copy_from_slice(&xxh3_64_with_seed(data, seed).to_le_bytes());
    header
}

pub fn add_blocks(
    write: &WriteTransaction,
    runs: impl IntoIterator<Item = (u64, Vec<Arc<Block>>)>,
) -> Result<(), StoreError> {
    let mut table = write.open_table(BLOCKS)?;
    let blocks = runs.into_iter().flat_map(|(run, all)| all.into_iter().map(move |it| (run, it)));
    for round in Vec::from_iter(blocks).chunks(SHARE_BLOCKS * rayon::current_num_threads()) {
        let shares: Vec<_> = round.par_chunks(SHARE_BLOCKS).map(stored_forms).collect();
        for (share, values) in round.chunks(SHARE_BLOCKS).zip(shares) {
            for ((run, block), value) in share.iter().zip(values?) {
                table.insert((*run, &*block.last_word), &*value)?;
            }
        }
    }
    Ok(())
}

/// What the table holds for each of some blocks, which come with their runs.
fn stored_forms(blocks: &[(u64, Arc<Block>)]) -> io::Result<Vec<Vec<u8>>> {
    let mut compressor = Compressor::default();
    let stored = blocks.iter().map(|(run, block)| {
        let compress = |level| {
            compressor.set_compression_level(level)?;
            compressor.compress(&block.data)
        };
        let packed = block.zstd_level.map(compress).transpose()?;
        let (form, data) = packed.as_ref().map_or((PLAIN, &block.data), |it| (ZSTD, it));
        Ok([&block_header(form, *run, &block.last_word, data)[..], data].concat())
    });
    stored.collect()
}

/// Returns how many bytes that frees.
pub fn remove_blocks(write: &WriteTransaction, runs: &[u64]) -> Result<u64, StoreError> {
    let (mut table, mut freed) = (write.open_table(BLOCKS)?, 0);
    for &run in runs {
        table.retain_in((run, &[][..])..(run + 1, &[][..]), |_, data| {
            freed += data.len() as u64;
            false
        })?;
    }
    Ok(freed)
}

pub fn each_cursor(
    read: &ReadTransaction,
    mut visit: impl FnMut(CursorKey, Vec<u8>) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    for row in read.open_table(CURSORS)?.iter()? {
        let (key, cursor) = row?;
        visit((InputId(key.value().0), key.value().1), cursor.value().into())?;
    }
    Ok(())
}

/// Returns how many bytes the deletions free.
pub fn change_cursors<'a>(
    write: &WriteTransaction,
    cursors: impl IntoIterator<Item = (&'a CursorKey, &'a Option<Vec<u8>>)>,
) -> Result<u64, StoreError> {
    let (mut table, mut freed) = (write.open_table(CURSORS)?, 0);
    for (&(input, key), cursor) in cursors {
        match cursor {
            Some(cursor) => drop(table.insert((input.0, key), &**cursor)?),
            None => freed += table.remove((input.0, key))?.map_or(0, |old| old.value().len()),
        }
    }
    Ok(freed as u64)
}

pub fn has_key(read: &ReadTransaction, key: &[u8]) -> Result<bool, StoreError> {
    Ok(read.open_table(KEYS)?.get(key)?.is_some())
}

/// Adds idempotency keys, each with its uptime, and expires old ones. Returns the bytes freed.
pub fn change_keys(
    write: &WriteTransaction,
    added: &[(&[u8], i64)],
    uptime: i64,
) -> Result<u64, StoreError> {
    let (mut keys, mut by_age) = (write.open_table(KEYS)?, write.open_table(KEYS_BY_AGE)?);
    let (expired, mut freed) = (..(uptime - KEY_SECONDS, &[][..]), 0);
    for row in by_age.extract_if(expired, |_, _| true)?.take(added.len() + MOST_EXPIRED) {
        let (key, _) = row?;
        freed += 2 * key.value().1.len() as u64;
        keys.remove(key.value().1)?;
    }
    for &(key, uptime) in added {
        keys.insert(key, ())?;
        by_age.insert((uptime, key), ())?;
    }
    Ok(freed)
}
