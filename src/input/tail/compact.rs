//! Keeps what is known of a file small, by sharing what it has in common with other files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lz4_flex::block::{
    compress_into_with_dict, decompress_into_with_dict, get_maximum_output_size,
};

/// What a shared folder takes beside its name.
const FOLDER_BYTES: usize = 72;
/// So many PATHs get a dictionary, of at most this size.
const MOST_DICTIONARIES: usize = 1024;
const DICTIONARY_BYTES: usize = 2048;

/// A path whose folder is shared with the other files in it.
#[derive(Clone)]
pub struct FilePath {
    /// With its last slash.
    folder: Arc<Box<[u8]>>,
    name: Box<[u8]>,
}

/// The folders of all [`FilePath`]s.
#[derive(Default)]
pub struct Folders {
    shared: HashSet<Arc<Box<[u8]>>>,
    bytes: usize,
}

/// Compresses each record against an earlier one of the same PATH, which has the same folder and
/// much else in common with it.
#[derive(Default)]
pub struct Packer {
    /// Each with the key of its PATH.
    dictionaries: Vec<(u64, Box<[u8]>)>,
}

/// A record that only the [`Packer`] which made it can unpack.
pub struct Packed(Box<[u8]>);

impl FilePath {
    pub fn to_path_buf(&self) -> PathBuf {
        OsStr::from_bytes(&[&self.folder[..], &self.name].concat()).into()
    }

    pub fn is(&self, path: &Path) -> bool {
        path.as_os_str().as_bytes().strip_prefix(&self.folder[..]) == Some(&self.name)
    }

    pub fn name_bytes(&self) -> usize {
        self.name.len()
    }
}

impl Folders {
    pub fn share(&mut self, path: &Path) -> FilePath {
        let path = path.as_os_str().as_bytes();
        let (folder, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |at| at + 1));
        let folder = Box::from(folder);
        let folder = self.shared.get(&folder).cloned().unwrap_or_else(|| {
            self.bytes += folder.len() + FOLDER_BYTES;
            let folder = Arc::new(folder);
            self.shared.insert(folder.clone());
            folder
        });
        FilePath { folder, name: name.into() }
    }

    pub fn forget_unused(&mut self) {
        for folder in self.shared.extract_if(|folder| Arc::strong_count(folder) == 1) {
            self.bytes -= folder.len() + FOLDER_BYTES;
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes
    }
}

impl Packer {
    /// The first record of a PATH that `is_typical` becomes its dictionary.
    pub fn pack(&mut self, record: &[u8], watch: u64, is_typical: bool) -> Packed {
        let mut index = self.dictionaries.iter().position(|(key, _)| *key == watch);
        let fits = record.len() <= DICTIONARY_BYTES && self.dictionaries.len() < MOST_DICTIONARIES;
        if index.is_none() && is_typical && fits {
            index = Some(self.dictionaries.len());
            self.dictionaries.push((watch, record.into()));
        }
        let mut packed = super::record::encode(&(record.len(), index));
        let start = packed.len();
        packed.resize(start + get_maximum_output_size(record.len()), 0);
        let length = compress_into_with_dict(record, &mut packed[start..], self.dictionary(index));
        Packed(packed[..start + length.expect("there is room for the longest output")].into())
    }

    pub fn unpack(&self, packed: &Packed) -> Vec<u8> {
        let ((length, index), block) = packed.parts();
        let mut record = vec![0; length];
        decompress_into_with_dict(block, &mut record, self.dictionary(index))
            .expect("this packer made the block");
        record
    }

    fn dictionary(&self, index: Option<usize>) -> &[u8] {
        index.map_or(&[], |index| &self.dictionaries[index].1)
    }
}

impl Packed {
    pub fn memory_bytes(&self) -> usize {
        self.0.len()
    }

    pub fn record_bytes(&self) -> usize {
        self.parts().0.0
    }

    /// The record's length and its dictionary, and the compressed block.
    fn parts(&self) -> ((usize, Option<usize>), &[u8]) {
        postcard::take_from_bytes(&self.0).expect("a packer wrote the header")
    }
}
