//! The public entry point for scatter plots.

use crate::error::{Error, Result};
use crate::page::row_images::RowImages;
use crate::page::scatter::{Curve, render_page};
use crate::png::scatter::render_image;
use crate::rendered::Rendered;
use crate::scene::{Panel, Scene, SceneOptions};
use crate::source::ColumnSource;

/// A scatter plot of a table's rows. The default infers an embedding's coordinates and labels.
#[derive(Clone, Debug, Default)]
pub struct Plot {
    /// The heading.
    pub title: String,
    /// Up to 6 views of the same rows, side by side. If empty, one panel with inferred axes.
    pub panels: Vec<Panel>,
    /// The column that colors the points. `None` selects a label column, if there is one.
    pub color: Option<String>,
    /// The column that names the points. If it groups the rows, it is also the default color.
    pub label: Option<String>,
    /// Names or globs of the columns that a page contains besides the axes and the color.
    pub tooltip: Vec<String>,
    /// Residual variances to chart below the panels of a page.
    pub curves: Vec<Curve>,
    /// The images that a page shows in its tooltips.
    pub images: Option<RowImages>,
}

impl Plot {
    /// Renders an interactive page of at most 20 MB. A table of over a million rows is sampled.
    ///
    /// The page contains the axes, the color, the label, the `tooltip` columns, `images` and row
    /// numbers, and nothing about any other column.
    ///
    /// # Errors
    ///
    /// If a column is absent or has an unsuitable type, the axes cannot be inferred or have no
    /// finite value, there are too many axes or panels, `images` has another row count, or `table`
    /// cannot be scanned.
    pub fn html(&self, table: &dyn ColumnSource) -> Result<Rendered<String>> {
        render_page(&self.build_scene(table)?, &self.curves, self.images.as_ref(), table)
    }

    /// Renders a PNG image of every row, in memory that is independent of the row count.
    ///
    /// # Errors
    ///
    /// As for [`Self::html`], and if there are `curves`, `tooltip` columns or `images`.
    pub fn png(&self, table: &dyn ColumnSource) -> Result<Rendered<Vec<u8>>> {
        if !self.curves.is_empty() {
            return Err(Error::CurvesInImage);
        }
        if !self.tooltip.is_empty() {
            return Err(Error::TooltipInImage);
        }
        if self.images.is_some() {
            return Err(Error::RowImagesInImage);
        }
        render_image(&self.build_scene(table)?, table)
    }

    fn build_scene(&self, table: &dyn ColumnSource) -> Result<Scene> {
        let Self { title, panels, color, label, tooltip, .. } = self;
        let (color, label) = (color.as_deref(), label.as_deref());
        Scene::build(&SceneOptions { title, panels, color, label, tooltip }, table)
    }
}
