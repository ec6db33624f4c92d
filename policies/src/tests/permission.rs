use aedile_crds::Class::{Internal, Public, Restricted};

use super::*;
use crate::{Permission, Refusal, ToolFacts, Write, permit};

const POLICY: &str = "tools: {allow: ['file_*'], ask: [file_grep]}, folders: [\
    {name: out, class: internal, writable: true, volume: {hostPath: {path: /out}}}, \
    {name: in, volume: {hostPath: {path: /in}}}]";

fn reads(tool: &str) -> ToolFacts {
    ToolFacts { tool: Some(tool.into()), ..ToolFacts::default() }
}

fn writes(folder: &str, granted: bool, consented: bool) -> ToolFacts {
    ToolFacts { write: Some(Write { folder: folder.into(), granted, consented }), ..reads("file_write") }
}

#[test]
fn permission_follows_the_documented_order() {
    let refused = Permission::Refused;
    let denied = |facts| ToolFacts { denied_by: Some("a#deny-0".into()), ..facts };
    for (class, facts, expected) in [
        (Public, ToolFacts::default(), refused(Refusal::NotGranted)),
        (Public, denied(reads("http_fetch")), refused(Refusal::NotAllowed)),
        (Restricted, denied(writes("out", true, true)), refused(Refusal::Denied)),
        (Public, writes("in", true, true), refused(Refusal::ReadOnly)),
        (Public, writes("out", false, true), refused(Refusal::ReadOnly)),
        (Public, writes("gone", true, true), refused(Refusal::ReadOnly)),
        (Restricted, writes("out", true, false), refused(Refusal::AboveClearance)),
        (Internal, writes("out", true, false), Permission::Ask),
        (Internal, writes("out", true, true), Permission::Allowed),
        (Restricted, reads("file_read"), Permission::Allowed),
        (Public, reads("file_grep"), Permission::Ask),
    ] {
        assert_eq!(permit(&rules(&[POLICY]), &from(class), &facts), expected, "{facts:?}");
    }
}

#[test]
fn a_tool_that_no_policy_allows_is_denied() {
    let silent = rules(&["statusMaxClass: public"]);
    assert_eq!(permit(&silent, &from(Public), &reads("file_read")), Permission::Refused(Refusal::NotAllowed));
}
