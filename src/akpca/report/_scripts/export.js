// The listed events as a CSV file.
import { html } from "./dom.js";
import { severityOf } from "./table.js";

// Where a spreadsheet would begin a formula: at the start of a cell, or after a character at which
// it may split a line. Much of Europe splits at semicolons, and then ignores our quotes.
const FORMULA = /(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g;

/** `namesOf` gives all sensors of an event. */
export function saveEvents(events, asset, namesOf) {
  const columns = {
    asset: () => asset,
    id: (event) => event.id,
    kind: (event) => event.kind,
    alerted: (event) => event.isAlerted,
    severity: severityOf,
    start: (event) => event.began,
    end: (event) => event.ended,
    ongoing: (event) => event.isOngoing,
    seconds: (event) => event.seconds && Number(event.seconds.toFixed(6)),
    rows: (event) => event.end - event.start + 1,
    peak: (event) => event.peak,
    recurrences: (event) => event.recurrences,
    sensor: (event) => event.sensor,
    sensors: (event) => namesOf(event).join("; "),
    moved_first: (event) => event.first,
    moved_most: (event) => event.most || event.first,
  };
  const lines = events.map((event) => Object.values(columns).map((of) => cell(of(event))));
  const text = [Object.keys(columns), ...lines].map((cells) => `${cells.join(",")}\r\n`);
  const file = new Blob(["\ufeff", ...text], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "events.csv" }).click();
}

function cell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(FORMULA, "$1'").replaceAll('"', '""')}"`;
}
