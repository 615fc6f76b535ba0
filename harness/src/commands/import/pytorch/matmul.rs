//! `… when calling cublasLtMatmul with transpose_mat1 1 transpose_mat2 0 m …`, whose terms are the library's.

use oracle::DType;

use crate::commands::import::draft::{Alignment, Draft, INCOMPLETE, Result, require};
use crate::commands::import::problem::matmul::{self, Matrix, Product};
use crate::commands::import::text::word;

pub(super) fn convert(call: &str, has_bias: bool, may_be_cut: bool) -> Result<Draft> {
    let words: Vec<&str> =
        call.split_whitespace().skip_while(|&it| it != "transpose_mat1").take(40).map(word).collect();
    // Names and values alternate, and `n` is both.
    let get = |names: &[&str]| words.chunks_exact(2).find(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
    let number = |names: &[&str]| get(names).and_then(|value| value.parse::<usize>().ok()).ok_or(INCOMPLETE);
    let is_transposed = |name| match get(&[name]) {
        Some("1" | "t" | "T" | "c" | "C" | "true" | "True") => Ok(true),
        Some("0" | "n" | "N" | "false" | "False") => Ok(false),
        _ => Err(INCOMPLETE),
    };
    let dtype = |names: &[&str]| get(names).map(matmul::dtype).transpose();
    let (a, b) = (dtype(&["abcType", "abType", "aType"])?, dtype(&["bType"])?);
    let compute_type = get(&["computeType"]);
    require(words.contains(&"scaleType") || (a.is_some() && !may_be_cut), INCOMPLETE)?;
    // Only the product of fp8 operands leaves out its types.
    let (operands, usual) = match a {
        None => (DType::E4M3, DType::BF16),
        Some(DType::I8) => (DType::I8, DType::I32),
        Some(dtype) => (dtype, dtype),
    };
    let output = dtype(&["resultType", "dType"])?.or(dtype(&["cType"])?).unwrap_or(usual);
    let (m, n, k) = (number(&["m"])?, number(&["n"])?, number(&["k"])?);
    let operand = |dtype, (rows, columns), flag, leading: &[&str]| {
        let is_transposed = is_transposed(flag)?;
        let (rows, columns) = if is_transposed { (columns, rows) } else { (rows, columns) };
        Result::Ok((Matrix::new(dtype, rows, columns, number(leading)?), is_transposed))
    };
    let d = Matrix::new(output, m, n, number(&["result_ld", "ldc"])?);
    let product = Product {
        operands: [
            operand(operands, (m, k), "transpose_mat1", &["mat1_ld", "lda"])?,
            operand(b.unwrap_or(operands), (k, n), "transpose_mat2", &["mat2_ld", "ldb"])?,
        ],
        c: d,
        d,
        alpha: 1.0,
        beta: 0.0,
        bias: has_bias.then_some((output, Alignment::FULL)),
        has_relu: false,
        math: matmul::math(compute_type.unwrap_or(""), operands),
    };
    let mut draft = product.draft()?;
    draft.notes.push(match a {
        None => "The message does not give the dtypes, bias or alignment; it comes from a product of fp8 operands.",
        _ if words.contains(&"lda") => "The message does not give the batch or alignment.",
        _ if has_bias => "The message does not give the activation or alignment.",
        _ => "The message does not give the bias or alignment; a linear layer has `bias: true`.",
    });
    Ok(draft)
}
