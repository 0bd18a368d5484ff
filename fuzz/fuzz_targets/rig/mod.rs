//! A whole node on a simulated disk, with one socket.

use std::sync::Arc;

use ringmq::config::{Config, Listener};
use ringmq::node::{Node, Now, SocketEffect, SocketId, store_options};
use ringmq::store::Recovery;
use ringmq::store::simulated_disk::SimulatedDisk;

const NOW: Now = Now { wall_ms: 1_800_000_000_000, mono_ms: 0 };

pub struct Rig {
    node: Node,
    disk: SimulatedDisk,
    socket: SocketId,
    is_open: bool,
    pub heard: Vec<u8>,
}

impl Rig {
    pub fn new(listener: Listener) -> Self {
        let mut config = Config { listeners: vec![listener], ..Config::default() };
        config.store.segment_size_bytes = 64 << 10;
        let mut disk = SimulatedDisk::new(0);
        let scan = Recovery::scan(&mut disk, store_options(&config, 1)).unwrap();
        let reports = [scan.report()];
        let store = scan.finish(&mut disk, &reports).unwrap();
        let mut node = Node::new(Arc::new(config), 0, 1, store, NOW);
        let socket = node.handle_accepted(0, ([127, 0, 0, 1], 1).into(), NOW);
        Self { node, disk, socket, is_open: true, heard: Vec::new() }
    }

    pub fn send(&mut self, bytes: &[u8]) {
        if self.is_open {
            self.node.handle_bytes(self.socket, bytes, NOW);
        }
        for _ in 0..100_000 {
            self.node.turn(NOW, &mut self.disk).unwrap();
            while let Some((socket, effect)) = self.node.poll_socket() {
                while let output @ [_, ..] = self.node.output(socket) {
                    let count = output.len();
                    self.heard.extend_from_slice(output);
                    self.node.handle_written(socket, count);
                }
                if effect == SocketEffect::Close {
                    self.hang_up();
                }
            }
            match self.disk.complete_one() {
                Some(completion) => self.node.handle_disk(completion),
                None if self.node.wants_turn() => {}
                None => return,
            }
        }
        panic!("the broker does not come to rest");
    }

    pub fn hang_up(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.node.handle_closed(self.socket, NOW);
        }
    }
}
