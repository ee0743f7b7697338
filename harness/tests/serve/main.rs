//! `followby serve`, over loopback. The ignored tests need `nats-server`, or `unshare` and `ip`: `.ci/run` runs them.

#![cfg(unix)]

mod clocks;
mod datagrams;
mod ends;
mod nats;
mod queues;
mod refusals;
mod restarts;
mod rig;
mod swaps;
