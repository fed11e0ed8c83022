//! Cuts scripts that are written without spaces into words, as ICU's dictionaries do.
//!
//! Nearly every run is all common Chinese and Japanese letters, or all Thai. Those are looked up in
//! ICU's dictionaries directly, with the same result as from its segmenter, which takes the others.

use std::sync::{LazyLock, OnceLock};

use icu_collections::char16trie::{Char16Trie, Char16TrieCursor};
use icu_provider::prelude::*;
use icu_segmenter::provider::{
    Baked, DictionaryBreakData, SegmenterDictionaryAutoV2, SegmenterDictionaryExtendedV2,
};
use icu_segmenter::{WordSegmenter, WordSegmenterBorrowed};

/// Each letter that is looked up directly takes this many bytes.
const WIDTH: usize = 3;

static SEGMENTER: LazyLock<WordSegmenterBorrowed<'static>> =
    LazyLock::new(|| WordSegmenter::new_dictionary(Default::default()));
static CHINESE_AND_JAPANESE: LazyLock<Option<Ideographs>> = LazyLock::new(Ideographs::load);
static THAI: LazyLock<Option<Thai>> = LazyLock::new(Thai::load);

/// Gives `sink` the end of each word of a run.
#[inline]
pub fn word_ends(run: &str, mut sink: impl FnMut(usize)) {
    let letters = run.as_bytes().as_chunks().0;
    let cut = |word_length: &dyn Fn(&[Letter]) -> usize, sink: &mut dyn FnMut(usize)| {
        let mut end = 0;
        while end < letters.len() {
            end += word_length(&letters[end..]);
            sink(WIDTH * end);
        }
    };
    if run.chars().all(|c| is_ideograph(c) || is_katakana(c))
        && let Some(dictionary) = &*CHINESE_AND_JAPANESE
    {
        cut(&|letters| dictionary.word_length(letters), &mut sink);
    } else if run.chars().all(|c| matches!(c, '\u{e01}'..='\u{e3a}' | '\u{e40}'..='\u{e4e}'))
        && let Some(dictionary) = &*THAI
    {
        cut(&|letters| dictionary.word_length(letters), &mut sink);
    } else {
        SEGMENTER.segment_str(run).for_each(sink);
    }
}

/// A character in UTF-8.
type Letter = [u8; WIDTH];

#[inline(always)]
fn decode([a, b, c]: Letter) -> char {
    let number = u32::from(a & 0x0f) << 12 | u32::from(b & 0x3f) << 6 | u32::from(c & 0x3f);
    char::from_u32(number).unwrap_or_default()
}

/// Hiragana is in the same dictionary as these.
#[inline(always)]
fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{4e00}'..='\u{9fff}' | '\u{3041}'..='\u{3096}')
}

#[inline(always)]
fn is_katakana(c: char) -> bool {
    matches!(c, '\u{30a1}'..='\u{30fa}' | 'ー')
}

/// What a dictionary says of some letters.
struct Prefix {
    is_word: bool,
    /// No longer word starts with them.
    is_last: bool,
}

/// The length of the longest word that starts some letters, of which `prefixes` tells. If there is
/// none, it is that of the shortest prefix that leads nowhere. A word `may_end` only at some lengths.
#[inline(always)]
fn longest_word(prefixes: impl Iterator<Item = Prefix>, may_end: impl Fn(usize) -> bool) -> usize {
    let (mut longest, mut length) = (0, 0);
    for Prefix { is_word, is_last } in prefixes {
        length += 1;
        longest = if is_word && may_end(length) { length } else { longest };
        if is_last {
            break;
        }
    }
    if longest > 0 { longest } else { (length..).find(|&it| may_end(it)).unwrap_or(length) }
}

fn dictionary<M>(name: &str) -> Option<&'static DictionaryBreakData<'static>>
where
    M: DataMarker<DataStruct = DictionaryBreakData<'static>>,
    Baked: DataProvider<M>,
{
    let name = DataMarkerAttributes::try_from_str(name).ok()?;
    let id = DataIdentifierBorrowed::for_marker_attributes(name);
    Baked.load(DataRequest { id, ..Default::default() }).ok()?.payload.get_static()
}

struct Ideographs {
    trie: &'static Char16Trie<'static>,
}

impl Ideographs {
    fn load() -> Option<Self> {
        match dictionary::<SegmenterDictionaryAutoV2>("cjdict")? {
            DictionaryBreakData::Char16Trie(trie) => Some(Self { trie }),
            DictionaryBreakData::ZeroTrie { .. } => None,
        }
    }

    fn word_length(&self, letters: &[Letter]) -> usize {
        let mut letters = letters.iter().copied().map(decode);
        let first = letters.next().unwrap_or_default();
        if is_katakana(first) {
            return 1 + letters.take_while(|&c| is_katakana(c)).count();
        }
        let mut cursor = self.after(first);
        let prefix = |at: &Char16TrieCursor| Prefix {
            is_word: at.value().is_some(),
            is_last: at.is_empty(),
        };
        let shortest = prefix(&cursor);
        let longer = letters.take_while(|&c| is_ideograph(c)).map(|c| {
            cursor.step32(c.into());
            prefix(&cursor)
        });
        longest_word(std::iter::once(shortest).chain(longer), |_| true)
    }

    /// The first step is a search among thousands of letters, so each is taken only once.
    #[inline(always)]
    fn after(&self, first: char) -> Char16TrieCursor<'static> {
        type Page = [OnceLock<Char16TrieCursor<'static>>; 256];
        static PAGES: [OnceLock<Box<Page>>; 256] = [const { OnceLock::new() }; 256];
        let page = PAGES[first as usize / 256 % 256]
            .get_or_init(|| Box::new([const { OnceLock::new() }; 256]));
        let step = || {
            let mut cursor = self.trie.cursor();
            cursor.step32(first.into());
            cursor
        };
        page[first as usize % 256].get_or_init(step).clone()
    }
}

struct Thai {
    trie: &'static zerotrie::ZeroTrieSimpleAscii<[u8]>,
    /// The byte that stands for each letter in the trie, by the letter's last seven bits.
    bytes: [u8; 128],
}

impl Thai {
    fn load() -> Option<Self> {
        let DictionaryBreakData::ZeroTrie { alphabet, trie } =
            dictionary::<SegmenterDictionaryExtendedV2>("thaidict")?
        else {
            return None;
        };
        let byte =
            |at: usize| alphabet.position32(0xe00 + at as u32).map_or(u8::MAX, |it| it as u8);
        Some(Self { trie: trie.as_borrowed(), bytes: std::array::from_fn(byte) })
    }

    fn word_length(&self, letters: &[Letter]) -> usize {
        let mut cursor = self.trie.cursor();
        let prefixes = letters.iter().map(|&letter| {
            cursor.step(self.bytes[decode(letter) as usize % 128]);
            Prefix { is_word: cursor.take_value().is_some(), is_last: cursor.is_empty() }
        });
        // These stay with the letter before them.
        let is_mark = |c| matches!(c, '\u{e31}' | '\u{e33}'..='\u{e3a}' | '\u{e47}'..='\u{e4e}');
        longest_word(prefixes, |length| letters.get(length).is_none_or(|&it| !is_mark(decode(it))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dictionaries_give_the_ends_that_the_segmenter_gives() {
        assert!(CHINESE_AND_JAPANESE.is_some() && THAI.is_some());
        let thai = "การเชื่อมต่อฐานข้อมูลล้มเหลวกรุณาลองใหม่อีกครั้งน้ำกรุงเทพมหานครๆ";
        let japanese =
            "データベースへの接続に失敗しましたもう一度お試しください数据库连接失败请稍后重试";
        let scripts = [
            (thai, vec![0xe01..0xe3b, 0xe40..0xe4f]),
            (japanese, vec![0x4e00..0xa000, 0x3041..0x3097, 0x30a1..0x30fb]),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for (sentence, ranges) in scripts.iter().cycle().take(20_000) {
            let (sentence, mut run) = (Vec::from_iter(sentence.chars()), String::new());
            for _ in 0..rng.usize(1..5) {
                run.extend(
                    sentence.iter().skip(rng.usize(..sentence.len())).take(rng.usize(1..12)),
                );
                let range = rng.choice(ranges).unwrap();
                run.extend(
                    (0..rng.usize(..3)).flat_map(|_| char::from_u32(rng.u32(range.clone()))),
                );
            }
            let mut ends = vec![0];
            word_ends(&run, |end| ends.push(end));
            assert_eq!(ends, Vec::from_iter(SEGMENTER.segment_str(&run)), "{run}");
        }
    }
}
