//! Tool names that every model API accepts.

use std::borrow::Cow;

const MOST_BYTES: usize = 64;

/// `name` itself if it has only letters, digits, `_` and `-`, and at most 64. Otherwise what can be kept of
/// it and a hash of the whole, so that a tool keeps its alias whatever other tools come and go.
pub fn alias(name: &str) -> Cow<'_, str> {
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if (1..=MOST_BYTES).contains(&name.len()) && name.chars().all(is_legal) {
        return name.into();
    }
    // FNV-1a, which unlike the standard library's hash is the same in every release.
    let hash =
        name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let kept = name.chars().map(|letter| if is_legal(letter) { letter } else { '_' });
    format!("{}_{hash:08x}", kept.take(MOST_BYTES - 9).collect::<String>()).into()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn aliases_are_legal_and_distinct() {
        let (long, longer) = ("x".repeat(70), "x".repeat(71));
        let names = ["files_read", "files.read", "files/read", "fïles.read", "", &long, &longer];
        let aliases: BTreeSet<_> = names.iter().map(|name| alias(name)).collect();
        assert_eq!(aliases.len(), names.len());
        assert!(aliases.contains("files_read"));
        aliases.iter().for_each(|given| assert_eq!(alias(given), *given));
    }
}
