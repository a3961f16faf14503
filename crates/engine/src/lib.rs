//! Isomap, MDS, PCA and Mapper over rows in memory, with SIMD and threads.
//!
//! Validate some [`Params`], fit them to [`Rows`], and transform more rows with the [`Model`]:
//!
//! ```
//! use isofold_engine::shapes::{Generator, Shape};
//! use isofold_engine::{Params, Rows, Silent, procrustes};
//!
//! let roll = Generator::new(Shape::SwissRoll, 0.0, 3, 0)?;
//! let (train, test) = (roll.rows(0..2000), roll.rows(2000..2500));
//!
//! let model = Params::default().check()?.fit(Rows::new(&train.points, 3)?, &Silent)?.model;
//! let embedding = model.transform(Rows::new(&test.points, 3)?)?;
//!
//! assert!(procrustes::disparity(&embedding.coordinates, test.truth.as_flattened(), 2) < 0.002);
//! # Ok::<(), isofold_engine::Error>(())
//! ```
//!
//! For more rows than fit in memory, push them through a [`Fitter`].

mod compact;
mod context;
mod data;
mod decomposition;
mod distances;
mod error;
mod fit;
mod full_model;
mod graph;
mod impute;
mod inverse;
mod labels;
mod limits;
mod linalg;
pub mod mapper;
mod methods;
mod metric;
mod model;
mod neighbors;
mod once;
mod params;
mod preprocess;
pub mod procrustes;
mod progress;
mod quality;
mod random;
mod report;
mod scoring;
mod sections;
pub mod shapes;
mod shortest_paths;
mod simd;
#[cfg(test)]
mod testing;
mod window;

pub use compact::CompactInfo;
pub use data::{Embedding, Encoding, Feature, RowBuffer, Rows, Values};
pub use error::{Error, ParamName, ParseError, Result};
pub use fit::{Fit, Fitter};
pub use impute::{Imputer, ImputerFitter};
pub use labels::{Annotation, LabelType, Labels, MAX_CLASSES, UNLABELED};
pub use limits::*;
pub use methods::Start;
pub use metric::Metric;
pub use model::{Drift, DriftAccumulator, FeatureShift, ScoreQuantiles};
pub use model::{Model, ModelInfo};
pub use params::{
    GraphMode, Method, Neighborhood, Params, Precision, RowLimit, Solver, ValidParams,
};
pub use progress::{Monitor, Silent, Stage};
pub use report::{Assessment, CellCounts, Note, Repair, Report};
pub use window::{Window, WindowStream};
