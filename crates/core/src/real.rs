//! The floating-point types that rows and tables are made of.

use core::fmt::Debug;
use core::iter::Sum;

use num_traits::{Float, NumAssignOps};

use crate::container::Element;

/// `f32` or `f64`.
pub trait Real: Float + NumAssignOps + Element + Sum + Default + Debug + Send + Sync {
    /// The value nearest to `value`.
    fn from_f64(value: f64) -> Self;

    /// The same value as an `f64`.
    fn as_f64(self) -> f64;
}

impl Real for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn as_f64(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn as_f64(self) -> f64 {
        self
    }
}
