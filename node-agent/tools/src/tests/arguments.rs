use crate::{Folders, specs};
use aedile_engine::ToolCall;
use aedile_gate::ToolPlan;
use serde_json::json;

use super::World;

#[test]
fn each_tool_is_offered_with_its_parameters() {
    let offered = specs().iter().map(|spec| {
        let names: Vec<_> = spec.parameters["properties"].as_object().unwrap().keys().cloned().collect();
        format!("{} {} requires {}", spec.name, names.join(","), spec.parameters["required"])
    });
    assert_eq!(
        offered.collect::<Vec<_>>(),
        [
            r#"file_read limit,offset,page,path,sheet requires ["path"]"#,
            "file_list dir,recursive requires null",
            r#"file_glob path,pattern requires ["pattern"]"#,
            r#"file_grep case_insensitive,context_lines,glob,max_results,path,pattern requires ["pattern"]"#,
            r#"file_write content,path requires ["path","content"]"#,
            r#"file_edit new_text,old_text,path,replace_all requires ["path","old_text","new_text"]"#,
            r#"notebook_read offset,path requires ["path"]"#,
            r#"notebook_edit operations,path requires ["path","operations"]"#,
            r#"table_export columns,items,overwrite,path,rows requires ["path","rows"]"#,
            "code_context folder,parts requires null",
        ]
    );
}

#[test]
fn the_catalog_knows_the_same_tools() {
    let mut names: Vec<_> = specs().iter().map(|spec| spec.name.as_str()).collect();
    names.sort_unstable();
    let mut known = aedile_policies::catalog::FILE_TOOLS.to_vec();
    known.sort_unstable();
    assert_eq!(names, known);
}

#[test]
fn a_bad_call_is_told_how_to_repair_itself() {
    let world = World::new();
    for (tool, arguments, advice) in [
        ("file_read", json!({}), "missing field `path`"),
        ("file_read", json!({"file": "a"}), "expected one of `path`, `offset`, `limit`"),
        ("file_read", json!({"path": "a", "offset": "two"}), "offset: invalid type"),
        ("file_read", json!({"path": "a", "limit": 0}), "at least 1"),
        ("file_read", json!({"path": "/a.txt"}), "one of: /docs, /notes"),
        ("file_read", json!({"path": "a\0"}), "NUL"),
        ("file_grep", json!({"pattern": "fee ("}), "unclosed group"),
        ("file_grep", json!({"pattern": "a\\nb"}), "within one line"),
        ("file_grep", json!({"pattern": "(\\w{1000}){1000}"}), "too complex"),
        ("file_grep", json!({"pattern": "a", "glob": "[x"}), "glob is not valid"),
        ("file_write", json!({"path": "drafts/", "content": ""}), "name of the file"),
        ("file_glob", json!({"pattern": "{a,".repeat(500)}), "pairs of braces"),
        ("file_edit", json!({"path": "a", "old_text": "", "new_text": "b"}), "file_write makes"),
        (
            "notebook_edit",
            json!({"path": "a", "operations": [{"op": "move"}]}),
            "operations[0].op: unknown variant",
        ),
        ("table_export", json!({"path": "a.txt", "rows": []}), ".xlsx, .csv or .json"),
        ("table_export", json!({"path": "a.csv", "rows": [{"a": 1}], "columns": ["b"]}), "at most once: a."),
        ("table_export", json!({"path": "a.csv", "rows": [1], "items": [1, 2]}), "each of the 1 rows"),
        ("file_delete", json!({}), "no tool named file_delete"),
    ] {
        let error = world.prepare(tool, arguments).err().unwrap();
        assert!(error.contains(advice), "{error}");
    }
}

#[test]
fn an_agent_without_folders_is_told_how_to_get_one() {
    let call = ToolCall { id: "1".into(), name: "file_list".into(), arguments: json!({}) };
    assert!(crate::prepare(&Folders::default(), &call).err().unwrap().contains("spec.folders"));
}

#[test]
fn the_gate_learns_the_written_folder_and_the_normalised_path() {
    let world = World::new();
    let read = world.prepare("file_read", json!({"path": "./a//b/../c", "limit": null})).unwrap();
    assert_eq!(read.reach(), aedile_gate::Reach::Inside);
    assert_eq!(read.subjects(), ["/docs/a/c"]);

    let write = world.prepare("file_write", json!({"path": "../notes/n", "content": ""})).unwrap();
    assert_eq!(write.reach(), aedile_gate::Reach::Folder("notes".into()));
    assert!(!world.path("notes/n").exists());
}
