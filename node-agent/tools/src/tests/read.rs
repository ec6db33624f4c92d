use std::fs::File;

use aedile_crds::Class;
use serde_json::json;

use super::{World, assert_fails};

#[test]
fn lines_are_numbered_and_a_slice_says_how_to_go_on() {
    let world = World::new();
    world.file("docs/a.txt", "one\n\nthree\nfour").file("docs/empty", "");
    let slice =
        |offset, limit| world.call("file_read", json!({"path": "a.txt", "offset": offset, "limit": limit}));
    assert_eq!(world.read("/docs/a.txt").text, "1: one\n2: \n3: three\n4: four");
    assert_eq!(slice(0, 1).text, "1: one\n[Lines 1 to 1 of 4. Go on with offset 2.]");
    assert_eq!(slice(3, usize::MAX).text, "3: three\n4: four");
    assert_eq!(slice(usize::MAX, 1).text, "[The file ends at line 4.]");
    assert_eq!(world.read("empty").text, "[The file is empty.]");
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let world = World::new();
    let text = "Café 😀\nsalary 5\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let expected = world.file("docs/a", text).read("a");
    for bytes in [
        windows.clone().into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        assert_eq!(world.file("docs/a", bytes).read("a"), expected);
    }
}

#[test]
fn what_cannot_be_read_as_text_is_restricted() {
    let world = World::new();
    world.file("docs/latin1", b"caf\xe9").file("docs/binary", b"a\0b");
    File::create(world.path("docs/huge")).unwrap().set_len(1 << 40).unwrap();
    for (path, way_out) in [("latin1", "as UTF-8"), ("binary", "as UTF-8"), ("huge", "larger than 32 MiB")] {
        let output = world.read(path);
        assert_fails(&output, way_out);
        assert_eq!(output.label.causes["unreadable"], Class::Restricted);
    }
}

#[test]
fn following_the_notices_reads_a_long_file_exactly_once() {
    let world = World::new();
    let line = "é".repeat(100);
    world.file("docs/long", format!("{line}\n").repeat(1000));
    let (mut offset, mut seen) = (Some(1), Vec::new());
    while let Some(first) = offset {
        let text = world.call("file_read", json!({"path": "long", "offset": first})).text;
        assert!(text.len() < 33_000);
        seen.extend(text.lines().filter(|line| !line.starts_with('[')).map(str::to_owned));
        offset = text.split_once("offset ").map(|(_, rest)| rest.trim_end_matches(".]").parse().unwrap());
    }
    assert_eq!(seen, (1..=1000).map(|number| format!("{number}: {line}")).collect::<Vec<_>>());
}

#[test]
fn an_overlong_line_is_cut_visibly() {
    let text = World::new().file("docs/wide", "€".repeat(100_000)).read("wide").text;
    assert!(text.len() < 33_000 && text.ends_with("€ [Line cut. file_grep can search the rest of it.]"));
}

#[test]
fn an_error_names_its_cause() {
    let world = World::new();
    world.file("docs/dir/file", "");
    assert_fails(&world.read("dir/absent/x"), "/docs/dir/absent/x does not exist");
    assert_fails(&world.read("dir"), "is a folder");
    assert_fails(&world.read("dir/file/x"), "not a folder");
    std::fs::remove_dir(world.path("notes")).unwrap();
    assert_fails(&world.read("/notes/x"), "missing or not mounted");
}
