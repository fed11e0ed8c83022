//! Starts the binary, and talks to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);
pub const BINARY: &str = env!("CARGO_BIN_EXE_wordtide");

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A temporary folder in which commands run. A daemon's state goes to `wordtide-data` in it.
pub struct Sandbox(TempDir);

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Any user may read it, as any may read a folder of public logs.
    pub fn new() -> Self {
        use std::os::unix::fs::PermissionsExt;
        Self(
            tempfile::Builder::new()
                .permissions(std::fs::Permissions::from_mode(0o755))
                .tempdir()
                .unwrap(),
        )
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Appends to a file, which is made if need be, folders and all.
    pub fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_ref()).unwrap();
    }

    /// Any program, run in this folder with no `WORDTIDE_*` variable.
    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("WORDTIDE_")) {
            command.env_remove(name);
        }
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(BINARY, arguments)
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments), b"")
    }

    /// Starts `serve`. Listeners that `arguments` do not name get free ports.
    pub fn serve(&self, arguments: &[&str]) -> Daemon {
        self.start(self.command(&[&["serve"], arguments].concat()))
    }

    /// Starts a command that ends up as `serve`, and waits until it is ready.
    pub fn start(&self, mut command: Command) -> Daemon {
        for listener in ["WORDTIDE_LISTEN", "WORDTIDE_QUERY", "WORDTIDE_HTTP"] {
            command.env(listener, "127.0.0.1:0");
        }
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut child =
            command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let (mut stdout, mut banner) =
            (BufReader::new(child.stdout.take().unwrap()), String::new());
        while !banner.contains("\nReady") && stdout.read_line(&mut banner).unwrap() > 0 {}
        let address = |label: &str| {
            let line =
                banner.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap_or_default();
            line.split_whitespace().next().unwrap_or_default().to_owned()
        };
        let http = address("http ").split('/').nth(2).unwrap_or_default().to_owned();
        let daemon = Daemon {
            listen: address("listen "),
            query: address("query "),
            http,
            banner,
            child,
            log,
        };
        assert!(daemon.banner.contains("\nReady"), "the daemon did not start: {}", daemon.log());
        daemon
    }
}

/// Runs a command to its end with `input` as its standard input.
pub fn finish(command: &mut Command, input: &[u8]) -> Finished {
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child =
        spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { code: output.status.code(), stdout, stderr }
}

impl Finished {
    /// The output of a success.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    /// Checks for a failure with this status, and one line that holds each of `parts`.
    #[track_caller]
    pub fn refused(self, code: i32, parts: &[&str]) {
        assert_eq!((self.code, self.stderr.lines().count()), (Some(code), 1), "{self:?}");
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "{parts:?} in {self:?}");
    }
}

/// Another program, which is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let name = command.get_program().to_owned();
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot run {name:?}: {error}")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `word<TAB>count` lines as a map.
pub fn counts(listing: &str) -> BTreeMap<String, u64> {
    let rows = listing.lines().map(|line| line.rsplit_once('\t').unwrap());
    rows.map(|(word, count)| (word.into(), count.parse().unwrap())).collect()
}

pub fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// Sends bytes, closes that direction, and returns all that comes back.
pub fn exchange(address: &str, bytes: impl AsRef<[u8]>) -> String {
    let (mut stream, mut answer) = (connect(address), Vec::new());
    // A server that refuses may close before all of it is written.
    let _ = stream.write_all(bytes.as_ref()).and_then(|()| stream.shutdown(Shutdown::Write));
    let _ = stream.read_to_end(&mut answer);
    String::from_utf8_lossy(&answer).into_owned()
}

/// A running `serve`. Dropping it is a kill -9.
pub struct Daemon {
    pub banner: String,
    pub listen: String,
    pub query: String,
    pub http: String,
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl Daemon {
    /// Sends text on a connection of its own, and does not wait for it to be read.
    pub fn send(&self, text: impl AsRef<[u8]>) {
        connect(&self.listen).write_all(text.as_ref()).unwrap();
    }

    /// The address at which it takes datagrams.
    pub fn udp(&self) -> &str {
        self.banner.split_once("udp://").unwrap().1.split_once(' ').unwrap().0
    }

    /// The rows that answer a plain line.
    pub fn ask(&self, line: &str) -> String {
        let answer = exchange(&self.query, format!("{line}\n"));
        assert!(answer == "\n" || answer.ends_with("\n\n"), "{line}: {answer:?}; {}", self.log());
        answer.trim_end_matches('\n').into()
    }

    #[track_caller]
    pub fn commit(&self) {
        assert_eq!(self.ask("COMMIT"), "OK");
    }

    /// `COUNT`, of a word and perhaps a scope.
    #[track_caller]
    pub fn count(&self, arguments: &str) -> u64 {
        let answer = self.ask(&format!("COUNT {arguments}"));
        answer.parse().unwrap_or_else(|_| panic!("COUNT {arguments}: {answer}"))
    }

    /// Runs a client command against this daemon.
    pub fn client(&self, arguments: &[&str]) -> Finished {
        finish(Command::new(BINARY).args(arguments).args(["--query", &self.query]), b"")
    }

    /// Every word, once all text so far is counted.
    pub fn export(&self) -> BTreeMap<String, u64> {
        self.commit();
        counts(&self.client(&["export"]).ok())
    }

    /// The status and body of the answer to a request such as `GET /metrics`.
    pub fn request(&self, request: &str, headers: &[&str], body: &[u8]) -> (u16, String) {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let head = format!(
            "{request} HTTP/1.0\r\nHost: {}\r\nContent-Length: {}\r\n{headers}\r\n",
            self.http,
            body.len()
        );
        let answer = exchange(&self.http, [head.as_bytes(), body].concat());
        let (head, body) =
            answer.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{request}: {answer:?}"));
        (head[9..12].parse().unwrap(), body.into())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.request(&format!("GET {path}"), &[], b"")
    }

    /// The value of a series, written as it is in `/metrics`.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.get("/metrics")
            .1
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// What it has written to standard error.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        wait_until("the daemon has stopped", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Sends SIGTERM, and checks that it exits with 0.
    #[track_caller]
    pub fn stop(mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit_status().code(), Some(0), "{}", self.log());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
