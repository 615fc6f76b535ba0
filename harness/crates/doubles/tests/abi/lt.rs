//! cuBLASLt: epilogues, narrow types, heuristics and algorithms.

use crate::blas::*;
use crate::matmul::*;
use crate::rig::*;

const PRODUCT_ONLY: [f32; 2] = [1.0, 0.0];
/// 1, 2 and 256 in E4M3.
const ONE: u8 = 0x38;
const TWO: u8 = 0x40;
const BIG: u8 = 0x78;

/// relu([1 2]ᵀ·[1 −10] + C + bias), where C is all ones and the bias is [10 5]ᵀ.
fn fused(blas: &Blas) -> Vec<f64> {
    let matmul = Matmul::new(blas, COMPUTE_32F, [FLOAT; 4], [2, 2, 1]);
    let matrices = [&[1.0, 2.0][..], &[1.0, -10.0], &[1.0; 4], &[0.0; 4]].map(|values| blas.upload(FLOAT, values));
    assert_eq!([matmul.set(7, 6), matmul.set(8, blas.upload(FLOAT, &[10.0, 5.0]))], [0, 0]);
    assert_eq!(matmul.run([1f32, 1.0], matrices, None, 0), 0);
    blas.download(FLOAT, matrices[3], 4)
}

#[test]
fn the_bias_goes_by_row_and_comes_before_relu() {
    assert_eq!(fused(&Blas::new("{}")), [12.0, 8.0, 1.0, 0.0]);
    assert_eq!(fused(&planted("ignored_bias")), [2.0, 3.0, 0.0, 0.0]);
    assert_eq!(fused(&planted("ignored_activation")), [12.0, 8.0, 1.0, -14.0]);
}

#[test]
fn a_row_major_output_takes_no_epilogue() {
    let blas = Blas::new("{}");
    let matmul = Matmul::new(&blas, COMPUTE_32F, [FLOAT; 4], [2, 2, 1]);
    for &layout in &matmul.layouts[2..] {
        must!(blas.lt, cublasLtMatrixLayoutSetAttribute(layout, 1, &1 as *const i32, 4usize));
    }
    let [a, b, d] = [&[1.0, 2.0][..], &[1.0, 10.0], &[0.0; 4]].map(|values| blas.upload(FLOAT, values));
    assert_eq!(matmul.run(PRODUCT_ONLY, [a, b, 0, d], None, 0), 0);
    assert_eq!(blas.download(FLOAT, d, 4), [1.0, 10.0, 2.0, 20.0]);
    assert_eq!([matmul.set(7, 2i64), matmul.set(7, 2)], [INVALID_VALUE, 0]);
    assert_eq!(matmul.suggestions().err(), Some(NOT_SUPPORTED));
}

#[test]
fn int8_is_exact_and_needs_tn() {
    let blas = Blas::new("{}");
    let matmul = Matmul::new(&blas, COMPUTE_32I, [INT8, INT8, INT32, INT32], [4, 1, 4]);
    let [a, b, d] = [&[0x80; 16][..], &[127, 127, 1, 0xff], &[0; 16]].map(|bytes| blas.upload_bytes(bytes));
    assert_eq!(matmul.run([3, 0], [a, b, d, d], None, 0), 0);
    assert_eq!(blas.download_bytes(d, 4), (-97536i32).to_le_bytes());
    matmul.set(3, 0);
    assert_eq!(matmul.run([3, 0], [a, b, d, d], None, 0), NOT_SUPPORTED);
}

#[test]
fn fp8_scales_are_read_in_stream_order_and_the_output_saturates() {
    // Sixteen products of 1 and 2 make 32, whose code is 0x60. The codes of 48 and 448 are 0x64 and 0x7e.
    for (blas, scale_d, expected) in
        [(Blas::new("{}"), 0.5, 0x64), (Blas::new("{}"), 8.0, 0x7e), (planted("ignored_scale"), 8.0, 0x60)]
    {
        let matmul = Matmul::new(&blas, COMPUTE_32F, [E4M3, E4M3, HALF, E4M3], [16, 1, 16]);
        let [a, b, d] = [&[ONE; 256][..], &[TWO; 16], &[0; 16]].map(|bytes| blas.upload_bytes(bytes));
        for (id, scale) in [(17, 6.0), (18, 0.5), (20, scale_d)] {
            matmul.set(id, blas.upload(FLOAT, &[scale]));
        }
        assert_eq!(matmul.run(PRODUCT_ONLY, [a, b, 0, d], None, 0), 0);
        assert_eq!(blas.download_bytes(d, 16), [expected; 16]);
    }
}

#[test]
fn fp8_has_rules_of_its_own() {
    let blas = Blas::new("{}");
    let refusal = |input, k, change: &dyn Fn(&Matmul) -> i32| {
        let matmul = Matmul::new(&blas, COMPUTE_32F, [input, E5M2, FLOAT, FLOAT], [16, 1, k]);
        assert_eq!(change(&matmul), 0);
        matmul.suggestions().err()
    };
    assert_eq!(refusal(E4M3, 16, &|_| 0), None);
    assert_eq!(refusal(E5M2, 16, &|_| 0), Some(NOT_SUPPORTED));
    assert_eq!(refusal(E4M3, 24, &|_| 0), Some(NOT_SUPPORTED));
    assert_eq!(refusal(E4M3, 16, &|matmul| matmul.set(3, 0)), Some(NOT_SUPPORTED));
    assert_eq!(refusal(E4M3, 16, &|matmul| matmul.set(20, 256usize)), Some(INVALID_VALUE));
    assert_eq!(refusal(E4M3, 16, &|matmul| matmul.set(7, 4) | matmul.set(26, FLOAT)), Some(INVALID_VALUE));
}

#[test]
fn fast_accumulation_never_promotes() {
    let blas = Blas::new("{}");
    let matmul = Matmul::new(&blas, COMPUTE_32F, [E4M3, E4M3, FLOAT, FLOAT], [4, 1, 144]);
    let mut column = [0; 144];
    (column[0], column[143]) = (BIG, ONE);
    let [a, b, d] = [&column.repeat(4)[..], &column, &[0; 16]].map(|bytes| blas.upload_bytes(bytes));
    for (fast, expected) in [(0i8, 65537.0), (1, 65536.0)] {
        assert_eq!([matmul.set(25, fast), matmul.run(PRODUCT_ONLY, [a, b, 0, d], None, 0)], [0, 0]);
        assert_eq!(blas.download(FLOAT, d, 1), [expected]);
    }
}

#[test]
fn heuristics_honour_the_preferences_and_schemes_round_as_they_say() {
    let blas = Blas::new("{}");
    let matmul = Matmul::new(&blas, COMPUTE_32F, [HALF; 4], [8, 1, 256]);
    let [a, b, d] = [&cancelling_terms().repeat(8)[..], &[1.0; 256], &[0.0; 8]].map(|values| blas.upload(HALF, values));
    let sum = |algo: Option<&Algo>, room| {
        assert_eq!(matmul.run(PRODUCT_ONLY, [a, b, d, d], algo, room), 0);
        blas.download(HALF, d, 1)[0]
    };
    let best = || {
        let Suggestion { algo, workspace_bytes, .. } = matmul.suggestions().unwrap()[0];
        (matmul.setting(&algo, 0), matmul.setting(&algo, 3), workspace_bytes, sum(Some(&algo), workspace_bytes))
    };
    assert_eq!([sum(None, ROOM), sum(None, 0)], [2.0, 3.0]);
    assert_eq!(best(), (6, 0, 0, 3.0));
    matmul.prefer(1, ROOM);
    assert_eq!(best(), (21, 4, 32, 2.0));
    matmul.prefer(3, 3);
    assert_eq!(best(), (21, 1, 4, 2.0));
    matmul.prefer(3, 2);
    assert_eq!(best(), (21, 2, 64, 3.0));
    matmul.prefer(5, 2);
    assert_eq!(best(), (1, 2, 64, 3.0));
    let algo = matmul.suggestions().unwrap()[0].algo;
    assert_eq!(matmul.run(PRODUCT_ONLY, [a, b, d, d], Some(&algo), 63), INVALID_VALUE);
}

#[test]
fn pointers_must_be_as_aligned_as_the_preference_said() {
    let blas = Blas::new("{}");
    let matmul = Matmul::new(&blas, COMPUTE_32F, [FLOAT; 4], [1, 1, 1]);
    let [a, b, d] = [[1.0; 2]; 3].map(|values| blas.upload(FLOAT, &values));
    let run = || matmul.run(PRODUCT_ONLY, [a + 4, b, d, d], Some(&matmul.suggestions().unwrap()[0].algo), 0);
    assert_eq!(run(), INVALID_VALUE);
    matmul.prefer(5, 4);
    assert_eq!(run(), 0);
}

#[test]
fn algorithms_can_be_enumerated_and_checked() {
    let blas = Blas::new("{}");
    let (matmul, handle) = (Matmul::new(&blas, FAST_TF32, [FLOAT; 4], [4, 4, 4]), blas.lt_handle);
    let (mut ids, mut count) = ([0; 6], 0);
    must!(blas.lt, cublasLtMatmulAlgoGetIds(handle, FAST_TF32, 0, 0, 0, 0, 0, 6, ids.as_mut_ptr(), &raw mut count));
    assert_eq!((ids, count), ([0, 1, 6, 13, 21, 39], 6));
    let examine = |id: i32| {
        let (mut algo, mut flags) = (Algo::default(), 0u64);
        let pointer = algo.as_mut_ptr();
        must!(blas.lt, cublasLtMatmulAlgoInit(handle, FAST_TF32, 0, 0, 0, 0, 0, id, pointer));
        must!(blas.lt, cublasLtMatmulAlgoCapGetAttribute(pointer, 15, &raw mut flags, 8usize, 0usize));
        for (capability, setting) in [(6, 1), (13, 6)] {
            let (mut offered, mut written) = ([0u32; 4], 0usize);
            let first = offered.as_mut_ptr();
            must!(blas.lt, cublasLtMatmulAlgoCapGetAttribute(pointer, capability, first, 16usize, &raw mut written));
            must!(blas.lt, cublasLtMatmulAlgoConfigSetAttribute(pointer, setting, first, 4usize));
        }
        (flags, matmul.check(&algo))
    };
    assert_eq!([6, 13, 39].map(examine), [(0x40202, Ok(0)), (0x80201, Ok(0)), (0x80201, Err(NOT_SUPPORTED))]);
}

#[test]
fn an_algorithm_can_fail_after_some_calls() {
    let blas = Blas::new(r#"{"faults": [{"fault": "fails_after", "calls": 1, "status": "EXECUTION_FAILED"}]}"#);
    let matmul = Matmul::new(&blas, COMPUTE_32F, [FLOAT; 4], [1, 1, 1]);
    let [a, b, d] = [[1.0]; 3].map(|values| blas.upload(FLOAT, &values));
    let algo = matmul.suggestions().unwrap()[0].algo;
    assert_eq!([(); 3].map(|()| matmul.run(PRODUCT_ONLY, [a, b, d, d], Some(&algo), 0)), [0, 13, 13]);
}

#[test]
fn a_refused_matmul_is_refused_by_every_call() {
    let blas = Blas::new(r#"{"faults": [{"fault": "refuses", "k": 2}]}"#);
    let [healthy, refused] = [1, 2].map(|k| Matmul::new(&blas, COMPUTE_32F, [FLOAT; 4], [1, 1, k]));
    let [a, b, d] = [[1.0; 2]; 3].map(|values| blas.upload(FLOAT, &values));
    let algo = healthy.suggestions().unwrap()[0].algo;
    for (matmul, status) in [(healthy, 0), (refused, NOT_SUPPORTED)] {
        let asked = [matmul.suggestions().err(), matmul.check(&algo).err()].map(|error| error.unwrap_or(0));
        let ran = [None, Some(&algo)].map(|algo| matmul.run(PRODUCT_ONLY, [a, b, d, d], algo, 0));
        assert_eq!([asked, ran], [[status; 2]; 2]);
    }
}

#[test]
fn the_dtype_of_a_matmul_is_that_of_a() {
    let problems = [
        ("e4m3", COMPUTE_32F, [E4M3, E5M2, FLOAT, FLOAT]),
        ("e5m2", COMPUTE_32F, [E5M2, E4M3, FLOAT, FLOAT]),
        ("i8", COMPUTE_32I, [INT8, INT8, INT32, INT32]),
    ];
    for (planted, ..) in problems {
        let blas = Blas::new(&format!(r#"{{"faults": [{{"fault": "refuses", "dtype": "{planted}"}}]}}"#));
        for (dtype, compute, types) in problems {
            let refusal = Matmul::new(&blas, compute, types, [16; 3]).suggestions().err();
            assert_eq!(refusal, (dtype == planted).then_some(NOT_SUPPORTED), "{dtype} under {planted}");
        }
    }
}
