//! What tells one file from another while the daemon runs.

use std::fs::Metadata;
use std::num::NonZeroU32;
use std::os::unix::fs::MetadataExt;

use super::record::Identity;

/// Identifies a file, or a member of an archive, for as long as it exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId {
    device: NonZeroU32,
    pub number: u64,
    pub member: u32,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self::on(metadata, metadata.ino())
    }

    /// The file with this inode number on the device of `folder`.
    pub fn on(folder: &Metadata, number: u64) -> Self {
        let device = NonZeroU32::new((folder.dev() ^ folder.dev() >> 32) as u32);
        Self { device: device.unwrap_or(NonZeroU32::MAX), number, member: 0 }
    }

    /// The file with this identity, if that is on the same device.
    pub fn with_number(self, identity: Identity) -> Self {
        Self { number: identity.number, member: identity.member, ..self }
    }

    pub fn with_member(self, member: u32) -> Self {
        Self { member, ..self }
    }
}
