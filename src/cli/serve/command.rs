//! Runs the daemon until a signal stops it, and reloads it at each SIGHUP.

use std::io::{self, Write};

use sd_notify::NotifyState;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use super::banner::banner;
use super::daemon::{Daemon, DaemonError};
use super::supervisor;
use crate::cli::failure::Failure;
use crate::cli::{log, pipe};
use crate::config::{LogFormat, ServeOptions, Settings};
use crate::engine::{return_freed_memory, start_helpers};
use crate::printable::printable;

/// Sockets need little of a core; counting has threads of its own.
const MOST_IO_THREADS: usize = 4;

pub fn run(given: ServeOptions) -> Result<(), Failure> {
    let options = given.clone().completed()?;
    log::start(Some(options.log_format.unwrap_or(LogFormat::Text)));
    let settings = Settings::resolve(options)?;
    settings.check_paths().map_err(Failure::failed)?;
    for name in settings.access.trusted.iter().filter(|name| !name.exists()) {
        tracing::info!("--trust {name}: there is no such name on this machine yet");
    }
    let runtime = runtime(&settings)?;
    let served = runtime.block_on(serve(&given, settings));
    runtime.shutdown_background();
    Ok(served?)
}

/// Readies the process for a daemon, and gives the runtime for its sockets.
pub fn runtime(settings: &Settings) -> Result<Runtime, DaemonError> {
    return_freed_memory(settings.plan.workers);
    start_helpers(settings.plan.workers);
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(settings.plan.workers.clamp(2, MOST_IO_THREADS));
    Ok(builder.max_blocking_threads(32).enable_all().build()?)
}

/// `given` are the flags and variables, to which each reload adds what the file says then.
async fn serve(given: &ServeOptions, mut settings: Settings) -> Result<(), DaemonError> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hang_up = signal(SignalKind::hangup())?;
    let mut daemon = Daemon::start(&settings).await?;
    pipe::watch();
    let banner: String =
        banner(&settings, &daemon).iter().map(|line| format!("{}\n", printable(line))).collect();
    // With nobody to read it, the daemon still has its work.
    let _ = io::stdout().write_all(banner.as_bytes());
    supervisor::notify(&[NotifyState::Ready]);
    let service = daemon.service.clone();
    let reloading = async {
        while hang_up.recv().await.is_some() {
            daemon.reload(given, &mut settings).await?;
        }
        Ok::<_, DaemonError>(())
    };
    let reloaded = tokio::select! {
        never = supervisor::feed_watchdog(&service) => match never {},
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        failed = reloading => failed,
    };
    supervisor::notify(&[NotifyState::Stopping]);
    daemon.stop().await.and(reloaded)?;
    tracing::info!("stopped; all that was received is on disk");
    Ok(())
}

impl From<DaemonError> for Failure {
    fn from(error: DaemonError) -> Self {
        match error {
            DaemonError::Open(error) => error.into(),
            _ => Self::failed(error),
        }
    }
}
