//! A network is checked before anything starts.

use crate::rig::*;

fn sound() -> Folder {
    Folder::line("clock = 'wall'", TCP_IN, FILE_OUT)
}

#[test]
fn check_starts_nothing() {
    let folder = sound();
    let log = folder.run("serve network.toml --check", 0).1;
    assert_eq!(log, "network.toml: 1 source, 2 streams, 1 processor, 1 sink, no errors\n");
    assert!(!folder.path("rows.jsonl").exists());
}

#[test]
fn each_fault_is_named_with_its_place() {
    for (old, new, message) in [
        ("clock = 'wall'", "", "the network needs `clock`"),
        ("'wall'", "wall", "network.toml, line 1: this is not TOML"),
        ("listen", "lisen", "network.toml, line 5: source `in` has no key `lisen`"),
        ("listen = 0", "listen = 70000", "network.toml, line 5: `listen` of source `in`: expected a port"),
        ("listen = 0", "listen = 0\ntime = 'at'", "the events' own times are not read"),
        ("listen = 0", "listen = 0\ntype = 'Tock'", "has the `type` `Tock`, but the rules' types are"),
        ("'tcp'", "'kafka'", "the choices are `file`, `pipe`, `tcp`, `udp`, `moldudp64`, `nats`"),
        ("to = 'events'", "to = 'event'", "network.toml, line 6: there is no stream `event`"),
        ("[streams.rows]", "[streams.rows]\n[streams.idle]", "nothing writes to the stream `idle`"),
        ("[streams.rows]", "[streams.rows]\ncapacity = 0", "expected a whole number from 1"),
        ("[streams.rows]", "[streams.rows]\nwhen_full = 'drop'", "`block`, `drop_oldest`, `drop_newest`"),
        ("to = 'rows'", "to = ['rows', 'events']", "would come back to it"),
        ("to = 'rows'", "to = 'rows'\nroutes = { cont = 'rows' }", "has no rule `cont`"),
        ("to = 'rows'", "to = 'rows'\nset = { limit = 1 }", "`limit`"),
        ("to = 'rows'", "to = 'rows'\nrecord = 'day.csv'", "must end in `.tape`"),
        ("rules.epl", "none.epl", "cannot read none.epl"),
        ("rules.epl", "network.toml", "network.toml:1:1"),
        ("rows.jsonl", "rules.epl", "rules.epl is already in use"),
        ("rows.jsonl", "none/rows.jsonl", "cannot write none/rows.jsonl"),
    ] {
        let folder = sound().edit(old, new);
        let log = folder.run("serve network.toml", 2).1;
        assert!(log.contains(message) && !log.contains("listening"), "{new}: {log}");
        assert!(!folder.path("rows.jsonl").exists());
    }
}

#[test]
fn a_port_that_is_taken_is_named() {
    let (_taken, port) = listen();
    let log = sound().edit("listen = 0", &format!("listen = {port}")).run("serve network.toml", 2).1;
    assert!(log.contains(&format!("network.toml, line 5: cannot listen on 127.0.0.1:{port}")), "{log}");
}
