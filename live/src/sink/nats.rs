//! Rows to a NATS subject, one to a message. A row counts as sent once the broker has confirmed it.
//!
//! Those that were not confirmed are sent again on the next connection. JetStream knows them by their ids, and stores
//! each once.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::Value;

use super::{Batch, Context, Link};
use crate::nats::{Broker, Client, NO_RESPONDERS, no_stream, refusal};

/// The most rows that await confirmation.
const WINDOW_ROWS: usize = 2048;
/// More than a row's headers take of a message's size.
const HEADERS_LEN: usize = 96;
/// JetStream's code for a message that is longer than its stream allows.
const TOO_LONG: u64 = 10054;

pub struct Publisher<'a> {
    client: Client<'a>,
    broker: &'a Broker<'a>,
    session: &'a str,
}

impl<'a> Publisher<'a> {
    pub fn open(broker: &'a Broker<'a>, session: &'a str, cx: &Context<'a>) -> io::Result<Self> {
        broker.connect(&cx.signals.abandon).map(|client| Self { client, broker, session })
    }

    /// Gives the length of each row that it has put out.
    fn publish(&mut self, batch: &Batch<'_>) -> io::Result<Vec<usize>> {
        let (config, client, mut lens) = (self.broker.config, &mut self.client, Vec::new());
        let len_max = client.payload_max().saturating_sub(if config.is_jetstream { HEADERS_LEN } else { 0 });
        for (number, row) in (batch.number..).zip(batch.rows().take(WINDOW_ROWS).take_while(|row| row.len() <= len_max))
        {
            if config.is_jetstream {
                let headers = format!("NATS/1.0\r\nNats-Msg-Id: {}-{number}\r\n\r\n", self.session);
                let (subject, inbox, len) = (&config.subject, &client.inbox, headers.len());
                write!(client.out, "HPUB {subject} {inbox}.{number} {len} {}\r\n{headers}", len + row.len())?;
            } else {
                write!(client.out, "PUB {} {}\r\n", config.subject, row.len())?;
            }
            client.out.extend_from_slice(row);
            client.out.extend_from_slice(b"\r\n");
            lens.push(row.len() + 1);
        }
        Ok(lens)
    }

    /// Takes rows off the batch as JetStream answers for them.
    fn await_answers(&mut self, batch: &mut Batch<'_>, lens: &[usize]) -> io::Result<()> {
        // For each row that has been answered for, whether it was stored.
        let (first, mut answers, mut settled) = (batch.number, vec![None; lens.len()], 0);
        while settled < lens.len() {
            self.client.await_more()?;
            while let Some(message) = self.client.next()? {
                if message.status == Some(NO_RESPONDERS) {
                    return Err(no_stream(&self.broker.config.subject));
                }
                let answer: Value = serde_json::from_slice(message.payload).map_err(io::Error::other)?;
                let is_too_long = answer["error"]["err_code"] == TOO_LONG;
                refusal(&answer).filter(|_| !is_too_long).map_or(Ok(()), Err)?;
                let index =
                    message.subject.rsplit('.').next().and_then(|it| it.parse::<u64>().ok()?.checked_sub(first));
                if let Some(slot) = index.and_then(|index| answers.get_mut(index as usize)) {
                    *slot = Some(!is_too_long);
                }
                while let Some(&Some(is_stored)) = answers.get(settled) {
                    if is_stored {
                        batch.sent(lens[settled])
                    } else {
                        batch.drop_first("the JetStream stream")
                    }
                    settled += 1;
                }
            }
        }
        Ok(())
    }
}

impl Link for Publisher<'_> {
    fn send(&mut self, batch: &mut Batch<'_>) -> io::Result<()> {
        let lens = self.publish(batch)?;
        let end = batch.number + lens.len() as u64;
        let result = match lens[..] {
            [] => {
                batch.drop_first("the broker");
                return Ok(());
            }
            _ if self.broker.config.is_jetstream => self.await_answers(batch, &lens),
            _ => self.client.confirm(|_| {}).map(|()| batch.sent(lens.iter().sum())),
        };
        batch.part.counters.resent.add(end - batch.number);
        result
    }

    fn tend(&mut self) -> io::Result<bool> {
        self.client.exchange(Duration::ZERO)?;
        while self.client.next()?.is_some() {}
        Ok(true)
    }
}
