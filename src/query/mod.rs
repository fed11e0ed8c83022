//! Every question, written once over the trait [`Counts`].
//!
//! The socket, HTTP and the CLI translate to a [`Request`] and from an [`Answer`]. A daemon, a
//! fleet and finished files each implement [`Counts`], and [`answer`] does the rest.

mod answer;
mod changes;
mod counts;
mod error;
mod executor;
mod filter;
mod history;
mod lines;
mod listing;
mod live;
mod messages;
mod notes;
mod paced;
mod panes;
mod past;
mod questions;
mod repeats;
mod request;
mod scope;
mod search;
mod span;
mod trending;

pub use answer::{
    Amounts, Answer, Covered, NodeStats, Reach, SourceStats, Stats, Tokens, WordReport,
};
pub use changes::{
    Asked, Baseline, Change, Found, MessageCounts, Sample, VisitCells, WHOLE_STREAM, find_changes,
    is_current,
};
pub use counts::{Catalog, Counts, ExampleLine, Pages, Use};
pub use error::{MOST_ROWS, QueryError};
pub use executor::Executor;
pub use filter::Filter;
pub use history::History;
pub use lines::{EventLine, event_of};
pub use listing::{Listing, Visit};
pub use panes::PaneCounts;
pub use questions::{answer, export};
pub use request::{DEFAULT_ROWS, Kinds, Question, Request, Scope, parse_rows};
pub use scope::cover;
pub use search::Search;
pub use span::Kept;
