//! Puts the page's files and the run's data into one document.

use serde_json::Value;

const PAGE: &str = include_str!("page/page.html");
const STYLES: [&str; 4] = [
    include_str!("page/base.css"),
    include_str!("page/overview.css"),
    include_str!("page/causes.css"),
    include_str!("page/playback.css"),
];
/// They make one module, so each sees what those before it declare.
const SCRIPTS: [&str; 11] = [
    include_str!("page/dom.js"),
    include_str!("page/run.js"),
    include_str!("page/overview.js"),
    include_str!("page/graph.js"),
    include_str!("page/inspector.js"),
    include_str!("page/causes.js"),
    include_str!("page/steps.js"),
    include_str!("page/stage.js"),
    include_str!("page/sequence.js"),
    include_str!("page/playback.js"),
    include_str!("page/main.js"),
];

pub fn document(data: &Value) -> String {
    // With no `<`, nothing in the data can end its element. It goes in last, so that it isn't searched for markers.
    let data = data.to_string().replace('<', "\\u003c");
    PAGE.replacen("/*STYLE*/", &STYLES.join("\n"), 1)
        .replacen("/*SCRIPT*/", &SCRIPTS.join("\n"), 1)
        .replacen("/*DATA*/", &data, 1)
}
