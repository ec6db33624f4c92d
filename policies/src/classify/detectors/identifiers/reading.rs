//! Letters and digits as someone would read them out, and how they were grouped.

use super::{Claim, Evidence, MIN_LEN, columns::row_continues};
use crate::classify::detectors::line_break;

/// The longest IBAN that the standard allows.
const MAX_LEN: usize = 34;
/// How many values [`Reading::shape`] has.
pub(super) const SHAPES: usize = 2 * (MAX_LEN + 1);
/// The longest payment card: nothing longer opens with a digit.
const MAX_NUMBER: usize = 19;
/// The most bytes between two groups.
pub(super) const MAX_GAP: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gap {
    /// Also `+`, which is a space in a form.
    Space,
    Dot,
    Dash,
    /// Slashes and parentheses, as in phone numbers.
    Other,
    /// A line break, which may fall between groups or inside one.
    Wrap,
}

/// How a number is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Compact,
    /// In the groups that its issuer prints.
    Customary,
    /// The same, but more groups of digits come before or after, as in a row of a table.
    Crowded,
    /// In other groups, with no more digits before or after.
    Loose,
}

/// The places between groups of these sizes. Bit `n` is the place after `n` characters.
pub(super) const fn groups(mut sizes: &[u32]) -> u64 {
    let (mut places, mut at) = (0, 0);
    while let [size, later @ ..] = sizes
        && !later.is_empty()
    {
        at += *size;
        places |= 1 << at;
        sizes = later;
    }
    places
}

/// The places between groups of one size, in `len` characters.
pub(super) const fn every(size: usize, len: usize) -> u64 {
    let (mut places, mut at) = (0, size);
    while at < len {
        places |= 1 << at;
        at += size;
    }
    places
}

pub(super) struct Reading<'a> {
    pub text: &'a [u8],
    pub start: usize,
    /// In upper case.
    chars: [u8; MAX_LEN],
    len: usize,
    digits: usize,
    /// The places where a group ends.
    stops: u64,
    /// The places of each kind of gap.
    gaps: [u64; 5],
    /// The places of the gaps that a digit follows.
    before_digits: u64,
    /// The gap that joins it to digits before it.
    lead: Option<Gap>,
    /// For each stop, how many bytes of text come before it.
    ends: [u16; MAX_LEN + 1],
}

impl<'a> Reading<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let (chars, gaps, ends) = ([0; _], [0; _], [0; _]);
        Self { text, start: 0, chars, len: 0, digits: 0, stops: 0, gaps, before_digits: 0, lead: None, ends }
    }

    /// Reads group after group from `start`. Returns whether there is enough for any identifier.
    #[inline]
    pub fn read(&mut self, start: usize) -> bool {
        let text = self.text;
        (self.start, self.len, self.stops, self.gaps, self.before_digits) = (start, 0, 0, [0; _], 0);
        let limit = if text[start].is_ascii_digit() { MAX_NUMBER } else { MAX_LEN };
        let (mut at, mut len) = (start, 0);
        'groups: loop {
            while let Some(byte) = text.get(at).filter(|byte| byte.is_ascii_alphanumeric()) {
                if len == limit {
                    break 'groups;
                }
                self.chars[len] = byte.to_ascii_uppercase();
                (at, len) = (at + 1, len + 1);
            }
            self.len = len;
            self.stops |= 1 << len;
            self.ends[len] = (at - start) as u16;
            let Some((kind, size)) = gap(&text[at..]) else { break };
            at += size;
            self.gaps[kind as usize] |= 1 << len;
            self.before_digits |= u64::from(text[at].is_ascii_digit()) << len;
        }
        if self.len >= MIN_LEN {
            self.digits = self.all().iter().take_while(|byte| byte.is_ascii_digit()).count();
            self.lead = self.gap_from_digits();
        }
        self.len >= MIN_LEN
    }

    /// How many digits it opens with.
    pub fn digits(&self) -> usize {
        self.digits
    }

    pub fn first_group(&self) -> usize {
        self.stops.trailing_zeros() as usize
    }

    /// A number for the length of the first group and whether it is all digits.
    pub fn shape(&self) -> usize {
        2 * self.first_group() + usize::from(self.digits >= self.first_group())
    }

    pub fn all(&self) -> &[u8] {
        &self.chars[..self.len]
    }

    /// The first `len` characters, if a group ends there.
    pub fn take(&self, len: usize) -> Option<&[u8]> {
        (self.stops >> len & 1 == 1).then(|| &self.chars[..len])
    }

    /// The same, if they are all digits.
    pub fn number(&self, len: usize) -> Option<&[u8]> {
        self.take(len).filter(|_| len <= self.digits)
    }

    /// The places within the first `len` characters that have this kind of gap.
    pub fn gaps(&self, kind: Gap, len: usize) -> u64 {
        self.gaps[kind as usize] & ((1 << len) - 1)
    }

    /// The places within the first `len` characters that have any gap but a line break.
    pub fn breaks(&self, len: usize) -> u64 {
        self.stops & ((1 << len) - 1) & !self.gaps(Gap::Wrap, len)
    }

    pub fn end(&self, len: usize) -> usize {
        self.start + usize::from(self.ends[len])
    }

    pub fn claim(&self, len: usize, evidence: Evidence) -> Option<Claim> {
        Some(Claim { span: self.start..self.end(len), evidence })
    }

    /// How the first `len` characters are written, unless they are plainly part of something else.
    pub fn form(&self, len: usize, layouts: &[u64]) -> Option<Form> {
        let (breaks, wraps) = (self.breaks(len), self.gaps(Gap::Wrap, len));
        let neighbours = [self.lead, self.gap_to_digits(len)];
        let is_decimal = neighbours.contains(&Some(Gap::Dot))
            || wraps == 0
                && breaks.count_ones() == 1
                && breaks == self.gaps(Gap::Dot, len)
                && len <= self.digits
                && !self.is_zero_padded();
        if is_decimal
            || wraps != 0 && (wraps.count_ones() > 1 || neighbours != [None; 2] || self.joins_rows(len))
        {
            return None;
        }
        if breaks == 0 {
            return Some(Form::Compact);
        }
        let is_crowded = neighbours.into_iter().flatten().any(|kind| self.gaps(kind, len) != 0);
        let is_customary = layouts.iter().any(|&layout| breaks == layout & !wraps);
        match (is_customary, is_crowded) {
            (true, false) => Some(Form::Customary),
            (true, true) => Some(Form::Crowded),
            (false, false) => Some(Form::Loose),
            (false, true) => None,
        }
    }

    /// Whether one kind of gap parts all the groups in the first `len` characters.
    pub fn is_uniform(&self, len: usize) -> bool {
        [Gap::Space, Gap::Dot, Gap::Dash].into_iter().any(|kind| self.gaps(kind, len) == self.breaks(len))
    }

    /// Whether the first `len` characters have more digits on both sides, in the same line.
    pub fn is_surrounded(&self, len: usize) -> bool {
        [self.lead, self.gap_to_digits(len)].iter().all(|gap| gap.is_some_and(|gap| gap != Gap::Wrap))
    }

    fn is_zero_padded(&self) -> bool {
        self.chars[0] == b'0' && self.first_group() > 1
    }

    /// The gap that joins the first `len` characters to more digits.
    pub fn gap_to_digits(&self, len: usize) -> Option<Gap> {
        let place = self.before_digits & 1 << len;
        [Gap::Space, Gap::Dot, Gap::Dash, Gap::Other, Gap::Wrap]
            .into_iter()
            .find(|&kind| self.gaps[kind as usize] & place != 0)
    }

    fn gap_from_digits(&self) -> Option<Gap> {
        let before = &self.text[..self.start];
        let size = before.iter().rev().take(MAX_GAP).take_while(|&&byte| may_be_in_gap(byte)).count();
        let from = self.start - size;
        before[..from].last().filter(|byte| byte.is_ascii_digit())?;
        gap(&self.text[from..]).map(|(kind, _)| kind)
    }

    /// Whether a line break in it is the end of one row of a table and the start of the next.
    fn joins_rows(&self, len: usize) -> bool {
        matches!(self.text[..self.start], [.., b',' | b';' | b'|' | b'\t'] | [.., b'0'..=b'9', b':'])
            || row_continues(&self.text[self.end(len)..])
    }
}

pub(super) fn may_be_in_gap(byte: u8) -> bool {
    matches!(byte, b' ' | b'+' | b'.' | b'-' | b'/' | b'(' | b')' | b'\r' | b'\n' | b'\t' | b'>')
}

/// The gap that `bytes` opens with and its size, if another group follows it.
#[inline]
fn gap(bytes: &[u8]) -> Option<(Gap, usize)> {
    let (kind, size) = match *bytes {
        [first, ..] if !may_be_in_gap(first) => return None,
        [b'.', b'0'..=b'9', ..] => return Some((Gap::Dot, 1)),
        [b' ', b'0'..=b'9', ..] => return Some((Gap::Space, 1)),
        [b'-', b'0'..=b'9', ..] => return Some((Gap::Dash, 1)),
        _ => wrap(bytes).map(|size| (Gap::Wrap, size)).or_else(|| gap_in_line(bytes))?,
    };
    bytes.get(size).is_some_and(u8::is_ascii_alphanumeric).then_some((kind, size))
}

fn wrap(bytes: &[u8]) -> Option<usize> {
    let mark = |at: usize| usize::from(matches!(bytes[at..], [b'-' | b'.', ..]));
    let size = mark(0) + line_break(&bytes[mark(0)..])?;
    // A plus sign that opens a line belongs to a phone number.
    let opens_phone = bytes[..size].ends_with(b"\n+") || bytes[..size].ends_with(b" +");
    (!opens_phone).then(|| size + mark(size))
}

fn gap_in_line(bytes: &[u8]) -> Option<(Gap, usize)> {
    let size = bytes.iter().take(3).take_while(|byte| b" +.-/()".contains(byte)).count();
    let kind = match bytes[..size] {
        [b' ' | b'+'] | [b' ', b' '] => Gap::Space,
        [b'.'] => Gap::Dot,
        [b'-'] | [b' ' | b'+', b'-', b' ' | b'+'] => Gap::Dash,
        [b'/' | b'(' | b')']
        | [b' ' | b'+' | b'-' | b'.', b'(']
        | [b')' | b'/', b' ' | b'+' | b'-' | b'.']
        | [b')', b' ', b'(']
        | [b' ' | b'+', b'/', b' ' | b'+'] => Gap::Other,
        _ => return None,
    };
    Some((kind, size))
}
