//! Decides from the lines so far whether the next one continues an event.

use serde::{Deserialize, Serialize};

use crate::model::Severity;
use crate::text::message::{Form, Named, Role};

/// An exception's text may go on for this many lines that are not indented.
const MOST_TEXT_LINES: u8 = 4;
/// Node quotes at most this many lines between the place of an error and the error.
const MOST_QUOTED_LINES: u8 = 3;

/// What the open event has shown so far. States store the position of the variant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Phase {
    #[default]
    Calm,
    /// A warning or worse, which a trace may explain. A trace after anything else is an event of
    /// its own, so that a crash is not hidden in the last line of routine.
    Alarmed,
    /// An exception, whose text may have this many more lines.
    Thrown(u8),
    Frames,
    /// Python's frames, which the exception follows.
    Traceback,
    /// Python has announced another trace.
    Chained,
    /// The event has no key yet, since a later line names the error.
    UnnamedTraceback,
    UnnamedPanic,
    UnnamedSite(u8),
    UnnamedEntry(Severity),
}

impl Phase {
    /// That of an event which has shown nothing but its severity.
    #[inline(always)]
    fn after_other(severity: Severity) -> Self {
        if severity >= Severity::Warn { Self::Alarmed } else { Self::Calm }
    }
}

/// Where one stream of lines stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct State {
    phase: Phase,
    /// The [`depth`] of the open event's first line.
    depth: u8,
}

/// What a line does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Begins,
    Continues,
    /// It continues an event, and gives it its key.
    Names,
}

/// How much header a line has.
fn depth(form: Form) -> u8 {
    u8::from(form.is_carried) + 2 * u8::from(form.is_headed)
}

impl State {
    pub fn all() -> impl Iterator<Item = Self> {
        use Phase::*;
        let plain = [Calm, Alarmed, Frames, Traceback, Chained, UnnamedTraceback, UnnamedPanic];
        let counted = (0..=MOST_TEXT_LINES).map(Thrown);
        let phases =
            plain.into_iter().chain(counted).chain((0..=MOST_QUOTED_LINES).map(UnnamedSite));
        let phases = phases.chain(Severity::ALL.map(UnnamedEntry));
        phases.flat_map(|phase| (0..4).map(move |depth| Self { phase, depth }))
    }

    pub fn is_calm(self) -> bool {
        self.phase == Phase::Calm
    }

    /// Whether the open event has neither a header nor a trace.
    pub fn is_bare(self) -> bool {
        self.depth == 0 && matches!(self.phase, Phase::Calm | Phase::Alarmed)
    }

    /// If the open event has no key yet: its severity, and its pattern should no line name it.
    pub fn unnamed(self) -> Option<(Severity, &'static str)> {
        match self.phase {
            Phase::UnnamedTraceback => {
                Some((Severity::Error, "Traceback (most recent call last):"))
            }
            Phase::UnnamedPanic => Some((Severity::Fatal, "thread <*> panicked at <*>:")),
            Phase::UnnamedSite(_) => Some((Severity::Error, "Uncaught <*>")),
            Phase::UnnamedEntry(severity) => Some((severity, "<*>")),
            _ => None,
        }
    }

    /// Whether the line that names the open event is only the end of its pattern.
    pub fn keeps_pattern(self) -> bool {
        self.phase == Phase::UnnamedPanic
    }

    /// Takes a line that is not blank.
    #[inline(always)]
    pub fn step(&mut self, form: Form, severity: Severity) -> Step {
        if let Some((phase, step)) = self.continued(form) {
            self.phase = phase;
            return step;
        }
        self.depth = depth(form);
        self.phase = match form.role {
            Role::Traceback if form.is_headed => Phase::Traceback,
            Role::Traceback => Phase::UnnamedTraceback,
            Role::Category => Phase::UnnamedEntry(severity),
            Role::Panic => Phase::UnnamedPanic,
            Role::Site => Phase::UnnamedSite(MOST_QUOTED_LINES),
            Role::Thrown | Role::Crash => Phase::Thrown(MOST_TEXT_LINES),
            _ => Phase::after_other(severity),
        };
        Step::Begins
    }

    /// The state after a line, if that begins an event which has its key, and so does the `next`.
    #[inline(always)]
    pub fn after_whole_event(mut self, line: &Named, next: &Named) -> Option<Self> {
        // The usual lines take no branch that hangs on their severity.
        let is_usual = |form: Form| (form.role == Role::Other) & !form.is_indented;
        if is_usual(line.form)
            & is_usual(next.form)
            & matches!(self.phase, Phase::Calm | Phase::Alarmed)
        {
            return Some(Self {
                phase: Phase::after_other(line.severity),
                depth: depth(line.form),
            });
        }
        let is_whole = line.form.role != Role::Blank
            && next.form.role != Role::Blank
            && self.step(line.form, line.severity) == Step::Begins
            && self.unnamed().is_none()
            && self.continued(next.form).is_none();
        is_whole.then_some(self)
    }

    /// Takes a line that is known to be part of the open event.
    pub fn step_within(&mut self, form: Form) -> Step {
        let otherwise = match self.unnamed() {
            Some(_) => (Phase::Alarmed, Step::Names),
            None => (self.phase, Step::Continues),
        };
        let (phase, step) = self.continued(form).unwrap_or(otherwise);
        self.phase = phase;
        step
    }

    #[inline(always)]
    fn continued(self, form: Form) -> Option<(Phase, Step)> {
        use Phase::*;
        let thrown = Thrown(MOST_TEXT_LINES);
        if form.is_headed {
            let is_open = !self.is_calm() && self.unnamed().is_none();
            let is_in_trace = matches!(form.role, Role::Frame | Role::Cause) && is_open;
            return is_in_trace.then_some((Frames, Step::Continues));
        }
        let has_less_header = depth(form) < self.depth;
        let phase = match (self.phase, form.role) {
            (UnnamedEntry(severity), _) => {
                return form.is_indented.then_some((Phase::after_other(severity), Step::Names));
            }
            (UnnamedTraceback | Traceback, Role::Frame) => self.phase,
            (UnnamedTraceback | Traceback, _) if form.is_indented => self.phase,
            (Alarmed | Chained, Role::Traceback) => Traceback,
            (_, Role::Traceback | Role::Panic | Role::Crash) => return None,
            (UnnamedTraceback | UnnamedPanic, _) | (UnnamedSite(_), Role::Thrown) => {
                return Some((thrown, Step::Names));
            }
            (UnnamedSite(left), _) => UnnamedSite(left.checked_sub(1)?),
            (Traceback, _) | (Alarmed, Role::Thrown) | (_, Role::Cause) => thrown,
            // A frame without its event, as at the start of a file, is no event either.
            (_, Role::Frame) => Frames,
            (_, Role::Chain) => Chained,
            (Alarmed | Thrown(_) | Frames, Role::Tail) => self.phase,
            _ if form.is_indented && (self.phase != Calm || has_less_header) => self.phase,
            (Thrown(left), Role::Other | Role::Thrown) if has_less_header => {
                Thrown(left.checked_sub(1)?)
            }
            _ => return None,
        };
        Some((phase, Step::Continues))
    }
}
