//! A formula's outputs on one data set.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::judge::{Comparison, Rule};
use super::{Bound, Evaluated, Problem, Tolerance};
use crate::{DType, DataSet, Judge, Output, Precision, Reference};

type Known = Vec<(Precision, Arc<[Tolerance]>)>;

pub(super) struct Values {
    pub problem: Arc<Problem>,
    pub set: DataSet,
    pub outputs: Vec<Vec<f64>>,
    /// Why a kernel has to assert on this data.
    pub invalid: Option<String>,
    tolerances: Mutex<Known>,
}

impl Values {
    pub(super) fn new(problem: Arc<Problem>, set: &DataSet, inputs: &[Vec<f64>], store: &dyn crate::Store) -> Self {
        let lengths: Vec<usize> = problem.outputs.iter().map(Output::elements).collect();
        let (invalid, outputs) =
            (problem.formula.invalid_input(inputs), store.remember(&lengths, &|| problem.formula.evaluate(inputs)));
        assert!(
            outputs.iter().map(Vec::len).eq(lengths),
            "the reference of {} does not fill its outputs",
            problem.formula.key()
        );
        Self { problem, set: set.clone(), outputs, invalid, tolerances: Mutex::default() }
    }

    /// The lock is not held meanwhile, because a thread that waits on rayon takes up other jobs.
    fn tolerances(&self, precision: &Precision) -> Arc<[Tolerance]> {
        if let Some((_, known)) = self.known().iter().find(|(class, _)| class == precision) {
            return Arc::clone(known);
        }
        let input = |tensor| self.problem.stored(&self.set, tensor);
        let design = self.set.design.as_ref().filter(|_| !self.problem.has_constant_input());
        let evaluated = Evaluated { design, input: &input, outputs: &self.outputs };
        let tolerances: Arc<[_]> = self.problem.formula.tolerances(&evaluated, precision).into();
        self.known().push((*precision, Arc::clone(&tolerances)));
        tolerances
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.tolerances.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reference for Values {
    fn values(&self, output: usize) -> &[f64] {
        &self.outputs[output]
    }

    fn bytes(&self) -> usize {
        let bytes = |tolerance: &Tolerance| match tolerance {
            Tolerance::Equal => 0,
            Tolerance::Within(bounds) => bounds.len() * size_of::<Bound>(),
        };
        let bounds: usize = self.known().iter().flat_map(|(_, tolerances)| tolerances.iter()).map(bytes).sum();
        bounds + self.outputs.iter().map(|values| size_of_val(values.as_slice())).sum::<usize>()
    }

    fn judge(self: Arc<Self>, output: usize, precision: &Precision) -> Box<dyn Judge> {
        let rule = Rule::new(&self, output, self.problem.outputs[output].dtype, self.tolerances(precision));
        Box::new(Comparison::new(self, rule))
    }

    fn misses(&self, output: usize, expected: &[f64]) -> Option<String> {
        if let Some(invalid) = &self.invalid {
            return Some(format!("{invalid}, so no output is right"));
        }
        // A file with no more than f32 in it may have been computed in f32.
        let is_f32 = expected.iter().all(|&value| value.is_nan() || DType::F32.round(value) == value);
        let held = |dtype| if dtype == DType::F64 && is_f32 { DType::F32 } else { dtype };
        let dtype = held(self.problem.outputs[output].dtype);
        let tolerances = self.tolerances(&Precision::strict(held(self.problem.inputs[0].dtype)));
        let rule = Rule::new(self, output, dtype, tolerances);
        let packed = dtype.encode(expected);
        let tally = rule.scan(self, 0, &packed);
        rule.fault(self, packed.len(), &tally).map(|fault| fault.message)
    }
}
