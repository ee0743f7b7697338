use std::io::Write;

use followby_formats::ReadOptions;

use super::QTY;
use crate::{read, replay, stream};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn packed_inputs_give_the_same_rows() {
    for text in [&b"time,qty\n1,10\n2,20\n"[..], b"{\"@time\":1,\"qty\":10}\n{\"@time\":2,\"qty\":20}"] {
        let (head, tail) = text.split_at(11);
        for packed in [
            gzip(text),
            zstd(text),
            [gzip(head), gzip(b""), gzip(tail)].concat(),
            [zstd(head), zstd(tail)].concat(),
            [gzip(text), vec![0; 512]].concat(),
            [b"\x50\x2a\x4d\x18\x01\0\0\0x".to_vec(), zstd(text)].concat(),
            gzip(&zstd(text)),
        ] {
            read(QTY, packed).gives(&["[1,10]", "[2,20]"]);
        }
    }
    read(QTY, gzip(b"")).gives(&[]);
}

#[test]
fn a_cut_or_damaged_stream_is_an_error_after_its_rows() {
    let (head, tail) = (b"time,qty\n1,10\n2,20\n3,3", b"0\n4,40\n");
    let whole = |bytes: &[u8]| replay(QTY, vec![stream(bytes, usize::MAX)], &ReadOptions::default());
    for (name, pack) in [("gzip", gzip as fn(&[u8]) -> Vec<u8>), ("zstd", zstd)] {
        let cut = [pack(head), pack(tail)[..5].to_vec()].concat();
        whole(&cut).fails(2, &format!("in, byte {}: the {name} stream is cut short, after 22 unpacked", cut.len()));
        let mut damaged = [pack(head), pack(tail)].concat();
        damaged[pack(head).len()] ^= 1;
        whole(&damaged).fails(2, &format!("the {name} stream is damaged"));
        let mut wrong_sum = pack(head);
        *wrong_sum.last_mut().unwrap() ^= 1;
        assert!(whole(&wrong_sum).error.unwrap().contains("damaged"));
    }
}
