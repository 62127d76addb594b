//! Asking for memory before it is needed.
//!
//! At a real pace the caches are cold when a request comes, and each pointer is a wait of its own. So the data of many
//! series is fetched together, one level of pointers at a time.

const CACHE_LINE: usize = 64;
/// The processor fetches the rest of a long run by itself.
const MAX_BYTES: usize = 2048;

#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of_val(value).min(MAX_BYTES) + CACHE_LINE - 1).step_by(CACHE_LINE) {
        branches::prefetch_read_data::<u8, 1>(start.wrapping_add(offset));
    }
}
