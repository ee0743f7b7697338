//! A folder with a network in it, and the process that serves it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(60);
pub const SCHEMA: &str = "create schema Tick(n long);\n";
/// Each row shows its event, and how many came before.
pub const COUNT: &str = "@name('count') select n, count(*) as seen from Tick;\n";
pub const TCP_IN: &str = "kind = 'tcp'\nlisten = 0";
pub const FILE_OUT: &str = "kind = 'file'\npath = 'rows.jsonl'";

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn ticks(numbers: Range<u64>) -> String {
    numbers.map(|n| format!("{{\"@time\":{n},\"n\":{n}}}\n")).collect()
}

pub fn column(rows: &str, name: &str) -> Vec<u64> {
    let value = |row| serde_json::from_str::<Value>(row).unwrap()[name].as_u64();
    rows.lines().filter_map(value).collect()
}

/// Checks that `COUNT` saw just these events, from the first on.
#[track_caller]
pub fn assert_counted(rows: &str, count: u64) {
    assert!(column(rows, "n") == Vec::from_iter(0..count), "{} rows for {count} events", rows.lines().count());
    assert!(column(rows, "seen") == Vec::from_iter(1..=count));
}

pub fn connect(port: u16) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

pub fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub fn read_lines(from: impl Read, count: u64) -> String {
    BufReader::new(from).lines().take(count as usize).map(|line| line.unwrap() + "\n").collect()
}

/// A process that doesn't outlive a failed test.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.id())]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Folder(TempDir);

impl Folder {
    /// Source `in`, stream `events`, processor `rules`, stream `rows` and sink `out`, in a line.
    pub fn line(head: &str, source: &str, sink: &str) -> Self {
        let folder = Self::new();
        folder.write("rules.epl", format!("{SCHEMA}{COUNT}"));
        folder.write(
            "network.toml",
            format!(
                "{head}\nhttp = 0\n[sources.in]\n{source}\nto = 'events'\n[streams.events]\n\
                 [processors.rules]\nrules = 'rules.epl'\nfrom = 'events'\nto = 'rows'\n\
                 [streams.rows]\n[sinks.out]\n{sink}\nfrom = 'rows'\n"
            ),
        );
        folder
    }

    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Adds keys under a table's heading.
    pub fn with(self, heading: &str, keys: &str) -> Self {
        self.edit(&format!("[{heading}]\n"), &format!("[{heading}]\n{keys}\n"))
    }

    pub fn edit(self, old: &str, new: &str) -> Self {
        let network = self.read("network.toml");
        assert!(network.contains(old), "{old}");
        self.write("network.toml", network.replacen(old, new, 1));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        let mut file = fs::File::options().append(true).create(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Empty if there is none.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The file sink's rows, once there are so many.
    #[track_caller]
    pub fn rows(&self, count: usize) -> String {
        wait_for("the rows", || Some(self.read("rows.jsonl")).filter(|rows| rows.matches('\n').count() >= count))
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
        command.args(args.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Gives what it printed, and then what it logged.
    #[track_caller]
    pub fn run(&self, args: &str, status: i32) -> (String, String) {
        let output = self.command(args).output().unwrap();
        let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{log}");
        (out, log)
    }

    #[track_caller]
    pub fn serve(&self) -> Server<'_> {
        let mut command = self.command("serve network.toml");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(fs::File::create(self.path("log")).unwrap());
        let server = Server { folder: self, process: Process(command.spawn().unwrap()) };
        server.await_log(" ready\n");
        server
    }
}

pub struct Server<'a> {
    folder: &'a Folder,
    pub process: Process,
}

impl Server<'_> {
    #[track_caller]
    pub fn await_log(&self, text: &str) -> String {
        wait_for(text, || Some(self.folder.read("log")).filter(|log| log.contains(text)))
    }

    /// For a part such as `source in`.
    pub fn ports(&self, part: &str) -> Vec<u16> {
        let (log, mark) = (self.folder.read("log"), format!("{part}: listening on "));
        let lines = log.lines().filter(|line| line.contains(&mark));
        lines.map(|line| line.rsplit(':').next().unwrap().parse().unwrap()).collect()
    }

    pub fn connect(&self, part: &str) -> TcpStream {
        connect(self.ports(part)[0])
    }

    /// On a connection of its own.
    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        self.connect("source in").write_all(bytes.as_ref()).unwrap();
    }

    /// The whole answer.
    pub fn get(&self, path: &str) -> String {
        let (mut socket, mut answer) = (self.connect("http server"), String::new());
        socket.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).unwrap();
        socket.read_to_string(&mut answer).unwrap();
        answer
    }

    /// The sum of all its samples.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let (page, name) = (self.get("/metrics"), format!("followby_{name}{{"));
        let samples = page.lines().filter(|line| line.starts_with(&name));
        let values = samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        values.reduce(|sum, value| sum + value).expect("there is such a metric")
    }

    #[track_caller]
    pub fn await_metric(&self, name: &str, least: u64) {
        wait_for(name, || (self.metric(name) >= least as f64).then_some(()));
    }

    /// Gives the log.
    #[track_caller]
    pub fn stop(self, status: i32) -> String {
        self.process.signal("TERM");
        self.end(status)
    }

    #[track_caller]
    pub fn end(mut self, status: i32) -> String {
        let ended = wait_for("the end", || self.process.0.try_wait().unwrap());
        assert_eq!(ended.code(), Some(status));
        self.folder.read("log")
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.folder.read("log"));
        }
    }
}
