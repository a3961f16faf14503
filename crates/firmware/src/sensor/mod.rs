//! Motion sensors.

mod device;
mod interface;
mod lsm303agr;
mod lsm6dsl;

pub use interface::{NoSensor, Reading, Sensor, SensorError};
pub use lsm6dsl::Lsm6dsl;
pub use lsm303agr::Lsm303agr;
