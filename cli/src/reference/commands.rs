use clap::{Arg, Command};

use super::{assert_current, code, table};

#[test]
fn the_command_reference_is_current() {
    let mut root = crate::command().disable_help_subcommand(true);
    root.build();
    let mut page = "# Command reference\n\nEvery command takes these options. \
        [The command line](../cli.md) has exit codes, JSON and the rights that each needs.\n"
        .to_owned();
    page += &arguments(root.get_arguments());
    root.get_subcommands().for_each(|command| describe(command, "aedile", &mut page));
    assert_current("cli.md", &page);
}

fn describe(command: &Command, parent: &str, page: &mut String) {
    if command.is_hide_set() {
        return;
    }
    let name = format!("{parent} {}", command.get_name());
    let about = command.get_about().unwrap_or_else(|| panic!("{name} has no description"));
    let own = command.get_arguments().filter(|it| it.get_help_heading() != Some("Global options"));
    *page += &format!("\n## {name}\n\n{about}.\n{}", arguments(own));
    command.get_subcommands().for_each(|inner| describe(inner, &name, page));
}

fn arguments<'a>(all: impl Iterator<Item = &'a Arg>) -> String {
    let shown = all.filter(|it| !it.is_hide_set() && !["help", "version"].contains(&it.get_id().as_str()));
    table(["Argument", "Meaning"], &shown.map(row).collect::<Vec<_>>())
}

fn row(argument: &Arg) -> [String; 2] {
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    let name = format!("{}{argument}", short.map(|short| format!("-{short}, ")).unwrap_or_default());
    let mut meaning: Vec<_> = argument.get_help().map(ToString::to_string).into_iter().collect();
    let mut add = |label: &str, values: Vec<String>| {
        if argument.get_action().takes_values() && !values.is_empty() {
            meaning.push(format!("[{label}: {}]", values.join(", ")));
        }
    };
    add("one of", argument.get_possible_values().iter().map(|value| code(value.get_name())).collect());
    add("default", argument.get_default_values().iter().map(|value| code(value.display())).collect());
    add("or from", argument.get_env().iter().map(|name| code(name.display())).collect());
    [code(name), meaning.join(" ")]
}
