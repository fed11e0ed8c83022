//! Numbers in as few bytes as they need, seven bits to a byte.

use super::block::BadBlock;

#[inline(always)]
pub fn get(data: &[u8], at: &mut usize) -> Result<u64, BadBlock> {
    let mut value = 0;
    let mut shift = 0;
    while shift < 64 {
        let byte = *data.get(*at).ok_or(BadBlock)?;
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
        shift += 7;
    }
    Err(BadBlock)
}

#[inline]
pub fn put(data: &mut Vec<u8>, value: u64) {
    bytes(value, |byte| data.push(byte));
}

#[inline(always)]
pub fn bytes(mut value: u64, mut push: impl FnMut(u8)) {
    while value >= 0x80 {
        push(value as u8 | 0x80);
        value >>= 7;
    }
    push(value as u8);
}
