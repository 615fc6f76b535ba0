// The tabs and filters, and what to draw again when the state changes.

const VIEWS = new Map([
  ...(faults.length ? [["faults", ["Faults", faultsView]]] : []),
  ...(head.baseline ? [["changes", ["Changes", changesView]]] : []),
  ["matrix", ["Matrix", matrixView]],
  ["tests", ["Tests", testsView]],
  ["gpus", ["GPUs", gpusView]],
]);
const currentView = () => (VIEWS.has(state.view) ? state.view : VIEWS.keys().next().value);
const fill = (id, children) => byId(id).replaceChildren(...h("div", {}, children).childNodes);

/** `replace` is for steps too small for the back button. */
function go(edits, { replace } = {}) {
  if (replace) location.replace(fragment(edits));
  else location.hash = fragment(edits);
  show();
}

function makeFilters() {
  const options = (names) => [["", "all"], ...names.map((it) => [it, it])];
  const kinds = new Set([...results, ...changes.map((it) => it.result)].map((it) => it.kind));
  const gpus = [...(devices.length > models.length ? models : []), ...devices.map((it) => it.id)];
  const oninput = ({ target }) => go({ text: target.value }, { replace: true });
  fill("filters", [
    h("input", { name: "text", type: "search", placeholder: "Test, message or engine ( / )", ariaLabel: "Text", oninput }),
    choice("status", "Status", options(Object.keys(STATUSES))),
    choice("kind", "Kind", options([...kinds].filter(Boolean).sort())),
    choice("gpu", "GPU", options(gpus)),
    choice("launch", "Launch", options(launches)),
    h("span", { id: "chosen" }),
  ]);
}

function showFilters() {
  for (const field of byId("filters").querySelectorAll("[name]")) {
    const value = state[field.name] ?? "";
    if (field.value === value) continue;
    // A filter that came with the address must show even where this run has no such value.
    if (field.options && ![...field.options].some((it) => it.value === value)) field.append(h("option", { value }, value));
    field.value = value;
  }
  const cleared = Object.fromEntries(FILTERS.map((key) => [key, ""]));
  fill("chosen", [
    state.case && h("a", { href: fragment({ case: "" }), title: "Show all cases" }, `Case ${state.case} ×`),
    state.fault && h("a", { href: fragment({ fault: "" }), title: "Show all results" }, `Fault ${state.fault} ×`),
    FILTERS.some((key) => state[key]) && h("a", { href: fragment(cleared) }, "Clear filters"),
  ]);
  const tab = ([view, [name]]) =>
    h("a", { href: fragment({ view, test: "", on: "" }), ariaCurrent: view === currentView() ? "page" : null }, name);
  fill("tabs", [...VIEWS].map(tab));
}

function showAside() {
  const isChosen = (it) => (it.result ?? it).id === state.test && placeOf(it) === state.on;
  const result = state.test && results.find(isChosen);
  const own = changes.filter(isChosen);
  const content = result || own.length ? details(result || null, own) : currentView() === "changes" && compared();
  byId("details").hidden = !content;
  fill("details", content);
}

const drawn = {};

function show() {
  if (drawn.hash === location.hash) return;
  drawn.hash = location.hash;
  state = readState();
  const focused = document.activeElement;
  showFilters();
  showAside();
  // The list keeps its place while details open and close.
  const view = fragment({ test: "", on: "" });
  if (drawn.view !== view) fill("view", VIEWS.get(currentView())[1]());
  drawn.view = view;
  if (!focused.isConnected) {
    const twin = focused.name && [...byId("view").querySelectorAll("[name]")].find((it) => it.name === focused.name);
    (twin || byId("view").querySelector("[tabindex]") || byId("tabs").querySelector("[aria-current]")).focus();
  }
}

addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && state.test) go({ test: "", on: "" });
  if (event.key === "/" && !event.target.matches("input, select")) {
    byId("filters").querySelector("input").focus();
    event.preventDefault();
  }
});

const { started, seconds, seed, shard, rounds, harness } = head.run;
fill("about", [
  started, `${seconds.toFixed(1)} s`, `seed ${seed}`, shard && `shard ${shard.index}/${shard.count}`,
  rounds && `${rounds} rounds`, `harness ${harness}`,
].filter(Boolean).join(" · "));
byId("blocked").remove();
byId("app").hidden = false;
makeFilters();
show();
