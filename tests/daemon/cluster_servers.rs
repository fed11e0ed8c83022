//! Real Valkey and Redis servers, and daemons that share them.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU8, Ordering};

use redis::FromRedisValue;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Daemon, Sandbox, counts, wait_until};

pub const VALKEY: &str = "valkey-server";
/// By its path, since Valkey's package has a program of the same name.
pub const REDIS: &str = "/usr/bin/redis-server";

/// Each has a loopback address to itself, so that nothing takes its port while it is down.
/// Dropping it is a kill -9.
pub struct Server {
    pub host: String,
    pub port: String,
    bus_port: String,
    program: &'static str,
    arguments: Vec<String>,
    folder: Sandbox,
    child: Option<Child>,
}

impl Server {
    /// One that is not running yet.
    pub fn new(program: &'static str) -> Self {
        static MADE: AtomicU8 = AtomicU8::new(1);
        let [.., high, low] = std::process::id().to_be_bytes();
        let host = Ipv4Addr::new(127, high | 1, low, MADE.fetch_add(1, Ordering::Relaxed));
        let free = [(); 2].map(|()| TcpListener::bind((host, 0)).unwrap());
        let [port, bus_port] = free.map(|free| free.local_addr().unwrap().port().to_string());
        let (host, folder) = (host.to_string(), Sandbox::new());
        let arguments = ["--bind", &host, "--port", &port, "--save", "", "--protected-mode", "no"];
        let arguments = arguments.map(String::from).into();
        Self { host, port, bus_port, program, arguments, folder, child: None }
    }

    pub fn started(program: &'static str) -> Self {
        Self::new(program).with("")
    }

    /// Starts it with more arguments.
    pub fn with(mut self, arguments: &str) -> Self {
        self.arguments.extend(arguments.split_whitespace().map(String::from));
        self.start();
        self
    }

    pub fn start(&mut self) {
        let mut command = self.folder.program(self.program, &[]);
        self.child = Some(command.args(&self.arguments).stdout(Stdio::null()).spawn().unwrap());
        wait_until("the server listens", || TcpStream::connect(self.address()).is_ok());
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn try_call<T: FromRedisValue>(&self, line: &str) -> redis::RedisResult<T> {
        let mut connection = redis::Client::open(self.url())?.get_connection()?;
        redis::Cmd::new().arg(line.split(' ').collect::<Vec<_>>()).query(&mut connection)
    }

    #[track_caller]
    pub fn call<T: FromRedisValue>(&self, line: &str) -> T {
        self.try_call(line).unwrap()
    }

    /// Whether it is up, and its answer holds `text`.
    pub fn says(&self, line: &str, text: &str) -> bool {
        self.try_call::<String>(line).is_ok_and(|answer| answer.contains(text))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Three primaries, and then a replica of each.
pub fn cluster(program: &'static str) -> Vec<Server> {
    let start = |_| {
        let server = Server::new(program);
        let Server { host, bus_port, .. } = &server;
        let arguments = format!(
            "--cluster-enabled yes --cluster-node-timeout 2000 --cluster-port {bus_port} \
             --cluster-announce-ip {host} --bind-source-addr {host} --repl-diskless-sync-delay 0 \
             --cluster-replica-validity-factor 0"
        );
        server.with(&arguments)
    };
    let servers: Vec<_> = (0..6).map(start).collect();
    for (at, slots) in ["0 5460", "5461 10922", "10923 16383"].iter().enumerate() {
        servers[at].call::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        servers[at].call::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", at + 1));
    }
    for Server { host, port, bus_port, .. } in &servers[1..] {
        servers[0].call::<()>(&format!("CLUSTER MEET {host} {port} {bus_port}"));
    }
    for (primary, replica) in servers.iter().zip(&servers[3..]) {
        let follow = format!("CLUSTER REPLICATE {}", primary.call::<String>("CLUSTER MYID"));
        wait_until("a replica knows its primary", || replica.try_call::<()>(&follow).is_ok());
        wait_until("it has caught up", || replica.says("INFO", "master_link_status:up"));
    }
    wait_until("all know the replicas", || {
        let replicas = |it: &Server| it.call::<String>("CLUSTER NODES").matches("slave").count();
        servers.iter().all(|server| replicas(server) == 3)
    });
    wait_until_up(&servers);
    servers
}

pub fn wait_until_up(servers: &[Server]) {
    wait_until("the Cluster is up", || {
        servers.iter().all(|server| server.says("CLUSTER INFO", "cluster_state:ok"))
    });
}

/// Starts a daemon whose name is also that of its state folder.
pub fn node(sandbox: &Sandbox, name: &str, url: &str, more: &[&str]) -> Daemon {
    sandbox.serve(&[&["--cluster", url, "--node", name, "--state", name], more].concat())
}

impl Daemon {
    pub fn commit_text(&self, text: impl AsRef<[u8]>) {
        self.send(text);
        self.commit();
    }

    #[track_caller]
    pub fn wait_for_answer(&self, line: &str, expected: &str) {
        self.wait_for(line, expected, |answer| answer == expected);
    }

    #[track_caller]
    pub fn wait_for_error(&self, line: &str, part: &str) {
        self.wait_for(line, part, |answer| answer.starts_with("ERR") && answer.contains(part));
    }

    /// The test's output gets each new answer on the way.
    #[track_caller]
    pub fn wait_for(&self, line: &str, what: &str, is_right: impl Fn(&str) -> bool) {
        let mut last = String::new();
        wait_until(&format!("{line} gives {what}"), || {
            let answer = self.ask(line);
            if answer != last {
                println!("{line}: {answer:.300}");
            }
            last = answer;
            is_right(&last)
        });
    }

    /// Every token of the fleet, unless that is refused.
    pub fn fleet_export(&self) -> Option<BTreeMap<String, u64>> {
        let export = self.client(&["export", "--cluster", "--kind", "all"]);
        (export.code == Some(0)).then(|| counts(&export.stdout))
    }
}

/// Lines of words by Zipf's law, with many ties, and some numbers and ids.
pub fn text(rng: &mut fastrand::Rng, lines: usize, vocabulary: f64) -> String {
    let mut token = |place| {
        let rank = vocabulary.powf(rng.f64()) as usize;
        let letters =
            rank.to_string().bytes().map(|digit| (digit + 55) as char).collect::<String>();
        match place {
            0 => format!("{} ", rank % 50),
            1 => format!("10.0.0.{} ", rank % 20),
            2 => format!("é{letters} "),
            7 => format!("{letters}\n"),
            _ => format!("{letters} "),
        }
    };
    (0..lines * 8).map(|at| token(at % 8)).collect()
}
