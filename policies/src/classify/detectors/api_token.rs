//! API tokens, known by their issuers' prefixes. A new kind is a row of [`FORMATS`].

use std::ops::{Range, RangeInclusive};

use super::line_break;
use crate::classify::index::{Block, Index};

struct Format {
    prefixes: &'static [&'static str],
    body: Body,
    /// Of the body, in bytes.
    length: RangeInclusive<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Body {
    Alphanumeric,
    /// Letters of one case, and digits.
    Base32,
    /// Also `-` and `_`.
    UrlSafe,
    /// URL-safe parts, with at least this many dots between them.
    Dotted(usize),
    /// Base64 that has no prefix of its own, and is assigned to a setting with this name.
    Setting,
}

const fn format(prefixes: &'static [&'static str], body: Body, length: RangeInclusive<usize>) -> Format {
    Format { prefixes, body, length }
}

const FORMATS: &[Format] = &[
    format(&["AKIA", "ASIA"], Body::Base32, 16..=16), // AWS
    format(&["secret_access_key", "SecretAccessKey"], Body::Setting, 40..=40), // AWS
    format(&["AccountKey", "SharedAccessKey"], Body::Setting, 43..=88), // Azure
    format(&["dapi"], Body::Base32, 32..=32),         // Databricks
    format(&["dop_v1_", "doo_v1_", "dor_v1_"], Body::Alphanumeric, 64..=64), // DigitalOcean
    format(&["dckr_pat_"], Body::UrlSafe, 27..=64),   // Docker Hub
    format(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Body::Alphanumeric, 30..=255), // GitHub
    format(&["github_pat_"], Body::UrlSafe, 40..=255), // GitHub
    format(&["glpat-", "glrt-", "gldt-", "glptt-"], Body::Dotted(0), 20..=400), // GitLab
    format(&["AIza"], Body::UrlSafe, 35..=35),        // Google
    format(&["GOCSPX-"], Body::UrlSafe, 28..=28),     // Google
    format(&["ya29."], Body::Dotted(0), 40..=4096),   // Google
    format(&["gsk_"], Body::Alphanumeric, 48..=64),   // Groq
    format(&["hf_"], Body::Alphanumeric, 34..=40),    // Hugging Face
    format(&["eyJ"], Body::Dotted(2), 30..=16384),    // JSON Web Token
    format(&["npm_"], Body::Alphanumeric, 36..=36),   // npm
    format(&["sk-"], Body::UrlSafe, 20..=400),        // OpenAI, Anthropic and others
    format(&["pypi-AgE"], Body::UrlSafe, 50..=1024),  // PyPI
    format(&["SG."], Body::Dotted(1), 66..=66),       // SendGrid
    format(&["shpat_", "shpss_", "shpca_"], Body::Alphanumeric, 32..=32), // Shopify
    format(&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], Body::UrlSafe, 20..=255), // Slack
    format(&["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], Body::Alphanumeric, 20..=255), // Stripe
    format(&["hvs.", "hvb."], Body::UrlSafe, 24..=1024), // Vault
];

/// A place in [`OPENINGS`] for the first three bytes of a word, whatever their case.
const fn opening(word: &[u8]) -> usize {
    (word[0] as usize & 31) << 10 | (word[1] as usize & 31) << 5 | word[2] as usize & 31
}

/// One bit for each opening that some prefix has.
static OPENINGS: [u64; 512] = {
    let mut bits = [0; 512];
    let mut formats = FORMATS;
    while let [format, later @ ..] = formats {
        let mut prefixes = format.prefixes;
        while let [prefix, later @ ..] = prefixes {
            let place = opening(prefix.as_bytes());
            bits[place / 64] |= 1 << (place % 64);
            prefixes = later;
        }
        formats = later;
    }
    bits
};

pub(super) fn find(index: &Index) -> Vec<Range<usize>> {
    let text = index.bytes();
    let mut spans = Vec::new();
    // No format reads the same bytes twice, however often its prefix repeats.
    let mut read_to = [0; FORMATS.len()];
    let long_words = index.positions(|at| {
        at.starts(Block::alphanumeric) & at.here.letter & at.runs::<12>(|block| !block.space)
    });
    for start in long_words {
        let word = &text[start..];
        let place = opening(word);
        if OPENINGS[place / 64] >> (place % 64) & 1 == 0 {
            continue;
        }
        for (format, read_to) in FORMATS.iter().zip(&mut read_to).filter(|(_, read_to)| **read_to <= start) {
            let opens = |prefix: &&&str| {
                word.get(..prefix.len()).is_some_and(|w| w.eq_ignore_ascii_case(prefix.as_bytes()))
            };
            let Some(prefix) = format.prefixes.iter().find(opens) else { continue };
            let (mut token, mut from) = (start, start + prefix.len());
            if format.body == Body::Setting {
                from += text[from..].iter().take(8).take_while(|byte| b" \"':=".contains(byte)).count();
                token = from;
            }
            let (body, end) = format.read(text, from);
            *read_to = end;
            if format.accepts(&body) {
                spans.push(token..end);
            }
        }
    }
    spans
}

impl Format {
    /// The body at `at` without its line breaks, and where it ends.
    fn read(&self, text: &[u8], mut at: usize) -> (Vec<u8>, usize) {
        let line = |from: usize| {
            let len = text[from..].iter().take_while(|&&byte| self.body.allows(byte)).count();
            let full_stops = text[from..from + len].iter().rev().take_while(|&&byte| byte == b'.').count();
            let wraps = line_break(&text[from + len..]).is_some()
                && !self.accepts(&text[from..from + len - full_stops]);
            &text[from..from + len - if wraps { 0 } else { full_stops }]
        };
        let mut body = line(at).to_vec();
        at += body.len();
        while let Some(gap) = line_break(&text[at..]) {
            let next = line(at + gap);
            let is_short = body.len() < *self.length.start();
            if next.is_empty()
                || body.len() + next.len() > *self.length.end()
                || !(is_short || is_jumble(next))
            {
                break;
            }
            body.extend(next);
            at += gap + next.len();
        }
        (body, at)
    }

    fn accepts(&self, body: &[u8]) -> bool {
        let has_shape = || match self.body {
            Body::Base32 => {
                !(body.iter().any(u8::is_ascii_lowercase) && body.iter().any(u8::is_ascii_uppercase))
            }
            Body::Dotted(dots) => body.iter().filter(|&&byte| byte == b'.').count() >= dots,
            _ => true,
        };
        self.length.contains(&body.len()) && has_shape() && !is_stand_in(body)
    }
}

impl Body {
    fn allows(self, byte: u8) -> bool {
        byte.is_ascii_alphanumeric()
            || match self {
                Self::Alphanumeric | Self::Base32 => false,
                Self::UrlSafe => b"-_".contains(&byte),
                Self::Dotted(_) => b"-_.".contains(&byte),
                Self::Setting => b"+/=".contains(&byte),
            }
    }
}

/// Whether the next line looks like more of a token, and not like a word or the name of a setting.
fn is_jumble(line: &[u8]) -> bool {
    let capitals = line.iter().skip(1).filter(|byte| byte.is_ascii_uppercase()).count();
    line.iter().any(u8::is_ascii_lowercase) && (capitals * 4 >= line.len() || line.len() >= 32)
}

/// `sk-xxxxxxxx…` and `sk-your-api-key-goes-here` stand for tokens in manuals.
fn is_stand_in(body: &[u8]) -> bool {
    let distinct = body.iter().fold(0u128, |seen, byte| seen | 1 << byte).count_ones();
    let is_word = |part: &[u8]| {
        let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
        part.len() <= 3 || part.len() < 15 && kinds.iter().any(|kind| part.iter().all(kind))
    };
    distinct < 6 || body.split(|byte| !byte.is_ascii_alphanumeric()).all(is_word)
}
