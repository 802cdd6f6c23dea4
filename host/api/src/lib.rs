//! The requests and answers of the admin API. The server, the commands and the OpenAPI page all go
//! by these types, so their field names and their comments are public.

pub mod cluster;
pub mod deploys;
pub mod fleet;
pub mod held;
pub mod letters;
pub mod logbook;
pub mod operations;
mod refusal;
pub mod state;
pub mod status;

pub use refusal::{Refusal, RefusalKind};

/// Every route is below this path.
pub const BASE: &str = "/api/v1";
