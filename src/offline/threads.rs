//! Runs one job on several threads, which may wait for each other or for the disk.

/// What `work` gives for each item. The first is worked on by this thread, and each other by its own.
pub fn on_threads<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let (mut items, work) = (items.into_iter(), &work);
    let first = items.next();
    std::thread::scope(|scope| {
        let others = Vec::from_iter(items.map(|item| scope.spawn(move || work(item))));
        let ends = others.into_iter().map(|other| other.join());
        let others = ends.map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        first.map(work).into_iter().chain(others).collect()
    })
}
