//! The values that a case gives for a tensor, which are cut as the tensor gets smaller.

use std::sync::Arc;

use crate::yaml::Plain;

/// A case's `values` or `file`.
#[derive(Clone)]
pub(crate) struct Given {
    pub(in crate::case) shape: Vec<usize>,
    /// They are shared, since they can be many and a search makes many copies.
    pub(in crate::case) values: Arc<[f64]>,
    /// The file that holds just these.
    pub(in crate::case) file: Option<String>,
}

impl PartialEq for Given {
    fn eq(&self, other: &Self) -> bool {
        (&self.shape, &self.file) == (&other.shape, &other.file) && Arc::ptr_eq(&self.values, &other.values)
    }
}

impl Given {
    /// The corner with the lowest indices, or with the highest. `None` if there is no corner of that shape.
    pub(in crate::case) fn cut(&self, shape: &[usize], keeps_end: bool) -> Option<Self> {
        if shape.iter().product::<usize>() == self.values.len() {
            return Some(Self { shape: shape.to_vec(), values: Arc::clone(&self.values), file: None });
        }
        if shape.len() != self.shape.len() {
            return None;
        }
        let mut positions = vec![0];
        for (&new, &old) in shape.iter().zip(&self.shape) {
            let spare = old.checked_sub(new)?;
            let first = if keeps_end { spare } else { 0 };
            positions =
                positions.iter().flat_map(|outer| (first..first + new).map(move |at| outer * old + at)).collect();
        }
        Some(Self { shape: shape.to_vec(), values: positions.iter().map(|&at| self.values[at]).collect(), file: None })
    }

    pub(super) fn entry(&self) -> (&'static str, Plain) {
        match &self.file {
            Some(file) => ("file", file.as_str().into()),
            None => ("values", self.values.iter().copied().collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_one_corner() {
        let values = Given { shape: vec![3, 3], values: (0..9).map(f64::from).collect(), file: None };
        assert_eq!(*values.cut(&[2, 2], false).unwrap().values, [0.0, 1.0, 3.0, 4.0]);
        assert_eq!(*values.cut(&[1, 2], true).unwrap().values, [7.0, 8.0]);
        assert!(values.cut(&[1, 4], false).is_none());
    }
}
