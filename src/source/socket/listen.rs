//! Accepts connections that send text.

use std::io;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::connection::Connection;
use super::{Feed, Probe};
use crate::source::Delivery;
use crate::text::Problem;

/// More than an accept queue holds, so that emptying it ends under a flood.
const MOST_QUEUED: usize = 8192;
/// The pause after a failed accept, which is usually for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

struct Acceptor {
    listener: TcpListener,
    feed: Feed,
    connections: Vec<mpsc::UnboundedSender<Probe>>,
    refused_before: bool,
}

pub async fn accept(listener: TcpListener, feed: Feed, mut probes: mpsc::UnboundedReceiver<Probe>) {
    let stopping = feed.sockets.stopping.clone();
    let mut acceptor = Acceptor { listener, feed, connections: Vec::new(), refused_before: false };
    loop {
        tokio::select! {
            biased;
            () = stopping.cancelled() => return acceptor.empty_queue().await,
            Some(probe) = probes.recv() => {
                acceptor.empty_queue().await;
                acceptor.connections.retain(|connection| connection.send(probe.clone()).is_ok());
            }
            accepted = acceptor.listener.accept() => match accepted {
                Ok((stream, _)) => acceptor.admit(stream).await,
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
        }
    }
}

impl Acceptor {
    /// Asks the kernel itself, as the runtime may not have heard of the latest connections yet.
    async fn empty_queue(&mut self) {
        for _ in 0..MOST_QUEUED {
            let accepted = SockRef::from(&self.listener).accept().and_then(|(socket, _)| {
                socket.set_nonblocking(true)?;
                TcpStream::from_std(socket.into())
            });
            match accepted {
                Ok(stream) => self.admit(stream).await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => {}
            }
        }
    }

    async fn admit(&mut self, stream: TcpStream) {
        let sockets = self.feed.sockets.clone();
        if sockets.connections() >= sockets.most_connections {
            // Many of them may be closed already, and only waiting for their turn to be read.
            self.let_connections_catch_up().await;
        }
        if sockets.connections() >= sockets.most_connections {
            return self.refuse(&stream).await;
        }
        if self.connections.len() > 2 * sockets.connections() {
            self.connections.retain(|connection| !connection.is_closed());
        }
        let (way_in, mut probes) = mpsc::unbounded_channel();
        self.connections.push(way_in);
        let connection = Connection::new(stream, self.feed.clone());
        sockets.tasks.spawn(async move { connection.run(&mut probes).await });
    }

    async fn let_connections_catch_up(&mut self) {
        let (probe, mut dropped) = mpsc::channel(1);
        self.connections.retain(|connection| connection.send(probe.clone()).is_ok());
        drop(probe);
        dropped.recv().await;
    }

    async fn refuse(&mut self, stream: &TcpStream) {
        let most = self.feed.sockets.most_connections;
        let _ = SockRef::from(stream)
            .send(format!("ERR too many connections: the limit is {most}\n").as_bytes());
        if !std::mem::replace(&mut self.refused_before, true) {
            tracing::warn!(
                "{}: refusing connections past the limit of {most}",
                self.feed.origin.name
            );
        }
        let problems = vec![(self.feed.source, Problem::Refused)];
        let _ = self.feed.sockets.inlet.deliver(Delivery { problems, ..Delivery::default() }).await;
    }
}
