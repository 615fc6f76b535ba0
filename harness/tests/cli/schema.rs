//! `schema` and `completions`. tools/check_reports.py tries the schema with a validator.

use std::fs;
use std::process::Command;

use crate::support::{Sandbox, repository};

#[test]
fn the_printed_schema_is_the_published_one() {
    let published = fs::read_to_string(repository().join("cases/case.schema.json")).unwrap();
    assert!(Sandbox::new().harness("schema").exits(0).stdout == published, "cases/case.schema.json is stale");
}

#[test]
fn no_shell_is_offered_a_hidden_command_or_flag() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script =
            sandbox.harness(&format!("completions {shell}")).exits(0).says("tensor-limit").says("bisect").stdout;
        assert!(["__worker", "__dry", "save-outputs"].iter().all(|it| !script.contains(it)), "{shell}");
    }
    sandbox.harness("completions csh").exits(2).says("bash");
}

#[test]
fn bash_completes_commands_flags_and_nested_commands() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.harness("completions bash").exits(0).stdout);
    let complete = |words: &str| {
        let program = format!(
            "source ./script; COMP_WORDS=(harness {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _harness harness \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo -n \"${{COMPREPLY[*]}}\""
        );
        sandbox.finish(Command::new("bash").args(["-c", &program]).current_dir(sandbox.path(""))).exits(0).stdout
    };
    assert_eq!(["b", "run --em", "toolkit ins", "_"].map(complete), ["bisect bundle", "--emulate", "install", ""]);
}
