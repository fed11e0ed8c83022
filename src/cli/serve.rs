//! `serve`: runs the daemon until it is told to stop.

use std::io::{self, Write};

use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use super::{Failure, log, supervisor};
use crate::config::{DEFAULT_QUERY, LogFormat, ServeOptions, Settings};
use crate::daemon::{Daemon, DaemonError};
use crate::printable::printable;
use crate::source::paths::PathSpec;
use crate::store::Volume;
use crate::window::rfc3339;

/// Sockets need little of a core; counting has threads of its own.
const MOST_IO_THREADS: usize = 4;

pub fn run(options: ServeOptions) -> Result<(), Failure> {
    let options = options.completed()?;
    log::start(Some(options.log_format.unwrap_or(LogFormat::Text)));
    let settings = Settings::resolve(options)?;
    settings.check_paths().map_err(Failure::failed)?;
    return_freed_memory();
    let threads = settings.plan.workers.clamp(2, MOST_IO_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .max_blocking_threads(32)
        .enable_all()
        .build();
    let runtime = runtime.map_err(DaemonError::from)?;
    let served = runtime.block_on(serve(&settings));
    runtime.shutdown_background();
    Ok(served?)
}

async fn serve(settings: &Settings) -> Result<(), DaemonError> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hang_up = signal(SignalKind::hangup())?;
    let daemon = Daemon::start(settings).await?;
    let banner: String =
        banner(settings, &daemon).iter().map(|line| format!("{}\n", printable(line))).collect();
    // With nobody to read it, the daemon still has its work.
    let _ = io::stdout().write_all(banner.as_bytes());
    supervisor::notify(&[NotifyState::Ready]);
    tokio::select! {
        never = supervisor::feed_watchdog(&daemon.service) => match never {},
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        _ = hang_up.recv() => {}
    }
    supervisor::notify(&[NotifyState::Stopping]);
    daemon.stop().await?;
    tracing::info!("stopped; all that was received is on disk");
    Ok(())
}

/// glibc would otherwise keep freed tables of up to 32 MiB for reuse, in a heap for each thread,
/// and `--memory` could not be held.
fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only sets the allocator's policy, and no other thread is running yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_ARENA_MAX, 4);
    }
}

fn banner(settings: &Settings, daemon: &Daemon) -> Vec<String> {
    let addresses = &daemon.addresses;
    let mut lines = vec![format!("wordtide {}", env!("CARGO_PKG_VERSION"))];
    let mut add = |label: &str, text: String| lines.push(format!("  {label:9}{text}"));
    for source in &settings.sources {
        let name = &source.profile.name;
        source
            .paths
            .iter()
            .for_each(|path| add("watching", format!("{path} (source {name}{})", waiting(path))));
        source
            .connect
            .iter()
            .for_each(|address| add("dialling", format!("{address} (source {name})")));
    }
    addresses
        .listen
        .iter()
        .for_each(|(name, address)| add("listen", format!("{address} (source {name})")));
    addresses.query.iter().for_each(|address| add("query", address.to_string()));
    let scheme = settings.access.http_scheme();
    addresses.http.iter().for_each(|address| add("http", format!("{scheme}://{address}/")));
    add(
        "windows",
        settings.plan.windows.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "),
    );
    settings.cluster.iter().for_each(|target| add("cluster", target.to_string()));
    let state = settings.plan.state.display();
    match daemon.resumed_from {
        Some(time) => add("state", format!("{state} (resumed from {})", rfc3339(time))),
        None => add("state", format!("{state} (new)")),
    }
    for ((_, name, active), volume) in daemon.service.ledger().sources().zip(&daemon.resumed) {
        let (Volume { lines, bytes, .. }, plural) =
            (volume, if volume.lines == 1 { "" } else { "s" });
        let note = if active { "" } else { " (no longer watched; its counts are kept)" };
        if *bytes > 0 {
            add("resumed", format!("{name}: {lines} line{plural}, {bytes} bytes{note}"));
        }
    }
    let own = addresses.query.as_ref().map(ToString::to_string);
    lines.push(match (own.as_deref(), addresses.http) {
        (Some(DEFAULT_QUERY), _) => "Ready. Try: wordtide top".into(),
        (Some(address), _) => format!("Ready. Try: wordtide top --query {address}"),
        (None, Some(address)) => format!("Ready. Try: curl {scheme}://{address}/api/v1/top"),
        (None, None) => format!("Ready. Once it has stopped, try: wordtide export --state {state}"),
    });
    lines
}

fn waiting(path: &PathSpec) -> &'static str {
    let absent =
        if path.is_glob() { path.files(None).files.is_empty() } else { !path.as_path().exists() };
    if absent { "; nothing is there yet, so it waits" } else { "" }
}
