//! The little that the host has to know about a PTX module.

/// A kernel's parameter, or the argument for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub bytes: usize,
    /// `None` where it has no type, as a structure has none.
    pub is_float: Option<bool>,
}

/// The oldest architecture that this PTX runs on: 75 for `.target sm_75`.
pub fn target(ptx: &str) -> Option<u32> {
    let target = code_lines(ptx).find_map(|line| line.strip_prefix(".target"))?.trim().strip_prefix("sm_")?;
    target.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// Each kernel's name and parameters. One whose parameters cannot be read is left out.
pub fn entries(ptx: &str) -> Vec<(String, Vec<Parameter>)> {
    let code = code_lines(ptx).collect::<Vec<_>>().join("\n");
    let entry = |text: &str| {
        let (name, rest) = text.trim_start().split_at(text.trim_start().find(['(', '{', ' ', '\t', '\n'])?);
        let list = rest.trim_start().strip_prefix('(').map_or(Some(""), |rest| Some(rest.split_once(')')?.0))?;
        let parameters = list.split(',').filter(|text| !text.trim().is_empty()).map(parameter);
        Some((name.to_owned(), parameters.collect::<Option<_>>()?))
    };
    code.split(".entry").skip(1).filter_map(entry).collect()
}

/// The module without the bodies of its other kernels. Device functions stay, since this kernel may call them.
pub fn code_of(ptx: &str, name: &str) -> String {
    let entries = entries(ptx);
    let Ok((entry, _)) = super::module::find_entry(&entries, name) else { return ptx.to_owned() };
    let code = code_lines(ptx).collect::<Vec<_>>().join("\n");
    let mut parts = code.split(".entry");
    let before = parts.next().unwrap_or_default();
    let kept = parts.map(|part| match part.trim_start().split(['(', '{', ' ', '\t', '\n']).next() {
        Some(own) if own == entry => part,
        _ => part.split_once(".func").map_or("", |(_, functions)| functions),
    });
    std::iter::once(before).chain(kept).collect::<Vec<_>>().join("\n")
}

pub fn has_atomics(ptx: &str) -> bool {
    has_any(ptx, &["atom.", "red.", "cp.reduce."])
}

pub fn uses_tensor_cores(ptx: &str) -> bool {
    has_any(ptx, &["mma.", "wmma.", "wgmma.", "tcgen05."])
}

fn has_any(ptx: &str, opcodes: &[&str]) -> bool {
    let mut words = code_lines(ptx).flat_map(|line| line.split([' ', '\t', '{', '}', ';', ':']));
    words.any(|word| opcodes.iter().any(|opcode| word.starts_with(opcode)))
}

fn code_lines(ptx: &str) -> impl Iterator<Item = &str> {
    ptx.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim())
}

fn parameter(text: &str) -> Option<Parameter> {
    let (class, bits) = text.split_whitespace().find_map(|word| {
        let (class, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
        Some((["b", "u", "s", "f"].into_iter().find(|known| *known == class)?, bits.parse::<usize>().ok()?))
    })?;
    let count = match text.split_once('[') {
        Some((_, count)) => count.split_once(']')?.0.trim().parse().ok()?,
        None => 1,
    };
    Some(Parameter { bytes: (bits / 8).checked_mul(count)?, is_float: (class != "b").then_some(class == "f") })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = ".version 7.8\n.target sm_90a, debug\n// .entry commented(), atom.add\n\
        .visible .entry scale(\n.param .u64 .ptr .align 1 p,\n.param .f32 f,\n.param .align 8 .b8 s[24]\n)\n\
        { ld.shared.f32 %f1, [a]; }\n.visible .entry none\n{}";

    #[test]
    fn entries_come_with_the_sizes_and_types_of_their_parameters() {
        let typed =
            [(8, Some(false)), (4, Some(true)), (24, None)].map(|(bytes, is_float)| Parameter { bytes, is_float });
        assert_eq!(entries(PTX), [("scale".to_owned(), typed.to_vec()), ("none".to_owned(), Vec::new())]);
    }

    #[test]
    fn damage_to_one_entry_leaves_the_next_readable() {
        for at in PTX.find("scale").unwrap()..PTX.find("{ ld").unwrap() {
            for patch in
                ["", "(", ")", "[", "]", ",", ".", ".é", "//", "-", "99999999999999999999", "999999999999999999"]
            {
                let damaged = [&PTX[..at], patch, &PTX[at + 1..]].concat();
                assert_eq!(entries(&damaged).pop(), Some(("none".to_owned(), Vec::new())), "{damaged}");
            }
        }
    }

    #[test]
    fn a_kernel_has_the_instructions_of_device_functions_and_not_those_of_other_kernels() {
        let ptx = ".entry plain() { ret; }\n.entry _Z9plain_mmav() { mma.sync; }\n.func add() { red.add; }";
        assert!(!uses_tensor_cores(&code_of(ptx, "plain")) && has_atomics(&code_of(ptx, "plain")));
        assert!(uses_tensor_cores(&code_of(ptx, "plain_mma")));
    }

    #[test]
    fn the_target_ignores_its_suffix() {
        assert_eq!(target(PTX), Some(90));
    }

    #[test]
    fn only_an_instruction_counts_as_an_atomic() {
        assert!(!has_atomics(PTX));
        assert!(
            has_atomics("@%p1 red.global.add.f32 [%rd1], %f1;")
                && has_atomics("{atom.add.noftz.f16 %rs1,[%rd1],%rs2;}")
        );
    }
}
