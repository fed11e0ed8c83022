//! The stored form of some streams' counts over one day.
//!
//! Each count has a position: that of its stream among [`GROUP`] streams, times the units of time
//! in a day, plus its own unit. The form is LEB128 numbers. The first gives the unit, and whether
//! the counts are sparse. The day follows, unless the counts have no times. Then each count is two
//! numbers: the positions that it skips, and the count less one. One of them is mostly zero, so
//! the other is written doubled, with one added if that one follows. For sparse counts, the
//! positions come first.

use crate::model::{DAY, HOUR, MINUTE, StreamId};
use crate::run::{BadBlock, leb128};

/// How many streams, by their numbers, share a record.
pub const GROUP: u32 = 32;
/// Counts whose unit is a whole day have no times.
const UNITS: [i64; 4] = [DAY, HOUR, MINUTE, 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub stream: StreamId,
    pub time: i64,
    /// It is above zero.
    pub count: u64,
}

impl Point {
    /// Makes one point of neighbours that have the same stream and time.
    #[inline]
    pub fn add_up(points: &mut Vec<Self>) {
        points.dedup_by(|next, kept| {
            let meets = (next.stream, next.time) == (kept.stream, kept.time);
            kept.count = kept.count.saturating_add(if meets { next.count } else { 0 });
            meets
        });
    }
}

/// A position, and the count there, which is above zero.
pub type Placed = (u32, u64);

/// The positions of one day.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// An index in [`UNITS`].
    unit: usize,
    day: i64,
}

impl Grid {
    /// Each stream has one position.
    pub const TIMELESS: Self = Self { unit: 0, day: 0 };

    /// The coarsest grid that keeps some times of one day apart.
    #[inline]
    pub fn of(times: impl Iterator<Item = i64>) -> Self {
        times.fold(Self { unit: 1, day: 0 }, |grid, time| {
            let unit = 1 + usize::from(time % HOUR != 0) + usize::from(time % MINUTE != 0);
            Self { unit: grid.unit.max(unit), day: time / DAY }
        })
    }

    #[inline]
    pub fn position(self, stream: StreamId, time: i64) -> u32 {
        let second = if self.unit == 0 { 0 } else { (time - self.day * DAY) as u32 };
        (stream.0 % GROUP * DAY as u32 + second) / UNITS[self.unit] as u32
    }

    /// Appends the counts of one group, whose positions ascend.
    #[inline]
    pub fn encode(self, counts: &[Placed], out: &mut Vec<u8>) {
        let skips = counts.windows(2).filter(|it| it[0].0 + 1 != it[1].0).count();
        let is_sparse = skips >= counts.iter().filter(|it| it.1 > 1).count();
        out.push((self.unit as u8) << 1 | u8::from(is_sparse));
        if self.unit != 0 {
            leb128::put(out, self.day as u64);
        }
        let mut next = 0;
        for &(position, count) in counts {
            let (skipped, more) = (u64::from(position - next), (count - 1).min(u64::MAX >> 1));
            let (first, second) = if is_sparse { (skipped, more) } else { (more, skipped) };
            let first = first << 1 | u64::from(second != 0);
            // Whether the second follows cannot be predicted, so for small numbers no branch asks.
            if first | second < 0x80 {
                out.extend_from_slice(&[first as u8, second as u8]);
                out.truncate(out.len() - usize::from(second == 0));
            } else {
                leb128::put(out, first);
                (second != 0).then(|| leb128::put(out, second));
            }
            next = position + 1;
        }
    }
}

/// The seconds that all times in a series are a multiple of. It is `None` if it has no times.
pub fn unit(data: &[u8]) -> Option<i64> {
    UNITS.get(usize::from(data.first()? >> 1)).copied().filter(|&unit| unit != DAY)
}

/// Visits the points of a group. Those of a series with no times are at `untimed`.
#[inline]
pub fn decode(
    data: &[u8],
    (group, untimed): (u32, i64),
    mut visit: impl FnMut(Point),
) -> Result<(), BadBlock> {
    let mut at = 0;
    let is_sparse = leb128::get(data, &mut at)? & 1 == 1;
    let (unit, start) = match unit(data) {
        Some(unit) => (unit, i64::from(leb128::get(data, &mut at)? as u32) * DAY),
        None => (DAY, untimed),
    };
    let (units, mut member, mut next) = ((DAY / unit) as u64, 0u64, 0u64);
    while at < data.len() {
        let first = leb128::get(data, &mut at)?;
        let second = if first & 1 == 1 { leb128::get(data, &mut at)? } else { 0 };
        let (skipped, more) = if is_sparse { (first >> 1, second) } else { (second, first >> 1) };
        next = next.saturating_add(skipped);
        if next >= units {
            (member, next) = (member.saturating_add(next / units), next % units);
            if member >= GROUP.into() {
                return Err(BadBlock);
            }
        }
        let stream = StreamId(group.wrapping_mul(GROUP) | member as u32);
        visit(Point { stream, time: start + next as i64 * unit, count: more.saturating_add(1) });
        next += 1;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_series_is_read_back_and_a_steady_or_a_sparse_one_takes_about_a_byte_a_count() {
        let (mut rng, start) = (fastrand::Rng::with_seed(1), 20_000 * DAY);
        for unit in UNITS {
            let streams = (3 * GROUP..4 * GROUP).step_by(if unit == 1 { 31 } else { 1 });
            let times =
                move |stream| (start..start + DAY).step_by(unit as _).map(move |it| (stream, it));
            let point =
                |(stream, time)| Point { stream: StreamId(stream), time, count: rng.u64(1..64) };
            let steady: Vec<_> = streams.flat_map(times).map(point).collect();
            let sparse = steady.iter().step_by(7).map(|&it| Point { count: 1, ..it }).collect();
            let large = steady.iter().step_by(5).map(|&it| Point { count: it.count << 57, ..it });
            for (points, bytes) in [(large.collect::<Vec<_>>(), 20), (sparse, 1), (steady, 1)] {
                let (mut data, mut read) = (Vec::new(), Vec::new());
                let timed = Grid::of(points.iter().map(|it: &Point| it.time));
                let grid = if unit == DAY { Grid::TIMELESS } else { timed };
                let placed = points.iter().map(|it| (grid.position(it.stream, it.time), it.count));
                grid.encode(&Vec::from_iter(placed), &mut data);
                decode(&data, (3, start), |point| read.push(point)).unwrap();
                assert!(read == points && data.len() < bytes * points.len() + 12);
            }
        }
    }
}
