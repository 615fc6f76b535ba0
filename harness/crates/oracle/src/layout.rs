//! Where a tensor's elements lie in memory.

use std::cmp::Reverse;
use std::ops::Range;

use crate::DType;
use crate::walk::Walk;

/// Columns of a transposition that are copied together: few enough for their cache lines to last from row to row.
const BAND: usize = 16;

/// Strides and offset count elements.
///
/// In the methods, `memory` starts at the tensor's first element and holds [`span`](Self::span) elements, and `packed`
/// bytes are in logical row-major order. They panic on slices that are too short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    pub offset: usize,
}

impl Layout {
    /// A layout without gaps. `order` lists the axes, outermost first.
    pub fn packed(dtype: DType, shape: Vec<usize>, order: &[usize]) -> Self {
        assert!(
            order.len() == shape.len() && (0..shape.len()).all(|axis| order.contains(&axis)),
            "{order:?} is no order of the axes of {shape:?}"
        );
        let mut strides = vec![0; shape.len()];
        let mut stride = 1;
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride *= shape[axis];
        }
        Self { dtype, shape, strides, offset: 0 }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Elements from the first to one past the last, the offset excluded.
    pub fn span(&self) -> usize {
        if self.elements() == 0 {
            0
        } else {
            1 + self.axes().map(|(length, stride)| (length - 1) * stride).sum::<usize>()
        }
    }

    /// Whether two indices may share an address. Axes that interleave count as overlapping.
    pub fn overlaps(&self) -> bool {
        let mut inner_span = 1;
        for (length, stride) in self.axes_by_address().into_iter().rev() {
            if stride < inner_span {
                return self.elements() > 0;
            }
            inner_span += (length - 1) * stride;
        }
        false
    }

    /// Writes every element to its place and leaves the gaps alone.
    pub fn scatter(&self, packed: &[u8], memory: &mut [u8]) {
        assert_eq!(packed.len(), self.elements() * self.dtype.bytes(), "packed bytes of {self:?}");
        self.copy::<true>(0..self.elements(), packed, memory);
    }

    /// Reads a range of the logical order into the start of `packed`.
    pub fn gather(&self, memory: &[u8], elements: Range<usize>, packed: &mut [u8]) {
        assert!(elements.end <= self.elements(), "{elements:?} lies outside {self:?}");
        self.copy::<false>(elements, memory, packed);
    }

    /// The first element offset in a stride gap that does not hold poison.
    pub fn changed_gap(&self, memory: &[u8]) -> Option<usize> {
        let (poison, size) = (self.dtype.poison(), self.dtype.bytes());
        let changed = |offset: &usize| &memory[offset * size..][..size] != poison;
        if self.overlaps() {
            let mut used = vec![false; self.span()];
            self.runs_by_address(|run| used[run].fill(true));
            return (0..used.len()).filter(|&offset| !used[offset]).find(changed);
        }
        // Poison repeats, which is much quicker to confirm than to look at each element.
        let is_intact = |gap: &[u8]| gap.is_empty() || (gap.starts_with(poison) && gap.starts_with(&gap[size..]));
        let (mut gap_start, mut found) = (0, None);
        self.runs_by_address(|run| {
            if found.is_none() && !is_intact(&memory[gap_start * size..run.start * size]) {
                found = (gap_start..run.start).find(changed);
            }
            gap_start = run.end;
        });
        found
    }

    fn axes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    fn axes_by_address(&self) -> Vec<(usize, usize)> {
        let mut axes: Vec<_> = self.axes().filter(|&(length, _)| length > 1).collect();
        axes.sort_by_key(|&(_, stride)| Reverse(stride));
        axes
    }

    /// Visits stretches of adjacent elements, which rise in address unless the layout overlaps.
    fn runs_by_address(&self, mut visit: impl FnMut(Range<usize>)) {
        Walk::new(self.axes_by_address()).panels(0..self.elements(), |panel| {
            for start in (0..panel.rows).map(|row| panel.offset + row * panel.row_stride) {
                if panel.column_stride == 1 {
                    visit(start..start + panel.columns);
                } else {
                    (0..panel.columns)
                        .map(|column| start + column * panel.column_stride)
                        .for_each(|at| visit(at..at + 1));
                }
            }
        });
    }

    fn copy<const TO_MEMORY: bool>(&self, elements: Range<usize>, from: &[u8], to: &mut [u8]) {
        match self.dtype {
            DType::F64 => self.copy_as::<[u8; 8], TO_MEMORY>(elements, from.as_chunks().0, to.as_chunks_mut().0),
            DType::F32 | DType::I32 => {
                self.copy_as::<[u8; 4], TO_MEMORY>(elements, from.as_chunks().0, to.as_chunks_mut().0)
            }
            DType::F16 | DType::BF16 => {
                self.copy_as::<[u8; 2], TO_MEMORY>(elements, from.as_chunks().0, to.as_chunks_mut().0);
            }
            DType::I8 | DType::E4M3 | DType::E5M2 => self.copy_as::<u8, TO_MEMORY>(elements, from, to),
        }
    }

    fn copy_as<T: Copy, const TO_MEMORY: bool>(&self, elements: Range<usize>, from: &[T], to: &mut [T]) {
        let ends = |packed: usize, memory: usize| if TO_MEMORY { (packed, memory) } else { (memory, packed) };
        Walk::new(self.axes()).panels(elements, |panel| {
            let (source, target) = ends(panel.position, panel.offset);
            let mut outer = (panel.rows, ends(panel.columns, panel.row_stride));
            let mut inner = (panel.columns, ends(1, panel.column_stride));
            if TO_MEMORY && panel.rows > 1 && panel.row_stride < panel.column_stride {
                // Scattered writes cost more than scattered reads.
                std::mem::swap(&mut outer, &mut inner);
            }
            let ((lines, (from_line, to_line)), (length, (from_step, to_step))) = (outer, inner);
            let adjacent = (from_step, to_step) == (1, 1);
            let band = if adjacent { length } else { BAND };
            for start in (0..length).step_by(band) {
                let count = band.min(length - start);
                for line in 0..lines {
                    let from = &from[source + line * from_line + start * from_step..];
                    let to = &mut to[target + line * to_line + start * to_step..];
                    if adjacent {
                        to[..count].copy_from_slice(&from[..count]);
                    } else {
                        (0..count).for_each(|i| to[i * to_step] = from[i * from_step]);
                    }
                }
            }
        });
    }
}

/// Visits the indices at which `packed` has this element.
pub fn find_elements(packed: &[u8], element: &[u8], visit: &mut dyn FnMut(usize)) {
    let elements = packed.chunks_exact(element.len()).enumerate();
    elements.filter(|(_, own)| own[0] == element[0] && *own == element).for_each(|(index, _)| visit(index));
}
