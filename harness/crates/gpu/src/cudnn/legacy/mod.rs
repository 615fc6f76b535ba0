//! The legacy API.

mod algorithm;
pub mod batch_norm;
mod convolution;
mod descriptors;
pub mod pooling;
pub mod reduce;
pub mod softmax;

use std::ffi::c_void;

pub use self::algorithm::{Found, MathType, Method, algorithm_names};
pub use self::convolution::{ConvolutionDescriptors, Pointers};
pub use self::descriptors::FilterFormat;
use super::DataType;

/// Scaling factors are doubles for double data and floats for all other data.
fn one_and_zero(data_type: DataType) -> (*const c_void, *const c_void) {
    static DOUBLES: [f64; 2] = [1.0, 0.0];
    static FLOATS: [f32; 2] = [1.0, 0.0];
    match data_type {
        DataType::Double => ((&raw const DOUBLES[0]).cast(), (&raw const DOUBLES[1]).cast()),
        _ => ((&raw const FLOATS[0]).cast(), (&raw const FLOATS[1]).cast()),
    }
}
