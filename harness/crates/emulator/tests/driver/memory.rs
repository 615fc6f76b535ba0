//! A kernel's accesses to each state space.

use emulator::FaultKind::{Other, OutOfBounds};
use emulator::HazardKind::Race;

use crate::kernel::{assert_fails, assert_hazard, each, module, run, run_module, run_with};
use crate::status::{ILLEGAL_ADDRESS, INVALID_ADDRESS_SPACE, MISALIGNED_ADDRESS};
use crate::support::{Gpu, SM_90, Shape, line};

#[test]
fn a_global_access_one_element_outside_traps_and_says_where() {
    let ptx = module("sm_90", "", "");
    assert_eq!(run_module(SM_90, &ptx, line(40, 50), &[1; 2000]), each(2000, |_| 0));
    let store = 1 + ptx.lines().position(|text| text.contains("st.global")).unwrap();
    let place = format!("kernel test, block (37, 0, 0), thread (49, 0, 0), PTX line {store}");
    let outcome = run_module(SM_90, &ptx, line(40, 50), &[1; 1899]);
    assert_fails(outcome, ILLEGAL_ADDRESS, OutOfBounds, &[&place, "global write", "offset 7596"]);
    assert_fails(run(32, "ld.global.u32 %out, [%own+-4];"), ILLEGAL_ADDRESS, OutOfBounds, &["read", "offset -4"]);
}

#[test]
fn an_inactive_lane_may_hold_any_address() {
    let body = "setp.eq.u32 %p0, %t, 3; selp.b64 %d0, %own, 1, %p0; @%p0 ld.global.u32 %out, [%d0];";
    assert_eq!(run(32, body), each(32, |_| 0));
}

#[test]
fn a_vector_needs_the_alignment_of_its_whole_size() {
    let at = |offset: u32| run(32, &format!("ld.global.v4.u32 {{%out, _, _, _}}, [%base+{offset}];"));
    assert_eq!(at(16), each(32, |_| 0));
    assert_fails(at(8), MISALIGNED_ADDRESS, Other, &["16 bytes"]);
}

#[test]
fn an_overrun_of_one_shared_or_local_array_traps_rather_than_reach_the_next() {
    for space in ["shared", "local"] {
        let body = format!(
            ".{space} .align 4 .b8 first[128], second[128]; st.{space}.u32 [second], 0;
            mov.u64 %d0, first; mad.wide.u32 %d0, %t, 4, %d0; st.{space}.u32 [%d0], %t; ld.{space}.u32 %out, [%d0];"
        );
        assert_eq!(run(32, &body), each(32, |t| t));
        assert_fails(run(33, &body), ILLEGAL_ADDRESS, OutOfBounds, &[space, "thread (32, 0, 0)"]);
    }
}

#[test]
fn dynamic_shared_memory_has_the_size_given_at_launch() {
    let body =
        "mov.u32 %r2, tile; mad.lo.u32 %r2, %t, 4, %r2; st.shared.u32 [%r2], %t; mov.u32 %out, %dynamic_smem_size;";
    let ptx = module("sm_90", ".extern .shared .align 16 .b8 tile[];", body);
    let with = |shared| run_module(SM_90, &ptx, Shape { shared, ..line(1, 32) }, &[0; 32]);
    assert_eq!(with(128), each(32, |_| 128));
    assert_fails(with(127), ILLEGAL_ADDRESS, OutOfBounds, &["shared"]);
}

#[test]
fn one_generic_access_reaches_a_different_space_in_each_lane() {
    let body = ".shared .u32 common; .local .u32 private;
        st.shared.u32 [common], 100; st.local.u32 [private], %t; st.global.u32 [%own], 200; bar.sync 0;
        cvta.shared.u64 %d0, common; cvta.local.u64 %d1, private; rem.u32 %r2, %t, 3;
        setp.eq.u32 %p0, %r2, 1; selp.b64 %d0, %d1, %d0, %p0; setp.eq.u32 %p0, %r2, 2; selp.b64 %d0, %own, %d0, %p0;
        ld.u32 %out, [%d0];";
    assert_eq!(run(64, body), each(64, |t| [100, t, 200][t as usize % 3]));
}

#[test]
fn narrow_loads_extend_by_their_type_and_narrow_stores_leave_their_neighbours() {
    let body = "st.global.u8 [%own+1], 0x1fe; ld.global.s8 %d0, [%own+1]; shr.u64 %d0, %d0, 56; cvt.u32.u64 %r2, %d0;
        ld.global.u16 %r3, [%own]; add.u32 %out, %r2, %r3;";
    assert_eq!(run(1, body), Ok(vec![0xfeff]));
}

#[test]
fn module_variables_start_with_their_initializers_and_constants_are_read_only() {
    let declarations = ".const .align 4 .u32 table[4] = {5, 6, 7}; .global .u64 pointer = generic(table)+4;";
    let body = "ld.global.u64 %d0, [pointer]; mad.wide.u32 %d0, %t, 4, %d0; ld.u32 %out, [%d0];";
    assert_eq!(run_with(declarations, 3, body), Ok(vec![6, 7, 0]));
    let write = format!("{body} st.u32 [%d0], 1;");
    assert_fails(run_with(declarations, 3, &write), INVALID_ADDRESS_SPACE, Other, &["read-only"]);
}

#[test]
fn a_struct_parameter_can_be_indexed_at_run_time() {
    let body = "mov.b64 %d0, fields; mad.wide.u32 %d0, %t, 8, %d0; ld.param.b32 %out, [%d0];";
    let ptx = module("sm_90", "", body)
        .replace(".u64 buffer", ".u64 .ptr .global .align 1 buffer, .param .u8 flag, .param .align 8 .b8 fields[24]");
    let gpu = Gpu::open(SM_90);
    let (kernel, buffer) = (gpu.load(&ptx).unwrap(), gpu.upload(&[0_u32; 4]));
    assert_eq!(gpu.launch(kernel, line(1, 3), 0, &[buffer, 0, 10, 20, 30]), 0);
    assert_eq!(gpu.download::<u32>(buffer, 3), [10, 20, 30]);
    assert_eq!(gpu.launch(kernel, line(1, 4), 0, &[buffer, 0, 10, 20, 30]), 0);
    assert_eq!(cu!(cuCtxSynchronize()), ILLEGAL_ADDRESS);
}

#[test]
fn atomics_from_every_block_all_count() {
    let body = "atom.global.add.u32 %r2, [%base], 1; red.global.max.s32 [%base+4], %r2;
        red.global.add.f32 [%base+8], 0.5; red.relaxed.gpu.global.inc.u32 [%base+12], 6; ret;";
    let words = run_module(SM_90, &module("sm_90", "", body), line(50, 40), &[0, u32::MAX, 0, 0]);
    assert_eq!(words, Ok(vec![2000, 1999, 1000_f32.to_bits(), 2000 % 7]));
}

#[test]
fn blocks_that_race_give_the_result_of_running_in_order() {
    let on_200_blocks =
        |body: &str| assert_hazard(run_module(SM_90, &module("sm_90", "", body), line(200, 1), &[0; 200]), Race, &[]);
    assert_eq!(on_200_blocks("st.global.u32 [%base], %i; ret;")[0], 199);
    assert_eq!(
        on_200_blocks("ld.global.u32 %r2, [%base]; add.u32 %r2, %r2, 1; st.global.u32 [%base], %r2; ret;")[0],
        200
    );

    // No one block both reads and writes an allocation here, so only their journals together show the conflict.
    let body = "setp.eq.u32 %p0, %i, 0; @%p0 st.global.u32 [flag], 7; @!%p0 ld.global.u32 %out, [flag];";
    let words = run_module(SM_90, &module("sm_90", ".global .u32 flag;", body), line(8, 1), &[0; 8]);
    assert_eq!(Ok(assert_hazard(words, Race, &[])), each(8, |block| if block == 0 { 0 } else { 7 }));
}
