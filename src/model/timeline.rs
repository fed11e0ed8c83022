//! A present moment, where some windows stand at it, and how finely the past is kept.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::stamp::BACKLOG;
use super::window::{Window, gcd};

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 86_400;
/// The step of counts that have outlived their history, and are only in the totals.
pub const TIMELESS: i64 = i64::MAX;
/// How long history is kept by the minute.
pub const BY_THE_MINUTE: i64 = 48 * HOUR;

/// Panes keep a window's boundaries for this many slides after it has moved on, for a reader
/// whose present is a little behind.
const GRACE_SLIDES: i64 = 2;
/// A leap of the clock ages history only once the clock has run on for this long.
const LEAP_CONFIRMED_AFTER: i64 = DAY;

/// Leaps of the clock that may yet turn out to be wrong, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leaps {
    /// Those that are confirmed once the clock has run on for `left` more.
    older: i64,
    left: i64,
    /// Those that came since. They take their turn then.
    newer: i64,
}

/// A present moment that never goes back, in Unix seconds.
#[derive(Clone, Debug)]
pub struct Timeline {
    pub now: i64,
    /// How many seconds all windows' stamps have moved back so far, to follow the clock.
    pub shifted: i64,
    /// Shortest first. There is at least one.
    windows: Vec<Window>,
    keep: i64,
    lateness: i64,
    pub leaps: Leaps,
    /// The seconds that the clock last leapt over while the daemon ran, as windows see them.
    pub last_leap: Option<Range<i64>>,
}

impl Timeline {
    /// A timeline that keeps no history.
    pub fn new(mut windows: Vec<Window>, now: i64) -> Self {
        windows.sort();
        Self {
            now,
            shifted: 0,
            windows,
            keep: 0,
            lateness: 0,
            leaps: Leaps::default(),
            last_leap: None,
        }
    }

    /// The same with history for `keep` seconds, and with windows that can be read for `lateness`
    /// seconds after they close.
    pub fn keeping(self, keep: i64, lateness: i64) -> Self {
        Self { keep, lateness, ..self }
    }

    pub fn windows(&self) -> &[Window] {
        &self.windows
    }

    pub fn keep(&self) -> i64 {
        self.keep
    }

    pub fn longest(&self) -> Window {
        self.windows[self.windows.len() - 1]
    }

    pub fn start(&self, window: usize) -> i64 {
        self.windows[window].start(self.now)
    }

    /// Follows a clock that was set back, and says how far the windows' stamps must move back.
    ///
    /// Stamps move by whole periods of all the windows, so text keeps its age and panes their
    /// alignment. For the rest of the step, time stands still.
    pub fn step_back(&mut self, clock: i64) -> i64 {
        let lcm = |a: i64, b: i64| (a / gcd(a, b)).saturating_mul(b);
        let period = self.windows.iter().map(|window| window.slide).fold(1, lcm);
        let shift = (self.now - clock).max(0) / period * period;
        (self.now, self.shifted) = (self.now - shift, self.shifted + shift);
        self.last_leap = self.last_leap.take().map(|leap| leap.start - shift..leap.end - shift);
        let Leaps { older, newer, .. } = &mut self.leaps;
        (*older, *newer) = ((*older - (shift - *newer).max(0)).max(0), (*newer - shift).max(0));
        shift
    }

    /// Moves the present forward. A move of over `longest_gap` may be a wrong clock, so it does not
    /// make history older yet.
    pub fn step_forward(&mut self, clock: i64, longest_gap: i64) {
        let (passed, Leaps { older, left, newer }) = (clock - self.now, &mut self.leaps);
        self.now = clock;
        if passed > longest_gap {
            *newer += passed;
        } else {
            *left -= passed;
        }
        if *left <= 0 || *older == 0 {
            (*older, *left, *newer) = (*newer, LEAP_CONFIRMED_AFTER, 0);
        }
    }

    /// The present by which history ages.
    pub fn confirmed(&self) -> i64 {
        self.now - self.leaps.older - self.leaps.newer
    }

    /// The earliest time that windows keep apart from the totals: twice the longest window, so that
    /// it too has a baseline.
    pub fn horizon(&self) -> i64 {
        self.longest().start(self.now - self.longest().length)
    }

    /// Stamps in one cell will never again be on different sides of a window's edge, so their runs
    /// may be merged. `None` is the cell of all that is left to the totals.
    pub fn cell(&self, stamp: i64) -> Option<i64> {
        // Most of a backlog is plainly too old, which takes no division to tell.
        if stamp < self.now - (2 + GRACE_SLIDES) * self.longest().length - self.lateness {
            return None;
        }
        let edges = self.windows.iter().filter_map(|&window| {
            let edge = stamp - stamp.rem_euclid(window.pane());
            (edge >= self.first_edge(window)).then_some(edge)
        });
        edges.max()
    }

    /// About how many cells there are at any time, and so how many panes a busy source has.
    pub fn cells(&self) -> usize {
        let panes = |window: &Window| window.length / window.pane() + GRACE_SLIDES;
        (self.windows.iter().map(panes).sum::<i64>() + panes(&self.longest())) as usize
    }

    /// The window that answers for `length`, which is rounded up to whole slides of the shortest
    /// configured window that covers it.
    pub fn cover(&self, length: i64) -> Option<Window> {
        let Window { length: longest, slide } =
            *self.windows.iter().find(|it| it.length >= length)?;
        Some(Window { length: ((length + slide - 1) / slide * slide).min(longest), slide })
    }

    /// How finely the history of the UTC day that holds `stamp` is stored: by the [`MINUTE`], by
    /// the [`HOUR`], or as [`TIMELESS`].
    pub fn step(&self, stamp: i64) -> i64 {
        let end = stamp - stamp.rem_euclid(DAY) + DAY;
        match self.confirmed() - end {
            _ if stamp <= BACKLOG => TIMELESS,
            age if age >= self.keep && end <= self.first_edge(self.longest()) => TIMELESS,
            BY_THE_MINUTE.. => HOUR,
            _ => MINUTE,
        }
    }

    /// The time under which history stores `stamp`: the last edge of a step or of a window's cell.
    /// Windows see the stamp `shift` seconds earlier.
    pub fn slot(&self, stamp: i64, step: i64, shift: i64) -> i64 {
        let edge = stamp - stamp.rem_euclid(step.min(HOUR));
        self.cell(stamp - shift).map_or(edge, |cell| edge.max(cell + shift))
    }

    /// The earliest edge of a window's cells that is still kept.
    fn first_edge(&self, window: Window) -> i64 {
        let kept = if window == self.longest() { self.horizon() } else { window.start(self.now) };
        kept - GRACE_SLIDES * window.slide - self.lateness
    }
}
