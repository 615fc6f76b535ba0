//! The legacy API.

use crate::rig::*;

const NCHW: i32 = 0;
const NHWC: i32 = 1;
const ONE: &f32 = &1.0;
const ZERO: &f32 = &0.0;
pub(crate) const ROOM: usize = 256;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Performance {
    algorithm: i32,
    pub(crate) status: i32,
    time: f32,
    memory: usize,
    deterministic: i32,
    math: i32,
    reserved: [i32; 3],
}

/// An unpadded float convolution, with its buffers.
pub(crate) struct Call {
    pub(crate) rig: Rig,
    convolution: usize,
    descriptors: [usize; 3],
    pointers: [usize; 3],
    workspace: usize,
}

fn tensor(rig: &Rig, format: i32, dims: &[i32]) -> usize {
    let mut tensor = 0usize;
    must!(rig.cudnn, cudnnCreateTensorDescriptor(&raw mut tensor));
    must!(rig.cudnn, cudnnSetTensorNdDescriptorEx(tensor, format, FLOAT, dims.len() as i32, dims.as_ptr()));
    tensor
}

impl Call {
    fn new(rig: Rig, format: i32, x_dims: &[i32], w_dims: &[i32], data: [&[f64]; 3]) -> Self {
        let (rank, mut w, mut convolution) = (x_dims.len() as i32, 0usize, 0usize);
        let (zeros, ones) = ([0; 3].as_ptr(), [1; 3].as_ptr());
        must!(rig.cudnn, cudnnCreateFilterDescriptor(&raw mut w));
        must!(rig.cudnn, cudnnSetFilterNdDescriptor(w, FLOAT, format, rank, w_dims.as_ptr()));
        must!(rig.cudnn, cudnnCreateConvolutionDescriptor(&raw mut convolution));
        must!(rig.cudnn, cudnnSetConvolutionNdDescriptor(convolution, rank - 2, zeros, ones, ones, 1, FLOAT));
        let (x, mut y_dims) = (tensor(&rig, format, x_dims), x_dims.to_vec());
        must!(rig.cudnn, cudnnGetConvolutionNdForwardOutputDim(convolution, x, w, rank, y_dims.as_mut_ptr()));
        let descriptors = [x, w, tensor(&rig, format, &y_dims)];
        let pointers = data.map(|values| rig.upload(FLOAT, values));
        let workspace = rig.upload(FLOAT, &[0.0; ROOM / 4]);
        Self { rig, convolution, descriptors, pointers, workspace }
    }

    /// A 2×2 image under a 1×2 filter.
    pub(crate) fn square(settings: &str) -> Self {
        let data: [&[f64]; 3] = [&[1.0, 2.0, 3.0, 4.0], &[1.0, 10.0], &[1.0, 2.0]];
        Self::new(Rig::new(settings), NCHW, &[1, 1, 2, 2], &[1, 1, 1, 2], data)
    }

    pub(crate) fn forward(&self, algorithm: i32, room: usize, count: usize) -> Result<Vec<f64>, i32> {
        let Self { rig, convolution, descriptors: [xd, wd, yd], pointers: [x, w, y], workspace } = self;
        match call!(
            rig.cudnn,
            cudnnConvolutionForward(
                rig.handle,
                ONE,
                *xd,
                *x,
                *wd,
                *w,
                *convolution,
                algorithm,
                *workspace,
                room,
                ZERO,
                *yd,
                *y
            )
        ) {
            0 => Ok(rig.download(FLOAT, *y, count)),
            status => Err(status),
        }
    }

    pub(crate) fn find(&self, room: usize) -> Vec<Performance> {
        let Self { ref rig, convolution, descriptors: [xd, wd, yd], pointers: [x, w, y], workspace } = *self;
        let (mut count, mut results) = (0i32, [Performance::default(); 10]);
        let (handle, returned, out) = (rig.handle, &raw mut count, results.as_mut_ptr());
        must!(
            rig.cudnn,
            cudnnFindConvolutionForwardAlgorithmEx(
                handle,
                xd,
                x,
                wd,
                w,
                convolution,
                yd,
                y,
                10,
                returned,
                out,
                workspace,
                room
            )
        );
        results[..count as usize].to_vec()
    }
}

#[test]
fn forward_algorithms_follow_the_support_table() {
    let call = Call::square("{}");
    for algorithm in [0, 1, 2] {
        assert_eq!(call.forward(algorithm, ROOM, 2), Ok(vec![21.0, 43.0]));
    }
    let fft = call.forward(4, ROOM, 2).unwrap();
    assert!((fft[0] - 21.0).abs() < 1e-5 && (fft[1] - 43.0).abs() < 1e-5, "{fft:?}");
    assert_eq!([3, 6, 8].map(|algorithm| call.forward(algorithm, ROOM, 2)), [Err(3000), Err(3000), Err(2000)]);
    assert_eq!(call.forward(1, 7, 2), Err(2006));
}

#[test]
fn gradients_take_their_arguments_in_the_order_of_the_header() {
    let Call { rig, convolution, descriptors: [xd, wd, yd], pointers: [x, w, dy], workspace } = Call::square("{}");
    let (handle, out) = (rig.handle, rig.upload(FLOAT, &[f64::NAN; 4]));
    must!(
        rig.cudnn,
        cudnnConvolutionBackwardData(handle, ONE, wd, w, yd, dy, convolution, 1, workspace, ROOM, ZERO, xd, out)
    );
    assert_eq!(rig.download(FLOAT, out, 4), [1.0, 10.0, 2.0, 20.0]);
    must!(
        rig.cudnn,
        cudnnConvolutionBackwardFilter(handle, ONE, xd, x, yd, dy, convolution, 1, workspace, ROOM, ZERO, wd, out)
    );
    assert_eq!(rig.download(FLOAT, out, 2), [7.0, 10.0]);

    let (mut data, mut filter) = (0usize, 0usize);
    must!(rig.cudnn, cudnnGetConvolutionBackwardDataWorkspaceSize(handle, wd, yd, convolution, xd, 1, &raw mut data));
    must!(
        rig.cudnn,
        cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, xd, yd, convolution, wd, 1, &raw mut filter)
    );
    assert_eq!((data, filter), (16, 8));
}

#[test]
fn channels_last_works_in_three_dimensions() {
    let data: [&[f64]; 3] = [&[1.0, 2.0, 3.0, 4.0], &[1.0, 10.0, 100.0, 1000.0], &[0.0; 4]];
    let call = Call::new(Rig::new("{}"), NHWC, &[1, 2, 2, 1, 1], &[2, 2, 1, 1, 1], data);
    assert_eq!(call.forward(1, ROOM, 4), Ok(vec![21.0, 2100.0, 43.0, 4300.0]));
    assert_eq!(call.forward(0, ROOM, 4), Err(3000));
}

#[test]
fn only_fma_math_keeps_float_precision() {
    // TF32 has the range for 2^20 + 1 but not the bits, and half has neither.
    let call = Call::new(Rig::new("{}"), NCHW, &[1; 4], &[1; 4], [&[1048577.0], &[1.0], &[0.0]]);
    let results = [0, 1, 2, 3].map(|math| {
        must!(call.rig.cudnn, cudnnSetConvolutionMathType(call.convolution, math));
        call.forward(1, ROOM, 1).unwrap()[0]
    });
    assert_eq!(results, [1048576.0, 1048576.0, f64::INFINITY, 1048577.0]);
}

#[test]
fn find_lists_failures_last_and_gives_each_result_its_math_type() {
    let call = Call::square("{}");
    must!(call.rig.cudnn, cudnnSetConvolutionMathType(call.convolution, 1));
    let summary = |room| call.find(room).iter().map(|p| (p.algorithm, p.math, p.status, p.memory)).collect::<Vec<_>>();
    let roomy = summary(ROOM);
    assert_eq!(roomy[..3], [(1, 1, 0, 8), (1, 0, 0, 8), (0, 0, 0, 0)]);
    assert_eq!(roomy[9], (7, 0, 3000, 0));
    assert_eq!(summary(0)[..2], [(0, 0, 0, 0), (1, 1, 4003, 8)]);
}

#[test]
fn bias_is_added_fused_or_afterwards() {
    assert_eq!(fused_then_added("{}"), [[0.0, 15.0], [-60.0, -45.0]]);
}

#[test]
fn a_fault_can_skip_the_activation() {
    assert_eq!(fused_then_added(r#"{"faults": [{"fault": "ignored_activation"}]}"#)[0], [-8.0, 15.0]);
}

fn fused_then_added(settings: &str) -> [Vec<f64>; 2] {
    let Call { rig, convolution, descriptors: [xd, wd, yd], pointers: [x, w, y], workspace } = Call::square(settings);
    let (handle, bd, b, mut relu) = (rig.handle, tensor(&rig, NCHW, &[1; 4]), rig.upload(FLOAT, &[-30.0]), 0usize);
    must!(rig.cudnn, cudnnCreateActivationDescriptor(&raw mut relu));
    must!(rig.cudnn, cudnnSetActivationDescriptor(relu, 1, 1, 0.0f64));
    must!(
        rig.cudnn,
        cudnnConvolutionBiasActivationForward(
            handle,
            ONE,
            xd,
            x,
            wd,
            w,
            convolution,
            1,
            workspace,
            ROOM,
            ONE,
            yd,
            y,
            bd,
            b,
            relu,
            yd,
            y
        )
    );
    let fused = rig.download(FLOAT, y, 2);
    must!(rig.cudnn, cudnnAddTensor(handle, &2.0f32, bd, b, ONE, yd, y));
    [fused, rig.download(FLOAT, y, 2)]
}

#[test]
fn a_fault_hits_its_algorithm_and_spares_find() {
    let call = Call::square(r#"{"faults": [{"fault": "execution_failed", "engine": 1}]}"#);
    let best = call.find(ROOM)[0];
    assert_eq!((best.algorithm, best.status), (1, 0));
    assert_eq!([0, 1].map(|algorithm| call.forward(algorithm, ROOM, 2)), [Ok(vec![21.0, 43.0]), Err(5000)]);
}

#[test]
fn faults_reorder_what_find_reports() {
    let faults = r#"[{"fault": "fastest", "engine": 2}, {"fault": "find_status", "engine": 1}]"#;
    let call = Call::square(&format!(r#"{{"faults": {faults}}}"#));
    let found: Vec<_> = call.find(ROOM).iter().map(|entry| (entry.algorithm, entry.status)).collect();
    assert_eq!((found[0], found[found.len() - 1]), ((2, 0), (1, 5000)));
    assert_eq!(call.forward(1, ROOM, 2), Ok(vec![21.0, 43.0]));
}

#[test]
fn a_refused_convolution_is_refused_by_every_call() {
    for (dtype, status) in [("f16", 0), ("f32", 3000)] {
        let call = Call::square(&format!(r#"{{"faults": [{{"fault": "refuses", "dtype": "{dtype}"}}]}}"#));
        let Call { ref rig, convolution, descriptors: [xd, wd, yd], .. } = call;
        let (handle, mut bytes, mut count, mut ranked) = (rig.handle, 0usize, 0i32, [Performance::default(); 8]);
        let out = ranked.as_mut_ptr();
        must!(
            rig.cudnn,
            cudnnGetConvolutionForwardAlgorithm_v7(handle, xd, wd, convolution, yd, 8, &raw mut count, out)
        );
        for results in [ranked.to_vec(), call.find(ROOM)] {
            assert_eq!((results.len(), results[0].status), (8, status));
            assert_eq!(results.iter().all(|entry| entry.status == 3000), status != 0);
        }
        let query = call!(
            rig.cudnn,
            cudnnGetConvolutionForwardWorkspaceSize(handle, xd, wd, convolution, yd, 1, &raw mut bytes)
        );
        assert_eq!([query, call.forward(1, ROOM, 2).err().unwrap_or(0)], [status; 2]);
    }
}
