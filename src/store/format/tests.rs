//! Pins the bytes that `storage-format.md` promises.

use super::*;
use crate::store::disk::FileName;

#[test]
fn each_head_has_its_documented_bytes_and_no_prefix_of_them_is_a_head() {
    let unit = UnitId { epoch: 2, core: 1, number: 300 };
    let origin = Some(Origin { producer: 0x0807_0605_0403_0201, sequence: 9 });
    let put = PutHead {
        seq: 300,
        size: 100,
        persistent: true,
        priority: 4,
        due_ms: 0,
        redeliveries: 1,
        origin,
        lists: &[5, 6],
    };
    let cases: [(Head<'_>, &[u8]); 14] = [
        (Head::Put(put), &[1, 0xac, 2, 100, 0, 1, 0x34, 1, 2, 3, 4, 5, 6, 7, 8, 9, 2, 5, 6]),
        (Head::Put(PutHead { persistent: false, origin: None, ..put }), &[1, 0xac, 2, 100, 0, 1, 4, 2, 5, 6]),
        (Head::Drop { list: 5, first: 300, last: 310, since: 0 }, &[2, 5, 0xac, 2, 10, 0]),
        (Head::Declare { list: 5, descriptor: b"ab" }, &[3, 5, 2, b'a', b'b']),
        (Head::Forget { list: 5, since: 7 }, &[4, 5, 7]),
        (Head::Count { list: 5, seq: 9, redeliveries: 3 }, &[5, 5, 9, 3]),
        (Head::Mark { list: 5, below: 16_384 }, &[6, 5, 0x80, 0x80, 1]),
        (Head::Seen { producer: 1, ranges: &[[1, 3], [5, 5]] }, &[7, 1, 0, 0, 0, 0, 0, 0, 0, 4, 1, 3, 5, 5]),
        (Head::Part { seq: 9, unit, shards: [0, 1, 66].into_iter().collect() }, &[8, 9, 2, 1, 0xac, 2, 3, 4]),
        (Head::PartEnd, &[9]),
        (Head::Aborted { segment: 7, part: 9 }, &[10, 7, 9]),
        (Head::Committed { unit }, &[11, 2, 1, 0xac, 2]),
        (Head::Inventory { segments: &[[7, 4096]] }, &[12, 2, 7, 0x80, 0x20]),
        (Head::Reclaimed { segment: 7 }, &[13, 7]),
    ];
    for (head, bytes) in cases {
        let mut encoded = Vec::new();
        head.encode(&mut encoded);
        assert_eq!(encoded, bytes, "{head:?}");
        assert_eq!(Head::decode(&mut &encoded[..], &mut Vec::new()), Some(head));
        assert!((0..bytes.len()).all(|length| Head::decode(&mut &bytes[..length], &mut Vec::new()).is_none()));
    }
}

#[test]
fn a_header_has_its_documented_bytes_and_is_valid_in_one_place_only() {
    let header = Header {
        version: 1,
        epoch: 2,
        salt: 3,
        segment: 4,
        offset: 5,
        number: 6,
        next_seq: 7,
        settled_below: 8,
        released_below: 9,
        bodies_bytes: 10,
        heads_bytes: 11,
        heads_checksum: 12,
        bodies_checksum: 13,
    };
    let bytes = header.encode();
    assert_eq!(&bytes[..4], b"RMQB");
    let fields = [8, 12, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 92].map(|offset| bytes[offset]);
    assert!(fields.into_iter().eq(1..=13));
    assert_eq!(Header::decode(&bytes, 0, 4, 5).map(|header| header.encode()), Some(bytes));
    assert!(Header::decode(&bytes, 0, 3, 5).or(Header::decode(&bytes, 0, 4, 0)).is_none());
}

#[test]
fn a_body_has_its_documented_checksum() {
    assert_eq!(body_checksum(7, 300, b"ringmq"), 0xd2e3_c5c4);
}

#[test]
fn the_committed_data_directory_holds_every_kind_of_head() {
    let mut tags = std::collections::BTreeSet::new();
    for shard in 0..2 {
        let folder = format!("{}/tests/faults/format-1/shard-{shard}", env!("CARGO_MANIFEST_DIR"));
        for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let Some(FileName::Segment(number)) = FileName::parse(entry.file_name().to_str().unwrap()) else {
                continue;
            };
            let (content, mut offset) = (std::fs::read(entry.path()).unwrap(), 0);
            while let Some(header) = Header::decode(&content, offset, number, offset as u64) {
                let start = offset + HEADER_BYTES + header.bodies_bytes as usize;
                let mut heads = &content[start..start + header.heads_bytes as usize];
                while let Some(&tag) = heads.first() {
                    tags.insert(tag);
                    heads = &heads[length_of_head(heads)..];
                }
                offset += header.batch_bytes() as usize;
            }
        }
    }
    assert_eq!(Vec::from_iter(tags), Vec::from_iter(PUT..=RECLAIMED));
}

fn length_of_head(heads: &[u8]) -> usize {
    let mut numbers = Vec::new();
    let mut rest = heads;
    Head::decode(&mut rest, &mut numbers).unwrap();
    heads.len() - rest.len()
}
