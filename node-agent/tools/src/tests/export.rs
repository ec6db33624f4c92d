use std::fs;

use serde_json::json;

use super::{World, assert_fails};

#[test]
fn results_are_written_beside_their_items() {
    let world = World::new();
    let (items, rows) =
        (json!(["a.pdf", "b.pdf", "c.pdf"]), json!([{"fee": 4200, "item": "=1+1"}, null, "unclear"]));
    let export = |path: &str| world.call("table_export", json!({"path": path, "items": items, "rows": rows}));
    assert_eq!(export("out/fees.csv").text, "Wrote 3 rows to /docs/out/fees.csv.");
    assert_eq!(
        fs::read_to_string(world.path("docs/out/fees.csv")).unwrap(),
        "\u{feff}item,answer,fee,item (2)\r\na.pdf,,4200,'=1+1\r\nb.pdf,,,\r\nc.pdf,unclear,,\r\n"
    );
    export("fees.xlsx");
    assert!(world.read("fees.xlsx").text.ends_with("3: a.pdf,,4200,=1+1\n4: b.pdf\n5: c.pdf,unclear"));
}

#[test]
fn a_file_is_replaced_only_when_that_is_asked_for() {
    let world = World::new();
    let path = world.file("docs/in.json", "original").path("docs/in.json");
    let rows = json!([{"a": 1, "b": 2, "c": 3}]);
    let export = |overwrite| {
        world.call(
            "table_export",
            json!({"path": "in.json", "rows": rows, "columns": ["c", "a"], "overwrite": overwrite}),
        )
    };
    assert_fails(&export(false), "exists already");
    assert_eq!(fs::read_to_string(&path).unwrap(), "original");
    export(true);
    assert_eq!(fs::read_to_string(&path).unwrap(), "[\n  {\"c\": 3, \"a\": 1}\n]\n");
}
