//! How a turn reaches a guest under each contract.

use std::iter::once;
use std::time::Duration;

use penstock_core::turn::read_statement;
use penstock_core::{Outcome, RunRecord};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, WasmList};

use crate::Handler;
use crate::abi::{self, Handle};
use crate::guest::{Guest, Instance, MAX_TRANSFER_BYTES};
use crate::turns::{BadTurn, Next};

/// With two, a fast turn that happens to straddle a tick does not yield.
const TICKS_BEFORE_YIELD: u64 = 2;
/// From `next`, the end of the turn; to `wake-after`, no alarm.
const NONE: u32 = u32::MAX;

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    type Store<'a> = StoreContextMut<'a, Guest>;
    let mut host = linker.instance(abi::TURN_HOST)?;
    host.func_wrap("next", |mut store: Store<'_>, (acked,): (u32,)| {
        Ok((store.data_mut().next(acked)?.map_or(NONE, |next| next.position),))
    })?;
    host.func_wrap("enter", |store: Store<'_>, (task, acked): (u32, u32)| {
        Ok((store.data().turns.lock().enter(task, acked)?,))
    })?;
    host.func_wrap("say", |store: Store<'_>, (messages,): (WasmList<u8>,)| {
        if messages.len() > MAX_TRANSFER_BYTES {
            return Err(BadTurn::TooLong.into());
        }
        Ok(store.data().turns.lock().hear(messages.as_le_slice(&store))?)
    })?;
    host.func_wrap("wake-after", |store: Store<'_>, (micros,): (u32,)| {
        let delay = (micros != NONE).then(|| Duration::from_micros(micros.into()));
        store.data().turns.lock().set_alarm(delay);
        Ok(())
    })?;
    let mut database = linker.instance(abi::TURN_DATABASE)?;
    database.func_wrap_async("query", |store: Store<'_>, (statement,): (Vec<u8>,)| {
        Box::new(async move {
            let statement = read_statement(&statement).map_err(BadTurn::Bytes)?;
            let query = store.data().turns.lock().blocking_query(statement)?;
            let answer = match query {
                Ok(query) => query.run().await.0,
                Err(refusal) => Err(refusal),
            };
            let (code, body) = answer.map_or_else(
                |(fault, text)| (fault as u32, text.into_bytes()),
                |response| (0, response.body),
            );
            Ok(([&code.to_le_bytes()[..], &body].concat(),))
        })
    })
}

/// Makes the turn that was planned.
pub async fn call(instance: &mut Instance, handler: &Handler) -> wasmtime::Result<()> {
    let Instance { store, handle, turns, events, .. } = instance;
    store.set_epoch_deadline(TICKS_BEFORE_YIELD);
    let handle = match handle {
        Some(handle) => *handle,
        // Boxed, so that the rare path does not swell every turn's future.
        None => *handle.insert(Box::pin(handler.instantiate(store)).await?),
    };
    if let Handle::Turn(turn) = handle {
        turn.call_async(&mut *store, (events.bytes(),)).await?;
        return Ok(turns.lock().check_ended()?);
    }
    // Under the simple contract the host plays the SDK's part, with a call for each task.
    let mut calls: Vec<RunRecord> = Vec::new();
    while let Some(Next { task, .. }) = store.data_mut().next(0)? {
        let gate = {
            let mut turns = turns.lock();
            let job = turns.tasks.running().expect("only starts are planned");
            calls.clear();
            calls.extend_from_slice(job.execution.call());
            job.gate.clone()
        };
        match handle {
            Handle::Single(func) => {
                let headers = abi::name_headers(&calls[0]);
                let event = abi::Event::new(&gate.topic, gate.partition, &calls[0], &headers);
                let (outcome,) = func.call_async(&mut *store, (event,)).await?;
                turns.lock().end(task, once(outcome.into()))?;
            }
            Handle::Batch(func) => {
                let headers: Vec<_> = calls.iter().map(abi::name_headers).collect();
                let event =
                    |(call, headers)| abi::Event::new(&gate.topic, gate.partition, call, headers);
                let events = calls.iter().zip(&headers).map(event).collect();
                let (outcomes,) = func.call_async(&mut *store, (events,)).await?;
                turns.lock().end(task, outcomes.into_iter().map(Outcome::from))?;
            }
            Handle::Turn(_) => unreachable!("it has returned above"),
        }
    }
    Ok(())
}
