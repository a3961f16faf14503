//! The result of a call.

use core::ffi::{CStr, c_char, c_int};

use isofold_core::Error;
use isofold_core::container::FormatError;

/// The result of a call. Errors are negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
pub enum Status {
    /// The call succeeded, and its result is ready.
    Ok = 0,
    /// The call succeeded, and the result needs more readings or steps.
    Pending = 1,
    /// A pointer is null or misaligned. A model must be aligned to 8 bytes.
    InvalidPointer = -1,
    /// The stream or learner has not been opened, or its last open failed.
    NotOpen = -2,
    /// The bytes are not a model, as erased flash is not.
    NotAModel = -3,
    /// The model's format is newer than this library.
    UnknownVersion = -4,
    /// The model is truncated or corrupt, or does not come from `isofold export`.
    DamagedModel = -5,
    /// `storage_len` is too small.
    StorageTooSmall = -6,
    /// The reading does not have one value for each channel.
    WrongChannelCount = -7,
    /// A value is not finite or is too large, or the reading is all zeros under the cosine metric.
    InvalidReading = -8,
    /// A field of `isofold_learner_options` is out of range.
    InvalidOptions = -9,
    /// The learner is full, or its fit has started.
    Full = -10,
    /// A fit needs more windows.
    TooFewWindows = -11,
    /// The fit has not finished.
    NotFitted = -12,
    /// The fit did not converge, and its windows were discarded.
    NoConvergence = -13,
    /// The write callback returned false.
    WriteFailed = -14,
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Full { .. } => Self::Full,
            Error::OutOfRange { .. } | Error::ZeroVector => Self::InvalidReading,
            Error::FeatureCount { .. } => Self::WrongChannelCount,
            Error::Buffer { .. } => Self::StorageTooSmall,
            Error::TooFewRows { .. } | Error::TooFewWindows { .. } => Self::TooFewWindows,
            Error::Config { .. } => Self::InvalidOptions,
            Error::NotFitted => Self::NotFitted,
            Error::NoConvergence { .. } => Self::NoConvergence,
        }
    }
}

impl From<FormatError> for Status {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::NotAModel => Self::NotAModel,
            FormatError::Version(_) => Self::UnknownVersion,
            FormatError::Misaligned => Self::InvalidPointer,
            FormatError::Length { .. } | FormatError::Checksum | FormatError::Section(_) => {
                Self::DamagedModel
            }
        }
    }
}

impl Status {
    /// Runs `call`, which may use `?`, and returns its status or its error.
    pub(crate) fn from_call(call: impl FnOnce() -> Result<Self, Self>) -> Self {
        call().unwrap_or_else(|error| error)
    }

    fn describe(self) -> &'static CStr {
        match self {
            Self::Ok => c"ok",
            Self::Pending => c"pending",
            Self::InvalidPointer => c"a pointer is null or misaligned",
            Self::NotOpen => c"the stream or learner is not open",
            Self::NotAModel => c"this is not an isofold model",
            Self::UnknownVersion => c"the model's format is newer than this library",
            Self::DamagedModel => c"the model is damaged or is not a compact model",
            Self::StorageTooSmall => c"storage_len is too small",
            Self::WrongChannelCount => c"the reading has the wrong number of channels",
            Self::InvalidReading => c"a value of the reading is out of range",
            Self::InvalidOptions => c"an option of the learner is out of range",
            Self::Full => c"the learner is full or its fit has started",
            Self::TooFewWindows => c"a fit needs more windows",
            Self::NotFitted => c"the fit has not finished",
            Self::NoConvergence => c"the fit did not converge",
            Self::WriteFailed => c"the write callback failed",
        }
    }
}

/// Returns a static description of an `isofold_status`.
#[unsafe(no_mangle)]
pub extern "C" fn isofold_describe_status(status: c_int) -> *const c_char {
    Status::from_repr(status).map_or(c"unknown status", Status::describe).as_ptr()
}
