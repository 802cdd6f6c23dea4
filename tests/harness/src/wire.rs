//! Produces bytes that no client library would write.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::{Kafka, PATIENCE, now_ms};

const PRODUCE: i16 = 0;
/// The oldest version that every supported broker takes.
const VERSION: i16 = 3;

impl Kafka {
    /// Puts one record on partition 0, which the first broker has to lead. `headers` is the
    /// record's end as it is stored: a count, and then each name and value with its length.
    pub fn produce_raw(&self, topic: &str, key: &[u8], value: &[u8], headers: &[u8]) {
        let batch = batch_of(key, value, headers);
        let request = [
            &PRODUCE.to_be_bytes()[..],
            &VERSION.to_be_bytes(),
            &1i32.to_be_bytes(), // correlation id
            &[0xff; 6],          // no client id, no transaction, acks from all
            &10_000i32.to_be_bytes(),
            &1i32.to_be_bytes(), // one topic
            &(topic.len() as i16).to_be_bytes(),
            topic.as_bytes(),
            &1i32.to_be_bytes(), // one partition
            &0i32.to_be_bytes(),
            &sized(&batch),
        ]
        .concat();
        let broker = self.brokers.split(',').next().expect("a broker");
        let mut stream = TcpStream::connect(broker).expect("a connection");
        stream.set_read_timeout(Some(PATIENCE)).expect("a timeout");
        stream.write_all(&sized(&request)).expect("a request");
        // The answer as far as the partition's error code.
        let mut answer = vec![0; 24 + topic.len()];
        stream.read_exact(&mut answer).expect("an answer");
        assert_eq!(answer[answer.len() - 2..], [0, 0], "the broker refused the record");
    }
}

fn batch_of(key: &[u8], value: &[u8], headers: &[u8]) -> Vec<u8> {
    let record = field(&[&[0u8; 3][..], &field(key), &field(value), headers].concat());
    let time = now_ms().to_be_bytes();
    let checked = [
        &[0u8; 6][..], // attributes and the last offset delta
        &time,
        &time,
        &[0xff; 14], // no producer id, epoch or sequence
        &1i32.to_be_bytes(),
        &record,
    ]
    .concat();
    let epoch_and_magic = [0xff, 0xff, 0xff, 0xff, 2u8];
    let body = [&epoch_and_magic[..], &crc32c(&checked).to_be_bytes(), &checked].concat();
    [&0i64.to_be_bytes()[..], &sized(&body)].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as i32).to_be_bytes()[..], bytes].concat()
}

/// A length and the bytes, as in a record.
pub fn field(bytes: &[u8]) -> Vec<u8> {
    [varint(bytes.len() as i64), bytes.to_vec()].concat()
}

pub fn varint(number: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = (((number << 1) ^ (number >> 63)) as u64, Vec::new());
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

fn crc32c(bytes: &[u8]) -> u32 {
    let mut crc = u32::MAX;
    for &byte in bytes {
        crc ^= u32::from(byte);
        for _ in 0..8 {
            crc = (crc >> 1) ^ (0x82f6_3b78 * (crc & 1));
        }
    }
    !crc
}
