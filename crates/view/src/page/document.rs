//! The HTML document that wraps a page's scripts and payload.

use serde_json::{Value, json};

use crate::scale;

/// Includes files of `web/` as an array of strings.
macro_rules! include_web_files {
    ($($path:literal),*) => { [$(include_str!(concat!("../../web/", $path))),*] };
}
pub(crate) use include_web_files;

/// Builds a page that runs `modules`, which are in dependency order, on `payload`.
///
/// User text is never written as markup: it is all in `payload`, and the scripts insert it as text.
pub fn build_document(modules: &[&str], payload: &Value) -> String {
    let style = include_web_files!("components.css", "page.css").concat();
    let shared = include_web_files!(
        "format.js",
        "dom.js",
        "theme.js",
        "tooltip.js",
        "payload.js",
        "images.js",
        "search.js",
        "table.js",
        "legend.js",
        "gestures.js"
    );
    let script: String = shared.iter().chain(modules).map(|module| strip_imports(module)).collect();
    // Only `<` can close the script element, and in JSON it occurs only inside strings.
    let payload = payload.to_string().replace('<', "\\u003c");
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>isofold</title>
<style>{style}</style>
<body>
<noscript>This page requires JavaScript, which is disabled.</noscript>
<script type="application/json" id="data">{payload}</script>
<script type="module">{script}</script>
</html>
"#
    )
}

/// Removes a module's leading imports, so that modules can be concatenated into one scope.
fn strip_imports(module: &str) -> &str {
    module.rsplit_once(".js\";").map_or(module, |(_, rest)| rest)
}

/// Returns the colors that a page's scripts assign: `Palette` in `web/payload.js`.
pub fn build_palette() -> Value {
    let categories: Vec<_> = (0..scale::MAX_CATEGORIES).map(scale::get_category_color).collect();
    json!({
        "default": scale::DEFAULT_COLOR,
        "missing": scale::MISSING_COLOR,
        "other": scale::OTHER_COLOR,
        "colormap": scale::build_colormap(),
        "categories": categories,
    })
}
