use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::source::SourceId;

fn open(path: &Path, guard: Option<WriteGuard>) -> Result<(Store, Contents), OpenError> {
    Store::open(
        Folder::create(path)?,
        Access { cache_bytes: 0, fresh: Some(Coverage::default()), guard },
    )
}

fn run_of(words: &BTreeMap<String, u64>, second: i64) -> Arc<Run> {
    let mut writer = RunWriter::default();
    words.iter().for_each(|(word, &count)| writer.push(word.as_bytes(), count, Seen::at(second)));
    writer.finish()
}

fn save(store: &Store, run: &Run) -> Result<(), StoreError> {
    let label = Label { source: SourceId(0), from: 1, to: 1, volume: Volume::default() };
    let manifest =
        Manifest { time: Some(1), runs: vec![Listed { run: run.id, bytes: run.bytes, label }] };
    let blocks = vec![(run.id, run.resident_blocks().unwrap())];
    store.write(&Changes { manifest: Some(&manifest), blocks, ..Changes::default() })?;
    run.release();
    Ok(())
}

fn many_words(seed: u64) -> BTreeMap<String, u64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..6000).map(|_| (format!("é{:x}", rng.u32(..9000) * 7919), rng.u64(1..1 << 40))).collect()
}

#[test]
fn stored_and_resident_runs_merge_to_their_sum() {
    let folder = tempfile::tempdir().unwrap();
    let (store, _) = open(folder.path(), None).unwrap();
    let (first, second) = (many_words(1), many_words(2));
    let runs = [run_of(&first, 100), run_of(&second, 200)];
    save(&store, &runs[0]).unwrap();

    let mut expected: BTreeMap<_, _> =
        first.keys().chain(second.keys()).map(|word| (word.clone(), [0, 0])).collect();
    first.iter().for_each(|(word, &count)| expected.get_mut(word).unwrap()[0] = count);
    second.iter().for_each(|(word, &count)| expected.get_mut(word).unwrap()[1] = count);
    let mut merged = Vec::new();
    let merge = Merge::new(&store, &runs[..1], &runs[1..]).unwrap();
    merge.for_each(&store, |sum| merged.push((sum.word.to_owned(), sum.counts))).unwrap();
    assert_eq!(merged, Vec::from_iter(expected.clone()));
    for (word, counts) in expected.iter().step_by(97) {
        let found = runs[0].get(&store, word).unwrap();
        assert_eq!(found, (counts[0] > 0).then_some((counts[0], Seen::at(100))));
    }
}

#[test]
fn a_merge_of_many_runs_reads_their_blocks_in_pieces() {
    let folder = tempfile::tempdir().unwrap();
    let (store, _) = open(folder.path(), None).unwrap();
    let words = many_words(1);
    let stored = run_of(&words, 100);
    save(&store, &stored).unwrap();
    let mut runs = vec![RunWriter::default().finish(); 10_000];
    runs.extend([stored.clone(), stored]);
    let mut merged = Vec::new();
    let merge = Merge::new(&store, &runs, &[]).unwrap();
    merge
        .for_each(&store, |sum| merged.push((sum.word.to_owned(), sum.counts[0], sum.seen)))
        .unwrap();
    let doubled = words.into_iter().map(|(word, count)| (word, 2 * count, Seen::at(100)));
    assert_eq!(merged, Vec::from_iter(doubled));
}

#[test]
fn reads_go_on_while_writes_fail_and_writes_resume() {
    let folder = tempfile::tempdir().unwrap();
    let full = Arc::new(AtomicBool::new(false));
    let is_full = full.clone();
    let guard = move || match is_full.load(Ordering::Relaxed) {
        true => Err(io::ErrorKind::StorageFull.into()),
        false => Ok(()),
    };
    let (store, _) = open(folder.path(), Some(Arc::new(guard))).unwrap();
    let runs = ["old", "new"].map(|word| run_of(&[(word.into(), 7)].into(), 1));
    save(&store, &runs[0]).unwrap();
    full.store(true, Ordering::Relaxed);
    for _ in 0..2 {
        assert!(save(&store, &runs[1]).is_err());
        assert_eq!(runs[0].get(&store, "old").unwrap(), Some((7, Seen::at(1))));
    }
    full.store(false, Ordering::Relaxed);
    save(&store, &runs[1]).unwrap();
    drop(store);
    let (_, contents) = open(folder.path(), None).unwrap();
    assert_eq!((contents.manifest.runs[0].run, contents.orphans), (runs[1].id, vec![runs[0].id]));
}

#[test]
fn refusals_leave_the_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("counts.redb");
    let (store, _) = open(folder.path(), None).unwrap();
    save(&store, &run_of(&[("marker".into(), 1)].into(), 1)).unwrap();
    assert!(matches!(open(folder.path(), None), Err(OpenError::InUse(_))));
    drop(store);

    let whole = std::fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    memchr::memmem::find_iter(&whole, b"marker").for_each(|at| flipped[at] ^= 1);
    let zeroed = [&whole[..4096], &vec![0; whole.len() - 4096]].concat();
    for damaged in [flipped, zeroed, whole[..whole.len() / 2].to_vec(), b"junk".to_vec(), vec![]] {
        std::fs::write(&file, &damaged).unwrap();
        assert!(
            matches!(open(folder.path(), None), Err(OpenError::Damaged { .. })),
            "{}",
            damaged.len()
        );
        assert!(std::fs::read(&file).unwrap() == damaged);
    }

    std::fs::write(&file, whole).unwrap();
    tables::set_format(&Database::open(&file).unwrap(), FORMAT as u8 + 1);
    let newer = std::fs::read(&file).unwrap();
    assert!(matches!(open(folder.path(), None), Err(OpenError::Newer { .. })));
    assert!(std::fs::read(&file).unwrap() == newer);
}

#[test]
fn idempotency_keys_last_a_week() {
    let folder = tempfile::tempdir().unwrap();
    let (store, _) = open(folder.path(), None).unwrap();
    for (day, keys, kept) in [(0, vec![b"k".to_vec()], true), (7, vec![], true), (8, vec![], false)]
    {
        let manifest = Manifest { time: Some(day * 86_400), runs: vec![] };
        store
            .write(&Changes { manifest: Some(&manifest), keys: &keys, ..Changes::default() })
            .unwrap();
        assert_eq!(store.has_key(b"k").unwrap(), kept, "day {day}");
    }
}
