//! Hints to the processor and the kernel. None of them changes a result.

/// Asks for the cache line of `slice[index]` without waiting for it. Any index is harmless.
#[inline(always)]
pub fn prefetch<T>(slice: &[T], index: usize) {
    let address = slice.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing that the program can see and never faults, and every
    // x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch reads nothing that the program can see and never faults, and every
    // AArch64 processor has the instruction.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Asks for huge pages behind a large vector, which saves page faults and TLB misses.
pub fn prefer_huge_pages<T>(vector: &Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    let bytes = vector.capacity() * size_of::<T>();
    if bytes < HUGE_PAGE {
        return;
    }
    #[cfg(target_os = "linux")]
    {
        let lead = vector.as_ptr().addr() % rustix::param::page_size();
        let start = vector.as_ptr().cast::<u8>().wrapping_sub(lead).cast_mut().cast();
        // SAFETY: the range is the mapped pages that hold the vector, and this advice changes
        // neither their contents nor their permissions. A refusal leaves ordinary pages.
        let _ =
            unsafe { rustix::mm::madvise(start, lead + bytes, rustix::mm::Advice::LinuxHugepage) };
    }
}

/// `length` copies of `empty`, on huge pages if there are many.
pub fn filled<T: Copy>(length: usize, empty: T) -> Vec<T> {
    let mut slots = Vec::with_capacity(length);
    prefer_huge_pages(&slots);
    slots.resize(length, empty);
    slots
}
