//! Breaks the turn contract in the way that a record's value names, and acks any other record.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!({ path: "../../../wit/turns", world: "handler" });

use penstock::turns::host::{enter, next, say, wake_after};

const NONE: u32 = u32::MAX;

struct Malformed;

impl exports::penstock::turns::single::Guest for Malformed {
    fn turn(events: Vec<u8>) {
        let number = |at: u32| u32::from_le_bytes(*events[at as usize..].first_chunk().unwrap());
        let mut acked = 0;
        while let Some(start) = Some(next(std::mem::take(&mut acked))).filter(|&at| at != NONE) {
            if number(start) == 3 {
                // As a `finally` would. The task is gone by the time that this is answered.
                tell(&[2, number(start + 4), 0, 0, 0, 0, 0, 0]);
            }
            if number(start) != 1 {
                continue;
            }
            let (task, record) = (number(start + 4), start + 12);
            let (key, value) = (number(record + 32), number(record + 36));
            let ack = [1, task, 1, 0, NONE, NONE, 0, 0, 0];
            let request = |number| [2, task, number, 0, 0, 0, 0, 0];
            match &events[(record + 48 + key) as usize..][..value as usize] {
                b"unknown task" => acked = task + 1,
                b"enters unknown" => _ = enter(task + 1, 0),
                b"two verdicts" => tell(&[ack, ack].concat()),
                b"two outcomes" => tell(&[&[1, task, 2], &ack[3..], &ack[3..]].concat()),
                b"out of range" => tell(&[1, task, 1, 3, 0, 0, 1000, 0, 0]),
                b"huge count" => tell(&[1, task, NONE - 1]),
                b"not text" => tell(&[1, task, 1, 3, 0, 0, 4, 0, 0, NONE]),
                b"unknown kind" => tell(&[99, 0]),
                b"same number" => tell(&[request(7), request(7)].concat()),
                b"flood" => (0..NONE).for_each(|number| tell(&request(number))),
                b"query flood" => (0..NONE).for_each(|number| tell(&[5, task, number, 8, NONE, 0])),
                b"returns early" => return,
                b"never ends" => {}
                b"waits" => wake_after(NONE - 1),
                b"never returns" => loop {
                    enter(task, 0);
                    enter(0, 0);
                },
                _ => acked = task,
            }
        }
    }
}

fn tell(numbers: &[u32]) {
    say(&Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes())));
}

export!(Malformed);
