use std::fs;

use super::*;
use crate::{
    runtime::mailbox::Mailbox,
    store::disk::{BLOCK_BYTES, Pieces},
};

const FIRST: FileName = FileName::Segment(1);
const SECOND: FileName = FileName::Segment(2);

struct Rig {
    disk: RealDisk,
    completions: Rc<Mailbox<Completion>>,
    is_blocking: bool,
    folder: tempfile::TempDir,
}

impl Rig {
    async fn run(&mut self, operation: Operation) -> io::Result<Outcome> {
        if self.is_blocking {
            return self.disk.perform(operation);
        }
        self.disk.submit(7, operation);
        self.completions.wait().await;
        let completion = self.completions.take().next().unwrap();
        assert_eq!(completion.token, 7);
        completion.result
    }

    async fn create(&mut self, file: FileName, text: &'static str) {
        self.run(Operation::Allocate { file, length: BLOCK_BYTES as u64 }).await.unwrap();
        self.run(write(file, 0, text, false)).await.unwrap();
    }

    async fn read(&mut self, file: FileName, blocks: usize) -> Vec<u8> {
        match self.run(Operation::Read { file, offset: 0, length: blocks * BLOCK_BYTES }).await.unwrap() {
            Outcome::Read(content) => content.into(),
            _ => panic!("a read yields bytes"),
        }
    }
}

fn write(file: FileName, offset: usize, text: &'static str, sync: bool) -> Operation {
    Operation::Write { file, offset: offset as u64, data: Pieces::new(vec![text.into()], BLOCK_BYTES), sync }
}

fn block(text: &str) -> Vec<u8> {
    let mut block = text.as_bytes().to_vec();
    block.resize(BLOCK_BYTES, 0);
    block
}

fn performed_and_submitted(test: impl AsyncFn(&mut Rig)) {
    for is_blocking in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        let completions = Rc::new(Mailbox::default());
        let sender = Rc::clone(&completions);
        let disk = RealDisk::new(folder.path().to_owned(), move |completion| sender.post(completion));
        glommio::LocalExecutor::default()
            .run(async { test(&mut Rig { disk, completions, is_blocking, folder }).await });
    }
}

#[test]
fn writes_are_padded_and_grow_the_file_and_reads_stop_at_its_end() {
    performed_and_submitted(async |rig| {
        rig.create(FIRST, "one").await;
        rig.run(write(FIRST, BLOCK_BYTES, "two", true)).await.unwrap();
        rig.run(Operation::Allocate { file: FIRST, length: 1 }).await.unwrap();
        rig.run(Operation::Sync(FIRST)).await.unwrap();
        assert_eq!(rig.read(FIRST, 5).await, [block("one"), block("two")].concat());

        rig.run(Operation::Save { file: FIRST, content: "ragged".into() }).await.unwrap();
        assert_eq!(rig.read(FIRST, 2).await, b"ragged");
    });
}

#[test]
fn a_name_never_reaches_the_file_that_had_it_before() {
    performed_and_submitted(async |rig| {
        rig.create(FIRST, "one").await;
        rig.create(SECOND, "two").await;
        rig.run(Operation::Rename { from: FIRST, to: SECOND }).await.unwrap();
        assert_eq!(rig.read(SECOND, 1).await, block("one"));

        for _ in 0..2 {
            rig.run(Operation::Remove(SECOND)).await.unwrap();
        }
        for file in [FIRST, SECOND] {
            assert_eq!(rig.run(write(file, 0, "lost", true)).await.err().unwrap().kind(), io::ErrorKind::NotFound);
        }
    });
}

#[test]
fn saved_files_are_listed_and_mapped_and_strangers_are_not() {
    performed_and_submitted(async |rig| {
        let file = FileName::Index(3);
        fs::write(rig.folder.path().join("notes.txt"), "mine").unwrap();
        for content in ["records", ""] {
            rig.run(Operation::Save { file, content: content.into() }).await.unwrap();
            rig.run(Operation::Sync(file)).await.unwrap();
            rig.run(Operation::SyncDirectory).await.unwrap();
            let listed = rig.run(Operation::List).await;
            assert!(matches!(listed, Ok(Outcome::Files(files)) if files == [(file, content.len() as u64)]));
            let mapped = rig.run(Operation::Map(file)).await;
            assert!(matches!(mapped, Ok(Outcome::Mapped(mapping)) if **mapping == *content.as_bytes()));
        }
    });
}

#[test]
fn many_segments_need_few_descriptors() {
    performed_and_submitted(async |rig| {
        for number in 0..100 {
            rig.create(FileName::Segment(number), "data").await;
        }
        assert_eq!(rig.read(FIRST, 1).await, block("data"));
        let open = fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        assert!(open.filter(|target| target.starts_with(rig.folder.path())).count() <= DESCRIPTORS_PER_SHARD);
    });
}
