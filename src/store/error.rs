//! Why the state cannot be used.

use std::io;
use std::path::PathBuf;

use super::block::BadBlock;

/// A failure of an open store.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(Box<redb::Error>),
    #[error(transparent)]
    Block(#[from] BadBlock),
    #[error("a record does not decode: {0}")]
    Record(#[from] postcard::Error),
    #[error("its {0} is missing")]
    Missing(&'static str),
    #[error("its file has been deleted; `export` what you need, then restart the daemon")]
    Deleted,
}

macro_rules! from_redb {
    ($($error:ident),*) => {$(
        impl From<redb::$error> for StoreError {
            fn from(error: redb::$error) -> Self {
                Self::Database(Box::new(error.into()))
            }
        }
    )*};
}
from_redb!(
    DatabaseError,
    TransactionError,
    TableError,
    StorageError,
    CommitError,
    SetDurabilityError
);

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        redb::StorageError::Io(error).into()
    }
}

/// A refusal to open a state folder. The folder is as it was.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the state folder {} is in use by a running daemon; stop that one, or give another --state", .0.display())]
    InUse(PathBuf),
    #[error("there is no state in {}; give the --state of a daemon that has run", .0.display())]
    Absent(PathBuf),
    #[error("the state in {} has format {found}, and this wordtide reads format {}; upgrade wordtide, or give another --state", .folder.display(), super::FORMAT)]
    Newer { folder: PathBuf, found: u32 },
    #[error("the state in {0} is damaged ({cause}); restore it from a backup, or start again with `wordtide reset --state {0}`", .folder.display())]
    Damaged { folder: PathBuf, cause: String },
    #[error("the state in {0} was counted with --tokenizer {stored}; keep that, give another --state, or clear it with `wordtide reset --state {0}`", .folder.display())]
    OtherTokenizer { folder: PathBuf, stored: &'static str },
    #[error("cannot use the state folder {}: {cause}; fix that, or give another --state", .folder.display())]
    Unusable { folder: PathBuf, cause: String },
}
