//! `ringmq send` and `receive`.

use std::io::{self, BufRead, Read, Write};
use std::time::{Duration, Instant};

use data_encoding::BASE64;
use serde_json::{Value, json};
use ureq::http::Method;

use super::queues::print_json;
use super::remote::{Error, Remote, Result, remote_command};
use crate::admin::accounts::random_token;
use crate::admin::content::plain;
use crate::admin::rest::{BYTES_TYPE, MESSAGE_BYTES_MAX};
use crate::admin::words::counted;

const PATH: &str = "/api/message";
/// These mean something else to the API.
const RESERVED_NAMES: [&str; 5] = ["body", "clientId", "destination", "type", "action"];

remote_command! {
    /// Send persistent messages to a running broker.
    #[argh(
        subcommand,
        name = "send",
        example = "$ ringmq send orders --set region=EU --set JMSPriority=7 < order.json",
        example = "$ seq 100 | ringmq send topic://ticks --lines"
    )]
    pub struct Send {
        /// a queue's name, or topic://NAME
        #[argh(positional)]
        destination: String,
        /// the text to send; by default standard input
        #[argh(option, arg_name = "TEXT")]
        body: Option<String>,
        /// a property, or a header such as JMSPriority, JMSTimeToLive or JMSDeliveryMode; may be repeated
        #[argh(option, arg_name = "NAME=VALUE")]
        set: Vec<String>,
        /// send each line of standard input as a message
        #[argh(switch)]
        lines: bool,
        /// send bytes messages instead of text
        #[argh(switch)]
        bytes: bool,
    }
}

remote_command! {
    /// Consume messages and print their bodies. A message is acknowledged only once it has been written.
    #[argh(subcommand, name = "receive", example = "$ ringmq receive orders --count 0 --timeout 0 --json")]
    pub struct Receive {
        /// a queue's name, or topic://NAME
        #[argh(positional)]
        destination: String,
        /// only the messages that this JMS selector matches
        #[argh(option, default = "String::new()")]
        selector: String,
        /// how many, or 0 for all that come; by default 1. Unless it is 1, a newline follows each body
        #[argh(option, arg_name = "N", default = "1")]
        count: u64,
        /// how long to wait for each; by default for ever
        #[argh(option, arg_name = "SECONDS")]
        timeout: Option<u32>,
    }
}

impl Send {
    pub fn run(self) -> Result<()> {
        let remote = self.remote()?;
        let mut query = vec![("destination", &*self.destination), ("type", "queue"), ("JMSPriority", "4")];
        for text in &self.set {
            let pair = text.split_once('=').filter(|(name, _)| !RESERVED_NAMES.contains(name));
            let refusal = || format!("--set {text:?}: give NAME=VALUE, with a name other than {RESERVED_NAMES:?}");
            query.push(pair.ok_or_else(|| Error::Refused(refusal()))?);
        }
        let mut count = 0;
        let mut send = |body: &[u8]| {
            let headers = [("content-type", if self.bytes { BYTES_TYPE } else { "text/plain" })];
            if body.len() > MESSAGE_BYTES_MAX {
                return Err(Error::Refused("The body is over the limit of 16 MiB.".into()));
            }
            remote.call(Method::POST, PATH, &query, &headers, body).map(|_| count += 1)
        };
        match &self.body {
            Some(text) => send(text.as_bytes())?,
            None if self.lines => io::stdin().lock().split(b'\n').try_for_each(|line| send(&line?))?,
            None => {
                let mut body = Vec::new();
                io::stdin().take(MESSAGE_BYTES_MAX as u64 + 1).read_to_end(&mut body)?;
                send(&body)?;
            }
        }
        if self.json {
            print_json(&json!({ "sent": count }))
        } else {
            Ok(writeln!(io::stdout(), "Sent {}.", counted(count, "message"))?)
        }
    }
}

impl Receive {
    pub fn run(self) -> Result<()> {
        let (remote, client) = (self.remote()?, random_token());
        let consumer = [("destination", &*self.destination), ("type", "queue"), ("clientId", &client)];
        let settle =
            |action| remote.call(Method::POST, PATH, &[&consumer[..], &[("action", action)]].concat(), &[], &[]);
        let receive_all = || {
            for _ in 0..if self.count == 0 { u64::MAX } else { self.count } {
                match self.next(&remote, &consumer)? {
                    Some(message) => self.print(&message).and_then(|()| settle("acknowledge"))?,
                    None if self.count == 0 => break,
                    None => return Err(Error::Refused("No message came in time.".into())),
                };
            }
            Ok(())
        };
        receive_all().and(settle("unsubscribe").map(drop))
    }

    fn next(&self, remote: &Remote, consumer: &[(&str, &str)]) -> Result<Option<Value>> {
        let deadline = Instant::now() + Duration::from_secs(self.timeout.unwrap_or(u32::MAX).into());
        loop {
            let wait_ms = deadline.saturating_duration_since(Instant::now()).as_millis().to_string();
            let query = [
                consumer,
                &[("readTimeout", &wait_ms), ("hold", "true"), ("describe", "true"), ("selector", &self.selector)],
            ]
            .concat();
            match remote.call(Method::GET, PATH, &query, &[], &[])? {
                Some(body) => return Ok(Some(serde_json::from_slice(&body)?)),
                None if Instant::now() >= deadline => return Ok(None),
                None => {}
            }
        }
    }

    fn print(&self, message: &Value) -> Result<()> {
        let body = match (message.get("text").or(message.get("map")), self.json) {
            (_, true) => message.to_string().into_bytes(),
            (Some(text), false) => plain(text).into_bytes(),
            (None, false) => BASE64.decode(plain(&message["base64"]).as_bytes()).map_err(io::Error::other)?,
        };
        let mut out = io::stdout().lock();
        out.write_all(&body)?;
        if self.json || self.count != 1 || io::IsTerminal::is_terminal(&out) {
            writeln!(out)?;
        }
        Ok(out.flush()?)
    }
}
