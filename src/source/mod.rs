//! Where bytes come from: files, sockets and archives.

mod delivery;

pub use delivery::{
    CHUNK_BYTES, Chunk, Closed, Delivery, Inlet, Message, Origin, SourceId, Stamp, StreamId,
};
