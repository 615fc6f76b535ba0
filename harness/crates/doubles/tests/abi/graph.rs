//! The graph API.

use crate::rig::*;

pub(crate) const INT64: i32 = 3;
pub(crate) const DESCRIPTOR: i32 = 15;
const FORWARD: usize = 0;
const DATA: usize = 1;
const FILTER: usize = 2;

/// An attribute's name, type and elements. Narrower types are single values, which little-endian order lets us widen.
pub(crate) type Attribute<'a> = (i32, i32, &'a [i64]);

/// A convolution with one entry for each spatial dimension in `window`: padding before and after, stride, dilation.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) dims: [&'static [i64]; 3],
    pub(crate) window: [&'static [i64]; 4],
    pub(crate) x_strides: Option<&'static [i64]>,
    pub(crate) dtype: i32,
    pub(crate) alignment: i64,
    pub(crate) mode: i64,
    pub(crate) direction: usize,
    pub(crate) scalars: [f64; 2],
}

pub(crate) const LINE: Shape = Shape {
    dims: [&[1, 1, 5], &[1, 1, 2], &[1, 1, 4]],
    window: [&[0], &[0], &[1], &[1]],
    x_strides: None,
    dtype: FLOAT,
    alignment: 16,
    mode: 1,
    direction: FORWARD,
    scalars: [1.0, 0.0],
};

/// One dot product of four terms.
pub(crate) const DOT: Shape = Shape { dims: [&[1, 4, 1], &[1, 4, 1], &[1, 1, 1]], ..LINE };

impl Rig {
    fn create(&self, kind: i32) -> i64 {
        let mut descriptor = 0i64;
        must!(self.cudnn, cudnnBackendCreateDescriptor(kind, &raw mut descriptor));
        descriptor
    }

    fn set(&self, descriptor: i64, (name, code, values): Attribute) -> i32 {
        call!(self.cudnn, cudnnBackendSetAttribute(descriptor, name, code, values.len(), values.as_ptr()))
    }

    pub(crate) fn build(&self, kind: i32, attributes: &[Attribute]) -> Result<i64, i32> {
        let descriptor = self.create(kind);
        for &attribute in attributes {
            assert_eq!(self.set(descriptor, attribute), 0, "attribute {}", attribute.0);
        }
        match call!(self.cudnn, cudnnBackendFinalize(descriptor)) {
            0 => Ok(descriptor),
            status => Err(status),
        }
    }

    fn get(&self, descriptor: i64, name: i32, code: i32, mut room: Vec<i64>) -> Result<Vec<i64>, i32> {
        let mut count = 0usize;
        let (requested, array) = (room.len(), room.as_mut_ptr());
        match call!(self.cudnn, cudnnBackendGetAttribute(descriptor, name, code, requested, &raw mut count, array)) {
            0 => Ok(room[..count].to_vec()),
            status => Err(status),
        }
    }

    fn tensor(&self, shape: &Shape, id: i64, dims: &[i64], is_virtual: bool) -> i64 {
        let packed: Vec<i64> = (1..=dims.len()).map(|axis| dims[axis..].iter().product()).collect();
        let attributes: [Attribute; _] = [
            (900, INT64, &[shape.alignment]),
            (901, 1, &[shape.dtype.into()]),
            (902, INT64, dims),
            (903, INT64, shape.x_strides.filter(|_| id == 0).unwrap_or(&packed)),
            (906, INT64, &[id]),
            (907, 2, &[is_virtual.into()]),
        ];
        self.build(17, &attributes).unwrap()
    }

    /// x, w and y get the ids 0, 1 and 2.
    fn operation(&self, shape: &Shape, virtual_y: bool) -> Result<i64, i32> {
        let [before, after, strides, dilations] = shape.window;
        let window: [Attribute; _] = [
            (100, 1, &[(shape.dtype == DOUBLE).into()]),
            (101, 7, &[shape.mode]),
            (102, INT64, dilations),
            (103, INT64, strides),
            (104, INT64, after),
            (105, INT64, before),
            (106, INT64, &[before.len() as i64]),
        ];
        let (kind, first, names) =
            [(10, 700, [704, 703, 705]), (12, 706, [710, 709, 711]), (11, 712, [716, 715, 717])][shape.direction];
        let tensor = |id: usize| [self.tensor(shape, id as i64, shape.dims[id], virtual_y && id == 2)];
        let attributes: [Attribute; _] = [
            (first, 5, &[shape.scalars[0].to_bits() as i64]),
            (first + 1, 5, &[shape.scalars[1].to_bits() as i64]),
            (first + 2, DESCRIPTOR, &[self.build(1, &window)?]),
            (names[0], DESCRIPTOR, &tensor(0)),
            (names[1], DESCRIPTOR, &tensor(1)),
            (names[2], DESCRIPTOR, &tensor(2)),
        ];
        self.build(kind, &attributes)
    }

    pub(crate) fn graph(&self, operations: &[i64]) -> i64 {
        self.build(15, &[(800, 0, &[self.handle as i64]), (801, DESCRIPTOR, operations)]).unwrap()
    }

    pub(crate) fn plan_graph(&self, graph: i64, engine: i64, knobs: &[i64]) -> Result<i64, i32> {
        let engine = self.build(2, &[(1300, DESCRIPTOR, &[graph]), (1301, INT64, &[engine])])?;
        let config = self.build(3, &[(300, DESCRIPTOR, &[engine]), (302, DESCRIPTOR, knobs)])?;
        self.plan_config(config)
    }

    fn plan_config(&self, config: i64) -> Result<i64, i32> {
        self.build(5, &[(400, 0, &[self.handle as i64]), (401, DESCRIPTOR, &[config])])
    }

    pub(crate) fn plan(&self, shape: &Shape, engine: i64, knobs: &[i64]) -> Result<i64, i32> {
        self.plan_graph(self.graph(&[self.operation(shape, false)?]), engine, knobs)
    }

    pub(crate) fn workspace_bytes(&self, plan: i64) -> i64 {
        self.get(plan, 402, INT64, vec![0]).unwrap()[0]
    }

    /// A pointer's position is its tensor's id.
    pub(crate) fn execute(&self, plan: i64, pointers: &[usize], workspace: usize) -> i32 {
        let (ids, pointers): (Vec<i64>, Vec<i64>) = (0..).zip(pointers.iter().map(|&pointer| pointer as i64)).unzip();
        let pack = self.build(16, &[(1000, INT64, &ids), (1001, 6, &pointers), (1003, 6, &[workspace as i64])]);
        call!(self.cudnn, cudnnBackendExecute(self.handle, plan, pack.unwrap()))
    }

    pub(crate) fn run(&self, shape: &Shape, plan: i64, data: [&[f64]; 3]) -> Vec<f64> {
        let pointers = data.map(|values| self.upload(shape.dtype, values));
        let workspace = self.upload(FLOAT, &vec![f64::NAN; self.workspace_bytes(plan) as usize / 4 + 1]);
        assert_eq!(self.execute(plan, &pointers, workspace), 0);
        let output = [2, 0, 1][shape.direction];
        self.download(shape.dtype, pointers[output], data[output].len())
    }

    pub(crate) fn convolve(&self, shape: &Shape, engine: i64, data: [&[f64]; 3]) -> Vec<f64> {
        self.run(shape, self.plan(shape, engine, &[]).unwrap(), data)
    }

    fn suggested(&self, shape: &Shape, mode: i64) -> Vec<i64> {
        self.suggested_for(self.graph(&[self.operation(shape, false).unwrap()]), mode)
    }

    fn suggested_configs(&self, graph: i64, mode: i64) -> Vec<i64> {
        let heuristics = self.build(4, &[(200, 8, &[mode]), (201, DESCRIPTOR, &[graph])]).unwrap();
        self.get(heuristics, 202, DESCRIPTOR, (0..10).map(|_| self.create(3)).collect()).unwrap()
    }

    pub(crate) fn suggested_for(&self, graph: i64, mode: i64) -> Vec<i64> {
        let configs = self.suggested_configs(graph, mode);
        let index = |config| {
            let engine = self.get(config, 300, DESCRIPTOR, vec![self.create(2)]).unwrap()[0];
            self.get(engine, 1301, INT64, vec![0]).unwrap()[0]
        };
        configs.into_iter().map(index).collect()
    }

    /// Whether two calls on inexact data give the same bits.
    pub(crate) fn repeats(&self, engine: i64) -> bool {
        let shape = Shape { dims: [&[1, 1, 127], &[1, 1, 64], &[1, 1, 64]], ..LINE };
        let x: Vec<f64> = (0..127).map(|i| f64::from(i).sin()).collect();
        let run = || self.convolve(&shape, engine, [&x, &x[..64], &[0.0; 64]]);
        run() == run()
    }
}

pub(crate) const X: &[f64] = &[1.0, 2.0, 3.0, 4.0, 5.0];
pub(crate) const W: &[f64] = &[1.0, 10.0];
pub(crate) const Y: [f64; 4] = [21.0, 32.0, 43.0, 54.0];
const NAN: f64 = f64::NAN;

#[test]
fn every_type_convolves_without_reading_the_output() {
    let rig = Rig::new("{}");
    for dtype in [FLOAT, DOUBLE, HALF, BFLOAT16] {
        for engine in [0, 1, 4, 5] {
            assert_eq!(rig.convolve(&Shape { dtype, ..LINE }, engine, [X, W, &[NAN; 4]]), Y);
        }
    }
}

#[test]
fn true_convolution_mirrors_the_filter() {
    assert_eq!(Rig::new("{}").convolve(&Shape { mode: 0, ..LINE }, 0, [X, W, &[NAN; 4]]), [12.0, 23.0, 34.0, 45.0]);
}

#[test]
fn alpha_and_beta_blend() {
    let shape = Shape { scalars: [2.0, -1.0], ..LINE };
    assert_eq!(Rig::new("{}").convolve(&shape, 0, [X, W, &[1.0, 2.0, 3.0, 4.0]]), [41.0, 62.0, 83.0, 104.0]);
}

#[test]
fn stride_dilation_and_uneven_padding_hold_in_all_directions() {
    // Output i reads x[2i - 1] and x[2i + 2]; x[-1] and x[6] lie in the padding.
    let shape = Shape { dims: [&[1, 1, 5], &[1, 1, 2], &[1, 1, 3]], window: [&[1], &[2], &[2], &[3]], ..LINE };
    let (rig, dy) = (Rig::new("{}"), &[1.0, 2.0, 3.0]);
    assert_eq!(rig.convolve(&shape, 0, [X, W, &[NAN; 3]]), [30.0, 52.0, 4.0]);
    assert_eq!(rig.convolve(&Shape { direction: DATA, ..shape }, 0, [&[NAN; 5], W, dy]), [0.0, 2.0, 10.0, 3.0, 20.0]);
    assert_eq!(rig.convolve(&Shape { direction: FILTER, ..shape }, 0, [X, &[NAN; 2], dy]), [16.0, 13.0]);
}

#[test]
fn groups_keep_their_channels_apart() {
    let shape = Shape { dims: [&[1, 4, 1], &[2, 2, 1], &[1, 2, 1]], ..LINE };
    let (rig, x, w, dy) = (Rig::new("{}"), &X[..4], &[1.0, 10.0, 100.0, 1000.0], &[2.0, 3.0]);
    assert_eq!(rig.convolve(&shape, 0, [x, w, &[NAN; 2]]), [21.0, 4300.0]);
    assert_eq!(rig.convolve(&Shape { direction: DATA, ..shape }, 0, [&[NAN; 4], w, dy]), [2.0, 20.0, 300.0, 3000.0]);
    assert_eq!(rig.convolve(&Shape { direction: FILTER, ..shape }, 0, [x, &[NAN; 4], dy]), [2.0, 4.0, 9.0, 12.0]);
}

#[test]
fn gaps_between_elements_are_left_alone() {
    let shape = Shape { x_strides: Some(&[10, 10, 2]), direction: DATA, ..LINE };
    let dx = Rig::new("{}").convolve(&shape, 0, [&[7.0; 9], W, &X[..4]]);
    assert_eq!(dx, [1.0, 7.0, 12.0, 7.0, 23.0, 7.0, 34.0, 7.0, 40.0]);
}

#[test]
fn bias_and_relu_fuse_in_any_order_of_operations() {
    let rig = Rig::new("{}");
    let shape = Shape { dims: [&[1, 1, 2], &[2, 1, 1], &[1, 2, 2]], ..LINE };
    let y = |id, is_virtual| [rig.tensor(&shape, id, shape.dims[2], is_virtual)];
    let mode = |mode| [rig.build(0, &[(0, 14, &[mode]), (1, 1, &[0])]).unwrap()];
    let bias = [rig.tensor(&shape, 3, &[1, 2, 1], false)];
    let add: [Attribute; _] = [(750, 15, &mode(0)), (751, 15, &y(2, true)), (752, 15, &bias), (753, 15, &y(9, true))];
    let relu = rig.build(13, &[(750, 15, &mode(100)), (751, 15, &y(9, true)), (753, 15, &y(4, false))]).unwrap();
    let graph = rig.graph(&[relu, rig.operation(&shape, true).unwrap(), rig.build(13, &add).unwrap()]);
    let [x, w, bias, out] = [&X[..2], W, &[1.0, -15.0], &[NAN; 4]].map(|values| rig.upload(FLOAT, values));
    assert_eq!(rig.execute(rig.plan_graph(graph, 0, &[]).unwrap(), &[x, w, 0, bias, out], 0), 0);
    assert_eq!(rig.download(FLOAT, out, 4), [2.0, 3.0, 0.0, 5.0]);
}

#[test]
fn engines_are_as_imprecise_as_their_notes_allow() {
    let (rig, ones) = (Rig::new("{}"), &[1.0; 4]);
    let x = &[4097.0, 0.0, 0.0, 0.0];
    assert_eq!([0, 2, 7].map(|engine| rig.convolve(&DOT, engine, [x, ones, &[NAN]])[0]), [4097.0, 4096.0, 4096.0]);
    // 3 · 683 = 2049 becomes 2048 as a partial sum in half.
    let data: [&[f64]; 3] = [&[683.0, -2048.0, 0.0, 0.0], &[3.0, 1.0, 1.0, 1.0], &[NAN]];
    assert_eq!([0, 3].map(|engine| rig.convolve(&Shape { dtype: HALF, ..DOT }, engine, data)[0]), [1.0, 0.0]);
    assert_eq!([0, 1, 4].map(|engine| rig.repeats(engine)), [true, true, false]);
}

#[test]
fn the_split_knob_changes_the_bits_and_the_workspace() {
    let rig = Rig::new("{}");
    let plan = |splits| rig.plan(&DOT, 1, &[rig.build(7, &[(600, 9, &[17]), (601, INT64, &[splits])]).unwrap()]);
    let outcome =
        |plan| (rig.workspace_bytes(plan), rig.run(&DOT, plan, [&[16777216.0, 0.0, 1.0, 1.0], &[1.0; 4], &[NAN]]));
    assert_eq!(plan(1).map(outcome), Ok((4, vec![16777216.0])));
    assert_eq!(plan(2).map(outcome), Ok((8, vec![16777218.0])));
    assert_eq!(plan(9), Err(3000));
}

#[test]
fn heuristics_depend_on_alignment() {
    let rig = Rig::new("{}");
    assert_eq!(rig.suggested(&LINE, 3), [2, 7, 1, 4, 1, 0]);
    assert_eq!(rig.suggested(&Shape { alignment: 8, ..LINE }, 3), [1, 4, 1, 0]);
    assert_eq!([3, 1, 2].map(|mode| rig.suggested(&Shape { alignment: 4, ..LINE }, mode)), [&[][..], &[], &[0, 1, 6]]);
    assert_eq!(rig.plan(&LINE, 6, &[]), Err(3000));
}

#[test]
fn misused_descriptors_are_refused() {
    let rig = Rig::new("{}");
    let (fresh, finished) = (rig.create(17), rig.tensor(&LINE, 0, &[1, 1, 1], false));
    assert_eq!(rig.get(fresh, 900, INT64, vec![0]), Err(1001));
    assert_eq!(rig.set(fresh, (900, 23, &[4])), 2010);
    assert_eq!(rig.set(fresh, (900, INT64, &[4, 4])), 2000);
    assert_eq!(rig.set(finished, (900, INT64, &[4])), 2000);
    assert_eq!(rig.set(rig.create(10), (704, DESCRIPTOR, &[fresh])), 2004);
    assert_eq!(rig.build(17, &[]), Err(2000));
    assert_eq!(rig.operation(&Shape { window: [&[1], &[0], &[1], &[1]], ..LINE }, false), Err(2000));
    must!(rig.cudnn, cudnnBackendDestroyDescriptor(finished));
    assert_eq!(call!(rig.cudnn, cudnnBackendDestroyDescriptor(finished)), 2000);
}

#[test]
fn bad_pointers_are_refused_at_the_call() {
    let rig = Rig::new("{}");
    let plan = rig.plan(&LINE, 1, &[]).unwrap();
    let [x, w, y, workspace, short] = [9, 2, 4, 4, 3].map(|count| rig.upload(FLOAT, &vec![0.0; count]));
    assert_eq!(rig.execute(plan, &[x + 4, w, y], workspace), 2003);
    assert_eq!(rig.execute(plan, &[x, w, short], workspace), 2005);
    assert_eq!(rig.execute(plan, &[x, w, y], short), 2005);
    assert_eq!(rig.execute(plan, &[x, w, y], 0), 2002);
    assert_eq!(rig.execute(plan, &[x, w], workspace), 2000);
    must!(rig.cuda, cuCtxSetCurrent(0usize));
    assert_eq!(rig.execute(plan, &[x, w, y], workspace), 5001);
}

#[test]
fn a_refused_graph_has_no_suggestions_and_no_plans() {
    let rig = Rig::new(r#"{"faults": [{"fault": "refuses", "dtype": "f16"}]}"#);
    let half = Shape { dtype: HALF, ..LINE };
    assert!((0..4).all(|mode| rig.suggested(&half, mode).is_empty()));
    assert!((0..8).all(|engine| rig.plan(&half, engine, &[]) == Err(3000)));
    assert_eq!(rig.suggested(&LINE, 3), [2, 7, 1, 4, 1, 0]);
    assert_eq!(rig.convolve(&LINE, 0, [X, W, &[NAN; 4]]), Y);
}

#[test]
fn one_engine_can_refuse() {
    let rig = Rig::new(r#"{"faults": [{"fault": "refuses", "engine": 1}]}"#);
    assert_eq!(rig.suggested(&LINE, 3), [2, 7, 4, 0]);
    assert_eq!([0, 1].map(|engine| rig.plan(&LINE, engine, &[]).err()), [None, Some(3000)]);
}

#[test]
fn a_suggested_plan_can_fail_to_build() {
    for (keys, suggested, default) in [
        (r#""arch": 75"#, None, None),
        (r#""arch": 90"#, Some(4000), Some(4000)),
        (r#""status": "INTERNAL_ERROR""#, Some(4000), Some(4000)),
        (r#""status": "COMPILATION_FAILED""#, Some(4001), Some(4001)),
        (r#""suggested_only": true"#, Some(4000), None),
    ] {
        let rig = Rig::new(&format!(r#"{{"faults": [{{"fault": "plan_fails", "engine": 1, {keys}}}]}}"#));
        let graph = rig.graph(&[rig.operation(&LINE, false).unwrap()]);
        assert_eq!(rig.suggested_for(graph, 3), [2, 7, 1, 4, 1, 0]);
        let failures: Vec<_> =
            rig.suggested_configs(graph, 3).iter().map(|&config| rig.plan_config(config).err()).collect();
        assert_eq!(failures, [None, None, suggested, None, suggested, None], "{keys}");
        assert_eq!(rig.plan_graph(graph, 1, &[]).err(), default, "{keys}");
    }
}
