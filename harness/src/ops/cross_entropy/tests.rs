//! The reference against plain loops, and the bound against models of right and wrong kernels.

use oracle::{DType, FormulaOracle, Input, Oracle, Outcome, Output, Precision, Source, Verdict};

use super::reference::Loss;

type Model = fn(&[f32], usize) -> f32;

/// With an f32 loss, whose rounding hides the least.
fn oracle(batch: usize, classes: usize, dtype: DType, logits: Source) -> FormulaOracle {
    let inputs = vec![
        Input { name: "logits", dtype, source: logits, constant: false },
        Input { name: "labels", dtype: DType::I32, source: Source::Generated, constant: false },
    ];
    let loss = Output { name: "loss", dtype: DType::F32, shape: vec![batch] };
    FormulaOracle::new(Loss { batch, classes, dtype }, inputs, vec![loss], 0)
}

fn judge(batch: usize, classes: usize, dtype: DType, logits: Source, model: Model) -> Verdict {
    let (oracle, precision) = (oracle(batch, classes, dtype, logits), Precision::strict(dtype));
    let finding = |set| {
        let logits: Vec<f32> = dtype.decode(&oracle.input(&set, 0)).iter().map(|&logit| logit as f32).collect();
        let rows = logits.chunks(classes).zip(DType::I32.decode(&oracle.input(&set, 1)));
        let losses: Vec<f64> = rows.map(|(row, label)| model(row, label as usize).into()).collect();
        let mut judge = oracle.reference(&set).judge(0, &precision);
        judge.feed(&DType::F32.encode(&losses));
        judge.finish()
    };
    oracle.verdict(&precision, &oracle.data_sets(&precision, None).into_iter().map(finding).collect::<Vec<_>>())
}

fn max(row: &[f32]) -> f32 {
    row.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

fn in_order(row: &[f32], label: usize) -> f32 {
    let max = max(row);
    (row.iter().map(|logit| (logit - max).exp()).sum::<f32>().ln() + max) - row[label]
}

fn online(row: &[f32], label: usize) -> f32 {
    let (max, sum) = row.iter().fold((f32::NEG_INFINITY, 0.0), |(old, sum): (f32, f32), &logit| {
        let max = old.max(logit);
        (max, sum * (old - max).exp() + (logit - max).exp())
    });
    sum.ln() + (max - row[label])
}

/// Every `__expf` and the `__logf` err to one side, by all that CUDA's manual allows.
fn worst_intrinsics<const SIGN: i32>(row: &[f32], label: usize) -> f32 {
    let off = |value: f32, ulps: i32| f32::from_bits(value.to_bits().saturating_add_signed(SIGN * ulps));
    let max = max(row);
    let sum: f32 = row.iter().map(|logit| off((logit - max).exp(), 2 + (1.173 * (max - logit)) as i32)).sum();
    let log = if sum <= 2.0 { sum.ln() + SIGN as f32 * (-21.41f32).exp2() } else { off(sum.ln(), 3) };
    log + (max - row[label])
}

#[test]
fn the_reference_is_the_negative_log_of_the_labels_probability() {
    let oracle = oracle(3, 4, DType::F64, Source::Generated);
    let set = oracle.data_sets(&Precision::strict(DType::F64), None).pop().unwrap();
    let logits = DType::F64.decode(&oracle.input(&set, 0));
    let reference = oracle.reference_from(&set, &[logits.clone(), vec![3.0, 0.0, -100.0]]);
    for (row, label) in [(0, 3), (1, 0)] {
        let total: f64 = (0..4).map(|class| logits[4 * row + class].exp()).sum();
        assert!((reference.values(0)[row] + (logits[4 * row + label].exp() / total).ln()).abs() < 1e-14);
    }
    assert_eq!(reference.values(0)[2], 0.0);
}

#[test]
fn right_kernels_pass_even_with_the_worst_intrinsics() {
    let models: [Model; 4] = [in_order, online, worst_intrinsics::<1>, worst_intrinsics::<-1>];
    let mut most: f64 = 0.0;
    for (batch, classes) in [(1, 1), (1, 2), (500, 2), (200, 10), (16, 1000), (1, 50_257)] {
        let ramp = Source::Values((0..batch * classes).map(|at| (at % classes) as f64 / classes as f64).collect());
        let (narrow, steep) = (Source::Uniform { lo: 0.0, hi: 1e-3 }, Source::Normal { mean: 0.0, std: 8.0 });
        let data = [(DType::BF16, Source::Generated), (DType::F32, ramp), (DType::F32, narrow), (DType::F16, steep)];
        for (dtype, logits) in data {
            for (index, model) in models.into_iter().enumerate() {
                let verdict = judge(batch, classes, dtype, logits.clone(), model);
                assert_eq!(verdict.outcome, Outcome::Pass, "model {index}, {batch}×{classes} {dtype}: {verdict:?}");
                most = most.max(verdict.limit_used.unwrap());
            }
        }
    }
    println!("most of the limit used: {most:.2}");
}

#[test]
fn wrong_kernels_fail_among_many_classes() {
    let models: [Model; 4] = [
        |row, label| row.iter().map(|logit| logit.exp()).sum::<f32>().ln() - row[label],
        |row, label| in_order(&row[..row.len() - 1], 0) + row[0] - row[label],
        |row, label| in_order(&row[1..], 0) + row[1] - row[label],
        |row, label| DType::F16.round(in_order(row, label).into()) as f32,
    ];
    for (index, model) in models.into_iter().enumerate() {
        assert_eq!(judge(2, 50_257, DType::F32, Source::Generated, model).outcome, Outcome::Mismatch, "model {index}");
    }
}
