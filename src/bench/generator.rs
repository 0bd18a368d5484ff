//! The course of a run: connect, warm up, measure, wait for stragglers, and clean up.

use std::collections::BTreeSet;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Error;
use super::consumer::Consumer;
use super::dialect::{Part, Protocol, Side};
use super::exchange::{Requester, Responder};
use super::latency::Latencies;
use super::ledger::Ledger;
use super::link::{ENDPOINT, Idle, Role, Tally};
use super::network::{Network, Target};
use super::producer::Producer;
use super::report::{Mark, Report};
use super::stamp::{Clock, NANOS_PER_MILLI};
use super::strand;
use super::usage::Usage;
use super::workload::Workload;
use crate::message::{Destination, DestinationKind};
use crate::protocol::openwire::peer::{Endpoint, Login, Request, Subscription};

/// The link that makes and removes destinations.
const CONTROL: usize = 0;
/// More at once could overflow the broker's queue of connections to accept.
const CONNECTS_AT_ONCE: usize = 32;
const PROGRESS_PERIOD_NS: u64 = 200 * NANOS_PER_MILLI;
const PROGRESS_TEMPLATE: &str = "{msg:11} {wide_bar} {human_pos}/{human_len} {prefix}";

pub fn run(workload: &Workload, target: Target) -> Result<(Report, Latencies), Error> {
    let clock = Clock::start();
    let tally = Tally {
        clock,
        now_ns: clock.now_ns(),
        sending_since_ns: None,
        ledger: Ledger::new(workload),
        latencies: Latencies::default(),
        completed: 0,
        unanswered: 0,
        first_delivery_ns: None,
        progress_ns: 0,
    };
    let style = ProgressStyle::with_template(PROGRESS_TEMPLATE).expect("the template is sound");
    let progress = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut generator =
        Generator { workload, broker_pid: target.pid, network: Network::new(target, tally)?, progress, shown_ns: 0 };

    generator.prepare()?;
    let (start, end) = generator.measure()?;
    generator.clean_up()?;
    let tally = generator.network.tally;
    Ok((Report::new(workload, &start, &end, &tally), tally.latencies))
}

struct Generator<'a> {
    workload: &'a Workload,
    broker_pid: Option<u32>,
    network: Network,
    progress: ProgressBar,
    shown_ns: u64,
}

impl Generator<'_> {
    fn prepare(&mut self) -> Result<(), Error> {
        self.connect(Login::default(), Box::new(Idle))?;
        self.settle("connecting")?;
        if self.workload.clears_before {
            self.remove(self.destinations())?;
        }

        let (workload, queues) = (self.workload, self.idle_queues());
        let (control, tally) = (&mut self.network.links[CONTROL].conversation, &mut self.network.tally);
        queues.iter().for_each(|queue| control.ask(Request::AddDestination(queue), tally));
        let kind = if workload.pattern.is_fan_out() { DestinationKind::Topic } else { DestinationKind::Queue };
        for index in 0..workload.idle_wildcards {
            let pattern = Destination::new(kind, &format!("{}.*.other-{index}.>", workload.stem()));
            let consumer = Endpoint { value: index.into(), ..ENDPOINT };
            control.ask(Request::OpenConsumer(Subscription::new(consumer, &pattern)), tally);
        }
        self.settle("creating")?;
        (0..workload.idle_connections).try_for_each(|_| self.connect(Login::default(), Box::new(Idle)))?;
        self.settle("connecting")
    }

    fn connect_load(&mut self) -> Result<(), Error> {
        match &self.network.target.load_port {
            Some(port) => self.connect_dialect_load(port.protocol)?,
            None => self.connect_openwire_load()?,
        }
        self.settle("connecting")
    }

    fn connect_dialect_load(&mut self, protocol: Protocol) -> Result<(), Error> {
        for (side, count) in [(Side::Consumer, self.workload.consumers), (Side::Producer, self.workload.producers)] {
            for index in 0..count {
                let part = Part::new(self.workload, side, index, &self.network.target);
                self.connect(Login::default(), protocol.role(part))?;
            }
        }
        Ok(())
    }

    fn connect_openwire_load(&mut self) -> Result<(), Error> {
        let (workload, has_replies) = (self.workload, self.workload.pattern.has_replies());
        for index in 0..workload.consumers {
            let (consumer, client_id) = (Consumer::new(workload, index), workload.client_id_of(index));
            let role: Box<dyn Role> = if has_replies { Box::new(Responder::new(consumer)) } else { Box::new(consumer) };
            self.connect(Login { client_id: client_id.as_deref(), ..Login::default() }, role)?;
        }
        let login = Login { is_fault_tolerant: workload.is_failover, ..Login::default() };
        for index in 0..workload.producers {
            if has_replies {
                self.connect(login, Box::new(Requester::new(workload, index)))?;
            } else {
                self.connect(login, Box::new(Producer::new(workload, index)))?;
            }
        }
        Ok(())
    }

    /// Returns the state of things at the start and at the end of the measured time.
    fn measure(&mut self) -> Result<(Mark, Mark), Error> {
        let workload = self.workload;
        // A drain is under way as soon as a consumer is open.
        let drain_start = workload.is_drain().then(|| self.start()).transpose()?;
        self.connect_load()?;
        self.network.tally.sending_since_ns = Some(self.network.tally.clock.now_ns());
        self.network.wake_all();
        let start = match drain_start {
            Some(start) => start,
            None => self.load_for("warming up", workload.warm_up()).and_then(|()| self.start())?,
        };

        let end = match workload.messages {
            Some(messages) => {
                self.load_until_sent(messages, start.time_ns)?;
                self.finish()?;
                Mark { time_ns: self.network.tally.progress_ns.max(start.time_ns + 1), ..self.stop()? }
            }
            None => {
                self.load_for("measuring", workload.time_limit().unwrap_or_default())?;
                let end = self.mark()?;
                // Messages that a stall has held up until now belong in the latencies, though not in the rate.
                self.finish()?;
                self.stop()?;
                end
            }
        };
        Ok((start, end))
    }

    fn load_for(&mut self, phase: &'static str, duration: Duration) -> Result<(), Error> {
        let (start_ns, duration_ns) = (self.network.tally.clock.now_ns(), duration.as_nanos() as u64);
        if duration_ns > 0 {
            self.announce(phase, duration_ns / NANOS_PER_MILLI, "ms");
            while self.network.tally.now_ns < start_ns + duration_ns {
                self.turn(
                    start_ns + duration_ns,
                    self.network.tally.now_ns.saturating_sub(start_ns) / NANOS_PER_MILLI,
                )?;
            }
        }
        Ok(())
    }

    fn load_until_sent(&mut self, messages: u64, start_ns: u64) -> Result<(), Error> {
        let end_ns = self.workload.time_limit().map_or(u64::MAX, |limit| start_ns + limit.as_nanos() as u64);
        self.announce("sending", messages, "messages");
        let mut sent = 0;
        while self.workload.producers > 0 && sent < messages && self.network.tally.now_ns < end_ns && !self.is_silent()
        {
            self.turn(end_ns, sent)?;
            let tally = &mut self.network.tally;
            if std::mem::replace(&mut sent, tally.ledger.sent) != sent {
                tally.progress_ns = tally.now_ns;
            }
        }
        Ok(())
    }

    /// Stops the producers, and waits for what they have sent. What does not come counts as lost.
    fn finish(&mut self) -> Result<(), Error> {
        self.network.tally.sending_since_ns = None;
        self.network.wake_all();
        let ledger = &self.network.tally.ledger;
        self.announce("receiving", ledger.delivered + ledger.faults().lost, "messages");
        while (self.network.tally.unanswered > 0 || self.network.tally.ledger.faults().lost > 0) && !self.is_silent() {
            self.turn(u64::MAX, self.network.tally.ledger.delivered)?;
        }
        if self.network.tally.unanswered > 0 { Err(Error::Stalled) } else { Ok(()) }
    }

    fn clean_up(&mut self) -> Result<(), Error> {
        let Network { links, tally, .. } = &mut self.network;
        for link in &mut links[CONTROL + 1..] {
            link.role.close(&mut link.conversation, tally);
            if link.role.speaks_openwire() {
                link.conversation.ask(Request::CloseConnection { last_delivered: -1 }, tally);
            }
        }
        self.settle("closing")?;
        self.network.hang_up(CONTROL + 1)?;
        if self.workload.clears_after {
            self.remove(self.destinations().into_iter().chain(self.idle_queues()))?;
        }
        let Network { links, tally, .. } = &mut self.network;
        links[CONTROL].conversation.ask(Request::CloseConnection { last_delivered: -1 }, tally);
        self.settle("closing")?;
        self.network.hang_up(CONTROL)
    }

    fn destinations(&self) -> BTreeSet<Destination> {
        let workload = self.workload;
        let targets = (0..workload.destinations).map(|number| workload.destination(number.into()));
        let sources = (0..workload.consumers).map(|index| workload.source_of(index, 0));
        targets.chain(sources).chain(strand::queues(workload)).collect()
    }

    fn idle_queues(&self) -> Vec<Destination> {
        let stem = self.workload.stem();
        (0..self.workload.idle_queues).map(|index| Destination::queue(&format!("{stem}.idle.{index}"))).collect()
    }

    fn remove(&mut self, destinations: impl IntoIterator<Item = Destination>) -> Result<(), Error> {
        let Network { links, tally, .. } = &mut self.network;
        for destination in destinations {
            let removal = Request::RemoveDestination { destination: &destination, timeout_ms: 0 };
            links[CONTROL].conversation.attempt(removal, tally);
        }
        self.settle("removing")
    }

    fn connect(&mut self, login: Login<'_>, role: Box<dyn Role>) -> Result<(), Error> {
        self.network.connect(login, role)?;
        if self.network.links.len().is_multiple_of(CONNECTS_AT_ONCE) { self.settle("connecting") } else { Ok(()) }
    }

    /// Waits for every reply that is owed.
    fn settle(&mut self, phase: &'static str) -> Result<(), Error> {
        let owed = self.network.tally.unanswered;
        self.announce(phase, owed, "replies");
        self.network.wake_all();
        self.network.tally.progress_ns = self.network.tally.clock.now_ns();
        while self.network.tally.unanswered > 0 {
            self.turn(u64::MAX, owed.saturating_sub(self.network.tally.unanswered))?;
            if self.is_silent() {
                return Err(Error::Stalled);
            }
        }
        Ok(())
    }

    fn is_silent(&self) -> bool {
        let tally = &self.network.tally;
        let excused = if tally.ledger.faults().lost > 0 { self.workload.delay_max() } else { Duration::ZERO };
        Duration::from_nanos(tally.now_ns.saturating_sub(tally.progress_ns)) > self.workload.patience + excused
    }

    fn turn(&mut self, deadline_ns: u64, position: u64) -> Result<(), Error> {
        self.network.turn(deadline_ns.min(self.shown_ns + PROGRESS_PERIOD_NS))?;
        if self.network.tally.now_ns >= self.shown_ns + PROGRESS_PERIOD_NS {
            self.shown_ns = self.network.tally.now_ns;
            self.progress.set_position(position);
        }
        Ok(())
    }

    fn announce(&self, phase: &'static str, length: u64, unit: &'static str) {
        self.progress.update(|state| {
            state.set_pos(0);
            state.set_len(length);
        });
        self.progress.set_message(phase);
        self.progress.set_prefix(unit);
    }

    fn start(&mut self) -> Result<Mark, Error> {
        let mark = self.mark()?;
        self.network.tally.latencies.start(mark.time_ns);
        Ok(mark)
    }

    fn stop(&mut self) -> Result<Mark, Error> {
        let mark = self.mark()?;
        self.network.tally.latencies.stop(mark.time_ns);
        Ok(mark)
    }

    fn mark(&self) -> Result<Mark, Error> {
        Ok(Mark {
            broker: self.broker_pid.map(Usage::of).transpose()?,
            generator: Usage::of(std::process::id())?,
            time_ns: self.network.tally.clock.now_ns(),
            completed: self.network.tally.completed,
        })
    }
}
