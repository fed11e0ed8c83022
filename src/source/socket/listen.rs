//! Accepts connections that send text.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::connection::Connection;
use super::wire::Wire;
use super::{Feed, Probe, Refusal};

/// More than an accept queue holds, so that emptying it ends under a flood.
const MOST_QUEUED: usize = 8192;
/// The pause after a failed accept, which is usually for want of descriptors.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// At the limit, one look at all connections serves up to this share of as many newcomers.
const NEWCOMER_SHARE: usize = 8;

struct Acceptor {
    listener: TcpListener,
    feed: Feed,
    connections: Vec<mpsc::UnboundedSender<Probe>>,
}

pub async fn accept(listener: TcpListener, feed: Feed, mut probes: mpsc::UnboundedReceiver<Probe>) {
    let stopping = feed.sockets.stopping.clone();
    let mut acceptor = Acceptor { listener, feed, connections: Vec::new() };
    loop {
        tokio::select! {
            biased;
            () = stopping.cancelled() => return acceptor.empty_queue().await,
            Some(probe) = probes.recv() => {
                acceptor.empty_queue().await;
                acceptor.connections.retain(|connection| connection.send(probe.clone()).is_ok());
            }
            accepted = acceptor.listener.accept() => match accepted {
                Ok(newcomer) => acceptor.receive(newcomer).await,
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
        }
    }
}

impl Acceptor {
    async fn empty_queue(&mut self) {
        for _ in 0..MOST_QUEUED {
            match self.accept_now() {
                Ok(newcomer) => self.receive(newcomer).await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => {}
            }
        }
    }

    /// Asks the kernel itself, as the runtime may not have heard of the latest connections yet.
    fn accept_now(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let (socket, peer) = SockRef::from(&self.listener).accept()?;
        socket.set_nonblocking(true)?;
        let peer = peer.as_socket().ok_or(io::ErrorKind::InvalidInput)?;
        Ok((TcpStream::from_std(socket.into())?, peer))
    }

    /// At the limit, many connections may be closed already, and only wait for their turn to be
    /// read. So nobody is refused until all have been read since it came.
    async fn receive(&mut self, first: (TcpStream, SocketAddr)) {
        let sockets = self.feed.sockets.clone();
        let more = if self.is_full() { sockets.most.connections / NEWCOMER_SHARE } else { 0 };
        let queued = std::iter::from_fn(|| self.accept_now().ok()).take(more);
        let newcomers: Vec<_> = std::iter::once(first).chain(queued).collect();
        let mut all_open = false;
        for (stream, peer) in newcomers {
            if !sockets.admission.allows(peer.ip()) {
                self.refuse(&stream, Refusal::Stranger(peer.ip().to_canonical())).await;
                continue;
            }
            if self.is_full() && !all_open {
                self.let_connections_catch_up().await;
            }
            all_open = self.is_full();
            match all_open {
                true => self.refuse(&stream, Refusal::Crowded(sockets.most.connections)).await,
                false => self.admit(stream).await,
            }
        }
    }

    fn is_full(&self) -> bool {
        self.feed.sockets.connections() >= self.feed.sockets.most.connections
    }

    async fn admit(&mut self, stream: TcpStream) {
        let sockets = self.feed.sockets.clone();
        let wire = match Wire::accepting(sockets.admission.tls.clone()) {
            Ok(wire) => wire,
            Err(error) => return self.refuse(&stream, Refusal::Tls(error.to_string())).await,
        };
        if self.connections.len() > 2 * sockets.connections() {
            self.connections.retain(|connection| !connection.is_closed());
        }
        let (way_in, mut probes) = mpsc::unbounded_channel();
        self.connections.push(way_in);
        let connection = Connection::new(stream, self.feed.clone()).accepted(wire);
        sockets.tasks.spawn(async move { connection.run(&mut probes).await });
    }

    async fn let_connections_catch_up(&mut self) {
        let (probe, mut dropped) = mpsc::channel(1);
        self.connections.retain(|connection| connection.send(probe.clone()).is_ok());
        drop(probe);
        dropped.recv().await;
    }

    async fn refuse(&self, stream: &TcpStream, refusal: Refusal) {
        let _ = SockRef::from(stream).send(format!("ERR {refusal}\n").as_bytes());
        let _ = self.feed.report(&refusal).await;
    }
}
