//! Ties a file to the generation that it repeats or continues.

use super::decide::{Candidate, Fit, Holder, Verdict};
use super::sample::Delay;
use super::subject::Subject;
use crate::input::tail::catalog::Catalog;
use crate::input::tail::context::Context;
use crate::input::tail::files::Role;
use crate::input::tail::names::Kinship;
use crate::input::tail::record::{Form, Generation, Replica};
use crate::input::tail::unpack::Ending;
use crate::text::Problem;

pub fn follow(
    context: &mut Context,
    subject: &Subject,
    candidate: &Candidate,
    verdict: Verdict,
) -> Result<(), Delay> {
    let (catalog, key, sample) = (&mut context.catalog, candidate.key, subject.sample);
    if let Some(log) = catalog.generations.file(key).filter(|_| verdict == Verdict::Displace(key)) {
        catalog.release_overwritten(log);
        catalog.fresh.push(log);
    }
    let mut generation = catalog.generations.get(key).ok_or(Delay::Later)?;
    let (end, complete) =
        (sample.end().ok_or(Delay::Later)?, sample.ending() == Some(Ending::Complete));
    // A shorter copy takes over if it alone has text that was seen and not yet read.
    let has_unread = complete && end > generation.position() && catalog.holder(key).is_none();
    if verdict == Verdict::Copy(key) && !has_unread {
        // The log may be emptied before what the copy has of it is read. If it then begins as it
        // did, only samples of that unread text show the change.
        let is_in_log = matches!(candidate.holder, Holder::Present { .. })
            && matches!(candidate.fit, Fit::Shorter | Fit::Equal);
        if is_in_log && complete && end > generation.text.end {
            generation.text = sample.fingerprint()?;
        }
        return note_copy(catalog, subject, candidate, generation);
    }
    generation.place.is_stranger = subject.file.role == Role::Neighbour
        && candidate.kinship == Kinship::Unrelated
        && matches!(candidate.holder, Holder::Lost { emptied: true, .. })
        && sample.file().is_some();
    // The end of an archive's text is needed to line up a log that has kept some of it.
    let is_surveyed = complete && sample.file().is_none();
    if candidate.fit < Fit::Equal || generation.place.is_stranger || is_surveyed {
        generation.text = sample.fingerprint()?;
    }
    let lost = matches!(candidate.holder, Holder::Lost { readable: false, .. });
    if lost && complete && !generation.is_packed() && end < generation.place.version.size {
        context.outbox.report_on(&generation, Problem::LostBytes);
    }
    let is_read = complete && generation.cursors.first().is_some_and(|cursor| cursor.at >= end);
    generation.place.form = match sample.file() {
        Some(_) => Form::Plain,
        None if !is_read => Form::UnreadArchive,
        None if sample.member.is_some() => Form::ReadMember,
        None => Form::ReadArchive,
    };
    catalog.attach(subject.id, key, generation, subject.version());
    Ok(())
}

fn note_copy(
    catalog: &mut Catalog,
    subject: &Subject,
    candidate: &Candidate,
    generation: Generation,
) -> Result<(), Delay> {
    let (identity, version) = (subject.file.identity(subject.id), subject.sample.version);
    // A log that starts again with its banner is no older version of the log.
    let is_older_version = candidate.evidence.dated
        || version.modified <= candidate.written
        || candidate.shared * 2 >= generation.text.length();
    let was_log = generation.copy(identity).is_some_and(|copy| copy.was_log)
        || candidate.kinship == Kinship::Same && is_older_version;
    let copy = Replica { identity, version, tail: subject.sample.fingerprint()?.tail(), was_log };
    catalog.attach_copy(subject.id, candidate.key, generation, copy);
    catalog.files.edit(subject.id, |file| file.version = version);
    Ok(())
}
