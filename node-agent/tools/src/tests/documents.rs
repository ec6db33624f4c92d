use aedile_crds::Class::{Confidential, Public, Restricted};
use aedile_crds::ClassificationRule;
use aedile_policies::classify::{Classifier, RuleSource};
use serde_json::json;

use super::{IBAN, World, assert_fails};

#[test]
fn a_document_is_read_whole_or_by_its_parts() {
    let world = World::new();
    world.fixture("contract.pdf").fixture("pitch.pptx").fixture("fees.ods").fixture("contract.docx");
    let read = |arguments| world.call("file_read", arguments);
    assert!(world.read("contract.pdf").text.starts_with("1: [Page 1]\n"));
    assert_eq!(
        read(json!({"path": "pitch.pptx", "page": 1})).text,
        "1: Société & Müller\n2: Our offer\n[The file has 2 slides.]"
    );
    assert_eq!(
        read(json!({"path": "fees.ods", "sheet": "fees", "offset": 2, "limit": 1})).text,
        "2: Client,Code,Fee,Due\n[Lines 2 to 2 of 5. Go on with offset 3.]\n[The file has 2 sheets: Fees, Accounts.]"
    );
    assert_fails(&read(json!({"path": "contract.pdf", "page": 3})), "has only 2 pages.");
    assert_fails(&read(json!({"path": "fees.ods", "sheet": "Costs"})), "has only 2 sheets: Fees, Accounts.");
    assert_fails(&read(json!({"path": "contract.docx", "page": 2})), "offset and limit choose its lines");
}

#[test]
fn every_slice_has_the_label_of_the_whole_document() {
    let world = World::new();
    for name in
        ["contract.pdf", "contract.docx", "contract.odt", "pitch.pptx", "fees.xlsx", "fees.xls", "fees.ods"]
    {
        let whole = world.fixture(name).read(name);
        assert!(whole.text.contains(IBAN), "{name}");
        assert_eq!((whole.label.provenance, whole.label.findings), (Public, Confidential), "{name}");
        for slice in [json!({"path": name, "limit": 1}), json!({"path": name, "page": 9})] {
            assert_eq!(world.call("file_read", slice).label.provenance, Confidential, "{name}");
        }
    }
}

#[test]
fn text_that_is_never_shown_counts_under_the_rules_of_the_moment() {
    let mut world = World::new();
    assert_eq!(world.fixture("contract.docx").read("contract.docx").label.class(), Confidential);
    let rule =
        ClassificationRule { terms: vec!["Deleted Dunlin".into()], ..ClassificationRule::new(Restricted) };
    world.classifier =
        Classifier::new(&[RuleSource { id: "new".into(), rule, extra_terms: Vec::new() }]).unwrap().into();
    for output in [world.read("contract.docx"), world.tree("."), world.grep("Hosting"), world.grep("absent")]
    {
        assert!(!output.text.contains("Dunlin") && output.label.provenance == Restricted, "{output:?}");
    }
}

#[test]
fn a_document_that_cannot_all_be_read_is_restricted() {
    let world = World::new();
    world.fixture("scan.pdf").fixture("locked.pdf").file("docs/cut.pdf", "%PDF-1.7\n");
    assert_fails(&world.read("locked.pdf"), "/docs/locked.pdf needs a password");
    assert_fails(&world.read("cut.pdf"), "is damaged");
    for name in ["scan.pdf", "locked.pdf", "cut.pdf"] {
        assert_eq!(world.read(name).label.causes["unreadable"], Restricted, "{name}");
    }
}

#[test]
fn a_search_gives_the_line_at_which_to_read_a_document() {
    let world = World::new();
    assert_eq!(world.fixture("pitch.pptx").grep("price").text, "/docs/pitch.pptx:5: The price");
    assert!(
        world.call("file_read", json!({"path": "pitch.pptx", "offset": 5})).text.starts_with("5: The price")
    );
}

#[test]
fn a_large_text_is_never_read_from_before_it_changed() {
    let (world, filler) = (World::new(), format!("{}\n", "-".repeat(1023)).repeat(1024));
    let last = |line: &str| {
        world
            .file("docs/a", format!("{filler}{line}"))
            .call("file_read", json!({"path": "a", "offset": 1025}))
    };
    assert_eq!(last(&IBAN.replace('D', "d!")).label.class(), Public);
    assert_eq!(last(&format!("{IBAN}!")).label.class(), Confidential);
}
