//! The real model.

use crate::{Call, model, repository};

/// A chat template that ignores the conversation, so "Paris" in an answer shows that it was used.
pub const GEOGRAPHY_TEMPLATE: &str = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\nThe capital of France is";

/// Runs what `make demo` shows, `cluster` or `embedded`, and checks what its reader is promised.
pub async fn tell_the_demo(mode: &str) {
    let story = Call::new(repository("e2e/demo/story.sh")).arg(mode).arg(model()).ok().await;

    let sections: Vec<_> = story.split("\n$ ").collect();
    let output_of = |command: &str| -> Vec<&str> {
        let shown = sections.iter().filter_map(|section| section.split_once('\n'));
        let outputs = shown.filter(|(line, _)| line.starts_with("aedile") && line.contains(command));
        outputs.map(|(_, output)| output).collect()
    };
    let [answered, held] = output_of(" run ")[..] else { panic!("expected two runs:\n{story}") };
    assert_in_order(answered, &["outside", "file_read", "restricted", "inside", "4,200"]);
    assert_in_order(held, &["outside", "file_read", "restricted", "Held"]);
    assert!(!held.contains("4,200"), "{held}");
    assert_in_order(
        &output_of(" why ").concat(),
        &["public", "outside", "restricted", "contracts", "inside"],
    );
    assert_in_order(&output_of(" verify").concat(), &["Verified legal"]);
}

fn assert_in_order(text: &str, parts: &[&str]) {
    let rest = parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1));
    assert!(rest.is_some(), "expected {parts:?} in that order in:\n{text}");
}
