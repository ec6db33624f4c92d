//! The little that the policy needs to know of a shell command's syntax.

/// Whether the shell would run one program with arguments as written: no chain, pipe, redirection,
/// substitution, variable or background job.
pub(super) fn is_simple(command: &str) -> bool {
    let mut quote = None;
    let plain = command.chars().all(|character| {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '$' | '`' | '\\') | (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '{' | '}') => {
                return false;
            }
            _ => {}
        }
        !character.is_control()
    });
    plain && quote.is_none()
}

/// What deny rules are matched against: the whole, and each command of a chain without its quotes.
pub(super) fn subjects(command: &str) -> Vec<String> {
    let parts = command.split([';', '&', '|', '\n', '(', ')', '{', '}', '`']);
    let parts = parts
        .map(|part| part.replace(['\'', '"', '\\'], "").split_whitespace().collect::<Vec<_>>().join(" "));
    [command.to_owned()].into_iter().chain(parts.filter(|part| !part.is_empty())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_plain_command_is_simple() {
        for command in ["wc -l a.txt", "wc *.txt ~/wiki/b", "grep -E 'a|b$' \"x; y.txt\"", "wc \"it's\""] {
            assert!(is_simple(command), "{command}");
        }
        #[rustfmt::skip]
        let others = [
            "wc a; id", "wc a && id", "wc a | id", "wc a & id", "wc a\nid", "wc a\rid", "wc <a", "wc a >b",
            "wc $(id)", "wc `id`", "wc \"$(id)\"", "wc \"`id`\"", "wc $HOME", "wc <(id)", "wc {a,b}",
            "wc \\'; id; \\'", "wc \"'\"; id; \"'\"", "wc #'\nid\n#'", "wc 'a",
        ];
        for command in others {
            assert!(!is_simple(command), "{command}");
        }
    }

    #[test]
    fn each_command_of_a_chain_is_a_subject() {
        let chain = "ls && echo $( 'rm'  -r a )";
        assert_eq!(subjects(chain), [chain, "ls", "echo $", "rm -r a"]);
    }
}
