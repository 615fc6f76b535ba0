//! A tensor with its whole image in pinned memory, so that all of it crosses in the order of a stream.

use std::sync::Arc;

use gpu::{Context, HostBuffer, Stream};
use oracle::{DataSet, Layout, Oracle};

use super::buffer::{Guarded, Heap, TensorBuffer, Visit, gap_changed, input_changed, lay_out, pinned};
use crate::provider::Tensor;
use crate::run::protocol::{CHUNK_BYTES, NotPassed};

pub(super) struct Image<'a> {
    tensor: &'a Tensor,
    device: Guarded,
    /// Stride gaps included.
    host: HostBuffer,
    is_staged_input: bool,
    /// What the guard zones and the stride gaps hold.
    filler: &'static [u8],
    /// The image that an output starts from, if not from poison.
    start: Option<HostBuffer>,
    context: Context,
}

impl<'a> Image<'a> {
    pub(super) fn new(heap: Heap, tensor: &'a Tensor) -> Result<Self, NotPassed> {
        let (context, filler) = (heap.context, tensor.layout.dtype.poison());
        let (device, host) = (Guarded::tensor(heap, tensor)?, pinned(context, tensor, tensor.layout.span())?);
        Ok(Self { tensor, device, host, is_staged_input: false, filler, start: None, context })
    }
}

impl TensorBuffer for Image<'_> {
    fn tensor(&self) -> &Tensor {
        self.tensor
    }

    fn device(&self) -> &Guarded {
        &self.device
    }

    fn surround_with(&mut self, filler: &'static [u8]) {
        self.filler = filler;
    }

    fn stage(&mut self, oracle: &Arc<dyn Oracle>, set: &DataSet, input: usize) -> Result<(), NotPassed> {
        lay_out(&self.tensor.layout, &oracle.input(set, input), self.filler, self.host.bytes()?);
        self.is_staged_input = true;
        Ok(())
    }

    fn start_from(&mut self, element: Option<&[u8]>) -> Result<(), NotPassed> {
        self.start = None;
        if let Some(element) = element {
            let layout = &self.tensor.layout;
            let image = self.start.insert(pinned(self.context, self.tensor, layout.span())?);
            lay_out(layout, &element.repeat(layout.elements()), self.filler, image.bytes()?);
        }
        Ok(())
    }

    fn reset(&self) -> Result<(), NotPassed> {
        Ok(self.device.fill(self.filler)?)
    }

    fn upload(&self, stream: &Stream) -> gpu::Result<()> {
        let image = if self.is_staged_input { Some(&self.host) } else { self.start.as_ref() };
        image.map_or(Ok(()), |image| self.device.upload(stream, 0, image))
    }

    fn download(&self, stream: &Stream) -> gpu::Result<()> {
        self.device.download(stream, 0, &self.host)
    }

    fn each_chunk(&mut self, visit: Visit) -> Result<(), NotPassed> {
        let (layout, image) = (&self.tensor.layout, self.host.bytes()?);
        let (elements, size) = (layout.elements(), layout.dtype.bytes());
        let mut packed = vec![0; (elements * size).min(CHUNK_BYTES)];
        for start in (0..elements).step_by(CHUNK_BYTES / size) {
            let end = elements.min(start + CHUNK_BYTES / size);
            let packed = &mut packed[..(end - start) * size];
            layout.gather(image, start..end, packed);
            visit(packed)?;
        }
        Ok(())
    }

    fn check_unchanged(&mut self) -> Result<(), NotPassed> {
        let (tensor, image) = (self.tensor, self.host.bytes()?);
        if !self.is_staged_input {
            return tensor.layout.changed_gap(image).map_or(Ok(()), |offset| Err(gap_changed(tensor, offset)));
        }
        let mut block = vec![0; image.len().min(CHUNK_BYTES)];
        for (start, expected) in (0..).step_by(CHUNK_BYTES).zip(image.chunks(CHUNK_BYTES)) {
            self.device.read(start, &mut block[..expected.len()])?;
            if block[..expected.len()] != *expected {
                let mut now = vec![0; image.len()];
                self.device.read(0, &mut now)?;
                return Err(input_changed(tensor, &Layout { offset: 0, ..tensor.layout.clone() }, image, &now));
            }
        }
        Ok(())
    }
}
