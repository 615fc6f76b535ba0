//! Why a run is not green although no test failed.

use super::{Run, Status};

impl Run {
    /// Why the run is not green even where no test failed.
    pub(crate) fn shortcomings(&self) -> Vec<String> {
        let idle = self.count(Status::Pass) + self.count(Status::Fail) == 0;
        let own = [
            (!self.complete).then_some("the run did not finish"),
            idle.then_some(match self.shard.filter(|_| self.complete && self.results.is_empty()) {
                Some(_) => {
                    "this shard is empty, since there are more shards than problems; `harness merge` accepts that"
                }
                None => "no test passed, so the run proves nothing",
            }),
        ];
        self.unmet.iter().cloned().chain(own.into_iter().flatten().map(str::to_owned)).collect()
    }
}
