use aedile_gate::ToolPlan;
use std::fs;
use std::os::unix::net::UnixListener;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{World, assert_fails};

#[test]
fn no_path_or_link_leads_out_of_a_folder() {
    let world = World::new();
    let outside = world.file("outside/secret", "secret").path("outside");
    world.link("docs/up", "../outside").link("docs/absolute", outside.to_str().unwrap());
    world.link("docs/sibling", "../notes").link("docs/loop", "loop");
    for path in ["../outside/secret", "/docs/../../outside/secret", "/docsx/secret"] {
        assert!(world.prepare("file_read", json!({"path": path})).is_err(), "{path}");
    }
    for path in ["up/secret", "up/absent", "absolute/secret", "sibling/x"] {
        assert_fails(&world.read(path), "leads out");
        assert_fails(&world.write(path, "x"), "leads out");
        assert_fails(&world.tree(path), "leads out");
    }
    assert_fails(&world.read("loop"), "too many links");
    assert_eq!(world.grep("secret").text, "[No match.]");
    assert_eq!(fs::read_to_string(outside.join("secret")).unwrap(), "secret");
}

#[test]
fn a_sub_path_narrows_a_grant_and_renames_nothing() {
    let world = World::narrowed_to(Some("acme/"));
    world.file("docs/acme/a", "ours").file("docs/globex/a", "theirs").link("docs/acme/peek", "../globex");
    assert_eq!(world.read("a").sources, ["/docs/acme/a"]);
    assert_eq!(world.tree("/docs").text, "/docs/acme/a (4 bytes)\n/docs/acme/peek (cannot be opened)");
    assert!(world.prepare("file_read", json!({"path": "../globex/a"})).is_err());
    for path in ["peek/a", "peek/absent", "peek/a/x"] {
        assert_fails(&world.read(path), "leads out");
    }

    let linked = World::narrowed_to(Some("acme"));
    assert_fails(&linked.file("docs/globex/a", "theirs").link("docs/acme", "globex").read("a"), "leads out");
}

#[test]
fn the_gate_sees_every_spelling_on_the_way() {
    let world = World::new();
    world.file("docs/final", "").link("docs/people", "hr").link("docs/hr/next", "../final");
    let prepared = world.prepare("file_read", json!({"path": "people/next"})).unwrap();
    assert_eq!(prepared.subjects(), ["/docs/people/next", "/docs/hr/next", "/docs/final"]);
}

#[test]
fn what_runs_is_what_was_resolved() {
    let world = World::new();
    world.file("docs/open/a", "open").file("docs/hr/a", "denied").link("docs/alias", "open");
    let read = |path| world.prepare("file_read", json!({"path": path})).unwrap();
    let write = |path| world.prepare("file_write", json!({"path": path, "content": "x"})).unwrap();

    let through_alias = read("alias/a");
    fs::remove_file(world.path("docs/alias")).unwrap();
    assert_eq!(world.link("docs/alias", "hr").execute(through_alias).text, "1: open");

    let stale = [read("open/a"), write("open/a"), read("new"), write("new"), write("later/a")];
    fs::remove_dir_all(world.path("docs/open")).unwrap();
    world.link("docs/open", "hr").link("docs/new", "hr/a").link("docs/later", "hr");
    for prepared in stale {
        assert_fails(&world.execute(prepared), "changed");
    }
    assert_eq!(fs::read_to_string(world.path("docs/hr/a")).unwrap(), "denied");
}

#[test]
fn pipes_and_sockets_never_block() {
    let world = World::new();
    assert!(Command::new("mkfifo").arg(world.path("docs/pipe")).status().unwrap().success());
    let _socket = UnixListener::bind(world.path("docs/socket")).unwrap();
    for path in ["pipe", "socket"] {
        assert_fails(&world.read(path), "pipe, socket or device");
        assert_fails(&world.write(path, "x"), "pipe, socket or device");
    }
    assert_eq!(world.tree(".").text, "/docs/pipe (cannot be opened)\n/docs/socket (cannot be opened)");
    assert_eq!(world.grep("x").text, "[No match.]");
}

fn mount_config_map(world: &World) {
    const VERSION: &str = "..2027_01_02_10_00_00.123456789";
    for (key, text) in [("a.txt", "fee 1"), ("sub/b.txt", "fee 2"), ("hr/c.txt", "fee 3")] {
        let top = key.split('/').next().unwrap();
        world
            .file(&format!("docs/{VERSION}/{key}"), text)
            .link(&format!("docs/{top}"), &format!("..data/{top}"));
    }
    world.link("docs/..data", VERSION);
}

#[test]
fn a_config_map_shows_its_plain_names_alone() {
    let world = World::new();
    mount_config_map(&world);
    assert_eq!(world.read("a.txt").sources, ["/docs/a.txt"]);
    assert_eq!(world.tree(".").text, "/docs/a.txt (5 bytes)\n/docs/sub/\n/docs/sub/b.txt (5 bytes)");
    assert_eq!(world.grep("fee").text, "/docs/a.txt:1: fee 1\n/docs/sub/b.txt:1: fee 2");
    let by_the_back_door = world.prepare("file_read", json!({"path": "..data/hr/c.txt"})).unwrap();
    assert!(by_the_back_door.subjects().contains(&"/docs/hr/c.txt".into()));
    assert!(!world.tree("..data").text.contains("hr"));

    let narrowed = World::narrowed_to(Some("sub"));
    mount_config_map(&narrowed);
    assert_eq!(narrowed.grep("fee").text, "/docs/sub/b.txt:1: fee 2");
}

fn any_path() -> impl Strategy<Value = String> {
    let name = prop::sample::select(vec!["..", ".", "docs", "in", "out", "x", "y", "z", "f"]);
    prop::collection::vec(name, 1..4).prop_map(|names| names.join("/"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn no_tangle_of_links_leads_out(
        targets in prop::array::uniform3(any_path()),
        paths in prop::collection::vec(any_path(), 8),
    ) {
        let world = World::narrowed_to(Some("in"));
        let forbidden = ["f", "docs/f", "docs/out/f"];
        for file in forbidden {
            world.file(file, "forbidden");
        }
        world.file("docs/in/f", "allowed");
        for (link, target) in ["docs/in/x", "docs/in/y", "docs/out/z"].into_iter().zip(&targets) {
            world.link(link, target);
        }
        for path in paths.iter().map(String::as_str).chain(["x", "x/f", "y", "y/f"]) {
            for (tool, arguments) in [
                ("file_read", json!({"path": path})),
                ("file_grep", json!({"path": path, "pattern": "."})),
                ("file_write", json!({"path": path, "content": "written"})),
            ] {
                let text = world.prepare(tool, arguments).map(|prepared| world.execute(prepared).text);
                prop_assert!(!text.unwrap_or_default().contains("forbidden"));
            }
        }
        for file in forbidden {
            prop_assert_eq!(fs::read_to_string(world.path(file)).unwrap(), "forbidden");
        }
    }
}
