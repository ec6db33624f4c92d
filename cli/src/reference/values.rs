use std::mem::take;

use super::{assert_current, code, read, table};

/// No YAML parser keeps comments. The file has one key a line, two spaces a level, and comments above.
#[test]
fn the_values_reference_is_current() {
    let (values, mut rows) = (read("charts/aedile/values.yaml"), Vec::new());
    let (mut path, mut comment) = (Vec::new(), Vec::new());
    for line in values.lines().filter(|line| !line.is_empty()) {
        let text = line.trim_start();
        if let Some(words) = text.strip_prefix('#') {
            comment.push(words.trim());
            continue;
        }
        let (key, default) = text.split_once(':').unwrap_or_else(|| panic!("expected a key: {line}"));
        path.truncate((line.len() - text.len()) / 2);
        path.push(key);
        let default = default.strip_prefix(' ').map(code).unwrap_or_default();
        if !default.is_empty() || !comment.is_empty() {
            rows.push([code(path.join(".")), default, take(&mut comment).join(" ")]);
        }
    }
    let introduction =
        "Every value of the chart, with its default. [Installing](../install.md#values) explains them.";
    let values = table(["Value", "Default", "Notes"], &rows);
    assert_current("values.md", &format!("# Chart values\n\n{introduction}\n{values}"));
}
