use std::fs;

use aedile_crds::Class;
use serde_json::json;

use super::{IBAN, World, assert_fails};
use crate::ToolOutcome;

fn edit(world: &World, path: &str, old: &str, new: &str, all: bool) -> ToolOutcome {
    world.call("file_edit", json!({"path": path, "old_text": old, "new_text": new, "replace_all": all}))
}

#[test]
fn text_is_replaced_only_where_it_is_unambiguous() {
    let world = World::new();
    let path = world.file("docs/a", "fee é, fee è").path("docs/a");
    assert_fails(&edit(&world, "a", "fee", "x", false), "has old_text 2 times");
    assert_fails(&edit(&world, "a", "cost", "x", true), "does not have old_text");
    assert_fails(&edit(&world, "b", "fee", "x", true), "does not exist");
    assert_eq!(edit(&world, "a", "é", "$1", false).text, "Replaced 1 occurrence in /docs/a.");
    assert_eq!(edit(&world, "a", "fee", "fee fee", true).text, "Replaced 2 occurrences in /docs/a.");
    assert_eq!(fs::read_to_string(path).unwrap(), "fee fee $1, fee fee è");
}

#[test]
fn a_file_keeps_its_encoding_and_its_line_endings() {
    let world = World::new();
    let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    for (before, after) in [
        ("\u{feff}é\r\na\r\nb\r\n", "\u{feff}é\r\nx\r\n\r\ny\r\n"),
        ("é\ra\rb", "é\rx\r\ry"),
        ("é\n\r\na\r\nb\r", "é\n\r\nx\n\ny\r"),
    ] {
        edit(world.file("docs/a", before), "a", "a\nb", "x\n\ny", false);
        assert_eq!(fs::read_to_string(world.path("docs/a")).unwrap(), after);
    }
    edit(world.file("docs/a", utf_16("\u{feff}a\r\nb")), "a", "b", "😀", false);
    assert_eq!(fs::read(world.path("docs/a")).unwrap(), utf_16("\u{feff}a\r\n😀"));
}

#[test]
fn an_edit_tells_what_the_file_holds_as_a_read_does() {
    let world = World::new();
    world.file("docs/a", format!("Pay {IBAN}")).file("docs/hr/pay", "fee").link("docs/alias", "hr/pay");
    for old in ["absent", "Pay"] {
        assert_eq!(edit(&world, "a", old, "x", false).label.provenance, Class::Confidential);
    }
    for denied in [
        edit(&world, "alias", "fee", "x", false),
        world.call("file_grep", json!({"pattern": "fee", "path": "alias"})),
    ] {
        assert_fails(&denied, "may not be read");
    }
    assert_eq!(fs::read_to_string(world.path("docs/hr/pay")).unwrap(), "fee");
}

#[test]
fn an_edit_that_would_do_harm_is_refused() {
    let world = World::new();
    world.fixture("contract.pdf").file("docs/latin1", b"caf\xe9").file("docs/a", "a".repeat(1000));
    assert_fails(&edit(&world, "contract.pdf", "PDF", "x", true), "cannot be edited as text");
    assert_fails(&edit(&world, "latin1", "caf", "x", true), "UTF-8");
    assert_fails(&edit(&world, "a", "a", &"b".repeat(1 << 20), true), "larger than 32 MiB");
}

#[test]
fn edits_at_the_same_time_all_take_effect() {
    let world = World::new();
    world.file("docs/a", "abcdefgh");
    std::thread::scope(|scope| {
        for letter in "abcdefgh".chars().map(String::from) {
            let world = &world;
            scope.spawn(move || edit(world, "a", &letter, &letter.to_uppercase(), false));
        }
    });
    assert_eq!(world.read("a").text, "1: ABCDEFGH");
}
