//! Random choices for one case. They use integers only, so every machine makes the same ones.

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// After so many tries at a case, it is as small and plain as it can be.
pub(super) const LAST_RESORT: u32 = 120;
const SMALLEST_TILE_BITS: u32 = 4;
const LARGEST_TILE_BITS: u32 = 6;

pub(super) struct Draw {
    seed: u64,
    /// The case's position in the file.
    index: u64,
    /// No size is much more than 2 to the power of this.
    most_bits: u32,
    tries: u32,
    numbers: u64,
    sizes: u64,
}

impl Draw {
    pub(super) fn new(seed: u64, index: u64, most_elements: u64) -> Self {
        Self { seed, index, most_bits: most_elements.max(1).ilog2().min(30), tries: 0, numbers: 0, sizes: 0 }
    }

    /// Starts the case again, with smaller sizes.
    pub(super) fn retry(&mut self) {
        (self.tries, self.sizes) = (self.tries + 1, 0);
    }

    fn hash(&self, words: [u64; 2]) -> u64 {
        xxh3_64_with_seed(words.map(u64::to_le_bytes).as_flattened(), self.seed)
    }

    pub(super) fn below(&mut self, end: u64) -> u64 {
        self.numbers += 1;
        if self.tries >= LAST_RESORT { 0 } else { self.hash([self.index, self.numbers]) % end.max(1) }
    }

    pub(super) fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == count - 1
    }

    /// The first is the simplest.
    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize]
    }

    pub(super) fn size(&mut self) -> u64 {
        self.sizes += 1;
        let room = self.most_bits.saturating_sub(self.tries / 2);
        let bits = room.min(3) + self.below(u64::from(room.saturating_sub(3)) + 1) as u32;
        // A budget that has no room for every size's remainder gives up more and more of them.
        let has_room = self.tries < LAST_RESORT && self.below(u64::from(self.tries.saturating_sub(48) / 8) + 1) == 0;
        if self.index.is_multiple_of(2) && has_room {
            return self.with_next_remainder(bits);
        }
        let power = 1 << self.below(u64::from(bits) + 1).max(self.below(u64::from(bits) + 1));
        match self.below(8) {
            0 => 1,
            1 | 2 => power,
            3 => (power - 1).max(1),
            4 | 5 => power + 1,
            6 => self.below(1 << bits) | 1,
            _ => self.below(1 << bits) + 1,
        }
    }

    /// An odd step goes through every remainder of 16 in 16 turns, of 32 in 32, and of 64 in 64.
    fn with_next_remainder(&mut self, bits: u32) -> u64 {
        let (start, step) = (self.hash([u64::MAX, self.sizes]), self.hash([u64::MAX - 1, self.sizes]) | 1);
        let tile = 1 << bits.clamp(SMALLEST_TILE_BITS, LARGEST_TILE_BITS);
        start.wrapping_add(step.wrapping_mul(self.index / 2)) % tile + 1 + tile * self.below((1 << bits) / tile)
    }
}
