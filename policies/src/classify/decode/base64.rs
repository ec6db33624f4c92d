//! Finds runs of base64 and gathers the text that they hold.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};

use crate::classify::index::{Block, Index};

const ENGINE: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

/// Five bytes, without the padding.
const MIN_RUN: usize = 7;
/// A run continues on the next line only after a line this long.
const MIN_WRAPPED_LINE: usize = 16;
/// Encoders wrap at 60, 64 or 76. Narrower lines may as well be separate values.
const MIN_ENCODER_LINE: usize = 60;
/// How long text amid binary data must be to count: random bytes are full of shorter stretches.
const MIN_STRETCH: usize = 16;
/// The same, at either end of a run.
const MIN_EDGE_STRETCH: usize = 8;
/// Stands between two decoded texts, so that no match and no keyword reaches from one to the next.
const BARRIER: &str = "\n\0\n\n";

/// The text of every run, in one string so that it is scanned once.
#[derive(Default)]
pub(in crate::classify) struct Decoded {
    text: String,
    /// Where each run's text starts, and the run.
    runs: Vec<(usize, Range<usize>)>,
}

impl Decoded {
    pub fn from_runs(index: &Index) -> Option<Self> {
        let bytes = index.bytes();
        let mut decoder = Decoder::default();
        let mut lines = Vec::new();
        let mut done = 0;
        // Encoded text has capitals inside its "words", and prose hardly ever does.
        for anchor in index.positions(|at| at.here.upper & at.following(Block::alphanumeric)) {
            if anchor < done {
                continue;
            }
            let start = anchor - bytes[done..anchor].iter().rev().take_while(|&&b| is_symbol(b)).count();
            done = read_lines(bytes, start, &mut lines);
            let is_constant = is_constant(&bytes[start..done]);
            if done - start >= MIN_RUN && !is_constant {
                done += bytes[done..].iter().take(2).take_while(|&&byte| byte == b'=').count();
                decoder.run(bytes, &lines, start..done);
            }
        }
        Some(decoder.decoded).filter(|decoded| !decoded.text.is_empty())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The whole of the runs that `span` was decoded from.
    pub fn origin(&self, span: Range<usize>) -> Range<usize> {
        let run = |offset| &self.runs[self.runs.partition_point(|(start, _)| *start <= offset) - 1].1;
        run(span.start).start..run(span.end - 1).end
    }
}

/// Whether `run` is a word in capitals or a name such as `MAX_UTF8_LEN`.
fn is_constant(run: &[u8]) -> bool {
    !run.iter().any(u8::is_ascii_lowercase) && (run.contains(&b'_') || !run.iter().any(u8::is_ascii_digit))
}

fn is_symbol(byte: u8) -> bool {
    standard(byte) != 0
}

/// The symbol of the standard alphabet that `byte` stands for in either alphabet, or zero.
fn standard(byte: u8) -> u8 {
    const TABLE: [u8; 256] = {
        let mut table = [0; 256];
        let mut byte = 0u8;
        while byte.is_ascii() {
            table[byte as usize] = match byte {
                b'-' | b'+' => b'+',
                b'_' | b'/' => b'/',
                _ if byte.is_ascii_alphanumeric() => byte,
                _ => 0,
            };
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// Fills `lines` with the lines of the run at `start`, and returns where it ends.
fn read_lines(bytes: &[u8], start: usize, lines: &mut Vec<Range<usize>>) -> usize {
    let line_at = |at: usize| at..at + bytes[at..].iter().take_while(|&&byte| is_symbol(byte)).count();
    lines.clear();
    let mut line = line_at(start);
    let mut width = MIN_WRAPPED_LINE;
    loop {
        lines.push(line.clone());
        let rest = &bytes[line.end..];
        let gap = &rest[..rest.len() - rest.trim_ascii_start().len()];
        if line.len() < width || gap.iter().filter(|&&byte| byte == b'\n').count() != 1 {
            return line.end;
        }
        let next = line_at(line.end + gap.len());
        if next.is_empty() {
            return line.end;
        }
        (width, line) = (line.len(), next);
    }
}

#[derive(Default)]
struct Decoder {
    decoded: Decoded,
    symbols: Vec<u8>,
    octets: Vec<u8>,
}

impl Decoder {
    fn run(&mut self, bytes: &[u8], lines: &[Range<usize>], run: Range<usize>) {
        let first = self.decoded.text.len();
        let mut symbols = std::mem::take(&mut self.symbols);
        symbols.clear();
        for line in lines {
            symbols.extend(bytes[line.clone()].iter().map(|&byte| standard(byte)));
        }

        if !self.whole(&symbols) {
            // The run may have swallowed its surroundings, as in `/user/SGVyb24/edit`.
            if lines.len() == 1 && symbols.iter().any(|symbol| !symbol.is_ascii_alphanumeric()) {
                for piece in symbols.split(|symbol| !symbol.is_ascii_alphanumeric()) {
                    self.whole(piece);
                }
            }
            for alignment in 0..4 {
                self.stretches(&symbols[alignment..]);
            }
        }
        if lines.len() == 2 || lines.len() > 2 && lines[1].len() < MIN_ENCODER_LINE {
            let mut rest = symbols.as_slice();
            for line in lines {
                self.whole(rest.split_off(..line.len()).unwrap_or_default());
            }
        }

        self.symbols = symbols;
        if self.decoded.text.len() > first {
            self.decoded.runs.push((first, run));
        }
    }

    fn decode(&mut self, symbols: &[u8]) {
        self.octets.clear();
        // A lone last symbol holds no whole byte. Without it, decoding cannot fail.
        let usable = symbols.len() - usize::from(symbols.len() % 4 == 1);
        if ENGINE.decode_vec(&symbols[..usable], &mut self.octets).is_err() {
            self.octets.clear();
        }
    }

    /// Keeps what `symbols` decode to if all of it is text.
    fn whole(&mut self, symbols: &[u8]) -> bool {
        if symbols.len() < MIN_RUN {
            return false;
        }
        self.decode(symbols);
        let text = str::from_utf8(&self.octets).ok().filter(|text| !text.bytes().any(is_control));
        self.decoded.text.extend(text.into_iter().flat_map(|text| [text, BARRIER]));
        text.is_some()
    }

    /// Keeps the long stretches of text in what `symbols` decode to.
    fn stretches(&mut self, symbols: &[u8]) {
        if symbols.len() * 3 / 4 < MIN_EDGE_STRETCH {
            return;
        }
        self.decode(symbols);
        let octets = &self.octets;
        let mut keep = |stretch: Range<usize>| {
            let mut at = stretch.start;
            for chunk in octets[stretch].utf8_chunks() {
                let text = chunk.valid();
                let at_edge = at == 0 || at + text.len() == octets.len();
                if text.len() >= if at_edge { MIN_EDGE_STRETCH } else { MIN_STRETCH } {
                    self.decoded.text.extend([text, BARRIER]);
                }
                at += text.len() + chunk.invalid().len();
            }
        };

        // A first sieve with no branch that depends on the data. `keep` then applies UTF-8 in full.
        let (mut length, mut previous) = (0, 0);
        for (at, &octet) in octets.iter().enumerate() {
            let stray = (octet & 0xc0 == 0x80) & (previous < 0x80);
            let is_text = !is_control(octet) & !stray;
            if (length >= MIN_STRETCH || length == at) && !is_text {
                keep(at - length..at);
            }
            length = (length + 1) * usize::from(is_text);
            previous = octet;
        }
        keep(octets.len() - length..octets.len());
    }
}

fn is_control(byte: u8) -> bool {
    (byte < b' ') & (byte != b'\n') & (byte != b'\r') & (byte != b'\t') | (byte == 0x7f)
}
