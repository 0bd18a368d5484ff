//! The event loop over a run's links.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use super::Error;
use super::dialect::Protocol;
use super::link::{ENDPOINT, Link, Role, Tally, Wait};
use super::stamp::NANOS_PER_MILLI;
use super::stream::{Scratch, Stream};
use crate::protocol::openwire::peer::{Login, Peer, Request};

const EVENTS_MAX: usize = 1024;
const TIMER: Token = Token(usize::MAX);
/// The loop wakes this long before a send is due and spins, so that its own waking is not charged to the broker.
const SPIN_NS: u64 = 100_000;
/// As the Java client asks for.
const INACTIVITY_MS: u64 = 30_000;
const KEEP_ALIVE_NS: u64 = INACTIVITY_MS / 3 * NANOS_PER_MILLI;

pub struct Target {
    pub address: String,
    pub load_port: Option<LoadPort>,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub pid: Option<u32>,
}

/// Where producers and consumers connect, if they do not speak OpenWire.
pub struct LoadPort {
    pub protocol: Protocol,
    pub address: String,
    /// Given if the port speaks WebSocket.
    pub subprotocol: Option<&'static str>,
}

pub struct Network {
    pub target: Target,
    poll: Poll,
    events: Events,
    /// epoll's own timeout counts whole milliseconds, which is several times the latency to be measured.
    timer: TimerFd,
    timer_ns: u64,
    keep_alive_ns: u64,
    scratch: Scratch,
    /// The links to serve in the next turn, whether or not their sockets stir.
    pending: Vec<usize>,
    /// When the first of them has something to do.
    pending_ns: u64,
    pub links: Vec<Link>,
    pub tally: Tally,
}

impl Network {
    pub fn new(target: Target, tally: Tally) -> io::Result<Self> {
        rlimit::increase_nofile_limit(u64::MAX)?;
        let poll = Poll::new()?;
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
        poll.registry().register(&mut SourceFd(&timer.as_fd().as_raw_fd()), TIMER, Interest::READABLE)?;
        Ok(Self {
            target,
            poll,
            events: Events::with_capacity(EVENTS_MAX),
            timer,
            timer_ns: 0,
            keep_alive_ns: tally.now_ns + KEEP_ALIVE_NS,
            scratch: Scratch::default(),
            pending: Vec::new(),
            pending_ns: 0,
            links: Vec::new(),
            tally,
        })
    }

    /// Logs in and opens the role, without waiting for the replies.
    pub fn connect(&mut self, login: Login<'_>, role: Box<dyn Role>) -> Result<(), Error> {
        let load_port = self.target.load_port.as_ref().filter(|_| !role.speaks_openwire());
        let (index, address) = (self.links.len(), load_port.map_or(&self.target.address, |port| &port.address));
        let mut stream =
            Stream::connect(address, self.target.tls.as_ref(), load_port.and_then(|port| port.subprotocol))
                .map_err(|source| Error::Connect { address: address.clone(), source })?;
        self.poll.registry().register(
            &mut stream.transport.socket,
            Token(index),
            Interest::READABLE | Interest::WRITABLE,
        )?;

        // As long as the Java client's, because every send and ack repeats it.
        let id = format!("ID:bench-{}-{}-1:{index}", std::process::id(), self.tally.now_ns / NANOS_PER_MILLI);
        let mut link = Link::new(stream, Peer::with_inactivity(&id, INACTIVITY_MS), role);
        let (user, password) = (self.target.user.as_deref(), self.target.password.as_deref());
        if link.role.speaks_openwire() {
            link.conversation.ask(Request::Connect(Login { user, password, ..login }), &mut self.tally);
            link.conversation.ask(Request::OpenSession(ENDPOINT.session), &mut self.tally);
        }
        link.role.open(&mut link.conversation, &mut self.tally);
        self.links.push(link);
        self.wake(index..index + 1);
        Ok(())
    }

    /// Has links served after they were changed from outside.
    fn wake(&mut self, links: std::ops::Range<usize>) {
        self.pending.extend(links);
        self.pending_ns = 0;
    }

    pub fn wake_all(&mut self) {
        self.wake(0..self.links.len());
    }

    /// Waits for something to do, at most until `deadline_ns`, and serves each link that has.
    pub fn turn(&mut self, deadline_ns: u64) -> Result<(), Error> {
        self.wait(deadline_ns)?;
        if self.tally.now_ns >= self.keep_alive_ns {
            self.keep_alive_ns = self.tally.now_ns + KEEP_ALIVE_NS;
            self.links.iter_mut().for_each(|link| link.role.keep_alive(&mut link.conversation));
            self.wake_all();
        }
        let mut served = std::mem::take(&mut self.pending);
        // Consumers connect first, so the room that their deliveries make is used by producers in the same turn.
        served.sort_unstable();
        served.dedup();
        self.pending_ns = u64::MAX;
        let mut kept = 0;
        for position in 0..served.len() {
            let due_ns = match self.links[served[position]].serve(&mut self.scratch, &mut self.tally)? {
                Wait::Socket => continue,
                Wait::Deliveries => u64::MAX,
                Wait::Until(due_ns) => due_ns,
                Wait::Nothing => 0,
            };
            self.pending_ns = self.pending_ns.min(due_ns);
            served[kept] = served[position];
            kept += 1;
        }
        served.truncate(kept);
        self.pending = served;
        Ok(())
    }

    fn wait(&mut self, deadline_ns: u64) -> io::Result<()> {
        let (now_ns, wake_ns) = (self.tally.clock.now_ns(), self.pending_ns.saturating_sub(SPIN_NS));
        let timeout_ns = if wake_ns <= now_ns { 0 } else { deadline_ns.saturating_sub(now_ns) };
        if (now_ns + 1..deadline_ns).contains(&wake_ns) && wake_ns != self.timer_ns {
            self.timer_ns = wake_ns;
            let once = Expiration::OneShot(Duration::from_nanos(wake_ns - now_ns).into());
            self.timer.set(once, TimerSetTimeFlags::empty())?;
        }
        match self.poll.poll(&mut self.events, Some(Duration::from_nanos(timeout_ns))) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => self.tally.now_ns = self.tally.clock.now_ns(),
        }
        for event in &self.events {
            let Some(link) = self.links.get_mut(event.token().0) else { continue };
            link.is_hung_up |= event.is_read_closed();
            link.may_read |= event.is_readable() || link.is_hung_up;
            link.may_write |= event.is_writable();
            self.pending.push(event.token().0);
        }
        Ok(())
    }

    /// Says goodbye on every link after the first `kept`, and closes them.
    pub fn hang_up(&mut self, kept: usize) -> Result<(), Error> {
        self.pending.retain(|index| *index < kept);
        self.links.drain(kept..).try_for_each(|mut link| {
            link.role.say_goodbye(&mut link.conversation);
            link.write()
        })
    }
}
