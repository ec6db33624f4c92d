//! A seeded corpus: identifiers, the ways they are written and encoded, and text that only resembles them.
//! The benchmark uses it too.

pub mod encodings;
pub mod identifiers;
pub mod lookalikes;

use fastrand::Rng;

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

pub fn string(rng: &mut Rng, alphabet: &str, len: usize) -> String {
    (0..len).map(|_| char::from(pick(rng, alphabet.as_bytes()))).collect()
}

/// `template` with a random digit for each `#`, 1 to 9 for `!`, capital for `^`, hexadecimal digit for `%`,
/// and letter or digit for `*`.
pub fn fill(rng: &mut Rng, template: &str) -> String {
    let mut expand = |c| match c {
        '#' => rng.digit(10),
        '!' => rng.char('1'..='9'),
        '^' => rng.uppercase(),
        '%' => rng.digit(16),
        '*' => rng.alphanumeric(),
        other => other,
    };
    template.chars().map(&mut expand).collect()
}
