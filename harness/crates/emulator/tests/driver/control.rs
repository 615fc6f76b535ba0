//! Divergence, calls, barriers and traps.

use emulator::FaultKind::{Hazard, Other, Unimplemented};
use emulator::HazardKind::DivergentBarrier;

use crate::kernel::{assert_fails, assert_hazard, each, module, run, run_with};
use crate::status::{ASSERT, ILLEGAL_INSTRUCTION, LAUNCH_FAILED, NOT_SUPPORTED};
use crate::support::{Gpu, SM_90, line};

#[test]
fn each_lane_loops_as_often_as_its_own_data_says() {
    let collatz_steps = "add.u32 %r2, %t, 1;
        top: setp.eq.u32 %p0, %r2, 1; @%p0 bra done;
        add.u32 %out, %out, 1; and.b32 %r3, %r2, 1; setp.eq.u32 %p1, %r3, 0; @!%p1 bra odd;
        shr.u32 %r2, %r2, 1; bra top;
        odd: mad.lo.u32 %r2, %r2, 3, 1; bra top;
        done:";
    let step = |&n: &u32| (n != 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    assert_eq!(run(70, collatz_steps), each(70, |t| std::iter::successors(Some(t + 1), step).count() as u32 - 1));
}

#[test]
fn lanes_meet_again_even_if_one_branch_is_placed_after_the_meeting_point() {
    let body = "setp.lt.u32 %p0, %t, 5; @%p0 bra rare;
        join: activemask.b32 %out; bra end;
        rare: add.u32 %r2, %t, 1; bra join;
        end:";
    assert_eq!(run(32, body), each(32, |_| u32::MAX));
}

#[test]
fn a_value_survives_a_loop_that_follows_its_last_mention() {
    let body = "mov.u32 %r2, 7; mov.u32 %r3, 0;
        top: add.u32 %out, %out, %r2;
        mov.u32 %r4, 1; add.u32 %r5, %r4, 0; add.u32 %r3, %r3, %r5;
        setp.lt.u32 %p0, %r3, 3; @%p0 bra top;";
    assert_eq!(run(1, body), Ok(vec![21]));
}

#[test]
fn inner_braces_have_their_own_registers_and_labels() {
    let body = "mov.u32 %r2, 1;
        { .reg.b32 %r2; mov.u32 %r2, 10; bra skip; mov.u32 %r2, 0; skip: add.u32 %out, %out, %r2; }
        { bra skip; mov.u32 %r2, 0; skip: add.u32 %out, %out, %r2; }";
    assert_eq!(run(1, body), Ok(vec![11]));
}

#[test]
fn an_indexed_branch_sends_each_lane_to_its_target() {
    let body = "rem.u32 %r2, %t, 3; table: .branchtargets a, b, c; brx.idx %r2, table;
        a: add.u32 %out, %out, 1; b: add.u32 %out, %out, 10; c: add.u32 %out, %out, 100;";
    assert_eq!(run(32, body), each(32, |t| [111, 110, 100][t as usize % 3]));
    assert_fails(run(32, &body.replace("%t, 3", "%t, 4")), ILLEGAL_INSTRUCTION, Other, &["index 3"]);
}

const CALL: &str = "{ .param .b32 argument; .param .b32 answer; st.param.b32 [argument], %t;
    call.uni (answer), f, (argument); ld.param.b32 %r2, [answer]; add.u32 %out, %out, %r2; }";

#[test]
fn a_device_function_returns_from_either_of_its_exits() {
    let function = ".func (.param .b32 y) f(.param .b32 x) { .reg .b32 %r<3>; .reg .pred %p;
        ld.param.u32 %r1, [x]; st.param.b32 [y], 9; setp.gt.u32 %p, %r1, 3; @%p ret;
        mul.lo.u32 %r2, %r1, %r1; st.param.b32 [y], %r2; ret; }";
    assert_eq!(run_with(function, 40, &CALL.repeat(2)), each(40, |t| 2 * t.min(3).pow(2)));
}

#[test]
fn recursion_is_refused() {
    let function = ".func (.param .b32 y) f(.param .b32 x) { call (y), f, (x); ret; }";
    assert_fails(run_with(function, 1, CALL), NOT_SUPPORTED, Unimplemented, &["recursion"]);
}

#[test]
fn a_failed_assertion_reports_its_text_file_and_line() {
    let declarations =
        ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
        .global .b8 text[4] = {116, 60, 57}; .global .b8 file[5] = {97, 46, 99, 117, 0};";
    let body = "setp.lt.u32 %p0, %t, 9; mov.u64 %d0, text; cvta.global.u64 %d0, %d0; cvta.global.u64 %d1, file;
        { .param .b64 a, b, d, e; .param .b32 c; st.param.b64 [a], %d0; st.param.b64 [b], %d1; st.param.b32 [c], 42;
          @!%p0 call.uni __assertfail, (a, b, c, d, e); }";
    assert_eq!(run_with(declarations, 9, body), each(9, |_| 0));
    assert_fails(run_with(declarations, 10, body), ASSERT, Other, &["`t<9`", "a.cu:42", "thread (9, 0, 0)"]);

    let gpu = Gpu::open(SM_90);
    let (kernel, buffer) = (gpu.load(&module("sm_90", declarations, body)).unwrap(), gpu.upload(&[0_u32; 10]));
    assert_eq!(gpu.launch(kernel, line(1, 10), 0, &[buffer]), 0);
    assert_eq!([cu!(cuCtxSynchronize()), cu!(cuMemsetD8_v2(buffer, 0_u8, 1_usize))], [ASSERT; 2]);
    assert!(emulator::last_fault().unwrap().message.contains("`t<9`"));
}

#[test]
fn trap_fails_the_launch() {
    let body = "setp.eq.u32 %p0, %t, 40; @%p0 trap;";
    assert_eq!(run(40, body), each(40, |_| 0));
    assert_fails(run(41, body), LAUNCH_FAILED, Other, &["trap"]);
}

/// Each of 64 threads stores its index, and reads that of the opposite thread.
fn reversal(between: &str) -> String {
    format!(
        ".shared .align 4 .b8 tile[256]; mov.u32 %r2, tile;
        mad.lo.u32 %r3, %t, 4, %r2; st.shared.u32 [%r3], %t;
        {between}
        mad.lo.s32 %r3, %t, -4, %r2; ld.shared.u32 %out, [%r3+252];"
    )
}

#[test]
fn threads_at_different_barriers_are_a_hazard_unless_the_barrier_is_unaligned() {
    for split in [5, 32] {
        let apart = |barrier: &str| {
            reversal(&format!(
                "setp.lt.u32 %p0, %t, {split}; @%p0 bra low;\n{barrier} 0; bra on;\nlow: {barrier} 0; on:"
            ))
        };
        let values = assert_hazard(run(64, &apart("bar.sync")), DivergentBarrier, &["divergent barrier"]);
        assert_eq!(Ok(values), each(64, |t| 63 - t));
        assert_eq!(run(64, &apart("barrier.sync")), each(64, |t| 63 - t));
    }
}

#[test]
fn a_barrier_that_too_few_threads_reach_ends_the_kernel() {
    assert_eq!(run(64, &reversal("bar.sync 1, 64;")), each(64, |t| 63 - t));
    assert_fails(run(64, &reversal("bar.sync 1, 96;")), ILLEGAL_INSTRUCTION, Hazard, &["missed barrier"]);
}

#[test]
fn a_barrier_does_not_wait_for_threads_that_have_exited() {
    let body = "setp.ge.u32 %p0, %t, 40; @%p0 exit; bar.sync 0; mov.u32 %out, 1;";
    assert_eq!(run(128, body), each(128, |t| (t < 40).into()));
}

#[test]
fn a_consumer_waits_for_a_producer_that_only_arrives() {
    let body = ".shared .u32 word; setp.lt.u32 %p0, %t, 32;
        @!%p0 st.shared.u32 [word], 7; @!%p0 bar.arrive 3, 64;
        @%p0 bar.sync 3, 64; ld.shared.u32 %out, [word];";
    assert_eq!(run(64, body), each(64, |_| 7));
}

#[test]
fn a_barrier_reduces_a_predicate_over_the_block() {
    let body = "setp.lt.u32 %p0, %t, 37; bar.red.popc.u32 %out, 0, !%p0;
        bar.red.and.pred %p1, 0, %p0; bar.red.or.pred %p2, 0, %p0;
        @%p1 add.u32 %out, %out, 100; @%p2 add.u32 %out, %out, 1000;";
    assert_eq!(run(70, body), each(70, |_| 1033));
}

#[test]
fn threads_that_spin_on_a_lock_let_its_holder_go_on() {
    let body = ".shared .u32 lock, total; st.shared.u32 [lock], 0; st.shared.u32 [total], 0; bar.sync 0;
        spin: atom.shared.cas.b32 %r2, [lock], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra spin;
        ld.volatile.shared.u32 %r3, [total]; add.u32 %r3, %r3, 1; st.volatile.shared.u32 [total], %r3;
        atom.shared.exch.b32 _, [lock], 0;
        bar.sync 0; ld.shared.u32 %out, [total];";
    assert_eq!(run(64, body), each(64, |_| 64));
}

#[test]
fn printf_returns_the_number_of_its_arguments() {
    let declarations = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
        .global .b8 format[7] = {37, 100, 37, 37, 37, 102, 0};";
    let body = "{ .param .b64 text; .param .b64 list; .param .b32 count;
        cvta.global.u64 %d0, format; st.param.b64 [text], %d0; st.param.b64 [list], %base;
        call.uni (count), vprintf, (text, list); ld.param.b32 %out, [count]; }";
    assert_eq!(run_with(declarations, 40, body), each(40, |_| 2));
}
