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
                Ok((stream, peer)) => acceptor.admit(stream, peer).await,
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
        }
    }
}

impl Acceptor {
    /// Asks the kernel itself, as the runtime may not have heard of the latest connections yet.
    async fn empty_queue(&mut self) {
        for _ in 0..MOST_QUEUED {
            let accepted = SockRef::from(&self.listener).accept().and_then(|(socket, peer)| {
                socket.set_nonblocking(true)?;
                let peer = peer.as_socket().ok_or(io::ErrorKind::InvalidInput)?;
                Ok((TcpStream::from_std(socket.into())?, peer))
            });
            match accepted {
                Ok((stream, peer)) => self.admit(stream, peer).await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => {}
            }
        }
    }

    async fn admit(&mut self, stream: TcpStream, peer: SocketAddr) {
        let sockets = self.feed.sockets.clone();
        if !sockets.admission.allows(peer.ip()) {
            return self.refuse(&stream, Refusal::Stranger(peer.ip().to_canonical())).await;
        }
        if sockets.connections() >= sockets.most_connections {
            // Many of them may be closed already, and only waiting for their turn to be read.
            self.let_connections_catch_up().await;
        }
        if sockets.connections() >= sockets.most_connections {
            return self.refuse(&stream, Refusal::Crowded(sockets.most_connections)).await;
        }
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
