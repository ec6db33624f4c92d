//! `aedile package`, and packages in use, with the Python and pip of this machine.

use std::{fs, path::Path};

use aedile_stub::Reply;
use serde_json::{Value, json};

use crate::desk::{Desk, Ended, assert_says, object};

const MAIN: &str = r#"
from aedile import Context, tool, workflow
from shout import shout

@tool
def loud(text: str) -> str:
    """Says it louder."""
    return shout(text) + open("mark.txt").read()

@workflow(steps=["think", "spare"])
async def greet(ctx: Context, times: int = 1) -> list[str]:
    with ctx.step("think"):
        return [shout(await ctx.llm.complete("Greet me."))] * times
"#;

/// Makes the wheel that `requirements.txt` asks for, in a folder that serves as the index.
const MAKE_WHEEL: &str = r#"
import os, zipfile
os.mkdir("index")
with zipfile.ZipFile("index/shout-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("shout.py", "def shout(text): return text.upper()")
    wheel.writestr("shout-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: shout\nVersion: 1.0\n")
    wheel.writestr("shout-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
"#;

fn python(folder: &Path, args: &[&str]) {
    let mut python = std::process::Command::new("python3");
    let output = python.arg("-B").args(args).env("PYTHONPATH", "src").current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

async fn package(desk: &Desk, words: &str) -> Ended {
    let mut command = desk.bare(&format!("package {words}"));
    command.envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    Ended::of(command.spawn().unwrap()).await
}

fn write(desk: &Desk, files: &[(&str, &str)]) {
    fs::create_dir_all(desk.path("source")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(desk.path("source").join(name), text).unwrap());
}

#[test]
fn the_sdk_passes_its_own_tests() {
    python(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../sdk"),
        &["-m", "unittest", "discover", "-s", "tests"],
    );
}

#[tokio::test]
async fn a_package_is_built_with_its_wheels_signed_and_run() {
    let mut desk = Desk::new().await;
    python(&desk.path(""), &["-c", MAKE_WHEEL]);
    let requirements = "--no-index\n--find-links ../index\nshout==1.0\n";
    write(
        &desk,
        &[("main.py", MAIN), ("mark.txt", "!"), (".env", "KEY=1"), ("requirements.txt", requirements)],
    );
    let key = desk.offline("policy keygen --out source/key.pem").await.exited(0).stdout.trim().to_owned();

    let built = package(&desk, "build source --json").await.json(0);
    let names: Vec<_> = built["files"].as_object().unwrap().keys().collect();
    assert_eq!(
        names,
        ["aedile.json", "main.py", "mark.txt", "requirements.txt", "wheels/shout-1.0-py3-none-any.whl"]
    );
    let unsigned: Value = package(&desk, "config-map code package.zip").await.json(0);
    let inspect = format!("inspect package.zip --signed-by {key}");
    assert_says(&package(&desk, &inspect).await.exited(3).stdout, &["refused: it is not signed"]);
    package(&desk, "sign package.zip --key source/key.pem").await.exited(0);
    assert_says(
        &package(&desk, &inspect).await.exited(0).stdout,
        &[
            "Signed by",
            &key,
            "python__loud(text) Says it louder.",
            "greet(times)",
            "think, spare",
            "shout-1.0",
        ],
    );

    desk.policy["tools"] = json!({"allow": ["file_*", "python__*"]});
    desk.policy["packages"] = json!({"trustedKeys": [key]});
    let reference = json!({"configMap": "code"});
    desk.more = vec![
        unsigned,
        object(
            "Agent",
            "crier",
            json!({"mission": "Cry.", "tools": ["python__loud"], "packages": [reference]}),
        ),
        object("Workflow", "hello", json!({"package": reference})),
    ];
    desk.write_manifests();
    let checked = desk.offline("policy check -f all.yaml").await;
    assert_says(&(checked.stdout + &checked.stderr), &["spec.packages[0]", "it is not signed"]);

    desk.more[0] = package(&desk, "config-map code package.zip").await.json(0);
    desk.write_manifests();
    desk.outside.queue([
        Reply::call("python__loud", json!({"text": "oyez"})),
        Reply::say("Cried."),
        Reply::say("hi"),
    ]);
    desk.aedile("run -f all.yaml crier Go").await.exited(0);
    assert_eq!(desk.outside.calls()[1].tool_results(), ["OYEZ!"]);
    let ran = desk.aedile("run workflow/hello --input times=2 --json").await.json(0);
    assert_eq!(ran["answer"], r#"["HI","HI"]"#);
}

#[tokio::test]
async fn what_cannot_be_built_or_read_says_why() {
    let desk = Desk::new().await;
    assert_says(&package(&desk, "build contracts").await.exited(1).stderr, &["contracts has no main.py"]);
    for (main, words) in [
        ("import missing", "No module named 'missing' (main.py, line 1)"),
        ("x = 1", "functions under @tool or @workflow"),
        ("from aedile import tool\n@tool\ndef f(x): pass", "x needs a type annotation"),
    ] {
        write(&desk, &[("main.py", main)]);
        assert_says(&package(&desk, "build source").await.exited(1).stderr, &[words]);
    }
    assert!(!desk.path("package.zip").exists());

    assert_says(&package(&desk, "inspect contracts/a.txt").await.exited(3).stdout, &["not a zip archive"]);
    fs::File::create(desk.path("huge.zip")).unwrap().set_len(257 << 20).unwrap();
    assert_eq!(
        package(&desk, "inspect huge.zip --json").await.json(3)["refused"],
        "it is larger than 256 MiB"
    );
}
