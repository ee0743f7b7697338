//! UDP, MoldUDP64 and multicast.

use std::net::UdpSocket;
use std::process::Command;

use crate::rig::*;

const EVENT: &str = "clock = 'event'";

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

fn packet<M: AsRef<[u8]>>(first: u64, messages: &[M]) -> Vec<u8> {
    let mut packet = [&b"SESSION001"[..], &first.to_be_bytes(), &(messages.len() as u16).to_be_bytes()].concat();
    for message in messages.iter().map(M::as_ref) {
        packet.extend([&(message.len() as u16).to_be_bytes(), message].concat());
    }
    packet
}

#[test]
fn plain_datagrams_hold_whole_lines_both_ways() {
    let (own, mut rows) = (socket(), String::new());
    let sink = format!("kind = 'udp'\nconnect = {}", own.local_addr().unwrap().port());
    let folder = Folder::line(EVENT, "kind = 'udp'\nlisten = 0", &sink);
    let server = folder.serve();
    for datagram in [ticks(0..60), "no JSON".to_owned(), ticks(60..61).trim_end().to_owned()] {
        own.send_to(datagram.as_bytes(), ("127.0.0.1", server.ports("source in")[0])).unwrap();
    }
    while rows.lines().count() < 61 {
        let mut datagram = [0; 1500];
        let len = own.recv(&mut datagram).unwrap();
        rows += str::from_utf8(&datagram[..len]).unwrap();
        assert!(len <= 1400 && rows.ends_with('\n'));
    }
    assert_counted(&rows, 61);
    assert!(server.stop(0).contains("source_bad_records_total{source=\"in\"} 1\n"));
}

#[test]
fn two_lines_fill_each_others_gaps_and_what_neither_has_is_counted() {
    let folder = Folder::line(EVENT, "kind = 'moldudp64'\npayload = 'json'\nlisten = [0, '127.0.0.2:0']", FILE_OUT);
    let (server, own) = (folder.serve(), socket());
    let lines = Vec::from_iter(["127.0.0.1", "127.0.0.2"].into_iter().zip(server.ports("source in")));
    for (line, first, events) in [(0, 0, 2), (1, 0, 4), (1, 2, 4), (1, 4, 6), (0, 6, 8), (0, 12, 10)] {
        let messages = [ticks(first..first + 1), ticks(first + 1..first + 2)];
        own.send_to(&packet(first + 1, &messages), lines[line]).unwrap();
        if (line, first) != (1, 0) {
            folder.rows(events);
        }
    }
    let log = server.stop(0);
    assert_eq!(column(&folder.read("rows.jsonl"), "n"), [0, 1, 2, 3, 4, 5, 6, 7, 12, 13]);
    assert!(log.contains("missed_messages_total{source=\"in\"} 4\n"), "{log}");
    assert!(log.contains("duplicate_messages_total{source=\"in\"} 2\n"), "{log}");
}

#[test]
fn itch_in_moldudp64_gives_the_rows_of_its_file() {
    let folder = Folder::line(EVENT, "kind = 'moldudp64'\nlisten = 0", FILE_OUT);
    folder.run("demo --keep . --events 3000", 0);
    folder.write("rules.epl", "@name('all') select sym, kind, oid, qty, price, remaining from OrderEvent;");
    let (file, mut messages) = (std::fs::read(folder.path("demo.itch")).unwrap(), Vec::new());
    let mut rest = &file[..];
    while let Some((len, after)) = rest.split_first_chunk() {
        let (message, next) = after.split_at(u16::from_be_bytes(*len).into());
        messages.push(message);
        rest = next;
    }
    let (server, own) = (folder.serve(), socket());
    let address = ("127.0.0.1", server.ports("source in")[0]);
    for (first, some) in (1..).step_by(500).zip(messages.chunks(500)) {
        own.send_to(&packet(first, some), address).unwrap();
        server.await_metric("source_events_total", first);
    }
    server.stop(0);
    assert_eq!(folder.read("rows.jsonl"), folder.run("run rules.epl demo.itch", 0).0);
}

#[test]
#[ignore = "it needs unshare and ip"]
fn one_network_multicasts_to_two_others() {
    const INSIDE: &str = "FOLLOWBY_HAS_OWN_NETWORK";
    if std::env::var_os(INSIDE).is_none() {
        let script = "ip link set lo up multicast on && exec \"$0\" --ignored one_network_multicasts";
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "sh", "-c", script]).arg(std::env::current_exe().unwrap());
        let output = command.env(INSIDE, "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
        return;
    }
    let source = "kind = 'moldudp64'\npayload = 'json'\nlisten = '239.1.2.3:7000'";
    let listeners = [(); 2].map(|()| Folder::line(EVENT, source, FILE_OUT));
    let servers = listeners.each_ref().map(Folder::serve);
    let sender = Folder::line(EVENT, "kind = 'file'\npath = 'feed'", "kind = 'moldudp64'\nconnect = '239.1.2.3:7000'");
    sender.write("feed", ticks(0..500));
    sender.run("serve network.toml", 0);
    for (server, folder) in servers.into_iter().zip(&listeners) {
        assert_counted(&folder.rows(500), 500);
        server.stop(0);
    }
}
