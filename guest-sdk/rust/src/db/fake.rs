//! The database in native tests: no server is ever asked.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Row, Statement};
use crate::Result;

type Server = Box<dyn FnMut(&Statement) -> Result<Vec<Row>>>;

thread_local! {
    static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
}

#[derive(Clone, Debug, Default)]
pub struct Call(Arc<Mutex<Vec<Statement>>>);

impl Call {
    pub fn with_queue<T>(&self, act: impl FnOnce(&mut Vec<Statement>) -> T) -> Option<T> {
        Some(act(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

/// Answers this thread's queries from now on, and so one test's.
pub fn fake(server: impl FnMut(&Statement) -> Result<Vec<Row>> + 'static) {
    SERVER.set(Some(Box::new(server)));
}

pub fn fetch(query: &Statement) -> Result<Vec<Row>> {
    SERVER.with_borrow_mut(|server| {
        server.as_mut().expect("a test must call db::fake before its handler makes a query")(query)
    })
}

pub async fn fetch_async(query: Statement) -> Result<Vec<Row>> {
    fetch(&query)
}
