//! A bitmap of what kind each byte of a folded text is.
//!
//! One pass that the compiler vectorises builds it. Matchers then find the few places worth a look with
//! shifts and masks, 64 bytes at a time.

use std::ops::Range;

const WIDTH: usize = 64;

/// Bit `n` of each field describes byte `n` of 64.
#[derive(Clone, Copy, Default)]
pub(crate) struct Block {
    pub digit: u64,
    /// An ASCII letter.
    pub letter: u64,
    pub upper: u64,
    pub space: u64,
    /// Part of a character outside ASCII. After folding, those are all letters.
    pub foreign: u64,
    /// A word ends before this byte and another starts, with nothing between them.
    pub cut: u64,
}

impl Block {
    pub fn alphanumeric(&self) -> u64 {
        self.digit | self.letter
    }

    fn word(&self) -> u64 {
        self.alphanumeric() | self.foreign
    }
}

/// A block with its neighbours, for questions that reach across its edges.
#[derive(Clone, Copy)]
pub(crate) struct Around<'a> {
    before: &'a Block,
    pub here: &'a Block,
    after: &'a Block,
}

impl Around<'_> {
    /// The bytes that follow one of `kind`.
    pub fn following(self, kind: impl Fn(&Block) -> u64) -> u64 {
        self.behind::<1>(kind)
    }

    /// The bytes that come `DISTANCE` after one of `kind`.
    pub fn behind<const DISTANCE: usize>(self, kind: impl Fn(&Block) -> u64) -> u64 {
        kind(self.here) << DISTANCE | kind(self.before) >> (WIDTH - DISTANCE)
    }

    /// The first byte of each run of `kind`.
    pub fn starts(self, kind: impl Fn(&Block) -> u64) -> u64 {
        kind(self.here) & !self.following(kind)
    }

    /// The bytes at which `LEN` bytes of `kind` begin.
    pub fn runs<const LEN: usize>(self, kind: impl Fn(&Block) -> u64) -> u64 {
        let bits = u128::from(kind(self.after)) << WIDTH | u128::from(kind(self.here));
        // Each step doubles the length of the runs that are left.
        let doubled = (0..LEN.ilog2()).fold(bits, |bits, step| bits & bits >> (1 << step));
        (doubled & doubled >> (LEN - (1 << LEN.ilog2()))) as u64
    }
}

pub(crate) struct Index<'a> {
    pub text: &'a str,
    /// With an empty block at each end, and room for the position just past the text.
    blocks: Vec<Block>,
}

impl<'a> Index<'a> {
    pub fn new(text: &'a str) -> Self {
        let (whole, rest) = text.as_bytes().as_chunks::<WIDTH>();
        let mut last = [b' '; WIDTH];
        last[..rest.len()].copy_from_slice(rest);

        let mut blocks = Vec::with_capacity(whole.len() + 3);
        blocks.push(Block::default());
        blocks.extend(whole.iter().map(describe));
        blocks.extend([describe(&last), Block::default()]);
        let mut index = Self { text, blocks };
        index.cut_unspaced_scripts();
        index
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.text.as_bytes()
    }

    /// The offsets that `select` picks from each block, in order.
    pub fn positions(&self, select: impl Fn(Around) -> u64) -> impl Iterator<Item = usize> {
        let mut blocks = self.blocks.array_windows().enumerate();
        let (mut bits, mut base) = (0u64, 0);
        std::iter::from_fn(move || {
            while bits == 0 {
                let (number, [before, here, after]) = blocks.next()?;
                (bits, base) = (select(Around { before, here, after }), number * WIDTH);
            }
            let offset = base + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(offset)
        })
    }

    /// Which of the 64 bytes from `offset` are of `kind`.
    pub fn ahead(&self, offset: usize, kind: impl Fn(&Block) -> u64) -> u64 {
        let [here, after] = [1, 2].map(|next| u128::from(kind(&self.blocks[offset / WIDTH + next])));
        ((after << WIDTH | here) >> (offset % WIDTH)) as u64
    }

    /// Runs of letters and digits. In a script written without spaces, each character is a word.
    pub fn for_each_word(&self, mut visit: impl FnMut(Range<usize>)) {
        self.for_each_word_marked(|_| 0, |word, _| visit(word));
    }

    /// Each word, and whether `mark` picks its first byte.
    #[inline]
    pub fn for_each_word_marked(
        &self,
        mark: impl Fn(Around) -> u64,
        mut visit: impl FnMut(Range<usize>, bool),
    ) {
        // Where the word began that the block before left open.
        let mut open = None;
        for (number, [before, here, after]) in self.blocks.array_windows().enumerate() {
            let at = Around { before, here, after };
            let mut starts = at.starts(Block::word) | here.cut;
            let mut ends = !here.word() & at.following(Block::word) | here.cut;
            let marks = mark(at);
            let take = |bits: &mut u64| {
                let offset = number * WIDTH + bits.trailing_zeros() as usize;
                *bits &= bits.wrapping_sub(1);
                offset
            };
            let mut next_start = || {
                let start = take(&mut starts);
                (start, marks >> (start % WIDTH) & 1 == 1)
            };
            // One start is always kept in hand, so the loop has no test but its own.
            let (mut start, mut is_marked) = open.unwrap_or_else(&mut next_start);
            while ends != 0 {
                visit(start..take(&mut ends), is_marked);
                (start, is_marked) = next_start();
            }
            open = (start < (number + 1) * WIDTH).then_some((start, is_marked));
        }
    }

    /// Turns the marks that [`describe`] leaves in `cut`, one for each wide character, into the real cuts.
    fn cut_unspaced_scripts(&mut self) {
        // From the end, so that a cut which falls in the next block is not taken for a mark.
        for number in (1..self.blocks.len()).rev() {
            let mut wide = std::mem::take(&mut self.blocks[number].cut);
            while wide != 0 {
                let start = (number - 1) * WIDTH + wide.trailing_zeros() as usize;
                wide &= wide - 1;
                let mut ahead = self.text[start..].chars();
                let [previous, current, next] =
                    [self.text[..start].chars().next_back(), ahead.next(), ahead.next()]
                        .map(|c| c.unwrap_or(' '));
                for (at, cuts) in
                    [(start, is_cut(previous, current)), (start + current.len_utf8(), is_cut(current, next))]
                {
                    self.blocks[at / WIDTH + 1].cut |= u64::from(cuts) << (at % WIDTH);
                }
            }
        }
    }
}

fn describe(bytes: &[u8; WIDTH]) -> Block {
    // Gathering a plane is the costly part, so capitals share one with digits.
    let kinds = bytes.map(|byte| {
        u8::from(byte.is_ascii_digit() | byte.is_ascii_uppercase())
            | u8::from((byte | 0x20).is_ascii_lowercase()) << 1
            | u8::from(byte == b' ') << 2
            | u8::from(byte >= 0xe0) << 3
            | byte & 0x80
    });
    let plane = |bit: u32| {
        kinds.as_chunks::<8>().0.iter().enumerate().fold(0, |plane, (number, eight)| {
            // The multiplication gathers the lowest bit of each byte into the top byte.
            let lowest = u64::from_le_bytes(*eight) >> bit & 0x0101_0101_0101_0101;
            plane | (lowest.wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * number)
        })
    };
    let (foreign, cut) = if bytes.is_ascii() { (0, 0) } else { (plane(7), plane(3)) };
    let (shared, letter) = (plane(0), plane(1));
    Block { digit: shared & !letter, letter, upper: shared & letter, space: plane(2), foreign, cut }
}

fn is_cut(previous: char, next: char) -> bool {
    let in_word = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric();
    // Hangul vowels and finals, and kana voicing marks, complete the character before them.
    let completes = matches!(next, '\u{1160}'..='\u{11ff}' | '\u{3099}' | '\u{309a}');
    (is_unspaced(previous) || is_unspaced(next)) && in_word(previous) && in_word(next) && !completes
}

/// Whether `c` is of a script that does not part all its words with spaces: Thai, Lao, Tibetan, Burmese,
/// Khmer, Chinese, Japanese, and Korean, whose particles attach to names.
pub(super) fn is_unspaced(c: char) -> bool {
    c >= '\u{e00}'
        && matches!(c, '\u{e00}'..='\u{109f}' | '\u{1100}'..='\u{11ff}' | '\u{1780}'..='\u{17ff}'
            | '\u{2e80}'..='\u{a4cf}' | '\u{20000}'..='\u{3ffff}')
}
