use serde_json::json;

use super::{World, assert_fails};

#[test]
fn a_listing_is_sorted_and_goes_deeper_when_asked() {
    let world = World::new();
    world.file("docs/b.txt", "12345").file("docs/a/x\ny", "");
    let list = |arguments| world.call("file_list", arguments);
    assert_eq!(list(json!({})).text, "/docs/a/\n/docs/b.txt (5 bytes)");
    assert_eq!(world.tree(".").text, "/docs/a/\n/docs/a/x\u{fffd}y (0 bytes)\n/docs/b.txt (5 bytes)");
    assert_eq!(list(json!({"dir": "b.txt"})).text, "/docs/b.txt (5 bytes)");
    assert_eq!(list(json!({"dir": "/notes"})).text, "[The folder is empty.]");
    assert_eq!(list(json!({"dir": "/"})).text, "/docs/\n/notes/");
    assert_fails(&list(json!({"dir": "absent"})), "does not exist");
}

#[test]
fn a_long_listing_stops_with_a_notice() {
    let world = World::new();
    for number in 0..200 {
        world.file(&format!("docs/{number:0200}"), "");
    }
    let text = world.tree(".").text;
    assert!(text.len() < 33_000 && text.ends_with("Narrow the call to see the rest.]"), "{text}");
}

#[test]
fn a_very_deep_folder_is_left_out_with_a_notice() {
    let world = World::new();
    world.file(&format!("docs/{}needle", "d/".repeat(70)), "needle");
    assert_eq!(world.grep("needle").text, "[Folders left out as unreadable or too deep: 1.]\n[No match.]");
}
