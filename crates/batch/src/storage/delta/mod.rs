//! Delta Lake tables. `delta_kernel` replays the log; the other modules are the engine that it calls.

mod engine;
mod expressions;
mod log_rows;
mod schema;
pub(super) mod table;
