//! Sets a shard up from the lists that recovery found, and from the settings.

use foldhash::HashMap;

use super::catalog::Descriptor;
use super::{Shard, ViewChange};

impl Shard {
    pub(super) fn restore(&mut self) {
        let decode = |bytes| Descriptor::decode(bytes).expect("the log's checksums cover descriptors that we wrote");
        let lists: Vec<_> = self.store.lists().map(|(list, bytes)| (list, decode(bytes))).collect();
        let by_identity: HashMap<_, _> =
            lists.iter().map(|(list, descriptor)| (descriptor.identity(), *list)).collect();

        let mut branches = Vec::new();
        let mut durables = Vec::new();
        for (list, descriptor) in lists {
            match descriptor {
                Descriptor::Destination { name, wanted } => {
                    let key = self.install(&name, list, None, wanted);
                    self.restore_retained(key);
                }
                Descriptor::Memo { client_id, memo, owner } => self.install_memo(list, client_id, memo, owner),
                Descriptor::Durable(name, definition) => durables.push((list, name, definition)),
                Descriptor::Jobs => self.scheduler.restore(list),
                Descriptor::Branch { xid, acks } => branches.push((list, xid, acks)),
            }
            self.arm_sweep_if_due_entries(list);
        }
        for (list, name, definition) in durables {
            self.restore_durable(list, name, definition);
            self.arm_sweep_if_due_entries(list);
        }
        for (list, xid, acks) in branches {
            let acks = acks.into_iter().filter_map(|(identity, seq)| Some((*by_identity.get(&identity)?, seq)));
            self.restore_branch(list, xid, acks.collect());
        }
        for name in &self.config.clone().startup_destinations {
            if name.home_shard(self.shard_count) == self.index {
                self.open(name);
            }
        }
        self.publish_stored();
        // Mail is ordered, so once every core has taken this change it has also taken all that came before.
        self.room.published = self.store.room();
        self.publish(ViewChange::Room(self.index, self.room.published));
    }
}
