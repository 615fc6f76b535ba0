//! Pooling as cuDNN is told of it, in either API. A gradient first runs the forward pass for what cuDNN wants of it.

use gpu::DevicePointer;
use gpu::cudnn::graph::resample::{self, Gradient, Window};
use gpu::cudnn::legacy::pooling::{Pointers as LegacyPointers, PoolingDescriptors};
use gpu::cudnn::{self, Cudnn, DataType, Handle, Node, Notes};
use oracle::{DType, Layout, Precision};

use super::geometry::outputs_of;
use super::{Mode, Pool};
use crate::ops::shared::windows::{self, Axis};
use crate::provider::cudnn::{GraphCall, GraphProvider, LegacyCall, SingleCall, declined, not_executed};
use crate::provider::staged::{Stage, Staged};
use crate::provider::{self, Choice, Error, Math, Plan, Platform, Pointers, Provider, Queue, Result, Selector, Tensor};

/// Where in its window each maximum lies.
const INDICES: &str = "indices";

/// One call of cuDNN, which is a gradient if it has `dx`.
struct Pass<'a> {
    pool: &'a Pool,
    /// The output is the last. A tensor's id is its position here.
    tensors: Vec<Tensor>,
}

pub(super) fn graph(pool: &Pool) -> Box<dyn Provider + '_> {
    let provider = |tensors| Box::new(GraphProvider(Pass { pool, tensors })) as Box<dyn Provider>;
    let (x, output) = (pool.inputs[0].clone(), pool.outputs[0].clone());
    let Some(dy) = pool.inputs.get(1).cloned() else { return provider(vec![x, output]) };
    // The engines for channels last go by indices, and the others by `x` and `y`.
    if !pool.has_channels_last() {
        let y = y_like(&dy, x.layout.dtype);
        staged(provider(vec![x.clone(), y.clone()]), provider(vec![x, y.clone(), dy, output]), vec![y])
    } else if pool.pooling.mode == Mode::Max {
        let y = pool.scratch("y", x.layout.dtype);
        let fits_a_byte = pool.pooling.geometry.divisor() <= i8::MAX.into();
        let indices = pool.scratch(INDICES, if fits_a_byte { DType::I8 } else { DType::I32 });
        let forward = provider(vec![x, indices.clone(), y.clone()]);
        staged(forward, provider(vec![indices.clone(), dy, output]), vec![y, indices])
    } else {
        provider(vec![dy, output])
    }
}

pub(super) fn legacy(pool: &Pool) -> Box<dyn Provider + '_> {
    let provider = |tensors| Box::new(SingleCall(Pass { pool, tensors })) as Box<dyn Provider>;
    let (x, output) = (pool.inputs[0].clone(), pool.outputs[0].clone());
    let Some(dy) = pool.inputs.get(1).cloned() else { return provider(vec![x, output]) };
    let y = y_like(&dy, x.layout.dtype);
    staged(provider(vec![x.clone(), y.clone()]), provider(vec![x, y.clone(), dy, output]), vec![y])
}

/// cuDNN wants a tensor and its gradient to have the same strides.
fn y_like(dy: &Tensor, dtype: DType) -> Tensor {
    Tensor { name: "y", layout: Layout { dtype, offset: 0, ..dy.layout.clone() } }
}

fn staged<'a>(
    forward: Box<dyn Provider + 'a>,
    main: Box<dyn Provider + 'a>,
    scratch: Vec<Tensor>,
) -> Box<dyn Provider + 'a> {
    let before = vec![Stage { provider: forward, selector: Selector::Heuristic }];
    Box::new(Staged { before, main, after: Vec::new(), scratch })
}

impl Pool {
    /// Strides decide, since a case may give them, unless they fit both orders.
    fn has_channels_last(&self) -> bool {
        let strides = &self.inputs[0].layout.strides;
        strides[1] == 1 && (self.channels_last || strides.last() != Some(&1))
    }

    /// A packed tensor with the shape of `y`.
    fn scratch(&self, name: &'static str, dtype: DType) -> Tensor {
        let shape = self.pooling.geometry.y_shape();
        let order = windows::axis_order(shape.len(), self.has_channels_last());
        Tensor { name, layout: Layout::packed(dtype, shape, &order) }
    }

    fn has_uneven_padding(&self) -> bool {
        self.pooling.geometry.axes.iter().any(|axis| axis.pad_before != axis.pad_after)
    }

    /// Whether it is a call that frameworks make: one dtype, one layout, and padding of at most half a window.
    fn is_ordinary(&self) -> bool {
        let (axes, dtype) = (&self.pooling.geometry.axes, self.inputs[0].layout.dtype);
        let order = windows::axis_order(axes.len() + 2, self.channels_last);
        self.inputs.iter().chain(&self.outputs).all(|it| it.layout.dtype == dtype && it.is_ordinary_in(&order))
            && axes.iter().all(|axis| axis.pad_before == axis.pad_after && axis.pad_before <= axis.filter / 2)
    }

    fn precision(&self) -> Precision {
        Precision::strict(self.inputs[0].layout.dtype)
    }

    /// Both APIs want two or three spatial axes, so one gets another of size 1 before it.
    fn window(&self) -> Window {
        let geometry = &self.pooling.geometry;
        let axes = &geometry.three_axes()[usize::from(geometry.axes.len() < 3)..];
        let each = |part: fn(&Axis) -> usize| axes.iter().map(|axis| part(axis) as i64).collect();
        Window {
            mode: if self.pooling.mode == Mode::Max { resample::Mode::Max } else { resample::Mode::Average },
            compute_type: if self.precision().accumulator == DType::F64 { DataType::Double } else { DataType::Float },
            sizes: each(|axis| axis.filter),
            strides: each(|axis| axis.stride),
            pad_before: each(|axis| axis.pad_before),
            pad_after: each(|axis| axis.pad_after),
        }
    }
}

impl Pass<'_> {
    fn find(&self, name: &str) -> Option<cudnn::Tensor> {
        let id = self.tensors.iter().position(|tensor| tensor.name == name)?;
        let mut tensor = provider::cudnn::tensor(id as i64, &self.tensors[id]);
        if tensor.dimensions.len() == 3 {
            tensor.strides.insert(2, tensor.dimensions[2].saturating_mul(tensor.strides[2]));
            tensor.dimensions.insert(2, 1);
        }
        Some(tensor)
    }

    fn get(&self, name: &str) -> Result<cudnn::Tensor> {
        self.find(name).ok_or_else(|| Error::Internal(format!("this pass of a pooling has no {name}")))
    }
}

impl GraphCall for Pass<'_> {
    fn check(&self) -> Result<()> {
        if self.pool.has_uneven_padding() && !self.pool.has_channels_last() {
            return Err(Error::unsupported("cuDNN pools with uneven padding only where channels are last"));
        }
        Ok(())
    }

    fn is_promised(&self, platform: Platform) -> bool {
        let (pool, x) = (self.pool, &self.pool.inputs[0].layout);
        platform.arch >= 80
            && platform.release >= (9, 0)
            && pool.is_ordinary()
            && pool.has_channels_last()
            && x.dtype != DType::F64
            && x.shape.len() == 4
            && x.shape[1].is_multiple_of(8)
    }

    fn nodes(&self, _: Cudnn) -> Result<Vec<Node>> {
        let (window, indices) = (self.pool.window(), self.find(INDICES));
        Ok(vec![match self.find("dx") {
            None => Node::resample(window, self.get("x")?, self.get("y")?, indices),
            Some(dx) => {
                let forward = self.find("x").zip(self.find("y"));
                Node::resample_backward(window, Gradient { dy: self.get("dy")?, dx, indices, forward })
            }
        }])
    }

    fn tensor_names(&self) -> Vec<&'static str> {
        self.tensors.iter().map(|tensor| tensor.name).collect()
    }

    fn output_elements(&self) -> usize {
        self.tensors.last().map_or(0, |output| output.layout.elements())
    }

    fn math(&self) -> Math {
        self.pool.math
    }

    fn precision(&self, notes: Notes) -> Precision {
        let output = self.pool.outputs[0].layout.dtype;
        let partial_sums = (notes.reduced_precision_reduction && output.bytes() == 2).then_some(output);
        Precision { partial_sums, ..self.pool.precision() }
    }
}

impl LegacyCall for Pass<'_> {
    fn check(&self) -> Result<()> {
        let Pool { pooling, inputs, outputs: [output], .. } = self.pool;
        let has_empty_window = |axis: &Axis| outputs_of(axis, 0..axis.input).len() < axis.output();
        let complaint = if self.pool.has_uneven_padding() {
            "has no uneven padding"
        } else if inputs.iter().any(|input| input.layout.dtype != output.layout.dtype) {
            "takes only tensors of one dtype"
        } else if pooling.backward && inputs[0].layout.strides != output.layout.strides {
            "needs the same strides for `x` and `dx`"
        } else if pooling.mode == Mode::Max && pooling.geometry.axes.iter().any(has_empty_window) {
            "does not define the maximum of a window that holds only padding"
        } else {
            return Ok(());
        };
        Err(Error::unsupported(format!("cuDNN's legacy API {complaint}")))
    }

    fn is_promised(&self, platform: Platform) -> bool {
        platform.has(self.pool.inputs[0].layout.dtype) && self.pool.is_ordinary()
    }

    fn plan(&self, cudnn: Cudnn, _: Option<&Handle>) -> Result<Box<dyn Plan>> {
        let y = self.get("y")?;
        let descriptors = PoolingDescriptors::new(cudnn, &self.pool.window(), &self.get("x")?, &y).map_err(declined)?;
        let (theirs, ours) = (descriptors.output_dimensions().map_err(declined)?, y.dimensions);
        if theirs != ours {
            return Err(Error::Internal(format!("cuDNN makes the output {theirs:?}, and the harness {ours:?}")));
        }
        let choice = Choice {
            engine: "default".to_owned(),
            knobs: [].into(),
            workspace: 0,
            precision: self.pool.precision(),
            deterministic: true,
        };
        Ok(Box::new(LegacyPlan { descriptors, is_gradient: self.find("dx").is_some(), choice }))
    }
}

struct LegacyPlan {
    descriptors: PoolingDescriptors,
    is_gradient: bool,
    choice: Choice,
}

impl Plan for LegacyPlan {
    fn choice(&self) -> &Choice {
        &self.choice
    }

    fn enqueue(&self, queue: &Queue, tensors: &Pointers, _: DevicePointer) -> Result<()> {
        let (handle, values) = (queue.cudnn()?, LegacyPointers { x: tensors.get("x")?, y: tensors.get("y")? });
        let queued = if self.is_gradient {
            self.descriptors.backward(&handle, values, LegacyPointers { x: tensors.get("dx")?, y: tensors.get("dy")? })
        } else {
            self.descriptors.forward(&handle, values)
        };
        queued.map_err(|error| not_executed(error, false))
    }
}
