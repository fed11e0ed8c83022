//! The names of months, weekdays and zones.

use std::sync::LazyLock;

use crate::token::escape::ESC;

#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
];
pub const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Each month in German, French, Spanish, Italian, Portuguese, Dutch, Swedish, Danish, Norwegian
/// and Russian, as far as it is not the start of a name before it.
const OTHER_MONTHS: [&[&str]; 12] = [
    &["januari", "jänner", "janvier", "enero", "gennaio", "janeiro", "январь", "января"],
    &["februari", "février", "febrero", "febbraio", "fevereiro", "февраль", "февраля"],
    &["märz", "mrz", "mars", "marzo", "março", "maart", "mrt", "marts", "марта"],
    &["avril", "abril", "aprile", "апрель", "апреля"],
    &["maio", "mayo", "maggio", "mei", "maj", "май", "мая"],
    &["junio", "juin", "giugno", "junho", "июнь", "июня"],
    &["julio", "juillet", "luglio", "julho", "июль", "июля"],
    &["augustus", "augusti", "août", "agosto", "августа"],
    &["septembre", "septiembre", "settembre", "setembro", "сентябрь", "сентября"],
    &["oktober", "octobre", "octubre", "ottobre", "outubro", "октябрь", "октября"],
    &["novembre", "noviembre", "novembro", "ноябрь", "ноября", "нояб"],
    &[
        "dezember",
        "décembre",
        "diciembre",
        "dicembre",
        "dezembro",
        "desember",
        "декабрь",
        "декабря",
    ],
];

/// Abbreviations with one common meaning, and their minutes east of UTC.
#[rustfmt::skip]
const ZONES: [(&str, i32); 31] = [
    ("Z", 0), ("UTC", 0), ("GMT", 0), ("CET", 60), ("CEST", 120), ("MEZ", 60), ("MESZ", 120),
    ("EET", 120), ("EEST", 180), ("MSK", 180), ("SAST", 120), ("HKT", 480), ("SGT", 480),
    ("JST", 540), ("KST", 540), ("AWST", 480), ("ACST", 570), ("ACDT", 630), ("AEST", 600),
    ("AEDT", 660), ("NZST", 720), ("NZDT", 780), ("EDT", -240), ("EST", -300), ("CDT", -300),
    ("MDT", -360), ("MST", -420), ("PDT", -420), ("PST", -480), ("AKDT", -480), ("AKST", -540),
];
/// Abbreviations that could as well be the first word of a message.
#[rustfmt::skip]
const WORDLIKE_ZONES: [(&str, i32); 14] = [
    ("WET", 0), ("WEST", 60), ("WAT", 60), ("CAT", 120), ("EAT", 180), ("IDT", 180), ("PKT", 300),
    ("WIB", 420), ("ICT", 420), ("NDT", -150), ("NST", -210), ("ADT", -180), ("BRT", -180),
    ("HST", -600),
];
/// Names that stand for several offsets, and the zones that they may mean. The first four are
/// abbreviations, and the others begin names such as `Pacific Standard Time`.
const SHARED_ZONES: [SharedZone; 8] = [
    SharedZone { name: "CST", meanings: &["America/Chicago", "Asia/Shanghai"] },
    SharedZone { name: "IST", meanings: &["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"] },
    SharedZone { name: "BST", meanings: &["Europe/London", "Asia/Dhaka"] },
    SharedZone { name: "AST", meanings: &["America/Halifax", "Asia/Riyadh"] },
    SharedZone { name: "Pacific", meanings: &["America/Los_Angeles"] },
    SharedZone { name: "Mountain", meanings: &["America/Denver"] },
    SharedZone { name: "Central", meanings: &["America/Chicago"] },
    SharedZone { name: "Eastern", meanings: &["America/New_York"] },
];
static OTHER_LONG_NAME: SharedZone = SharedZone { name: "a named zone's", meanings: &[] };
/// The halves of the day, with the hours before each.
#[rustfmt::skip]
pub const HALF_DAYS: [(&str, i8); 20] = [
    ("a.\u{a0}m.", 0), ("p.\u{a0}m.", 12), ("a. m.", 0), ("p. m.", 12), ("a.m.", 0), ("p.m.", 12),
    ("A.M.", 0), ("P.M.", 12), ("AM", 0), ("PM", 12), ("am", 0), ("pm", 12), ("上午", 0), ("下午", 12),
    ("午前", 0), ("午後", 12), ("오전", 0), ("오후", 12), ("vorm.", 0), ("nachm.", 12),
];

/// How the names of zones such as `Europe/Berlin` start.
#[rustfmt::skip]
pub const AREAS: [&str; 10] = [
    "Africa/", "America/", "Antarctica/", "Asia/", "Atlantic/", "Australia/", "Etc/", "Europe/",
    "Indian/", "Pacific/",
];

/// Whether `text` starts like an offset, a zone's short name or a half of the day.
#[inline(always)]
pub fn may_follow_time(text: &[u8]) -> bool {
    /// For each of a name's first three places, each byte has a bit for the names that allow it there.
    /// A `0` in a name stands for any digit, and a colour code may stand anywhere.
    static NAMES: LazyLock<[[u128; 256]; 3]> = LazyLock::new(|| {
        let zones = ZONES.iter().chain(&WORDLIKE_ZONES).map(|it| it.0);
        let shared = SHARED_ZONES[..4].iter().map(|it| it.name);
        let others = HALF_DAYS.iter().map(|it| it.0).chain(AREAS).chain(["+0", "-0", "\x1b"]);
        let mut tables = [[0; 256]; 3];
        for (bit, name) in zones.chain(shared).chain(others).enumerate() {
            for (at, table) in tables.iter_mut().enumerate() {
                let allowed = match name.as_bytes().get(at) {
                    Some(b'0') => b'0'..=b'9',
                    Some(&byte) => byte..=byte,
                    None => 0..=u8::MAX,
                };
                allowed.chain([ESC]).for_each(|byte| table[usize::from(byte)] |= 1 << bit);
            }
        }
        tables
    });
    let [first, second, third] = &*NAMES;
    let byte = |at: usize| usize::from(text.get(at).copied().unwrap_or(0));
    first[byte(0)] & second[byte(1)] & third[byte(2)] != 0
}

/// The name of a zone that does not tell its offset.
#[derive(Debug, PartialEq, Eq)]
pub struct SharedZone {
    pub name: &'static str,
    pub meanings: &'static [&'static str],
}

/// The number of the English month that `word` names or begins.
pub fn english_month(word: &[u8]) -> Option<i8> {
    position(&MONTHS, word).map(|index| index as i8 + 1)
}

pub fn other_month(word: &[u8]) -> Option<i8> {
    let word = str::from_utf8(word).ok().filter(|word| word.chars().count() >= 3)?.to_lowercase();
    let is_named =
        |month: &i8| OTHER_MONTHS[*month as usize - 1].iter().any(|name| name.starts_with(&word));
    let mut months = (1..=12).filter(is_named);
    months.next().filter(|_| months.next().is_none())
}

pub fn is_weekday(word: &[u8]) -> bool {
    position(&WEEKDAYS, word).is_some()
}

/// Seconds east of UTC.
pub fn zone(word: &[u8], wordlike_too: bool) -> Option<i32> {
    let mut zones = ZONES.iter().chain(if wordlike_too { &WORDLIKE_ZONES[..] } else { &[] });
    zones.find(|(name, _)| name.as_bytes() == word).map(|(_, minutes)| minutes * 60)
}

pub fn shared_zone(word: &[u8]) -> Option<&'static SharedZone> {
    SHARED_ZONES[..4].iter().find(|zone| zone.name.as_bytes() == word)
}

/// The zone whose long name, as Windows writes it, starts `text`.
pub fn long_zone(text: &[u8]) -> Option<&'static SharedZone> {
    let is_named = |byte: &&u8| byte.is_ascii_alphabetic() || b" .".contains(byte);
    text.get(1).filter(|second| text[0].is_ascii_uppercase() && !second.is_ascii_uppercase())?;
    let name = &text[..text.iter().take(40).take_while(is_named).count()];
    let ends = [" Standard Time", " Daylight Time"];
    let region = &name[..ends.iter().find_map(|end| memchr::memmem::find(name, end.as_bytes()))?];
    Some(
        SHARED_ZONES.iter().find(|zone| zone.name.as_bytes() == region).unwrap_or(&OTHER_LONG_NAME),
    )
}

/// Which of `names` has `word` as its first three or more letters.
fn position(names: &[&str], word: &[u8]) -> Option<usize> {
    let starts = |name: &&str| {
        name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    (word.len() >= 3).then(|| names.iter().position(starts))?
}
