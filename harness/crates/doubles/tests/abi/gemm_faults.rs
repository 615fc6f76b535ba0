//! Planted faults in a GEMM, and capture.

use crate::blas::*;
use crate::rig::*;

/// Queues c = a · b on single floats.
fn multiply(blas: &Blas, matrices: [usize; 3]) {
    assert_eq!(blas.gemm([FLOAT, COMPUTE_32F], [0, 0], [1; 3], [1.0, 0.0], matrices.map(|address| (address, 1))), 0);
}

#[test]
fn faults_change_the_sum() {
    let sum = |fault| planted(fault).sum(FLOAT, COMPUTE_32F, &[4097.0; 10]);
    let faults = ["dropped_product", "dropped_k_tail", "silent_tf32", "wrong_element", "shared_scratch"];
    assert_eq!(faults.map(sum), [36873.0, 8194.0, 40960.0, 46093.25, 40970.0]);
}

#[test]
fn a_fault_can_wait_for_one_k() {
    let blas = Blas::new(r#"{"faults": [{"fault": "dropped_k_tail", "k": 9}, {"fault": "crash", "filters": 9}]}"#);
    assert_eq!([9, 10].map(|k| blas.sum(FLOAT, COMPUTE_32F, &vec![1.0; k])), [1.0, 10.0]);
}

#[test]
fn overruns_write_just_past_the_end() {
    let blas = Blas::new(r#"{"faults": [{"fault": "output_overrun"}, {"fault": "workspace_overrun"}]}"#);
    let matrices = [[2.0; 2], [3.0; 2], [0.0; 2]].map(|values| blas.upload(FLOAT, &values));
    let workspace = blas.upload_bytes(&[0; 4]);
    must!(blas.cublas, cublasSetWorkspace_v2(blas.handle, workspace, 2usize));
    multiply(&blas, matrices);
    assert_eq!(blas.download(FLOAT, matrices[2], 2), [6.0, 42.0]);
    assert_eq!(blas.download_bytes(workspace, 4), [0, 0, 42, 0]);
}

#[test]
fn a_replay_computes_again_unless_the_work_was_not_captured() {
    for (blas, expected) in [(Blas::new("{}"), 6.0), (planted("not_captured"), 0.0)] {
        let matrices = [2.0, 3.0, 0.0].map(|value| blas.upload(FLOAT, &[value]));
        let clear = || must!(blas.cuda, cuMemsetD8Async(matrices[2], 0u8, 4usize, blas.stream));
        blas.replay(|| multiply(&blas, matrices), clear);
        assert_eq!(blas.download(FLOAT, matrices[2], 1), [expected]);
    }
}

#[test]
fn shared_scratch_is_wrong_when_streams_interleave() {
    let blas = planted("shared_scratch");
    let [a, b, c, d] = [2.0, 3.0, 0.0, 0.0].map(|value| blas.upload(FLOAT, &[value]));
    let mut other = 0usize;
    must!(blas.cuda, cuStreamCreate(&raw mut other, 1));
    must!(blas.cuda, cuStreamSynchronize(blas.stream));
    multiply(&blas, [a, b, c]);
    must!(blas.cublas, cublasSetStream_v2(blas.handle, other));
    multiply(&blas, [a, b, d]);
    must!(blas.cuda, cuCtxSynchronize());
    assert_ne!([c, d].map(|output| blas.download(FLOAT, output, 1)[0]), [6.0, 6.0]);
}

#[test]
fn a_gemm_can_be_refused_by_its_batch_count() {
    for (condition, single, batched) in [
        (r#""dtype": "f32""#, NOT_SUPPORTED, NOT_SUPPORTED),
        (r#""dtype": "f64""#, 0, 0),
        (r#""batched": true"#, 0, NOT_SUPPORTED),
        (r#""batched": false"#, NOT_SUPPORTED, 0),
    ] {
        let blas = Blas::new(&format!(r#"{{"faults": [{{"fault": "refuses", {condition}}}]}}"#));
        let [a, b, c] = [[1.0; 2]; 3].map(|values| blas.upload(FLOAT, &values));
        let (handle, one) = (blas.handle, &1f32);
        let strided = |count: i32| {
            call!(
                blas.cublas,
                cublasGemmStridedBatchedEx(
                    handle, 0, 0, 1, 1, 1, one, a, 0, 1, 1i64, b, 0, 1, 1i64, one, c, 0, 1, 1i64, count, 68, -1
                )
            )
        };
        let plain = blas.gemm([FLOAT, COMPUTE_32F], [0, 0], [1; 3], [1.0, 0.0], [(a, 1), (b, 1), (c, 1)]);
        assert_eq!([plain, strided(1), strided(2)], [single, single, batched], "{condition}");
    }
}

#[test]
fn any_fault_can_wait_for_one_type() {
    let blas = Blas::new(r#"{"faults": [{"fault": "dropped_product", "dtype": "f16", "batched": false}]}"#);
    assert_eq!([FLOAT, HALF].map(|dtype| blas.sum(dtype, COMPUTE_32F, &[1.0; 4])), [4.0, 3.0]);
}
