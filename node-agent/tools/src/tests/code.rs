//! `code_context`, on repositories that git made, and against what git says of them.

use std::process::Command;

use aedile_crds::Class;
use serde_json::json;

use super::{IBAN, World};

fn shell(world: &World, script: &str) -> String {
    let output = (Command::new("sh").args(["-ec", script]).current_dir(world.path("docs")))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("TZ", "UTC"), ("EMAIL", "author@example.org")])
        .envs([("GIT_AUTHOR_NAME", "Author"), ("GIT_COMMITTER_NAME", "Author")])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn part(world: &World, part: &str) -> String {
    world.call("code_context", json!({"parts": [part]})).text
}

#[test]
fn the_branch_changes_and_commits_are_those_that_git_reports() {
    let world = World::new();
    shell(
        &world,
        "git init -qb main; mkdir src build; printf 'build/\\n*.log\\n' >.gitignore; echo '!kept.log' >src/.gitignore
         for n in $(seq 40); do echo $n >src/file$n; done; touch build/tracked; ln -s src link; git add -f .
         for n in $(seq 12); do echo more >>src/file$n; git commit -qam \"Step $n\"; done
         git reset -q --hard HEAD~1; echo changed >src/file1; echo 3 >src/file20; touch src/file21; rm src/file2
         echo new >src/added; echo more >>src/file3; git add src/added src/file3; git rm -q src/file4
         echo more >build/tracked; touch loose a.log src/kept.log build/out secret; echo secret >>.git/info/exclude",
    );
    let check = |change: &str, branch: &str| {
        let status = shell(
            &world,
            &format!("{change}; git status --short -uall --no-renames | LC_ALL=C sort -t: -k1.4"),
        );
        let log = shell(&world, "git log -10 --abbrev=7 --format='%h %as %an: %s'");
        let expected =
            format!("Branch: {branch}\nChanges, as git status --short has them:\n{status}Commits:\n{log}");
        assert_eq!(part(&world, "git"), expected.trim_end(), "{change}");
    };
    check("true", "main");
    check("git gc -q; git update-index --index-version 4", "main");
    check(
        "git -c repack.useDeltaBaseOffset=false repack -qadf; git checkout -q --detach",
        "none, HEAD is detached",
    );
}

#[test]
fn nothing_that_a_repository_configures_is_run() {
    let world = World::new();
    shell(
        &world,
        "git init -qb main; echo a >a; git add a; git commit -qm One; echo b >a; echo '* filter=x' >.git/info/attributes
         git config core.fsmonitor 'touch ran'; git config filter.x.clean 'touch ran'",
    );
    assert!(part(&world, "git").contains("\n M a\n") && !world.path("docs/ran").exists());
    shell(&world, "git status");
    assert!(world.path("docs/ran").exists());
}

#[test]
fn the_rules_and_the_tree_leave_out_what_is_ignored_or_denied() {
    let world = World::new();
    world.file("docs/AGENTS.md", "Be brief.\n").file("docs/.gitignore", "out\n").file("docs/a/b/c.rs", "");
    world.file("docs/z.rs", "").file("docs/out/bin", b"\0").file("docs/hr/pay", IBAN).link("docs/a/up", "..");
    let context = world.call("code_context", json!({}));
    assert_eq!(
        context.text,
        "[No git repository starts in this folder.]\nAGENTS.md:\nBe brief.\nFiles, nearest first:\n\
         .gitignore\nAGENTS.md\na/\nz.rs\na/b/\na/up/\na/b/c.rs"
    );
    assert_eq!(context.label.class(), Class::Public);

    shell(&world, "git init -qb main; git add hr");
    assert!(!part(&world, "git").contains("pay") && part(&world, "git").ends_with("?? z.rs\nCommits: none"));
    world.file("docs/z.rs", IBAN);
    for part in ["git", "tree"] {
        assert_eq!(
            world.call("code_context", json!({"parts": [part]})).label.provenance,
            Class::Confidential
        );
    }
}

#[test]
fn a_damaged_repository_is_reported_and_nothing_else_happens() {
    let world = World::new();
    shell(
        &world,
        "git init -qb main; echo a >a; git add a; git commit -qm One; git gc -q; chmod -R u+w .git",
    );
    let files = shell(&world, "ls .git/index .git/objects/pack/*.idx .git/objects/pack/*.pack");
    for path in files.lines().map(|file| world.path(&format!("docs/{file}"))) {
        let sound = std::fs::read(&path).unwrap();
        for at in (0..sound.len()).rev().take(200).step_by(3) {
            std::fs::write(&path, [&sound[..at], &[0xff], &sound[at + 1..]].concat()).unwrap();
            assert!(part(&world, "git").starts_with("Branch: main\n"));
        }
        std::fs::write(&path, sound).unwrap();
    }
    assert!(part(world.file("docs/.git/index", "DIRC"), "git").contains("The changes are not known"));
    assert!(part(world.file("docs/.git/HEAD", "ref: ../a"), "git").contains("is not read"));
}
