//! Sends outputs to the supervisor and keeps their digest.

use std::collections::HashMap;

use oracle::DataSet;
use xxhash_rust::xxh3::Xxh3;

use super::buffer::TensorBuffer;
use super::channel::Channel;
use crate::run::protocol::{ChunkOf, NotPassed};

#[derive(Default)]
pub(super) struct Outputs {
    /// The hash of the first output for each step, data set and tensor.
    first: HashMap<(usize, DataSet, usize), u128>,
}

impl Outputs {
    /// Every launch is judged, but one with the same bits as the first on these inputs need not cross again.
    /// Says whether the bits differ from the first's.
    pub(super) fn deliver(
        &mut self,
        channel: &mut Channel,
        of: &ChunkOf,
        output: &mut dyn TensorBuffer,
    ) -> Result<bool, NotPassed> {
        let key = (of.step, of.set.clone(), of.output);
        let first = self.first.get(&key).copied();
        if first.is_some() && first == Some(hash(output, |_| Ok(()))?) {
            return Ok(false);
        }
        let layout = &output.tensor().layout;
        let mut left = layout.elements() * layout.dtype.bytes();
        let hash = hash(output, |chunk| {
            left -= chunk.len();
            channel.chunk(ChunkOf { is_last: left == 0, ..of.clone() }, chunk)
        })?;
        self.first.entry(key).or_insert(hash);
        Ok(first.is_some())
    }

    pub(super) fn digest(&self, order: impl Iterator<Item = (usize, DataSet, usize)>) -> String {
        let mut digest = Xxh3::new();
        order.filter_map(|key| self.first.get(&key)).for_each(|hash| digest.update(&hash.to_le_bytes()));
        format!("{:032x}", digest.digest128())
    }
}

/// Of the elements in logical order, however they are cut into chunks.
fn hash(
    output: &mut dyn TensorBuffer,
    mut visit: impl FnMut(&[u8]) -> Result<(), NotPassed>,
) -> Result<u128, NotPassed> {
    let mut hash = Xxh3::new();
    output.each_chunk(&mut |chunk| {
        hash.update(chunk);
        visit(chunk)
    })?;
    Ok(hash.digest128())
}
