//! The code blocks of a page of the manual.

/// Each block's language and text.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// The commands of the `sh` blocks, each on one line and without its comment.
pub fn shell_commands(page: &str) -> Vec<String> {
    let script: String =
        blocks(page).filter(|(language, _)| *language == "sh").map(|(_, text)| text).collect();
    let script = script.replace("\\\n", " ");
    let commands =
        script.lines().map(|line| line.split_once('#').map_or(line, |(command, _)| command).trim());
    commands.filter(|command| !command.is_empty()).map(str::to_owned).collect()
}
