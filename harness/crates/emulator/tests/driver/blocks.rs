//! Races between blocks in global memory, each beside a kernel that orders the same accesses.

use emulator::HazardKind::Race;

use crate::kernel::{Failed, assert_hazard, module, run_module};
use crate::support::{SM_90, line};

/// More than run at the same time on most machines, and a few.
const GRIDS: [u32; 2] = [2, 700];

/// Runs blocks of one thread, and gives the words `a`, `b` and `c` that follow the blocks' own. `%p0` holds in the
/// first block and `%p1` in the last.
fn blocks(count: u32, body: &str) -> Result<Vec<u32>, Failed> {
    let [a, b, c] = [0, 1, 2].map(|word| format!("[%base+{}]", 4 * (count + word)));
    let body = body.replace("[a]", &a).replace("[b]", &b).replace("[c]", &c);
    let body = format!("setp.eq.u32 %p0, %i, 0; setp.eq.u32 %p1, %i, {}; add.u32 %r9, %i, 1; {body}", count - 1);
    let words = run_module(SM_90, &module("sm_90", "", &body), line(count, 1), &vec![0; count as usize + 3])?;
    Ok(words[count as usize..].to_vec())
}

#[test]
fn a_sum_across_blocks_needs_an_atomic() {
    for count in GRIDS {
        assert_eq!(blocks(count, "red.global.add.u32 [a], 1;"), Ok(vec![count, 0, 0]));
        let plain = blocks(count, "ld.global.u32 %r2, [a]; add.u32 %r2, %r2, 1; st.global.u32 [a], %r2;");
        let values = assert_hazard(plain, Race, &["block (1, 0, 0)", "race in global memory", "block number 0 wrote"]);
        assert_eq!(values[count as usize], count, "the launch goes on");
    }
}

#[test]
fn stores_race_only_if_their_values_differ() {
    for count in GRIDS {
        assert_eq!(blocks(count, "st.global.u32 [a], 5;"), Ok(vec![5, 0, 0]));
        assert_eq!(blocks(count, "st.global.u32 [a], 5; ld.global.u32 %out, [a];"), Ok(vec![5, 0, 0]));
        assert_hazard(blocks(count, "or.pred %p2, %p0, %p1; @%p2 st.global.u32 [a], %r9;"), Race, &["overwrites"]);
    }
}

#[test]
fn a_read_races_with_a_store_of_an_earlier_block_or_a_later_one() {
    for count in GRIDS {
        assert_hazard(blocks(count, "@%p0 st.global.u32 [a], 5; @%p1 ld.global.u32 %out, [a];"), Race, &["reads"]);
        assert_hazard(blocks(count, "@%p0 ld.global.u32 %out, [a]; @%p1 st.global.u32 [a], 5;"), Race, &["0 read"]);
        assert_eq!(blocks(count, "@%p0 ld.global.u32 %out, [b]; @%p1 st.global.u32 [a], 5;"), Ok(vec![5, 0, 0]));
    }
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let bytes = "@%p0 st.global.u8 [%base+8], 1; @%p1 st.global.u8 [%base+9], 2;";
    assert_eq!(blocks(2, bytes), Ok(vec![0x201, 0, 0]));
    assert_hazard(blocks(2, &format!("{bytes} @%p1 ld.global.u32 %out, [a];")), Race, &["reads byte 8"]);
}

#[test]
fn atomics_race_with_the_store_that_clears_or_finishes_their_sum() {
    let add = "atom.global.add.u32 %r2, [a], 1;";
    assert_hazard(blocks(3, &format!("@%p0 st.global.u32 [a], 0; membar.gl; {add}")), Race, &["updates"]);
    assert_hazard(blocks(3, &format!("{add} @%p1 st.global.u32 [a], 9;")), Race, &["overwrites", "0 updated"]);
}

#[test]
fn a_loop_around_compare_and_swap_may_start_with_a_plain_read() {
    let body = "ld.global.u32 %r2, [a]; again: mov.u32 %r3, %r2; add.u32 %r4, %r3, 1;
        atom.global.cas.b32 %r2, [a], %r3, %r4; setp.ne.u32 %p2, %r2, %r3; @%p2 bra again;";
    assert_eq!(blocks(5, body), Ok(vec![5, 0, 0]));
}

#[test]
fn the_last_block_to_arrive_may_read_what_the_others_fenced() {
    let with = |fence: &str| {
        let body = format!(
            "@%p0 st.global.u32 [a], 7; {fence} atom.global.add.u32 %r2, [b], 1; setp.eq.u32 %p2, %r2, 3;
            @%p2 ld.global.u32 %r3, [a]; @%p2 st.global.u32 [c], %r3; @%p2 st.global.u32 [b], 0;"
        );
        blocks(4, &body)
    };
    assert_eq!(with("membar.gl;"), Ok(vec![7, 0, 7]));
    assert_eq!(with("fence.acq_rel.gpu;"), Ok(vec![7, 0, 7]));
    assert_hazard(with(""), Race, &["no __threadfence"]);
    assert_hazard(with("membar.cta;"), Race, &["no __threadfence"]);
}

#[test]
fn blocks_may_take_turns_by_a_flag() {
    let with = |poll: &str, publish: &str| {
        let body = format!(
            "spin: {poll}.global.u32 %r2, [b]; setp.ne.u32 %p2, %r2, %i; @%p2 bra spin;
            ld.global.u32 %r3, [a]; add.u32 %r3, %r3, 2; st.global.u32 [a], %r3; {publish}.global.u32 [b], %r9;"
        );
        blocks(4, &body)
    };
    assert_eq!(with("ld.volatile", "membar.gl; st.volatile"), Ok(vec![8, 4, 0]));
    assert_eq!(with("ld.acquire.gpu", "st.release.gpu"), Ok(vec![8, 4, 0]));
    assert_hazard(with("ld.volatile", "st.volatile"), Race, &["no __threadfence"]);
}
