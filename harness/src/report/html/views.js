// The views other than that of the faults. Each shows what passes the filters.

const cell = (className, ...children) => h("div", { className }, ...children);
const clipped = (className, text) => h("div", { className: `clip ${className}`, title: printable(text) }, text);
const note = (...children) => h("p", { className: "note", role: "status" }, ...children);
const launches = [...new Set(results.map((it) => it.launch))];
const models = [...new Set(devices.map((it) => it.name))];

function choice(key, label, options) {
  const element = h("select", { name: key, onchange: () => go({ [key]: element.value }) },
    options.map(([value, text]) => h("option", { value, selected: value === (state[key] ?? "") }, text)));
  return h("label", {}, label, element);
}

const short = (model) => model.replace(/^NVIDIA /, "");
const COLUMN_WIDTH = 84;
/** With more GPUs than this, those of one model share their columns at first. */
const MOST_APART = 8;

function matrixView() {
  const byModel = state.columns ? state.columns === "model" : devices.length > MOST_APART && !state.gpu;
  const keyOf = (device) => (byModel ? device.name : device.id);
  const passes = filter();
  const shown = results.filter((it) => passes(it));
  const worstFirst = (a, b) => Math.sign(b.tally.fail) - Math.sign(a.tally.fail);
  const rows = [...groupBy(shown, (it) => it.case)].map(([name, own]) => ({ name, own, tally: new Tally(own) })).sort(worstFirst);
  const members = groupBy(devices, keyOf);
  const gpus = [...groupBy(shown, (it) => keyOf(it.device))].map(([gpu, own]) => ({ gpu, own, tally: new Tally(own) }));
  const columns = gpus.sort(worstFirst).flatMap(({ gpu, own }) => {
    const modes = new Set(own.map((it) => it.launch));
    return launches.filter((it) => modes.has(it)).map((launch) => ({ gpu, launch }));
  });
  const inCell = (row, { gpu, launch }) =>
    ((row.byGpu ??= groupBy(row.own, (it) => keyOf(it.device))).get(gpu) ?? []).filter((it) => it.launch === launch);

  const title = ([gpu, own]) => {
    const group = members.get(gpu) ?? [UNKNOWN_DEVICE];
    const second = byModel ? `${group.length} of them` : group[0].name;
    const limits = [...new Set(group.flatMap(warnings))].join(", ");
    const element = cell("gpu", clipped("strong", short(gpu)), clipped("muted", short(second)), limits && clipped("caveat", limits),
      cell("modes", own.map((it) => clipped("", it.launch))));
    element.style.width = `${own.length * COLUMN_WIDTH}px`;
    return element;
  };
  const tile = (tally) => {
    if (!tally.total) return cell("tile");
    const { worst, total, limit } = tally;
    const text = `${STATUSES[worst].sign} ${count(tally[worst])}${tally[worst] < total ? `/${count(total)}` : ""}`;
    const label = `${tally}${limit == null ? "" : `; the passes used up to ${percent(limit)} of the error limit`}`;
    return h("div", { className: `tile ${worst}`, title: label, ariaLabel: label }, text, limit != null && meter(limit));
  };
  const legend = Object.entries(STATUSES).map(([status, it]) => h("span", { className: `tag ${status}` }, `${it.sign} ${it.words}`));
  return [
    note(h("b", {}, `${counted(rows.length, "case")}, ${counted(shown.length, "result")}`), legend,
      h("span", { className: "limit muted" }, meter(0.4), "error limit used, by the closest pass"),
      devices.length > models.length && choice("columns", "Columns", [["", "automatic"], ["gpu", "each GPU"], ["model", "each model"]])),
    rows.length > 0 && table({
      name: "matrix", rows: rows.length, height: 30, across: { columns: columns.length, width: COLUMN_WIDTH },
      head: (inSight) => [cell("case", "Case"), ...[...groupBy(inSight.map((it) => columns[it]), (it) => it.gpu)].map(title)],
      cells: (index, inSight) => {
        const row = rows[index];
        const name = cell("case", clipped("", row.name), row.tally.fail > 0 && h("span", { className: "tag fail" }, `✗ ${count(row.tally.fail)}`));
        return [name, ...inSight.map((column) => tile(new Tally(inCell(row, columns[column]))))];
      },
      open: (row, column) => go({ view: "tests", case: rows[row].name, ...columns[column] }),
    }),
  ];
}

/** A list whose rows open the details. Once those are open, they follow the arrow keys. */
function list(name, items, titles, cells) {
  const place = (row) => ({ test: (items[row].result ?? items[row]).id, on: placeOf(items[row]) });
  return items.length > 0 && table({
    name, rows: items.length, height: 44,
    head: () => titles.map((title) => cell("", title)),
    cells: (row) => cells(items[row]),
    open: (row) => go(place(row)),
    follow: (row) => state.test && go(place(row), { replace: true }),
  });
}

const twoLines = (first, second) => cell("", clipped("", first), clipped("muted", second ?? ""));

const ORDERS = {
  "": ["failures first", (a, b) => STATUSES[a.status].rank - STATUSES[b.status].rank],
  limit: ["error limit used", (a, b) => (b.limit ?? -1) - (a.limit ?? -1)],
  time: ["time", (a, b) => (b.median ?? -1) - (a.median ?? -1)],
};

function testsView() {
  const passes = filter();
  const order = Object.hasOwn(ORDERS, state.order) ? state.order : "";
  const shown = results.filter((it) => passes(it)).sort(ORDERS[order][1]);
  return [
    note(h("b", {}, `${count(shown.length)} of ${counted(results.length, "result")}`), `${new Tally(shown)}`,
      choice("order", "Order", Object.entries(ORDERS).map(([key, [text]]) => [key, text]))),
    list("tests", shown, ["Outcome", "Test", "GPU", "Error limit used", "Time"], (it) => [
      cell("clip", badge(it)), twoLines(it.id, it.message ?? (it.engines && `engine ${it.engines}`)), twoLines(placeOf(it), it.device.name),
      cell("", limitUsed(it.limit)), cell("", milliseconds(it.median)),
    ]),
  ];
}

/** What the two sides of a change differ in, such as `engine 1 → engine 5`. */
function contrast({ what, old, now }) {
  const outcome = (it) => (it ? [words(it.status), it.kind].filter(Boolean).join(": ") : "no result");
  if (outcome(old) !== outcome(now)) return `${outcome(old)} → ${outcome(now)}${now?.message ? `: ${now.message}` : ""}`;
  const engine = (it) => `engine ${it.methods.map((method) => `${method.engine} ${knobs(method)}`.trim()).join(", ")}`;
  const aspects = [
    engine,
    (it) => (what === "bits" ? `digest ${it.digest.slice(0, 8)}` : ""),
    (it) => (it.limit == null ? "" : `${percent(it.limit)} of the error limit`),
    (it) => milliseconds(it.median),
  ];
  return aspects.map((of) => [of(old), of(now)]).filter(([a, b]) => a && b && a !== b).map((it) => it.join(" → ")).join("; ");
}

/** The changes that are about a failure. */
const FAULTY = ["failing", "changed_kind", "unsupported"];
const formerKind = (change) => (change.what === "changed_kind" ? change.old.kind : "");

function changesView() {
  const passes = filter();
  const all = changes.filter((it) => passes(it.result, it.device));
  const shown = all.filter((it) => !state.what || it.what === state.what);
  // A fault gets one row for each way in which it changed a result, until it is chosen.
  const cause = (it) => (it.now?.fault && !state.fault && FAULTY.includes(it.what) ? `${it.what} ${it.now.fault} ${formerKind(it)}` : it);
  const rows = [...groupBy(shown, cause).values()].map((own) => ({ ...own[0], others: own.length - 1 }));
  const chip = ([what, own]) => h("a", { href: fragment({ what: what === state.what ? "" : what }), ariaCurrent: what === state.what },
    changeTag(what, `${count(own.length)} ${words(what)}`));
  const none = head.coverage.results ? "Nothing changed" : "Nothing was compared";
  return [
    note(h("b", {}, changes.length ? `${count(shown.length)} of ${counted(changes.length, "change")}` : none),
      `since ${head.baseline.started}`, head.still_failing > 0 && h("b", {}, `${count(head.still_failing)} still failing`),
      [...groupBy(all, (it) => it.what)].map(chip)),
    list("changes", rows, ["Change", "Test", "GPU"], (it) => [
      cell("clip", changeTag(it.what)), twoLines(it.result.id, contrast(it)),
      twoLines(placeOf(it), it.others ? `and ${count(it.others)} more like it` : it.device.name),
    ]),
  ];
}

/** Without these numbers, "nothing changed" would say little. */
function compared() {
  const { results, timings, bits, left_to_other_shards: elsewhere } = head.coverage;
  const text = `Compared: ${counted(results, "result")}, ${count(bits)} of them by their bits and ${count(timings)} by their time.`;
  const notes = head.notes.map((it) => h("p", {}, `Note: ${it}.`));
  return [notes, setup(head.pairs), h("p", { className: "muted" }, text, elsewhere > 0 && ` ${count(elsewhere)} are left to other shards.`)];
}

function gpusView() {
  const passes = filter();
  const own = groupBy(results.filter((it) => passes(it)), (it) => it.device);
  const row = (it) => [
    h("a", { href: fragment({ view: "tests", gpu: it.id }) }, it.id),
    [h("div", {}, `${it.name} (${it.arch}) `, tags(it)), h("div", { className: "muted" }, `${it.host} ${it.uuid}`)],
    `${new Tally(own.get(it))}`,
    lines([it.driver, it.cuda && `CUDA ${it.cuda}`, it.kernel_driver && it.kernel_driver !== it.driver && `kernel ${it.kernel_driver}`]),
    it.libraries.map((library) => h("div", { title: library.path }, `${library.name} ${library.version}`)),
  ];
  const shown = devices.filter((it) => !state.gpu || state.gpu === it.id || state.gpu === it.name);
  return h("div", { className: "scrolls", tabIndex: 0 }, plainTable(["GPU", "Model", "Results", "Driver", "Libraries"], shown.map(row)));
}
