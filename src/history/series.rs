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

/// Appends the points of one group and one day, which are in the order of their streams and times.
/// Without times, each stream has one point.
pub fn encode(points: &[Point], has_times: bool, out: &mut Vec<u8>) {
    match points {
        // Most series of a batch have one point, and for those the loops are compiled away.
        &[only] => encode_any(&[only], has_times, out),
        _ => encode_any(points, has_times, out),
    }
}

#[inline(always)]
fn encode_any(points: &[Point], has_times: bool, out: &mut Vec<u8>) {
    if !has_times {
        encode_in::<DAY>(points, out)
    } else if points.iter().all(|point| point.time % HOUR == 0) {
        encode_in::<HOUR>(points, out)
    } else if points.iter().all(|point| point.time % MINUTE == 0) {
        encode_in::<MINUTE>(points, out)
    } else {
        encode_in::<1>(points, out)
    }
}

#[inline(always)]
fn encode_in<const UNIT: i64>(points: &[Point], out: &mut Vec<u8>) {
    let day = points.first().map_or(0, |point| point.time / DAY);
    let position = |point: &Point| {
        let unit = if UNIT == DAY { 0 } else { (point.time - day * DAY) / UNIT };
        (i64::from(point.stream.0 % GROUP) * (DAY / UNIT) + unit) as u64
    };
    let skips = points.windows(2).filter(|it| position(&it[0]) + 1 != position(&it[1])).count();
    let is_sparse = skips >= points.iter().filter(|point| point.count > 1).count();
    let unit = UNITS.iter().position(|&unit| unit == UNIT).unwrap_or(0);
    leb128::put(out, (unit as u64) << 1 | u64::from(is_sparse));
    if UNIT != DAY {
        leb128::put(out, day as u64);
    }
    let mut next = 0;
    for point in points {
        let (skipped, more) = (position(point) - next, (point.count - 1).min(u64::MAX >> 1));
        let (first, second) = if is_sparse { (skipped, more) } else { (more, skipped) };
        leb128::put(out, first << 1 | u64::from(second != 0));
        if second != 0 {
            leb128::put(out, second);
        }
        next += skipped + 1;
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
            for (points, bytes) in [(large.collect(), 20), (sparse, 1), (steady, 1)] {
                let (mut data, mut read) = (Vec::new(), Vec::new());
                encode(&points, unit != DAY, &mut data);
                decode(&data, (3, start), |point| read.push(point)).unwrap();
                assert!(read == points && data.len() < bytes * points.len() + 12);
            }
        }
    }
}
