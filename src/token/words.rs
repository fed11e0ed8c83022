//! The token rules for any script, a character at a time.

use std::sync::OnceLock;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};

use super::unspaced::word_ends;

/// An unbroken run of an unspaced script is segmented in pieces of this many characters.
pub(crate) const LONGEST_RUN: usize = 1024;
/// Hebrew's signs for foreign sounds and abbreviations.
pub(crate) const GERESH: char = '\u{5f3}';
pub(crate) const GERSHAYIM: char = '\u{5f4}';
/// Unicode calls it a letter, and Ukrainian keyboards write the apostrophe with it.
const MODIFIER_APOSTROPHE: char = '\u{2bc}';
const ZERO_WIDTH_JOINERS: [char; 2] = ['\u{200c}', '\u{200d}'];
const NFC: ComposingNormalizerBorrowed<'static> = ComposingNormalizerBorrowed::new_nfc();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Letter,
    /// A letter of a script that is written without spaces.
    Unspaced,
    Digit,
    Mark,
    ZeroWidthJoiner,
    Other,
}

/// It is worked out once for each 256 characters that are in use.
#[inline]
pub(crate) fn class(c: char) -> Class {
    static PAGES: [OnceLock<[Class; 256]>; 256] = [const { OnceLock::new() }; 256];
    let Some(page) = PAGES.get(c as usize / 256) else { return class_by_properties(c) };
    let class =
        |at| char::from_u32(c as u32 & !255 | at as u32).map_or(Class::Other, class_by_properties);
    page.get_or_init(|| std::array::from_fn(class))[c as usize % 256]
}

fn class_by_properties(c: char) -> Class {
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    if GeneralCategoryGroup::Letter.contains(category) {
        if c >= '\u{e00}' && is_unspaced(c) { Class::Unspaced } else { Class::Letter }
    } else if GeneralCategoryGroup::Mark.contains(category) {
        Class::Mark
    } else if category == GeneralCategory::DecimalNumber {
        Class::Digit
    } else if ZERO_WIDTH_JOINERS.contains(&c) {
        Class::ZeroWidthJoiner
    } else {
        Class::Other
    }
}

fn is_unspaced(letter: char) -> bool {
    use Script as S;
    let script = CodePointMapData::<Script>::new().get(letter);
    matches!(script, S::Han | S::Hiragana | S::Katakana | S::Thai | S::Lao | S::Khmer | S::Myanmar)
        // Japanese length, repeat and voicing signs, which Unicode gives to no one script.
        || matches!(letter, '〆' | '〱'..='〵' | 'ー' | 'ｰ' | 'ﾞ' | 'ﾟ')
}

/// Gives `sink` the words of text in which every full stop and comma joins.
pub(super) fn words(mut rest: &str, sink: &mut dyn FnMut(&str)) {
    while let Some(first) = rest.chars().next() {
        let length = match class(first) {
            Class::Letter | Class::Digit => {
                let length = spaced_length(rest);
                fold(rest[..length].trim_end_matches(ZERO_WIDTH_JOINERS), sink);
                length
            }
            Class::Unspaced => {
                let length = unspaced_length(rest);
                segment(&rest[..length], sink);
                length
            }
            _ => first.len_utf8(),
        };
        rest = &rest[length..];
    }
}

/// The length of the token that starts `text`.
fn spaced_length(text: &str) -> usize {
    let mut chars = text.char_indices().map(|(at, c)| (at, c, class(c))).peekable();
    let mut before = Class::Other;
    while let Some((at, c, current)) = chars.next() {
        let after = chars.peek().map_or(Class::Other, |&(.., class)| class);
        let goes_on = match c {
            '_' => matches!(after, Class::Letter | Class::Digit),
            '\'' | '’' | GERSHAYIM => {
                matches!(before, Class::Letter | Class::Mark) && after == Class::Letter
            }
            GERESH => matches!(before, Class::Letter | Class::Mark),
            // The scan lets these into a span only where they join.
            '.' | ',' => true,
            _ => !matches!(current, Class::Unspaced | Class::Other),
        };
        if !goes_on {
            return at;
        }
        before = current;
    }
    text.len()
}

fn unspaced_length(text: &str) -> usize {
    let ends = |(taken, (_, c)): &(usize, (usize, char))| match class(*c) {
        Class::Unspaced => *taken >= LONGEST_RUN,
        Class::Mark | Class::ZeroWidthJoiner => false,
        _ => true,
    };
    text.char_indices().enumerate().find(ends).map_or(text.len(), |(_, (at, _))| at)
}

/// Gives `sink` the stored form of a token: lower case and NFC.
pub fn fold(token: &str, sink: &mut dyn FnMut(&str)) {
    let composed = NFC.normalize(token);
    let capitals =
        GeneralCategoryGroup::UppercaseLetter.union(GeneralCategoryGroup::TitlecaseLetter);
    let changes = |c| {
        matches!(c, '’' | MODIFIER_APOSTROPHE)
            || capitals.contains(CodePointMapData::<GeneralCategory>::new().get(c))
    };
    if !composed.contains(changes) {
        return sink(&composed);
    }
    let plain = |(at, c): (usize, char)| match c {
        '’' => '\'',
        MODIFIER_APOSTROPHE if is_between_letters(&composed, at) => '\'',
        'İ' => 'i',
        _ => c,
    };
    sink(&NFC.normalize(&composed.char_indices().map(plain).collect::<String>().to_lowercase()));
}

fn is_between_letters(text: &str, at: usize) -> bool {
    text[..at].ends_with(|c| matches!(class(c), Class::Letter | Class::Mark))
        && text[at..].chars().nth(1).is_some_and(|c| class(c) == Class::Letter)
}

fn segment(run: &str, sink: &mut dyn FnMut(&str)) {
    let run = NFC.normalize(run);
    let mut start = 0;
    word_ends(&run, |end| {
        // A token starts with a letter, so a break before a mark is not taken.
        if end > start && run[end..].chars().next().is_none_or(|c| class(c) == Class::Unspaced) {
            sink(run[std::mem::replace(&mut start, end)..end].trim_end_matches(ZERO_WIDTH_JOINERS));
        }
    });
}
