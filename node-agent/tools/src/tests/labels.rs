use crate::ToolOutcome;
use aedile_crds::Class::{self, Confidential, Internal, Public, Restricted};
use serde_json::json;

use super::{IBAN, World};

fn parts(output: &ToolOutcome) -> (Class, Class) {
    (output.label.provenance, output.label.findings)
}

#[test]
fn a_file_has_its_folders_class_and_its_path_rules_under_every_spelling() {
    let world = World::new();
    world.file("notes/n", "x").file("docs/bids/b", "x").file("docs/p", "x");
    world.link("docs/to-bid", "bids/b").link("docs/bids/to-public", "../p");
    assert_eq!(world.read("/notes/n").label.causes["folder:notes"], Internal);
    assert_eq!(parts(&world.read("p")), (Public, Public));
    for path in ["bids/b", "to-bid", "bids/to-public", "bids/absent"] {
        assert_eq!(world.read(path).label.causes["ids:path"], Confidential, "{path}");
    }
    assert_eq!(world.read("to-bid").sources, ["/docs/bids/b", "/docs/to-bid"]);
}

#[test]
fn a_finding_stays_one_only_where_redaction_can_remove_it() {
    let world = World::new();
    let read = |text: &str, offset| {
        parts(&world.file("docs/a", text).call("file_read", json!({"path": "a", "offset": offset})))
    };
    assert_eq!(read(&format!("Pay\nto {IBAN}"), 2), (Public, Confidential), "shown");
    assert_eq!(read(&format!("to {IBAN}\nThanks"), 2).0, Confidential, "elsewhere");
    assert_eq!(read(&format!("{IBAN}\n{IBAN}"), 2), (Confidential, Confidential), "both");
    assert_eq!(read(&IBAN.replace("0044 ", "0044\n"), 1).0, Confidential, "wrapped");
    assert_eq!(read(&format!("{}{IBAN}", ".".repeat(32_500)), 1).0, Confidential, "cut");
    assert_eq!(read("salary 90000", 1).0, Confidential, "unrecognisable after a line number");
}

#[test]
fn a_seal_holds_for_every_slice() {
    let world = World::new();
    world.file("docs/a", "Agenda\nProject Heron");
    let output = world.call("file_read", json!({"path": "a", "limit": 1}));
    assert!(output.label.sealed && output.label.provenance == Restricted);
}

#[test]
fn a_search_takes_the_label_of_the_files_that_it_quotes() {
    let world = World::new();
    world.file("docs/menu", "soup").file("docs/pay", format!("invoice\n{IBAN}")).file("docs/bids/b", "offer");
    world.file("docs/logo.png", b"\0");
    assert_eq!(parts(&world.grep("soup")), (Public, Public));
    assert_eq!(parts(&world.grep("DE89")), (Public, Confidential));
    assert_eq!(parts(&world.grep("invoice")).0, Confidential);
    assert_eq!(parts(&world.grep("offer")).0, Confidential);
    assert_eq!(world.grep("soup").sources, ["/docs", "/docs/", "/docs/menu"]);
}

#[test]
fn no_match_takes_the_provenance_of_the_files_searched() {
    let world = World::new();
    world.file("docs/menu.md", "soup").file("docs/bids/b.txt", "offer");
    assert_eq!(parts(&world.grep("absent")).0, Confidential);
    assert_eq!(parts(&world.call("file_grep", json!({"pattern": "absent", "glob": "*.md"}))).0, Public);
    assert_eq!(parts(&world.call("file_grep", json!({"pattern": "absent", "path": "/notes"}))).0, Internal);
}

#[test]
fn a_search_cannot_ask_about_a_file_without_taking_its_label() {
    let world = World::new();
    world.file("docs/a", "soup").file("docs/pay", IBAN);
    assert_eq!(parts(&world.grep("DE[^8]")).0, Confidential);
    let overflow = world.call("file_grep", json!({"pattern": "soup|DE89", "max_results": 1}));
    assert!(!overflow.text.contains("DE89") && parts(&overflow).0 == Confidential);
}

#[test]
fn a_listing_takes_the_label_of_the_files_that_it_names() {
    let world = World::new();
    world.file("docs/menu", "soup").file("docs/pay/a", IBAN).file("docs/img/a", b"\0").path("docs/bids/none");
    let list = |dir| parts(&world.call("file_list", json!({"dir": dir}))).0;
    assert_eq!(
        [list("."), list("pay"), list("img"), list("bids")],
        [Public, Confidential, Restricted, Confidential]
    );
}

#[test]
fn denied_files_are_left_out_and_give_no_label() {
    let world = World::new();
    world.file("docs/hr/pay", format!("fee {IBAN}")).file("docs/a", "fee").link("docs/alias", "hr/pay");
    world.link("docs/people", "hr");
    for (output, text) in [
        (world.tree("."), "/docs/a (3 bytes)"),
        (world.tree("people"), "[The folder is empty.]"),
        (world.grep("fee"), "/docs/a:1: fee"),
    ] {
        assert_eq!((output.text.as_str(), output.label.class()), (text, Public));
    }
}
