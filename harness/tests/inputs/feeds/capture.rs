use super::itch::{ITCH_ROWS, itch_day, message};
use super::{ORDERS, select, skipping, untimed};
use crate::{Seen, read};

const A: u16 = 26_400;
const B: u16 = 26_401;

fn ip(port: u16, payload: &[u8]) -> Vec<u8> {
    let [port, ip_len, udp_len] = [port, payload.len() as u16 + 28, payload.len() as u16 + 8].map(u16::to_be_bytes);
    let header = [0, 0, 0, 0, 64, 17, 0, 0, 10, 0, 0, 1, 233, 54, 12, 111];
    [&[0x45, 0][..], &ip_len, &header, &port, &port, &udp_len, &[0, 0], payload].concat()
}

/// An Ethernet frame with so many VLAN tags.
pub fn frame(port: u16, tags: usize, payload: &[u8]) -> Vec<u8> {
    [&[1; 12][..], &[0x81, 0, 0, 9].repeat(tags), &[8, 0], &ip(port, payload)].concat()
}

fn mold(sequence: u64, messages: &[Vec<u8>]) -> Vec<u8> {
    [&b"SESSION001"[..], &sequence.to_be_bytes(), &(messages.len() as u16).to_be_bytes(), &messages.concat()].concat()
}

/// The frames are a millisecond apart.
fn pcap_of(magic: u32, link_type: u32, word: fn(u32) -> [u8; 4], frames: &[Vec<u8>]) -> Vec<u8> {
    let version = if word(1)[0] == 1 { 0x4_0002 } else { 0x2_0004 };
    let tick = if magic == 0xA1B2_C3D4 { 1000 } else { 1_000_000 };
    let mut file = [magic, version, 0, 0, 65_535, link_type].map(word).concat();
    for (index, frame) in (0..).zip(frames) {
        file.extend([index / 1000, index % 1000 * tick, frame.len() as u32, frame.len() as u32].map(word).concat());
        file.extend(frame);
    }
    file
}

pub fn pcap(frames: &[Vec<u8>]) -> Vec<u8> {
    pcap_of(0xA1B2_3C4D, 1, u32::to_le_bytes, frames)
}

fn pcapng(word: fn(u32) -> [u8; 4], frames: &[Vec<u8>]) -> Vec<u8> {
    let halves = |first: u32, second: u32| if word(1)[0] == 1 { second << 16 | first } else { first << 16 | second };
    let block = |ty: u32, words: &[u32], data: &[u8]| {
        let mut body: Vec<u8> = words.iter().flat_map(|&it| word(it)).chain(data.iter().copied()).collect();
        body.resize(body.len().next_multiple_of(4), 0);
        let len = word(body.len() as u32 + 12);
        [&word(ty)[..], &len, &body, &len].concat()
    };
    let mut file = block(0x0A0D_0D0A, &[0x1A2B_3C4D, halves(1, 0), u32::MAX, u32::MAX], &[]);
    file.extend(block(1, &[halves(1, 0), 0, halves(9, 1)], &[9, 0, 0, 0, 0, 0, 0, 0]));
    file.extend(block(0x7777, &[1, 2], &[]));
    for (index, frame) in (0..).zip(frames) {
        let len = frame.len() as u32;
        file.extend(if index == 1 { block(3, &[len], frame) } else { block(6, &[0, 0, index, len, len], frame) });
    }
    file
}

fn day_packets() -> Vec<Vec<u8>> {
    (1..).step_by(3).zip(itch_day().chunks(3)).map(|(sequence, messages)| mold(sequence, messages)).collect()
}

fn day_frames(tags: usize) -> Vec<Vec<u8>> {
    day_packets().iter().map(|packet| frame(A, tags, packet)).collect()
}

pub fn pcap_day() -> Vec<u8> {
    pcap(&day_frames(1))
}

pub fn pcapng_day() -> Vec<u8> {
    pcapng(u32::to_le_bytes, &day_frames(0))
}

#[test]
fn every_form_of_capture_gives_the_same_events() {
    let linked = |link_type, header: &[u8]| {
        let frames: Vec<_> = day_packets().iter().map(|packet| [header, &ip(A, packet)].concat()).collect();
        pcap_of(0xA1B2_C3D4, link_type, u32::to_le_bytes, &frames)
    };
    let with_checks: Vec<_> = day_frames(0).into_iter().map(|frame| [frame, vec![7; 4]].concat()).collect();
    let files = [
        pcap_day(),
        pcap(&with_checks),
        pcap_of(0xA1B2_C3D4, 1, u32::to_be_bytes, &day_frames(2)),
        pcapng_day(),
        pcapng(u32::to_be_bytes, &day_frames(1)),
        [pcap(&day_frames(0)[..2]), pcapng(u32::to_be_bytes, &day_frames(0)[2..4]), pcap(&day_frames(0)[4..])].concat(),
        linked(101, &[]),
        linked(0, &[2, 0, 0, 0]),
        linked(113, &[&[0; 14][..], &[8, 0]].concat()),
        linked(276, &[&[8, 0][..], &[0; 18]].concat()),
    ];
    for file in files {
        assert_eq!(read(ORDERS, file).gives(&ITCH_ROWS).warnings, [""; 0]);
    }
}

/// Each packet is its port, its sequence number, and a mark for each of its messages. The rows are those marks.
fn sequenced(packets: &[(u16, u64, &[u64])]) -> Seen {
    let packet = |&(port, sequence, marks): &(u16, u64, &[u64])| {
        let messages: Vec<_> = marks.iter().map(|mark| message(b'D', 1, &[&mark.to_be_bytes()])).collect();
        frame(port, 0, &mold(sequence, &messages))
    };
    read(&select("oid", "ItchOrderDelete"), pcap(&packets.iter().map(packet).collect::<Vec<_>>()))
}

#[track_caller]
fn check(packets: &[(u16, u64, &[u64])], marks: &str, warnings: &[&str]) {
    let seen = sequenced(packets);
    assert_eq!(untimed(&seen).join(" "), marks);
    let are_given = seen.warnings.iter().zip(warnings).all(|(given, wanted)| given.contains(wanted));
    assert!(are_given && seen.warnings.len() == warnings.len(), "{:?}", seen.warnings);
}

#[test]
fn the_second_copy_of_a_message_is_dropped() {
    check(
        &[(A, 1, &[1, 2]), (B, 1, &[1]), (B, 2, &[2, 3]), (A, 3, &[3, 4]), (B, 4, &[4])],
        "1 2 3 4",
        &["4 duplicate"],
    );
    check(&[(A, 1, &[1]), (A, 2, &[2]), (B, 1, &[1]), (B, 2, &[2])], "1 2", &["2 duplicate messages dropped"]);
    check(&[(A, 1, &[1]), (A, 1, &[1]), (A, 2, &[2]), (A, 2, &[2])], "1 2", &["2 duplicate messages dropped"]);
}

#[test]
fn a_gap_is_reported_unless_it_is_filled_in_time() {
    check(
        &[(A, 5, &[5]), (A, 9, &[9])],
        "5 9",
        &["a sequence gap before the packet at byte 123: 3 messages, 6 to 8, are"],
    );
    check(&[(A, 1, &[1]), (A, 3, &[])], "1", &["message 2 is missing"]);
    check(&[(A, 1, &[1]), (A, 3, &[3]), (A, 2, &[2])], "1 2 3", &[]);
    check(&[(A, 1, &[1]), (A, 3, &[3]), (A, 4, &[4]), (B, 2, &[2, 3])], "1 2 3 4", &["1 duplicate"]);
    let slow = [&[(A, 1, &[1][..]), (A, 3, &[3])], &[(A, 4, &[][..]); 110][..], &[(B, 2, &[2, 3])]].concat();
    check(&slow, "1 3 2", &["message 2 is missing", "1 message came too late", "1 duplicate"]);
}

#[test]
fn numbers_that_are_zeroed_or_restart_drop_nothing() {
    check(&[(A, 0, &[7]), (A, 0, &[7]), (A, 0, &[8])], "7 7 8", &[]);
    check(&[(A, 1, &[1]), (A, 1, &[2]), (A, 1, &[3])], "1 2 3", &["2 restarts"]);
    check(&[(A, 1, &[1]), (A, 2, &[2]), (A, 1, &[1]), (A, 2, &[2])], "1 2 1 2", &["1 restart"]);
    check(&[(A, 50, &[50]), (A, 51, &[51]), (A, 50, &[60]), (A, 20, &[70])], "50 51 60 70", &["2 restarts"]);
    let lagging: [(u16, u64, &[u64]); 8] = [
        (A, 1, &[1]),
        (B, 1, &[1]),
        (A, 2, &[2]),
        (A, 1, &[11]),
        (B, 2, &[2]),
        (B, 1, &[11]),
        (B, 2, &[12]),
        (A, 2, &[12]),
    ];
    check(&lagging, "1 2 11 12", &["1 restart", "4 duplicate"]);
}

#[test]
fn a_line_far_behind_in_numbers_but_not_in_time_has_restarted() {
    check(&[(A, 900_000, &[1]), (B, 1, &[2]), (B, 2, &[3])], "1 2 3", &["1 restart"]);
    let waiting = [(A, 3, &[][..]); 110];
    let damaged = [&[(A, 1, &[1][..]), (A, 1 << 40, &[9]), (A, 2, &[2])], &waiting[..], &[(A, 3, &[3])]].concat();
    check(&damaged, "1 2 9 3", &["a sequence gap", "1 restart"]);
}

#[test]
fn captures_that_were_joined_keep_their_order() {
    let numbered = |number: u64| frame(A, 0, &mold(number, &[message(b'D', 1, &[&number.to_be_bytes()])]));
    let first = [vec![numbered(1); 150], vec![numbered(9)]].concat();
    let seen = read(&select("oid", "ItchOrderDelete"), [pcap(&first), pcap(&[numbered(5)])].concat());
    assert_eq!(untimed(&seen), ["1", "9", "5"]);
}

#[test]
fn one_capture_may_hold_several_feeds() {
    let rows = untimed(&read(ORDERS, [pcap_day(), super::iex::day()].concat()));
    assert_eq!(rows, [untimed(&read(ORDERS, pcap_day())), untimed(&read(ORDERS, super::iex::day()))].concat());
}

#[test]
fn two_lossy_lines_give_every_message_once_and_in_order() {
    let mut random = fastrand::Rng::with_seed(3);
    let marks: Vec<u64> = (0..400).collect();
    let mut lines = [A, B].map(|port| {
        let mut start = 1;
        let packet = || {
            let end = marks.len().min(start + random.usize(1..4));
            let packet = (port, start as u64, &marks[start..end]);
            (std::mem::replace(&mut start, end) < end).then_some(packet)
        };
        std::iter::from_fn(packet).collect::<Vec<_>>()
    });
    // The lines lose packets in turns.
    lines[0].retain(|packet| packet.1 % 40 < 10 || packet.1 % 40 > 15);
    lines[1].retain(|packet| packet.1 % 40 < 25 || packet.1 % 40 > 32);
    let mut packets = lines.concat();
    packets.sort_by_key(|packet| packet.1 + if packet.0 == B { 30 } else { 0 });
    let seen = sequenced(&packets);
    assert_eq!(untimed(&seen), marks[1..].iter().map(u64::to_string).collect::<Vec<_>>());
    seen.warns("duplicate messages dropped");
}

#[test]
fn a_torn_last_packet_is_a_warning() {
    for file in [pcap_day(), pcapng_day()] {
        for cut in [1, 40, 100] {
            read(ORDERS, &file[..file.len() - cut]).gives(&ITCH_ROWS[..12]).warns("the capture is truncated");
        }
    }
}

#[test]
fn other_traffic_is_counted_and_damage_is_named() {
    let mut frames = day_frames(0);
    frames.insert(1, frame(53, 0, &[9; 30]));
    frames.insert(0, vec![0xFF; 60]);
    read(ORDERS, pcap(&frames)).gives(&ITCH_ROWS).warns("2 packets of other traffic passed over, the first at byte 24");
    read(ORDERS, pcap(&frames[..1])).fails(0, "no packet of this capture (link type 1) is a whole UDP datagram");

    let mut frames = day_frames(0);
    frames[4][61] += 1;
    let offset = pcap(&frames[..4]).len();
    read(ORDERS, pcap(&frames)).fails(12, &format!("byte {offset}: this packet of ITCH 5.0 in MoldUDP64 is damaged"));
    skipping(ORDERS, pcap(&frames)).gives(&ITCH_ROWS[..12]).warns("skipped");
    let mut file = pcap(&frames);
    file[offset + 11] = 1;
    skipping(ORDERS, file).fails(12, &format!("byte {offset}: the capture is damaged: a packet cannot have"));
}
