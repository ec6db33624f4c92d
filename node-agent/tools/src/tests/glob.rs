use std::fs::File;
use std::time::{Duration, SystemTime};

use aedile_crds::Class;
use serde_json::json;

use super::{IBAN, World};

#[test]
fn files_are_found_by_name_newest_first() {
    let world = World::new();
    for (second, path) in
        (0..).zip(["docs/a.md", "docs/sub/b.md", "docs/c.md", "docs/d.txt", "docs/hr/e.md", "notes/f.md"])
    {
        let file = File::create(world.path(path)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }
    let glob = |pattern, path| world.call("file_glob", json!({"pattern": pattern, "path": path})).text;
    assert_eq!(glob("*.md", "."), "/docs/c.md\n/docs/a.md");
    assert_eq!(glob("**/*.md", "/"), "/notes/f.md\n/docs/c.md\n/docs/sub/b.md\n/docs/a.md");
    assert_eq!(glob("./*.{md,txt}", "sub"), "/docs/sub/b.md");
    assert_eq!(glob("/notes/*.md", "."), "/notes/f.md");
    assert!(glob("b.md", ".").starts_with("[No match. **/"));
}

#[test]
fn the_result_takes_the_label_of_the_files_that_it_names() {
    let world = World::new();
    world
        .file("docs/menu.md", "soup")
        .file("docs/pay.txt", IBAN)
        .file("docs/logo.png", b"\0")
        .file("docs/bids/b", "");
    let class = |pattern| world.call("file_glob", json!({"pattern": pattern})).label.provenance;
    assert_eq!(
        ["**/*.md", "*.txt", "*.png", "**/absent"].map(class),
        [Class::Public, Class::Confidential, Class::Restricted, Class::Confidential]
    );
}

#[test]
fn a_long_result_says_how_much_is_left_out() {
    let world = World::new();
    (0..1001).for_each(|number| drop(File::create(world.path(&format!("docs/{number}"))).unwrap()));
    assert!(
        world.call("file_glob", json!({"pattern": "*"})).text.contains("[The newest 1000 of 1001 files.")
    );
}
