//! Runs the real `ringmq` binary in a temporary folder, on a port that the system picks.

// Each test program uses its own part of this.
#![allow(dead_code)]

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use ringmq::protocol::openwire::handshake::Offer;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_ringmq");

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A configuration file and a data directory, which outlast the brokers that run on them.
pub struct Home {
    pub folder: TempDir,
}

impl Home {
    pub fn new() -> Self {
        Self::with_config("[[listeners]]\naddress = '127.0.0.1:0'\n")
    }

    /// `config` is TOML or an `activemq.xml`.
    pub fn with_config(config: &str) -> Self {
        let home = Self { folder: tempfile::tempdir().unwrap() };
        fs::write(home.config(), config).unwrap();
        home
    }

    pub fn config(&self) -> PathBuf {
        self.folder.path().join("config")
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn serve(&self) -> Command {
        self.serve_with(PROGRAM)
    }

    pub fn serve_with(&self, program: &str) -> Command {
        self.serve_with_console(program, "off")
    }

    pub fn serve_with_console(&self, program: &str, console: &str) -> Command {
        let mut command = Command::new(program);
        command.arg("serve").arg("--config").arg(self.config()).arg("--data").arg(self.data());
        command.args(["--console", console]);
        command
    }

    pub fn start(&self, shards: usize) -> Broker {
        Broker::start(self.serve().args(["--shards", &shards.to_string()]))
    }
}

/// A child process and its log. Dropping it kills it.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    log: Vec<String>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || stderr.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, log: Vec::new() }
    }

    /// The first line of the log that contains `text`, once there is one.
    pub fn wait_for_line(&mut self, text: &str) -> String {
        loop {
            if let Some(line) = self.log.iter().find(|line| line.contains(text)) {
                return line.clone();
            }
            assert!(self.read_line(), "the broker ended without logging {text:?}: {:#?}", self.log);
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the call takes no pointer, and the child keeps its id until it is waited for.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
    }

    /// Waits for the process to end, and returns its whole log too.
    pub fn finish(mut self) -> (ExitStatus, Vec<String>) {
        while self.read_line() {}
        (self.child.wait().unwrap(), std::mem::take(&mut self.log))
    }

    fn read_line(&mut self) -> bool {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => self.log.push(line),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("the broker fell silent after {:#?}", self.log),
        }
        true
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// A broker that accepts connections. Dropping it is `kill -9`.
pub struct Broker {
    pub process: Process,
    /// The first listener's.
    pub address: SocketAddr,
}

impl Broker {
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command);
        let address = process.wait_for_line(" listening ").rsplit_once("address=").unwrap().1.parse().unwrap();
        process.wait_for_line(" ready ");
        Self { process, address }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// A connection after its OpenWire handshake, or `None` if the broker closed it instead.
    pub fn shake_hands(&self) -> Option<TcpStream> {
        let mut stream = self.connect();
        exchange_offers(&mut stream).ok().map(|()| stream)
    }

    /// Stops the broker cleanly, and returns its log.
    pub fn stop(self, signal: i32) -> Vec<String> {
        self.process.signal(signal);
        let (status, log) = self.process.finish();
        assert!(status.success(), "{status}: {log:#?}");
        log
    }
}

pub fn exchange_offers(stream: &mut TcpStream) -> std::io::Result<()> {
    let mut frame = Vec::new();
    Offer {
        version: 12,
        inactivity_ms: 0,
        inactivity_delay_ms: 0,
        frame_bytes_max: 1 << 30,
        checks_frame_size: false,
        is_jakarta: false,
    }
    .encode(&mut frame);
    stream.write_all(&frame)?;

    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    frame.resize(u32::from_be_bytes(length) as usize, 0);
    stream.read_exact(&mut frame)?;
    Offer::decode(&frame).unwrap();
    Ok(())
}
