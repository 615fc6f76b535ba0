//! Races in shared memory, each beside the kernel that has the barrier.

use emulator::HazardKind::Race;

use crate::kernel::{Failed, assert_hazard, each, module, run, run_module};
use crate::support::{SM_90, line};

const BARRIER: &str = "bar.sync 0;";

/// `%p0` holds in the first thread alone, `%p1` in the last, and `%r2` is the address of a shared `tile`.
fn shared(threads: u32, body: &str) -> Result<Vec<u32>, Failed> {
    let last = threads - 1;
    let prelude = ".shared .align 16 .b8 tile[4096]; mov.u32 %r2, tile; setp.eq.u32 %p0, %t, 0;";
    run(threads, &format!("{prelude} setp.eq.u32 %p1, %t, {last};\n{body}"))
}

#[track_caller]
fn assert_races(outcome: Result<Vec<u32>, Failed>, mentions: &[&str]) {
    assert_hazard(outcome, Race, mentions);
}

/// The first warp runs first, so the result would be right.
fn broadcast(between: &str) -> String {
    format!("@%p0 st.shared.u32 [tile], 7; {between}\nld.shared.u32 %out, [tile];")
}

#[test]
fn a_read_races_with_an_earlier_write_in_a_block_of_any_size() {
    for threads in [2, 32, 33, 1024] {
        assert_eq!(shared(threads, &broadcast(BARRIER)), each(threads, |_| 7));
        assert_races(
            shared(threads, &broadcast("")),
            &["PTX line 15: race in shared memory", "0 wrote", "PTX line 14"],
        );
    }
    assert_races(shared(64, &broadcast("")), &["thread (32, 0, 0)", "warp 0"]);
}

#[test]
fn a_write_races_with_an_earlier_read_however_many_others_came_between() {
    for (threads, reads) in [(16, 1), (64, 1), (64, 5000)] {
        let body = |between| {
            format!(
                "{} mov.u32 %r3, 0; top: ld.shared.u32 %r4, [tile+2048]; add.u32 %r3, %r3, 1;
                setp.lt.u32 %p2, %r3, {reads}; @%p2 bra top; {between} @%p1 st.shared.u32 [tile], 8;",
                broadcast(BARRIER)
            )
        };
        assert_eq!(shared(threads, &body(BARRIER)), each(threads, |_| 7));
        assert_races(shared(threads, &body("")), &["overwrites", "0 read", "PTX line 15"]);
    }
}

#[test]
fn writes_race_only_if_their_values_differ() {
    let body = |value| format!("st.shared.u32 [tile], {value}; ld.shared.u32 %out, [tile];");
    for threads in [32, 96] {
        assert_eq!(shared(threads, &body("5")), each(threads, |_| 5));
        assert_races(shared(threads, &body("%t")), &["overwrites"]);
    }
}

#[test]
fn neighbouring_bytes_do_not_race_but_a_vector_over_them_does() {
    let body = |read| {
        format!(
            "xor.b32 %r3, %t, 63; shr.u32 %r4, %r3, 5; mad.lo.u32 %r3, %laneid, 2, %r4;
        add.u32 %r3, %r3, %r2; st.shared.u8 [%r3], %t; {read}"
        )
    };
    assert_eq!(shared(64, &body("ld.shared.u8 %out, [%r3];")), each(64, |t| t));
    assert_races(shared(64, &body("@%p1 ld.shared.v2.u64 {%d0, %d1}, [tile];")), &["reads"]);
}

#[test]
fn a_generic_address_races_too() {
    let body = |between| format!("cvta.shared.u64 %d0, tile; @%p0 st.u32 [%d0], 7; {between} ld.u32 %out, [%d0];");
    assert_eq!(shared(64, &body(BARRIER)), each(64, |_| 7));
    assert_races(shared(64, &body("")), &["reads"]);
}

#[test]
fn a_warp_barrier_orders_one_warp_and_a_fence_by_itself_orders_nothing() {
    assert_eq!(shared(32, &broadcast("bar.warp.sync -1;")), each(32, |_| 7));
    assert_races(shared(64, &broadcast("bar.warp.sync -1;")), &["reads"]);
    assert_races(shared(64, &broadcast("membar.cta;")), &["reads"]);
}

#[test]
fn a_flag_with_a_fence_or_with_release_and_acquire_orders_plain_accesses() {
    let handshake = |publish: &str, poll: &str| {
        let body = format!(
            "@%p0 st.shared.u32 [tile+4], 0; bar.sync 0; @%p1 st.shared.u32 [tile], 7; {publish}.shared.u32 [tile+4], 1;
            spin: {poll}.shared.u32 %r3, [tile+4]; setp.eq.u32 %p2, %r3, 0; @%p2 bra spin; ld.shared.u32 %out, [tile];"
        );
        shared(64, &body)
    };
    assert_eq!(handshake("membar.cta; @%p1 st.volatile", "ld.volatile"), each(64, |_| 7));
    assert_eq!(handshake("@%p1 st.release.cta", "ld.acquire.cta"), each(64, |_| 7));
    assert_races(handshake("@%p1 st.volatile", "ld.volatile"), &["reads"]);
}

#[test]
fn a_read_that_comes_before_any_write_gives_nan() {
    let outcome = shared(64, "ld.shared.u32 %out, [tile];");
    assert!(outcome.unwrap().into_iter().all(|bits| f32::from_bits(bits).is_nan()));
}

#[test]
fn the_first_block_the_last_and_every_seventeenth_are_watched() {
    for block in [0, 17, 39] {
        let with = |between: &str| {
            let body = format!(
                ".shared .u32 tile; setp.eq.u32 %p0, %t, 0; setp.ne.u32 %p1, %ctaid.x, {block}; {}",
                broadcast(between)
            );
            run_module(SM_90, &module("sm_90", "", &body), line(40, 64), &[0; 40 * 64])
        };
        assert_eq!(with(BARRIER), each(40 * 64, |_| 7));
        assert_races(with("@%p1 bar.sync 0;"), &[&format!("block ({block}, 0, 0)")]);
    }
}

#[test]
fn atomic_sums_race_with_the_store_that_clears_them_but_not_with_each_other() {
    let body = |between| format!("@%p0 st.shared.u32 [tile], 0; {between} atom.shared.add.u32 %out, [tile], 1;");
    assert_eq!(shared(64, &body(BARRIER)), each(64, |t| t));
    assert_races(shared(64, &body("")), &["thread (32, 0, 0)", "warp 0 wrote"]);
}
