//! A tensor that lives on the device alone, and crosses to or from the host a piece at a time.
//!
//! Only its first and its last piece cross in the order of a stream. Until then an input has poison there, so work
//! that runs too early reads poison, and an output is read there when the stream gets to it, before any late work.

use std::ops::Range;
use std::sync::Arc;

use gpu::{Context, HostBuffer, Stream};
use oracle::{DataSet, Layout, Oracle, Part};
use xxhash_rust::xxh3::xxh3_128;

use super::buffer::{Guarded, Heap, TensorBuffer, Visit, gap_changed, input_changed, lay_out, pinned};
use crate::case::Streaming;
use crate::provider::Tensor;
use crate::run::protocol::{CHUNK_BYTES, NotPassed};

pub(super) struct Pieces<'a> {
    tensor: &'a Tensor,
    device: Guarded,
    whole: Part,
    sizes: Streaming,
    /// The bytes of the first and the last piece, with their images.
    ends: Vec<(Range<usize>, HostBuffer)>,
    input: Option<Staged>,
    /// What an output starts from in every element, if not from poison.
    start: Option<Vec<u8>>,
    context: Context,
}

struct Staged {
    oracle: Arc<dyn Oracle>,
    set: DataSet,
    input: usize,
    /// Of each piece's image.
    hashes: Vec<u128>,
}

impl Staged {
    fn image(&self, piece: &Part) -> Vec<u8> {
        image_of(&piece.memory, self.oracle.input_part(&self.set, self.input, &piece.logical))
    }
}

impl<'a> Pieces<'a> {
    pub(super) fn new(heap: Heap, tensor: &'a Tensor, sizes: Streaming) -> Result<Self, NotPassed> {
        let (context, device, whole) = (heap.context, Guarded::tensor(heap, tensor)?, Part::whole(&tensor.layout));
        let mut pieces = whole.by_address(sizes.piece);
        let end = |piece: Part| Ok((bytes(&piece.memory), pinned(context, tensor, piece.memory.span())?));
        let ends =
            [pieces.next(), pieces.next_back()].into_iter().flatten().map(end).collect::<Result<_, NotPassed>>()?;
        Ok(Self { tensor, device, whole, sizes, ends, input: None, start: None, context })
    }

    fn pieces(&self) -> impl Iterator<Item = Part> + use<> {
        self.whole.by_address(self.sizes.piece)
    }

    fn has_gaps(&self) -> bool {
        self.whole.memory.span() != self.whole.memory.elements()
    }

    /// Whether one fill of the whole allocation readies it for a launch, and erases no trace in a gap.
    fn is_plain_output(&self) -> bool {
        self.input.is_none() && self.start.is_none() && !self.has_gaps()
    }

    /// An output's bytes, with its ends as they were when they were downloaded.
    fn read_output(&mut self, range: Range<usize>, image: &mut [u8]) -> Result<(), NotPassed> {
        self.device.read(range.start, image)?;
        for (end, host) in &mut self.ends {
            let (from, to) = (range.start.max(end.start), range.end.min(end.end));
            if from < to {
                image[from - range.start..to - range.start]
                    .copy_from_slice(&host.bytes()?[from - end.start..to - end.start]);
            }
        }
        Ok(())
    }
}

impl TensorBuffer for Pieces<'_> {
    fn tensor(&self) -> &Tensor {
        self.tensor
    }

    fn device(&self) -> &Guarded {
        &self.device
    }

    fn stage(&mut self, oracle: &Arc<dyn Oracle>, set: &DataSet, input: usize) -> Result<(), NotPassed> {
        let mut staged = Staged { oracle: Arc::clone(oracle), set: set.clone(), input, hashes: Vec::new() };
        for piece in self.pieces() {
            let (range, image) = (bytes(&piece.memory), staged.image(&piece));
            staged.hashes.push(xxh3_128(&image));
            match self.ends.iter_mut().find(|(end, _)| *end == range) {
                Some((_, host)) => host.bytes()?.copy_from_slice(&image),
                None => self.device.write(range.start, &image)?,
            }
        }
        self.input = Some(staged);
        Ok(self.context.synchronize()?)
    }

    fn start_from(&mut self, element: Option<&[u8]>) -> Result<(), NotPassed> {
        self.start = element.map(<[u8]>::to_vec);
        // A cold test launches with no `reset`.
        self.reset()?;
        Ok(self.context.synchronize()?)
    }

    fn reset(&self) -> Result<(), NotPassed> {
        let dtype = self.tensor.layout.dtype;
        if self.is_plain_output() {
            return Ok(self.device.poison()?);
        } else if self.input.is_some() {
            let poison = |end: &Range<usize>| dtype.poison().repeat(end.len() / dtype.bytes());
            return Ok(self.ends.iter().try_for_each(|(end, _)| self.device.write(end.start, &poison(end)))?);
        }
        let element = self.start.as_deref().unwrap_or(dtype.poison());
        Ok(self.pieces().try_for_each(|Part { memory, .. }| {
            self.device.write(bytes(&memory).start, &image_of(&memory, element.repeat(memory.elements())))
        })?)
    }

    fn upload(&self, stream: &Stream) -> gpu::Result<()> {
        match self.input {
            Some(_) => self.ends.iter().try_for_each(|(end, host)| self.device.upload(stream, end.start, host)),
            None => Ok(()),
        }
    }

    fn restart(&self, _: &Stream) -> Result<(), NotPassed> {
        if self.start.is_some() {
            self.reset()?;
            self.context.synchronize()?;
        }
        Ok(())
    }

    fn download(&self, stream: &Stream) -> gpu::Result<()> {
        self.ends.iter().try_for_each(|(end, host)| self.device.download(stream, end.start, host))
    }

    fn each_chunk(&mut self, visit: Visit) -> Result<(), NotPassed> {
        let size = self.tensor.layout.dtype.bytes();
        let (mut window, mut image) = (vec![0; self.sizes.window * size], vec![0; self.sizes.piece * size]);
        for part in self.whole.in_order(self.sizes.window) {
            let window = &mut window[..part.logical.elements() * size];
            if part.memory.span() == part.memory.elements() && part.is_in_order() {
                self.read_output(bytes(&part.memory), window)?;
            } else {
                let mut packed = vec![0; image.len()];
                for Part { memory, logical } in part.by_address(self.sizes.piece) {
                    let (image, packed) = (&mut image[..memory.span() * size], &mut packed[..memory.elements() * size]);
                    self.read_output(bytes(&memory), image)?;
                    memory.gather(image, 0..memory.elements(), packed);
                    logical.scatter(packed, &mut window[(logical.offset - part.logical.offset) * size..]);
                }
            }
            window.chunks(CHUNK_BYTES).try_for_each(&mut *visit)?;
        }
        Ok(())
    }

    fn check_unchanged(&mut self) -> Result<(), NotPassed> {
        let mut now = Vec::new();
        for (index, piece) in self.pieces().enumerate() {
            let (memory, range) = (&piece.memory, bytes(&piece.memory));
            if self.input.is_none() && memory.span() == memory.elements() {
                continue;
            }
            now.resize(range.len(), 0);
            self.device.read(range.start, &mut now)?;
            match &self.input {
                Some(staged) if staged.hashes[index] == xxh3_128(&now) => {}
                Some(staged) => return Err(input_changed(self.tensor, memory, &staged.image(&piece), &now)),
                None => {
                    memory.changed_gap(&now).map_or(Ok(()), |at| Err(gap_changed(self.tensor, memory.offset + at)))?
                }
            }
        }
        Ok(())
    }

    fn check_wide_gaps(&self) -> Result<(), NotPassed> {
        let mut end = 0;
        for range in self.pieces().map(|piece| bytes(&piece.memory)) {
            if let Some(at) = self.device.first_change(end..range.start)? {
                return Err(gap_changed(self.tensor, at / self.tensor.layout.dtype.bytes()));
            }
            end = range.end;
        }
        Ok(())
    }
}

/// What a piece spans of its tensor's memory.
fn bytes(piece: &Layout) -> Range<usize> {
    piece.offset * piece.dtype.bytes()..(piece.offset + piece.span()) * piece.dtype.bytes()
}

fn image_of(piece: &Layout, packed: Vec<u8>) -> Vec<u8> {
    if piece.span() == piece.elements() && Part::whole(piece).is_in_order() {
        return packed;
    }
    let mut image = vec![0; bytes(piece).len()];
    lay_out(piece, &packed, piece.dtype.poison(), &mut image);
    image
}
