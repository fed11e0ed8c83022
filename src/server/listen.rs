//! Binds listeners, and accepts the query socket's clients.

use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::Service;
use super::limits::{Place, REQUEST_TIME};
use super::session::Session;
use crate::config::QueryAddress;
use crate::source::socket::{ACCEPT_PAUSE, keep_alive};

const ACCEPT_QUEUE: u32 = 4096;

#[derive(Debug, thiserror::Error)]
#[error("{option} {address}: {cause}; {}", way_out(.cause))]
pub struct BindError {
    option: String,
    address: String,
    cause: io::Error,
}

fn way_out(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrInUse => {
            "stop what listens there (another wordtide?), or give another address, or off"
        }
        _ => "give another address, or off",
    }
}

pub fn bind_tcp(option: &str, address: SocketAddr) -> Result<TcpListener, BindError> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(ACCEPT_QUEUE)
    };
    bind().map_err(|cause| BindError { option: option.into(), address: address.to_string(), cause })
}

/// The next client, ready for short exchanges.
pub(super) async fn accept_tcp(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            keep_alive(&stream);
            let _ = stream.set_nodelay(true);
            return stream;
        }
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

/// Shakes hands, if the listener speaks TLS.
pub(super) async fn secure(
    stream: TcpStream,
    tls: Option<Arc<ServerConfig>>,
) -> io::Result<Either<TcpStream, Box<TlsStream<TcpStream>>>> {
    let Some(tls) = tls else { return Ok(Either::Left(stream)) };
    let handshake = Box::pin(TlsAcceptor::from(tls).accept(stream));
    Ok(Either::Right(tokio::time::timeout(REQUEST_TIME, handshake).await??.into()))
}

pub enum QueryListener {
    Tcp(TcpListener),
    Unix(UnixListener, SocketFile),
}

/// Removes a Unix socket's file when it is dropped.
pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl QueryListener {
    pub fn bind(address: &QueryAddress) -> Result<Self, BindError> {
        match address {
            QueryAddress::Tcp(address) => bind_tcp("--query", *address).map(Self::Tcp),
            QueryAddress::Unix(path) => bind_unix(path).map_err(|cause| BindError {
                option: "--query".into(),
                address: address.to_string(),
                cause,
            }),
        }
    }

    pub fn address(&self) -> io::Result<QueryAddress> {
        match self {
            Self::Tcp(listener) => listener.local_addr().map(QueryAddress::Tcp),
            Self::Unix(_, file) => Ok(QueryAddress::Unix(file.0.clone())),
        }
    }

    /// Serves until it is dropped.
    pub async fn serve(self, service: Arc<Service>) {
        loop {
            match &self {
                Self::Tcp(listener) => {
                    let tls = service.access.query_tls.clone();
                    start(secure(accept_tcp(listener).await, tls), &service, false)
                }
                Self::Unix(listener, _) => match listener.accept().await {
                    Ok((stream, _)) => start(async { Ok(stream) }, &service, true),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
            }
        }
    }
}

/// Only the daemon's user may connect, since a client here sees lines of private files.
fn bind_unix(path: &Path) -> io::Result<QueryListener> {
    let is_socket = path.symlink_metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
    let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(refused) {
        std::fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    let file = SocketFile(path.into());
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600))?;
    socket.listen(ACCEPT_QUEUE as i32)?;
    socket.set_nonblocking(true)?;
    Ok(QueryListener::Unix(UnixListener::from_std(socket.into())?, file))
}

fn start(
    opening: impl Future<Output = io::Result<impl AsyncRead + AsyncWrite + Unpin + Send>>
    + Send
    + 'static,
    service: &Arc<Service>,
    trusted: bool,
) {
    let (service, place) =
        (service.clone(), Place::take(service, |service| &service.query_connections));
    tokio::spawn(async move {
        let mut stream = opening.await?;
        if let Some(_place) = place {
            return Session::new(stream, service, trusted).run().await;
        }
        let refusal = format!(
            "-ERR too many connections: the limit is {}\r\n",
            service.limits.client_connections
        );
        tokio::time::timeout(REQUEST_TIME, stream.write_all(refusal.as_bytes())).await?
    });
}
