//! The keys of history: a class, some text, a NUL and the number of a group of streams.
//!
//! The class comes first, so that a listing of words never reads numbers. Text has no NUL, so the
//! groups of one word are neighbours, and words are in their own order.

use crate::model::Volume;
use crate::run::BadBlock;
use crate::token::Kind;

/// What the text of a key is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The [name](Amount::name) of an amount.
    Amount,
    Message,
    Token(Kind),
}

/// One of the numbers of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount(pub usize);

impl Amount {
    pub const LINES: Self = Self(0);
    pub const BYTES: Self = Self(1);
    const NAMES: [&str; 5] = ["0", "1", "2", "3", "4"];

    /// They are in the order of [`Volume::amounts`], which is that of their names.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::NAMES.len()).map(Self)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self.0]
    }

    /// How much of this a volume has.
    #[inline]
    pub fn of(self, volume: &Volume) -> u64 {
        volume.amounts().nth(self.0).unwrap_or(0)
    }

    /// A volume that has nothing but so much of this.
    pub fn volume(self, count: u64) -> Volume {
        let mut amounts = [0; Self::NAMES.len()];
        amounts[self.0] = count;
        Volume::from_amounts(&amounts)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|amount| amount.name() == name)
    }
}

impl Class {
    pub(super) fn byte(self) -> u8 {
        match self {
            Self::Amount => 0,
            Self::Message => 1,
            Self::Token(kind) => 2 + kind as u8,
        }
    }

    /// What the keys of the class begin with, or those of one text in it.
    pub(super) fn prefix(self, text: Option<&str>) -> Vec<u8> {
        let text = text.into_iter().flat_map(|text| text.bytes().chain([0]));
        [self.byte()].into_iter().chain(text).collect()
    }
}

/// The key of one text, for one group after another.
#[derive(Debug, Default)]
pub struct Key(Vec<u8>);

impl Key {
    #[inline]
    pub fn set(&mut self, class: Class, text: &[u8]) {
        self.0.clear();
        self.0.push(class.byte());
        self.0.extend_from_slice(text);
        self.0.extend_from_slice(&[0; 1 + size_of::<u32>()]);
    }

    #[inline]
    pub fn of_group(&mut self, group: u32) -> &[u8] {
        self.0.last_chunk_mut().into_iter().for_each(|end| *end = group.to_be_bytes());
        &self.0
    }
}

/// A key's text and group.
#[inline]
pub(super) fn read(key: &[u8]) -> Result<(&[u8], u32), BadBlock> {
    match key.split_last_chunk() {
        Some(([_, text @ .., 0], &group)) => Ok((text, u32::from_be_bytes(group))),
        _ => Err(BadBlock),
    }
}
