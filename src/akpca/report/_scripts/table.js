// The table of events: to filter and sort.
import { byId, grouped, html, level, matches } from "./dom.js";

const PAGE_ROWS = 25;
const KIND_NAMES = {
  alarm: "Alarm",
  escalation: "Escalation",
  sensor: "Sensor failure",
  drift: "Sensor drift",
};
const SEVERITIES = ["low", "medium", "high"];
const SORT_KEYS = {
  id: (event) => event.id,
  kind: (event) => kindName(event),
  severity: (event) => SEVERITIES.indexOf(severityOf(event)),
  began: (event) => event.start,
  length: (event) => event.seconds ?? event.end - event.start,
  peak: (event) => event.peak ?? 0,
  what: (event) => event.first.toLowerCase(),
};
const LARGEST_FIRST = ["severity", "length", "peak"];
const MOST_QUOTED_LEVEL = 1000; // as in _text.py

export function kindName(event) {
  return event.isAlerted ? KIND_NAMES[event.kind] : `${KIND_NAMES[event.kind]}, no alert`;
}

export function badge(event) {
  return html(
    "span",
    { class: "badge", "data-kind": event.isAlerted ? event.kind : "faint" },
    kindName(event),
  );
}

/** A faint alarm has none worth showing. */
export const severityOf = (event) => (event.isFaint ? "" : event.severity);

export function peakOf({ peak }, unit) {
  if (peak === null) return "";
  return `${peak > MOST_QUOTED_LEVEL ? `over ${grouped(MOST_QUOTED_LEVEL)}` : level(peak)}${unit}`;
}

export function severityTag(event) {
  const severity = severityOf(event);
  return severity && html("span", { class: "severity", "data-severity": severity }, severity);
}

export const recurrence = (event) =>
  event.recurrences > 1 ? `${grouped(event.recurrences)} times` : "";

export const began = (event) => event.began ?? "before this report";

export class EventTable {
  order = { column: "began", sign: -1 };
  nShown = PAGE_ROWS;
  picked = null;
  isPrinting = false;

  /** `link` gives an event's address. */
  constructor(data, link, onFilter) {
    Object.assign(this, { data, link });
    const filters = byId("filters");
    filters.reset();
    filters.onsubmit = (submission) => submission.preventDefault();
    filters.oninput = () => {
      this.nShown = PAGE_ROWS;
      this.draw();
      onFilter();
    };
    byId("n-faint").textContent = grouped(data.events.filter((event) => event.isFaint).length);
    for (const heading of byId("events").tHead.querySelectorAll("button")) {
      heading.onclick = () => this.sortBy(heading.value);
    }
    byId("more-events").onclick = () => {
      const firstNew = this.nShown;
      this.nShown *= 4;
      this.draw();
      byId("events").tBodies[0].rows[firstNew].querySelector("a").focus();
    };
  }

  get listed() {
    const [query, kind] = [byId("event-query").value.trim(), byId("kind").value];
    const withFaint = byId("faint").checked;
    return this.data.events.filter((event) => {
      if ((event.isFaint && !withFaint) || (kind && event.kind !== kind)) return false;
      const words = () =>
        [event.id, kindName(event), severityOf(event), began(event), ...this.names(event)].join(
          " ",
        );
      return !query || matches(words(), query);
    });
  }

  get sorted() {
    const key = SORT_KEYS[this.order.column];
    const compare = (a, b) => (key(a) < key(b) ? -1 : Number(key(a) > key(b)));
    return this.listed.sort((a, b) => this.order.sign * (compare(a, b) || a.id - b.id));
  }

  names(event) {
    return [...event.sensors.map((number) => this.data.sensors[number].name), ...event.others];
  }

  /** The names by which the filter found an event, and which its row would not show. */
  hiddenMatches(event) {
    const words = byId("event-query").value.match(/\S+/g) ?? [];
    const shown = [
      event.id,
      kindName(event),
      severityOf(event),
      began(event),
      event.first,
      event.most,
    ];
    const unseen = words.filter((word) => !matches(shown.join(" "), word));
    return this.names(event).filter((name) => unseen.some((word) => matches(name, word)));
  }

  sortBy(column) {
    const first = LARGEST_FIRST.includes(column) ? -1 : 1;
    this.order = { column, sign: column === this.order.column ? -this.order.sign : first };
    this.draw();
  }

  /** A link can lead to an event that the filters hide. */
  reveal(event) {
    if (this.listed.includes(event)) return;
    byId("filters").reset();
    byId("faint").checked = event.isFaint;
  }

  focusPicked() {
    const place = this.sorted.indexOf(this.picked);
    this.nShown = Math.max(this.nShown, place + 1);
    this.draw();
    (byId("events").tBodies[0].rows[place]?.querySelector("a") ?? byId("event-query")).focus();
  }

  draw() {
    const sorted = this.sorted;
    const shown = this.isPrinting ? sorted : sorted.slice(0, this.nShown);
    byId("events").tBodies[0].replaceChildren(...shown.map((event) => this.row(event)));
    byId("events").hidden = !shown.length;
    for (const heading of byId("events").tHead.querySelectorAll("button")) {
      const direction = this.order.sign > 0 ? "ascending" : "descending";
      heading.parentNode.setAttribute(
        "aria-sort",
        heading.value === this.order.column ? direction : "none",
      );
    }
    byId("more-events").hidden = shown.length === sorted.length;
    const nHidden = this.data.events.length - sorted.length;
    const count = `${grouped(shown.length)} of ${grouped(sorted.length)} shown.`;
    const hidden = nHidden
      ? ` ${grouped(nHidden)} more got no alert, or ${nHidden > 1 ? "are" : "is"} filtered out.`
      : "";
    byId("event-count").textContent = `${sorted.length ? count : "No events to list."}${hidden}`;
  }

  row(event) {
    const address = this.link(event);
    const line = (label, text) => html("div", {}, html("span", { class: "note" }, label), text);
    const what = event.most
      ? [line("first: ", event.first), line("most: ", event.most)]
      : [event.first];
    const others = this.hiddenMatches(event);
    if (others.length) what.push(line("also: ", others.join(", ")));
    if (recurrence(event)) what.push(line("came back: ", recurrence(event)));
    const length =
      event.kind === "drift" ? "" : event.length + (event.isOngoing ? ", going on" : "");
    const row = html(
      "tr",
      { "aria-current": event === this.picked },
      html(
        "td",
        {},
        html("a", { href: address, "aria-label": `Event ${event.id}` }, `#${event.id}`),
      ),
      html("td", {}, badge(event)),
      html("td", {}, severityTag(event)),
      html("td", { class: "time" }, began(event)),
      html("td", { class: "time" }, length),
      html("td", { class: "number peak" }, peakOf(event, "×")),
      html("td", { class: "what" }, ...what),
    );
    row.onclick = ({ target }) => {
      if (!target.closest("a") && getSelection().isCollapsed) row.querySelector("a").click();
    };
    return row;
  }
}
