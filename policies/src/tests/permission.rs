use aedile_crds::Class::{Internal, Public, Restricted};

use super::*;
use crate::{Code, HostFacts, Permission, Refusal, ToolFacts, Write, permit};

const POLICY: &str = "tools: {allow: ['file_*'], ask: [file_grep]}, folders: [\
    {name: out, class: internal, writable: true, volume: {hostPath: {path: /out}}}, \
    {name: in, volume: {hostPath: {path: /in}}}]";

fn reads(tool: &str) -> ToolFacts {
    ToolFacts { tool: Some(tool.into()), ..ToolFacts::default() }
}

fn writes(folder: &str, granted: bool, consented: bool) -> ToolFacts {
    ToolFacts { write: Some(Write { folder: folder.into(), granted }), consented, ..reads("file_write") }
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

#[test]
fn hosts_servers_and_code_have_clearances_and_consents_of_their_own() {
    use Permission::{Allowed, Ask, Refused};
    let rules = rules(&[
        POLICY.replace("'file_*'", "'*'").as_str(),
        "hosts: [{host: a.test, maxClass: internal}, {host: b.test}], \
         mcpServers: [{name: t, url: 'http://t.test', maxClass: internal, readOnlyTools: [search]}]",
    ]);
    let host = |ids: &[&str], changes| {
        let host = HostFacts { rules: ids.iter().map(|id| (*id).to_owned()).collect(), changes };
        ToolFacts { host: Some(host), ..reads("http_fetch") }
    };
    let server = |tool| ToolFacts { server: Some("t".into()), ..reads(tool) };
    let code = |listed, readable: &str| {
        let code = Code { listed, reads: vec![readable.into()], writes: vec!["out".into()] };
        ToolFacts { code: Some(code), consented: true, standing: true, ..reads("bash_executor") }
    };
    let approved = |facts| ToolFacts { approved: true, ..facts };
    for (class, facts, expected) in [
        (Internal, host(&["b#host-0"], false), Allowed),
        (Internal, host(&["b#host-0", "b#host-1"], false), Refused(Refusal::AboveClearance)),
        (Public, host(&[], false), Refused(Refusal::NotListed)),
        (Public, host(&["b#host-0", "gone"], false), Refused(Refusal::NotListed)),
        (Public, host(&["b#host-0"], true), Ask),
        (Public, ToolFacts { standing: true, ..host(&["b#host-0"], true) }, Allowed),
        (Internal, server("t__search"), Allowed),
        (Internal, server("t__close"), Ask),
        (Internal, approved(server("t__close")), Allowed),
        (Restricted, approved(server("t__close")), Refused(Refusal::AboveClearance)),
        (Public, code(false, "out"), Ask),
        (Public, code(true, "out"), Allowed),
        (Public, approved(code(false, "in")), Refused(Refusal::AboveClearance)),
        (Public, ToolFacts { standing: true, ..reads("file_grep") }, Ask),
    ] {
        assert_eq!(permit(&rules, &from(class), &facts), expected, "{facts:?}");
    }
}
