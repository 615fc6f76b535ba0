//! `harness inspect`.

use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::{Sandbox, text};

/// Entries are written as `sm_90a` for machine code and `compute_90` for PTX.
pub(crate) fn fatbin(entries: &str) -> Vec<u8> {
    let mut body = Vec::new();
    for name in entries.split(' ') {
        let (kind, target) = name.split_once('_').unwrap();
        let mut entry = [0; 72];
        (entry[0], entry[4], entry[8]) = (if kind == "sm" { 2 } else { 1 }, 64, 8);
        (entry[24], entry[26], entry[28]) = (4, 8, target.trim_end_matches(['a', 'f']).parse().unwrap());
        entry[42] = u8::from(target.ends_with('a')) << 4 | u8::from(target.ends_with('f')) << 5;
        body.extend(entry);
    }
    [&b"\x50\xed\x55\xba\x01\x00\x10\x00"[..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

fn elf(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let names: String = sections.iter().map(|(name, _)| format!("\0{name}")).chain(["\0".to_owned()]).collect();
    let (mut file, mut table, mut name_at) = (vec![0; 64], vec![0; 64], 1u32);
    for (name, content) in sections.iter().chain([&("", names.as_bytes())]) {
        let mut header = [0; 64];
        header[..4].copy_from_slice(&if name.is_empty() { 0 } else { name_at }.to_le_bytes());
        header[4] = if name.is_empty() { 3 } else { 1 };
        header[24..40].copy_from_slice(&[file.len() as u64, content.len() as u64].map(u64::to_le_bytes).concat());
        table.extend(header);
        file.extend(*content);
        file.resize(file.len().next_multiple_of(8), 0);
        name_at += name.len() as u32 + 1;
    }
    let table_at = file.len() as u64;
    file[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
    file[40..48].copy_from_slice(&table_at.to_le_bytes());
    (file[58], file[60], file[62]) = (64, sections.len() as u8 + 2, sections.len() as u8 + 1);
    [file, table].concat()
}

fn library(entries: &str) -> Vec<u8> {
    elf(&[(".nv_fatbin", &fatbin(entries))])
}

fn archive(members: &[&[u8]]) -> Vec<u8> {
    let member =
        |it: &&[u8]| [format!("{:48}{:<10}`\n", "member.o/", it.len()).as_bytes(), it, &b"\n"[..it.len() % 2]].concat();
    b"!<arch>\n".iter().copied().chain(members.iter().flat_map(member)).collect()
}

fn wheel(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut wheel = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        wheel.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        wheel.write_all(content).unwrap();
    }
    wheel.finish().unwrap().into_inner()
}

fn holding(name: &str, content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    sandbox
}

fn report(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.harness(&format!("inspect --json {arguments}")).exits(0).json_lines().remove(0)
}

fn paths(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| text(it, "path")).collect()
}

#[test]
fn each_kind_of_target_reaches_the_gpus_that_it_should() {
    let rules = [
        ("sm_70", "61:none 70:native 72:none 75:compatible 80:none"),
        ("sm_86 compute_86", "80:none 86:native 87:jit 89:compatible 90:jit 120:jit"),
        ("sm_90a compute_90a", "89:none 90:native 100:none"),
        ("compute_90a", "90:jit 100:none"),
        ("sm_100a", "100:native 103:none"),
        ("sm_100f", "100:native 101:none 103:compatible 110:none 120:none"),
        ("compute_100f", "90:none 100:jit 103:jit 120:none"),
        ("sm_103f", "100:none 103:native"),
        ("sm_101", "103:none 110:native"),
    ];
    for (entries, verdicts) in rules {
        let verdicts = verdicts.split(' ').map(|it| it.split_once(':').unwrap());
        let expected: Value = verdicts.map(|(arch, word)| (format!("sm_{arch}"), word)).collect();
        let archs: Vec<_> = expected.as_object().unwrap().keys().cloned().collect();
        let report = report(&holding("lib.so", library(entries)), &format!("lib.so --arch {}", archs.join(",")));
        assert_eq!(report["files"][0]["support"], expected, "{entries}");
    }
}

#[test]
fn a_wheel_for_volta_is_explained_on_each_visible_gpu() {
    let torch = library("sm_37 sm_50 sm_60 sm_70");
    let sandbox = holding("torch.whl", wheel(&[("torch/__init__.py", b"pass"), ("torch/lib/cuda.so", &torch)]));
    sandbox
        .harness("inspect torch.whl --emulate sm_75,sm_80")
        .exits(0)
        .says("torch.whl/torch/lib/cuda.so")
        .says("sm_75: compatible. Its machine code for sm_70 runs")
        .says("more than 64 KB of shared memory")
        .says("sm_80: none. Its kernels fail with \"no kernel image")
        .says("TORCH_CUDA_ARCH_LIST=8.0");
    sandbox.harness("inspect torch.whl --emulate sm_75,sm_80 --check").exits(1);
    sandbox.harness("inspect torch.whl --emulate sm_75,sm_80 --device 0 --check").exits(0);
    sandbox.harness("inspect torch.whl --emulate sm_75 --device 3").exits(3);
    assert!(!sandbox.harness("inspect torch.whl --arch 7.0").says("sm_70: native").stdout.contains("64 KB"));
}

#[test]
fn with_no_gpu_it_lists_the_code_and_judges_nothing() {
    let sandbox = holding("lib.so", library("sm_100 sm_90a sm_75 compute_90"));
    let mut command = sandbox.command(["inspect", "lib.so", "--json"]);
    let report = sandbox.finish(command.env("CUDA_VISIBLE_DEVICES", "")).exits(0).json_lines().remove(0);
    let file = &report["files"][0];
    assert_eq!((&file["sass"], &file["ptx"]), (&json!(["sm_75", "sm_90a", "sm_100"]), &json!(["sm_90"])));
    assert_eq!(file["support"], json!({}));
    assert!(text(&report, "note").contains("--arch"));
    // Whatever this machine has, the device that a run falls back on is not a GPU.
    assert!(!sandbox.harness("inspect lib.so").exits(0).stdout.to_lowercase().contains("emulated"));
}

#[test]
fn stray_ptx_does_not_make_a_library_usable_and_partial_coverage_is_said() {
    let with_ptx = |count: usize| {
        let modules = [fatbin("sm_80 compute_52").repeat(count), fatbin("sm_80").repeat(40 - count)].concat();
        holding("lib.so", elf(&[(".nv_fatbin", &modules)])).harness("inspect lib.so --arch sm_75")
    };
    with_ptx(1).says("sm_75: none").says("Only 1 of its 40 modules would load, from stray PTX 8.4 for sm_52");
    with_ptx(20).says("sm_75: jit").says("partial: 20 of 40 modules");
    assert!(!with_ptx(40).says("sm_75: jit").stdout.contains("partial"));
}

#[test]
fn code_is_found_in_every_kind_of_file() {
    let resources = [&[7; 70_000][..], &fatbin("sm_80")[..16], &[7; 64], &fatbin("sm_100f")].concat();
    let object = elf(&[("__nv_relfatbin", &fatbin("sm_61"))]);
    let kinds = [
        ("cask.so", elf(&[(".nv_fatbin", &fatbin("sm_75")), (".cask_resource", &resources)]), "sm_75 sm_100f", ""),
        ("lib.a", archive(&[b"odd", &object, &library("sm_70")]), "sm_61 sm_70", ""),
        ("two.bin", [fatbin("sm_75"), vec![0; 8], fatbin("compute_80")].concat(), "sm_75", "sm_80"),
        ("cuda.dll", [&b"MZ\0\0\0\0\0\0"[..], &fatbin("sm_86")].concat(), "sm_86", ""),
        ("k.ptx", b"// .target sm_50\n.version 8.0\n.target sm_90a, debug\n".to_vec(), "", "sm_90a"),
        ("host.so", elf(&[(".text", b"code")]), "", ""),
    ];
    for (name, content, sass, ptx) in kinds {
        let file = &report(&holding(name, content), &format!("{name} --arch sm_75"))["files"][0];
        let list = |names: &str| json!(names.split_whitespace().collect::<Vec<_>>());
        assert_eq!((&file["sass"], &file["ptx"]), (&list(sass), &list(ptx)), "{name}");
    }
}

#[test]
fn a_folder_gives_each_file_once_and_goes_on_past_a_damaged_one() {
    let sandbox = holding("env/lib/libz.so.1", library("sm_75"));
    sandbox.write("env/lib/cut.so", &library("sm_75")[..100]);
    sandbox.write("env/lib/host.so", elf(&[]));
    sandbox.write("env/notes.txt", "text");
    sandbox.write("elsewhere/linked.so", library("sm_80"));
    for (to, link) in [("libz.so.1", "libz.so"), ("..", "loop"), ("gone", "dangling"), ("../../elsewhere", "out")] {
        symlink(to, sandbox.path("env/lib").join(link)).unwrap();
    }
    let report = report(&sandbox, "env env/lib --arch sm_75");
    assert_eq!(paths(&report["files"]), ["env/lib/libz.so.1", "env/lib/out/linked.so"]);
    assert_eq!((paths(&report["errors"]), &report["host_only"]), (vec!["env/lib/cut.so"], &json!(1)));
    sandbox.harness("inspect env/lib/cut.so --arch sm_75").exits(2).says("cut.so: damaged or truncated");
    sandbox.harness("inspect env/notes.txt --arch sm_75").exits(2).says("not a library");
    sandbox.harness("inspect missing --arch sm_75").exits(2).says("missing: No such file");
    sandbox.harness("inspect env --arch turing").exits(2).says("such as sm_75");
    sandbox.harness("inspect env/lib/host.so --arch sm_75 --check").exits(1).says("no GPU code of its own");
}

#[test]
fn mutated_files_are_read_or_reported_and_every_truncated_one_is_reported() {
    let shared = elf(&[(".nv_fatbin", &fatbin("sm_75 compute_80")), (".cask_resource", &fatbin("sm_90a"))]);
    let originals =
        [("whl", wheel(&[("a.so", &shared)])), ("a", archive(&[&shared])), ("fatbin", fatbin("sm_75")), ("so", shared)];
    let edits = prop::collection::vec(
        (any::<prop::sample::Index>(), prop_oneof![Just(0), Just(255), any::<u8>()], 1..9usize),
        1..4,
    );
    let (sandbox, mut runner, mut cut) = (Sandbox::new(), TestRunner::deterministic(), Vec::new());
    for (extension, original) in &originals {
        sandbox.write(&format!("files/whole.{extension}"), original);
        for round in 0..300 {
            let mut mutant = original.clone();
            for (at, byte, run) in edits.new_tree(&mut runner).unwrap().current() {
                mutant.iter_mut().skip(at.index(original.len())).take(run).for_each(|it| *it = byte);
            }
            sandbox.write(&format!("files/mutant{round}.{extension}"), mutant);
        }
        for length in (9..original.len()).step_by(7) {
            cut.push(format!("files/cut{length}.{extension}"));
            sandbox.write(&cut[cut.len() - 1], &original[..length]);
        }
    }
    let report = report(&sandbox, "files --arch sm_75");
    let (read, reported) = (paths(&report["files"]), paths(&report["errors"]));
    assert_eq!(read.iter().filter(|path| path.contains("whole")).count(), originals.len());
    assert_eq!(cut.iter().find(|path| !reported.contains(&path.as_str())), None);
    assert!(reported.iter().any(|path| path.contains("mutant")));
}

#[test]
fn a_wheel_may_not_unpack_to_more_than_its_size_allows_or_than_it_declares() {
    let (shared, name) =
        (library("sm_90"), format!("nvidia_cublas-13.1.0.3-py3-none-manylinux_2_27_{}.whl", std::env::consts::ARCH));
    let sound = wheel(&[("libcublas.so.13", &shared)]);
    let declaring = |size: u32| {
        let (mut wheel, directory) = (sound.clone(), sound.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap());
        wheel[directory + 24..][..4].copy_from_slice(&size.to_le_bytes());
        wheel
    };
    let ends = |wheel: Vec<u8>| {
        let sandbox = holding(&format!("index/{name}"), wheel);
        let mut install = sandbox.command(["toolkit", "install", "cublas=13.1", "--wheels", "index"]);
        (
            sandbox.harness(&format!("inspect index/{name} --arch sm_90")),
            sandbox.finish(install.env("HARNESS_TOOLKITS", "cache")),
        )
    };
    for (size, cause) in [(257 << 20, "it would unpack to 257 MiB"), (100, "larger than its declared")] {
        let (inspected, installed) = ends(declaring(size));
        inspected.exits(2).says(cause);
        installed.exits(3).says(cause);
    }
    let (inspected, installed) = ends(declaring(shared.len() as u32));
    inspected.exits(0).says("sm_90");
    installed.exits(0);
}
