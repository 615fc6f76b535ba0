// The view of the faults: each cause of failures once, as the summary tells it.

/** More would make the page slow, and nobody reads them. The filters reach the rest. */
const MOST_FAULTS = 100;

function faultCard({ example, places, contrasts, results }) {
  const result = results[example];
  const { step, replay } = result.rest;
  const all = fragment({ view: "tests", fault: result.fault, test: "", on: "" });
  return h("article", { className: "fault" },
    h("h2", {}, badge(result), ` ${result.id} on ${placeOf(result)}`, step != null && `, in step ${step}`),
    h("p", { className: "message" }, result.message),
    facts({
      Where: places,
      Pattern: lines(contrasts.map((it) => it.finding)),
      Next: lines(contrasts.map((it) => it.advice).filter(Boolean)),
    }),
    replay && copyable(replay),
    h("p", {}, h("a", { href: fragment({ test: result.id, on: placeOf(result) }) }, "Details"), " · ",
      h("a", { href: all }, `Its ${counted(results.length, "result")}`)));
}

function faultsView() {
  const passes = filter();
  const shown = faults.filter((fault) => fault.results.some((it) => passes(it)));
  const failures = shown.reduce((sum, fault) => sum + fault.results.length, 0);
  const part = shown.length < faults.length ? `${count(shown.length)} of ` : "";
  return [
    note(h("b", {}, `${part}${counted(faults.length, "fault")}`), `behind ${counted(failures, "failure")}`,
      shown.length > MOST_FAULTS && `. The first ${MOST_FAULTS} are shown; filter for the others.`),
    h("div", { className: "scrolls", tabIndex: 0 }, shown.slice(0, MOST_FAULTS).map(faultCard)),
  ];
}
