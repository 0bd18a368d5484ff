//! What a process has used, as Linux reports it.

use std::io;
use std::path::PathBuf;

use nix::unistd::{SysconfVar, sysconf};

use super::Error;

/// Positions in `/proc/PID/stat`, counted from the field after the command's name.
const USER_TICKS: usize = 11;
const SYSTEM_TICKS: usize = 12;
const RESIDENT_PAGES: usize = 21;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub resident_bytes: u64,
}

impl Usage {
    pub fn of(pid: u32) -> Result<Self, Error> {
        let path = PathBuf::from(format!("/proc/{pid}/stat"));
        let parsed = |text: String| Self::parse(&text).ok_or(io::ErrorKind::InvalidData.into());
        std::fs::read_to_string(&path).and_then(parsed).map_err(Error::at(&path))
    }

    fn parse(stat: &str) -> Option<Self> {
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let number = |position: usize| fields.get(position)?.parse::<u64>().ok();
        let ticks = number(USER_TICKS)? + number(SYSTEM_TICKS)?;
        Some(Self {
            cpu_seconds: ticks as f64 / sysconf(SysconfVar::CLK_TCK).ok()?? as f64,
            resident_bytes: number(RESIDENT_PAGES)? * sysconf(SysconfVar::PAGE_SIZE).ok()?? as u64,
        })
    }
}
