//! Calls of our own convolution kernels.
//!
//! The kernels compute one general convolution, defined in `kernels/conv.cuh`. Each direction is cast in that form
//! here, by giving its tensors other roles and strides.

use oracle::{Activation, DType, Layout};

use super::Conv;
use super::geometry::{Axis, Direction};
use crate::ops::product_kernels::{Images, TILE, Work, images};
use crate::provider::kernel::KernelCall;
use crate::provider::program::Arg;

static IMAGES: Images = images!("conv");
/// As in `kernels/conv.cuh`.
const AXES: usize = 3;

/// The launch of the kernel `name` that computes `conv`, or why that kernel cannot.
pub(super) fn call(name: &str, conv: &Conv) -> Result<KernelCall, String> {
    let (input, weights, bias) = (&conv.inputs[0], &conv.inputs[1], conv.inputs.get(2));
    let general = General::of(conv);
    let args = vec![
        Arg::named(input.name),
        Arg::named(weights.name),
        Arg::tensor(bias),
        Arg::named(conv.output.name),
        Arg::Bytes(general.to_bytes(bias.map(|bias| &bias.layout), conv.output.layout.dtype, conv.activation)),
    ];
    let work = Work { outputs: general.outputs(), tiles: general.tiles() };
    IMAGES.call(name, [input.layout.dtype, weights.layout.dtype], conv.math, work, args)
}

/// `Conv` in `kernels/conv.cuh`, less its epilogue.
struct General {
    groups: usize,
    images: usize,
    channels: usize,
    filters: usize,
    axes: [GeneralAxis; AXES],
    input: Strides,
    weights: Strides,
    output: Strides,
    weights_origin: i64,
}

impl General {
    fn of(conv: &Conv) -> Self {
        let geometry = &conv.geometry;
        let (groups, batch) = (geometry.groups, geometry.batch);
        let (channels, filters) = (geometry.channels / groups, geometry.filters / groups);
        let axes = lift(&geometry.axes, Axis::UNIT);
        let (first, second, output) = (&conv.inputs[0].layout, &conv.inputs[1].layout, &conv.output.layout);
        let x = |layout| Strides::of(layout, 1, channels);
        let w = |layout| Strides::of(layout, 0, filters);
        let y = |layout| Strides::of(layout, 1, filters);

        match conv.direction {
            Direction::Forward => Self {
                groups,
                images: batch,
                channels,
                filters,
                axes: axes.map(GeneralAxis::forward),
                input: x(first),
                weights: w(second),
                output: y(output),
                weights_origin: 0,
            },
            Direction::BackwardData => {
                let weights = w(second).transposed();
                let last_tap = axes.iter().zip(weights.axes).map(|(axis, stride)| (axis.filter as i64 - 1) * stride);
                Self {
                    groups,
                    images: batch,
                    channels: filters,
                    filters: channels,
                    axes: axes.map(GeneralAxis::backward_data),
                    input: y(first),
                    weights: Strides { axes: weights.axes.map(i64::wrapping_neg), ..weights },
                    output: x(output),
                    weights_origin: last_tap.sum(),
                }
            }
            Direction::BackwardFilter => Self {
                groups,
                images: channels,
                channels: batch,
                filters,
                axes: axes.map(GeneralAxis::backward_filter),
                input: x(first).transposed(),
                weights: y(second).transposed(),
                output: w(output).transposed(),
                weights_origin: 0,
            },
        }
    }

    fn rows(&self) -> usize {
        self.images * self.axes.iter().map(|axis| axis.output).product::<usize>()
    }

    fn outputs(&self) -> usize {
        self.groups * self.rows() * self.filters
    }

    fn tiles(&self) -> Result<usize, String> {
        // `Reach::phase` in `kernels/conv_gemm.cuh` counts up to this product.
        let phases = self.axes.iter().try_fold(1_usize, |product, axis| product.checked_mul(axis.spacing));
        if phases.is_none_or(|phases| i64::try_from(phases).is_err()) {
            return Err("the tiled and mma kernels need the product of the strides to be below 2^63".into());
        }
        Ok(self.groups * self.rows().div_ceil(TILE) * self.filters.div_ceil(TILE))
    }

    fn to_bytes(&self, bias: Option<&Layout>, output: DType, activation: Activation) -> Vec<u8> {
        let mut words = Vec::from([self.groups, self.images, self.channels, self.filters].map(|size| size as i64));
        words.extend(self.axes.iter().flat_map(GeneralAxis::words));
        words.extend([self.input, self.weights, self.output].into_iter().flat_map(Strides::words));
        words.push(self.weights_origin);
        words.extend(match bias {
            Some(bias) => [bias.strides[0] as i64, bias.dtype as i64],
            None => [0, 0],
        });
        words.extend([output as i64, activation as i64]);
        words.into_iter().flat_map(i64::to_le_bytes).collect()
    }
}

/// `Axis` in `kernels/conv.cuh`.
struct GeneralAxis {
    input: usize,
    taps: usize,
    output: usize,
    stride: usize,
    dilation: usize,
    spacing: usize,
    pad: i64,
}

impl GeneralAxis {
    fn forward(axis: Axis) -> Self {
        Self {
            input: axis.input,
            taps: axis.filter,
            output: axis.output(),
            stride: axis.stride,
            dilation: axis.dilation,
            spacing: 1,
            pad: axis.pad_before as i64,
        }
    }

    /// The reversed filter slides over `dy`, whose elements are set a stride apart.
    fn backward_data(axis: Axis) -> Self {
        Self {
            input: axis.output(),
            output: axis.input,
            stride: 1,
            spacing: axis.stride,
            pad: axis.dilated_filter() as i64 - 1 - axis.pad_before as i64,
            ..Self::forward(axis)
        }
    }

    /// `dy` slides over `x` as the filter, so stride and dilation change places.
    fn backward_filter(axis: Axis) -> Self {
        Self {
            taps: axis.output(),
            output: axis.filter,
            stride: axis.dilation,
            dilation: axis.stride,
            ..Self::forward(axis)
        }
    }

    fn words(&self) -> [i64; 9] {
        let common = gcd(self.spacing, self.dilation);
        let (period, advance) = (self.spacing / common, self.dilation / common);
        [
            self.input as i64,
            self.taps as i64,
            self.output as i64,
            self.stride as i64,
            self.dilation as i64,
            self.spacing as i64,
            self.pad,
            period as i64,
            advance as i64,
        ]
    }
}

/// `Strides` in `kernels/conv.cuh`.
#[derive(Clone, Copy)]
struct Strides {
    group: i64,
    outer: i64,
    inner: i64,
    axes: [i64; AXES],
}

impl Strides {
    /// Each group has `per_group` of the indices along `grouped_axis`.
    fn of(layout: &Layout, grouped_axis: usize, per_group: usize) -> Self {
        let strides: Vec<i64> = layout.strides.iter().map(|&stride| stride as i64).collect();
        Self {
            group: strides[grouped_axis] * per_group as i64,
            outer: strides[0],
            inner: strides[1],
            axes: lift(&strides[2..], 0),
        }
    }

    fn transposed(self) -> Self {
        Self { outer: self.inner, inner: self.outer, ..self }
    }

    fn words(self) -> impl Iterator<Item = i64> {
        [self.group, self.outer, self.inner].into_iter().chain(self.axes)
    }
}

/// Adds axes in front, which leaves the innermost loop of `direct` on a real one.
fn lift<T: Copy>(axes: &[T], unit: T) -> [T; AXES] {
    let mut lifted = [unit; AXES];
    lifted[AXES - axes.len()..].copy_from_slice(axes);
    lifted
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
