//! What `harness plan` prints, as a run, so that the one comparison serves.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::results::{Device, Kind, Library, Method, Run, SCHEMA, Status, TestResult};

const DEVICE: &str = "planned";

#[derive(Deserialize)]
struct Plans {
    arch: String,
    cudnn: String,
    plans: Vec<Plan>,
}

#[derive(Deserialize)]
struct Plan {
    id: String,
    case: String,
    status: Status,
    kind: Option<Kind>,
    message: Option<String>,
    first_choice: Option<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    engine: String,
    knobs: BTreeMap<String, i64>,
    workspace: u64,
}

pub(super) fn to_run(json: &[u8]) -> serde_json::Result<Run> {
    let Plans { arch, cudnn, plans } = serde_json::from_slice(json)?;
    let method =
        |Choice { engine, knobs, workspace }| Method { engine, knobs: knobs.into(), workspace, ..Method::default() };
    let result = |Plan { id, case, status, kind, message, first_choice }| {
        let method = first_choice.map(method);
        TestResult { id, case, device: DEVICE.to_owned(), status, kind, message, method, ..TestResult::default() }
    };
    let library =
        Library { name: "cudnn".to_owned(), version: cudnn, path: String::new(), build_id: None, double: false };
    let device =
        Device { id: DEVICE.to_owned(), name: arch.clone(), arch, libraries: vec![library], ..Device::default() };
    let results = plans.into_iter().map(result).collect();
    Ok(Run { schema: SCHEMA, complete: true, devices: vec![device], results, ..Run::default() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::results::compare::{What, compare};

    #[test]
    fn another_first_choice_is_a_changed_engine() {
        let planned = |engine: &str| {
            let choice = json!({"engine": engine, "knobs": {}, "workspace": 0});
            let plans = json!([
                {"id": "a", "case": "a", "status": "pass", "first_choice": choice, "engines": []},
                {"id": "b", "case": "b", "status": "skip", "kind": "unsupported", "message": "no", "first_choice": null},
            ]);
            to_run(json!({"arch": "sm_90", "cudnn": "9.10.2", "plans": plans}).to_string().as_bytes()).unwrap()
        };
        let (old, new) = (planned("5"), planned("7"));
        assert!(compare(&old, &old).changes.is_empty());
        let changes: Vec<_> = compare(&old, &new).changes.iter().map(|it| (it.id, it.what)).collect();
        assert_eq!(changes, [("a", What::Engine)]);
    }
}
