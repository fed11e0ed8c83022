//! What the engine needs of the process: its clock, its threads and its allocator.

use std::thread::JoinHandle;

/// The system's time, in Unix seconds.
pub fn clock() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// From now on a panic on any thread ends the process. Counting on without that thread would leave
/// a hole, while a restart reads again from the last commit.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1);
    }));
}

/// Has freed tables go back to the system. glibc would otherwise keep those of up to 32 MiB for
/// reuse, in a heap for each thread, and `--memory` could not be held. Each worker still gets a heap.
pub fn return_freed_memory(workers: usize) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only sets the allocator's policy, under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_ARENA_MAX, (workers + 2).max(4) as libc::c_int);
    }
    let _ = workers;
}

/// Starts the threads among which the merger and the committer share out large jobs.
pub fn start_helpers(threads: usize) {
    let builder = rayon::ThreadPoolBuilder::new().thread_name(|_| "helper".into());
    // It fails if there are such threads already, and those serve as well.
    let _ = builder.num_threads(threads).build_global();
}

/// Gives back the free pages in the middle of the heaps, which many small frees leave behind.
pub(super) fn trim_heaps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: malloc_trim touches only free memory, under the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The same, if the process holds over `bytes` beside its code. A large batch passes through several
/// threads' heaps, and each would otherwise keep the most that it has ever held.
pub(super) fn trim_heaps_past(bytes: usize) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let held = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
    if held.and_then(|kib| kib.trim().parse().ok()) > Some(bytes >> 10) {
        trim_heaps();
    }
}

pub(super) fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let builder = std::thread::Builder::new().name(name.into());
    builder.spawn(body).expect("the system can start a thread")
}
