//! A registry shows a labelled metric only once it has a sample, so the metrics are read from their source.

use super::{assert_current, code, read, table};

/// Who serves them, the prefix that their registry adds, and where they are declared.
const SOURCES: [(&str, &str, &str); 6] = [
    ("node-agent", "", "node-agent/src/metrics.rs"),
    ("node-agent", "", "node-agent/src/metrics/substrates.rs"),
    ("node-agent", "", "node-agent/gateway/src/lib.rs"),
    ("model pod", "aedile_sidecar_", "node-agent/src/metrics/sidecar.rs"),
    ("ledger", "aedile_ledger_", "ledger/src/service/metrics.rs"),
    ("operator", "aedile_operator_", "operator/src/metrics.rs"),
];

#[test]
fn the_metrics_reference_is_current_and_each_metric_is_explained() {
    let (explained, mut rows) = (read("docs/monitoring.md"), Vec::new());
    for (component, prefix, file) in SOURCES {
        let source = read(file);
        let mut declared = declared(&source);
        declared.retain(|(name, _)| !prefix.is_empty() || name.starts_with("aedile_"));
        assert!(!declared.is_empty(), "{file} declares no metric");
        for (name, help) in declared {
            let name = format!("{prefix}{name}");
            let short = code(name.trim_start_matches("aedile_"));
            assert!(explained.contains(&short), "docs/monitoring.md does not explain {name}");
            rows.push([code(name), component.to_owned(), help.trim_end_matches('.').to_owned()]);
        }
    }
    let introduction =
        "Every metric, with its help text. [Monitoring](../monitoring.md#metrics) has their labels.";
    let metrics = table(["Metric", "From", "Meaning"], &rows);
    assert_current("metrics.md", &format!("# Metrics\n\n{introduction}\n{metrics}"));
}

/// Each `"name", "Its help"`.
fn declared(source: &str) -> Vec<(&str, &str)> {
    let pieces: Vec<_> = source.split('"').collect();
    let is_name = |text: &str| text.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let pairs = pieces.windows(3).filter(|it| is_name(it[0]) && it[1].trim() == "," && it[2].contains(' '));
    pairs.map(|it| (it[0], it[2])).collect()
}
