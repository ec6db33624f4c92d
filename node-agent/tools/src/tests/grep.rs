use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::World;

#[test]
fn matches_come_with_path_line_and_neighbours() {
    let world = World::new();
    world
        .file("docs/a.md", "a\r\nFee 1\r\nfee 2\r\nb\r\nc\r\n")
        .file("docs/sub/b.txt", "fee 3")
        .file("notes/n", "fee 4");
    let grep = |arguments| world.call("file_grep", arguments).text;
    assert_eq!(grep(json!({"pattern": r"^fee \d$"})), "/docs/a.md:3: fee 2\n/docs/sub/b.txt:1: fee 3");
    assert_eq!(
        grep(json!({"pattern": "fee", "path": "a.md", "case_insensitive": true, "context_lines": 1})),
        "/docs/a.md:1| a\n/docs/a.md:2: Fee 1\n/docs/a.md:3: fee 2\n/docs/a.md:4| b"
    );
    for glob in ["*.txt", "sub/*", "/docs/**/*.{txt,csv}"] {
        assert_eq!(grep(json!({"pattern": "fee", "glob": glob})), "/docs/sub/b.txt:1: fee 3");
    }
    assert_eq!(grep(json!({"pattern": "[34]", "path": "/"})), "/docs/sub/b.txt:1: fee 3\n/notes/n:1: fee 4");
}

#[test]
fn what_is_left_out_is_said() {
    let world = World::new();
    world.file("docs/a", "fee\n").file("docs/b", "fee\n").file("docs/c.png", b"fee\0");
    let grep = |most| world.call("file_grep", json!({"pattern": "fee", "max_results": most})).text;
    assert!(grep(1).starts_with("/docs/a:1: fee\n[Stopped early: there are more matches than max_results."));
    assert_eq!(grep(2), "/docs/a:1: fee\n/docs/b:1: fee\n[Files left out as too large or not text: 1.]");
}

#[test]
fn many_files_are_all_searched_and_reported_in_order() {
    let world = World::new();
    let paths: Vec<_> = (0..600).map(|number| format!("docs/{:03}/{number:03}", number / 4)).collect();
    for (number, path) in paths.iter().enumerate() {
        world.file(path, if number % 7 == 0 { "fee" } else { "other" });
    }
    let expected: Vec<_> = paths.iter().step_by(7).map(|path| format!("/{path}:1: fee")).collect();
    assert_eq!(world.grep("fee").text, expected.join("\n"));
}

#[test]
fn a_long_line_is_shown_around_its_match() {
    let padding = "é".repeat(50_000);
    let text = World::new().file("docs/a", format!("{padding} fee {padding}")).grep("fee").text;
    assert!(text.starts_with("/docs/a:1: […] é") && text.contains("é fee é") && text.ends_with("é […]"));
    assert!(text.len() < 1100);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

    #[test]
    fn searching_the_whole_file_equals_searching_each_line(text in "[abé \n]{0,40}", context in 0..3usize) {
        let world = World::new();
        world.file("docs/f", &text);
        let lines: Vec<_> = text.lines().collect();
        for pattern in ["", "^$", "a$", r"a\s+b", "(?s)a.*b", "[^a]{2}", r"\bb", "é*"] {
            let regex = regex::Regex::new(pattern).unwrap();
            let near = |at: usize| (0..lines.len()).any(|other| other.abs_diff(at) <= context && regex.is_match(lines[other]));
            let mut expected: Vec<_> = (lines.iter().enumerate().filter(|(at, _)| near(*at)))
                .map(|(at, line)| format!("/docs/f:{}{} {line}", at + 1, if regex.is_match(line) { ':' } else { '|' }))
                .collect();
            if expected.is_empty() {
                expected.push("[No match.]".into());
            }
            let output = world.call("file_grep", json!({"pattern": pattern, "context_lines": context}));
            prop_assert_eq!(output.text, expected.join("\n"), "{}", pattern);
        }
    }
}
