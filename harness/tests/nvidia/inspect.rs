//! `harness inspect` against cuobjdump, and NVRTC's code on devices that cannot load it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, end, repository, text};
use crate::{find, installed, trial};

/// Between them: three toolkits, `a` and `f` targets, a static library, and a library with no code.
const LIBRARIES: [(&str, &str); 7] = [
    ("cublas-11", "libcublas.so"),
    ("cudnn-8", "libcudnn_ops_train.so"),
    ("cudnn-9", "libcudnn.so"),
    ("cudnn-9", "libcudnn_cnn.so"),
    ("cudnn-9", "libcudnn_ext.so"),
    ("cudnn-9", "libcudnn_engines_runtime_compiled.so"),
    ("nvrtc-12", "libcudadevrt.a"),
];

pub(crate) fn trials() -> Vec<Trial> {
    let agreement = LIBRARIES.map(|(folder, name)| {
        let test = move || agrees_with_cuobjdump(&find(folder, name));
        trial(format!("inspect::agrees_with_cuobjdump::{folder}::{name}"), &[folder, "cuobjdump"], test)
    });
    let others = [
        trial("inspect::cublaslt_has_resources_and_stray_ptx", &["cublas-13"], cublaslt_has_resources_and_stray_ptx),
        trial("inspect::nvrtc_newer_than_the_driver_is_diagnosed", &["nvrtc-12"], nvrtc_newer_than_the_driver),
        trial("inspect::a_cubin_of_another_generation_is_diagnosed", &["nvrtc-12"], cubin_of_another_generation),
        trial("inspect::cuda_13_marks_a_specific_cubin_in_another_way", &["nvrtc-12", "nvrtc-13"], specific_cubins),
    ];
    agreement.into_iter().chain(others).collect()
}

fn inspect(path: &Path, archs: &str) -> Value {
    let sandbox = Sandbox::new();
    let finished = sandbox.finish(sandbox.command(["inspect", "--json", "--arch", archs]).arg(path));
    finished.exits(0).json_lines()[0]["files"][0].clone()
}

fn agrees_with_cuobjdump(path: &Path) {
    let dump = Command::new(installed("cuobjdump").join("bin/cuobjdump")).arg(path).output().unwrap();
    let (stdout, stderr) = (String::from_utf8(dump.stdout).unwrap(), String::from_utf8(dump.stderr).unwrap());
    assert!(dump.status.success() || stderr.contains("does not contain device code"), "{stderr}");
    let mut theirs = BTreeMap::new();
    for entry in stdout.split("Fatbin ").skip(1) {
        let target = entry.lines().find_map(|line| line.strip_prefix("arch = ")).unwrap();
        *theirs.entry((if entry.starts_with("ptx") { "ptx" } else { "sass" }, target)).or_default() += 1;
    }
    let file = inspect(path, "sm_90");
    let entries = file["entries"].as_array().unwrap().iter();
    let ours = entries.map(|it| ((text(it, "kind"), text(it, "target")), it["count"].as_u64().unwrap()));
    assert_eq!(ours.collect::<BTreeMap<_, _>>(), theirs);
}

fn cublaslt_has_resources_and_stray_ptx() {
    let file = inspect(&find("cublas-13", "libcublasLt.so"), "sm_70,sm_75,sm_110,sm_130");
    assert_eq!(file["support"], json!({"sm_70": "none", "sm_75": "native", "sm_110": "none", "sm_130": "jit"}));
    assert_eq!(file["coverage"]["sm_110"]["jit"], 1);
    let resource = json!({"section": ".cask_resource", "kind": "sass", "target": "sm_100f", "count": 326});
    assert!(file["entries"].as_array().unwrap().contains(&resource));
}

fn run(sandbox: &Sandbox, cases: &Path, flags: &str) -> Finished {
    let mut command = sandbox.command([cases]);
    sandbox.finish(command.args(flags.split(' ')).arg("--toolkit").arg(installed("nvrtc-12")))
}

fn nvrtc_newer_than_the_driver() {
    let (sandbox, cases) = (Sandbox::new(), repository().join("cases/failures/no_code.yaml"));
    let on = |driver| run(&sandbox, &cases, &format!("--filter each_image --emulate sm_80:driver={driver}"));
    let old = on(535).exits(1).says("holds PTX 8.8 for sm_80, which needs a driver for CUDA 12.9");
    assert_eq!(old.ends().iter().filter(|end| *end == "device_error").count(), 1);
    assert_eq!(on(575).exits(0).ends().iter().filter(|end| *end == "pass").count(), 2);
}

fn cubin_of_another_generation() {
    let sandbox = Sandbox::with_cases(
        "cases: [{name: it, op: matmul, m: 4, n: 4, k: 4, algorithm: kernel/direct, launch: sync, image: cubin, target: sm_70}]",
    );
    let run = run(&sandbox, Path::new("suite"), "--emulate sm_80,sm_75").exits(3);
    let results =
        run.says("CUDA_ERROR_NO_BINARY_FOR_GPU").says("machine code for sm_70, and the GPU is sm_80").results();
    assert_eq!(results.iter().find(|it| it["device"] == "gpu1").map(end).unwrap(), "skip:emulated");
}

fn specific_cubins() {
    for (toolkit, target) in ["nvrtc-12", "nvrtc-13"].into_iter().flat_map(|it| [(it, "sm_100"), (it, "sm_100a")]) {
        let sandbox = Sandbox::with_cases(&format!(
            "cases: [{{name: it, op: matmul, m: 1, n: 1, k: 1, algorithm: custom, launch: sync, image: cubin, \
             target: {target}, kernel: {{source: k.cu, entry: k, grid: 1, block: 1, args: []}}}}]"
        ));
        sandbox.write("suite/k.cu", "__global__ void k() {}");
        let mut command = sandbox.command(["suite", "--emulate", "sm_90", "--toolkit"]);
        let run = sandbox.finish(command.arg(installed(toolkit)));
        run.exits(1).says(&format!("holds machine code for {target}, and the GPU is sm_90"));
    }
}
