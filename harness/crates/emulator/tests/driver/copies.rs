//! `cp.async`.

use emulator::FaultKind::OutOfBounds;
use emulator::HazardKind::Race;

use crate::kernel::{Failed, assert_fails, assert_hazard, each, module, run_module};
use crate::status::ILLEGAL_ADDRESS;
use crate::support::{SM_90, line};

const COPY: &str = "cp.async.ca.shared.global";
const ONES: u32 = 0x0101_0101;

/// Word `t` of the buffer is `t` in each byte, and `%r3` is the address of a word of shared memory for the thread.
fn run(threads: u32, body: &str) -> Result<Vec<u32>, Failed> {
    let body = format!(".shared .align 16 .b8 tile[1024]; mov.u32 %r2, tile; mad.lo.u32 %r3, %t, 4, %r2; {body}");
    let buffer: Vec<_> = (0..threads).map(|t| t * ONES).collect();
    run_module(SM_90, &module("sm_90", "", &body), line(1, threads), &buffer)
}

#[test]
fn a_copy_lands_only_when_its_group_is_waited_for() {
    let second_of_two = |wait: &str| {
        let body = format!(
            "{COPY} [%r3+512], [%own], 4; cp.async.commit_group; {COPY} [%r3], [%own], 4; {wait};
            ld.shared.u32 %out, [%r3];"
        );
        run(64, &body).unwrap()[5]
    };
    for wait in [
        "wait_all",
        "commit_group; cp.async.wait_group 0",
        "commit_group; cp.async.commit_group; cp.async.wait_group 1",
    ] {
        assert_eq!(second_of_two(&format!("cp.async.{wait}")), 5 * ONES, "{wait}");
    }
    for wait in ["bar.sync 0", "cp.async.wait_group 0", "cp.async.commit_group; cp.async.wait_group 1"] {
        assert!(f32::from_bits(second_of_two(wait)).is_nan(), "{wait}");
    }
}

#[test]
fn a_short_source_is_padded_with_zeros_and_not_read_beyond_its_size() {
    let last = |operand: &str| {
        let body = format!(
            "setp.eq.u32 %p0, %t, %t; {COPY} [tile], [%base+16], 16{operand}; cp.async.wait_all; bar.sync 0;
            setp.lt.u32 %p1, %t, 4; @%p1 ld.shared.u32 %out, [%r3];"
        );
        run(6, &body)
    };
    assert_eq!(last(", 7"), Ok(vec![4 * ONES, (5 * ONES) >> 8, 0, 0, 0, 0]));
    assert_eq!(last(", 0"), each(6, |_| 0));
    assert_eq!(last(", %p0"), each(6, |_| 0));
    for operand in ["", ", 9", ", !%p0"] {
        assert_fails(last(operand), ILLEGAL_ADDRESS, OutOfBounds, &["global read"]);
    }
}

#[test]
fn another_warp_needs_a_barrier_after_the_wait() {
    let body = |order: &str| format!("{COPY} [%r3], [%own], 4; {order} ld.shared.u32 %out, [tile+4];");
    assert_eq!(run(64, &body("cp.async.wait_all; bar.sync 0;")), each(64, |_| ONES));
    assert_hazard(run(64, &body("bar.sync 0; cp.async.wait_all;")), Race, &["missing barrier"]);
}
