// Lists of events and of answers.
import { byId, html } from "../scripts/dom.js";
import { eventAddress } from "./address.js";
import { apiAddress, read } from "./api.js";
import { plantText, readerTime } from "./clock.js";
import { refresh } from "./live.js";
import { morph } from "./morph.js";
import { answerTag, severityTag, tag } from "./tags.js";
import { isOpen, KIND_NAMES, lengthOf } from "./words.js";

const [FIRST_EVENTS, MORE_EVENTS] = [6, 25];

/** The latest events of one asset or, without one, of the site. */
export class EventList {
  nShown = FIRST_EVENTS;

  constructor(asset = null) {
    this.filter = asset === null ? {} : { asset };
    byId("export-events").href = apiAddress("export", this.filter);
    byId("more-events").onclick = () => {
      this.nShown += MORE_EVENTS;
      refresh();
    };
  }

  /** One more than is shown tells whether there are earlier ones. */
  async update() {
    const { nShown } = this;
    const events = await read("events", { ...this.filter, limit: nShown + 1 });
    const entries = events
      .slice(0, nShown)
      .map((event) => eventEntry(event, !("asset" in this.filter)));
    showEntries(byId("events"), entries, "No event has been alerted.");
    byId("more-events").hidden = events.length <= nShown;
    byId("export-events").hidden = !events.length;
  }
}

export function showEntries(list, entries, ifNone) {
  morph(list, entries.length ? entries : [html("li", { class: "muted" }, ifNone)]);
}

export function eventEntry(event, isAssetNamed = false) {
  const href = eventAddress(event.asset, event.id);
  const title = isAssetNamed ? `${event.asset}: ${event.headline}` : event.headline;
  const length = lengthOf(event) && `, for ${lengthOf(event)}`;
  const going = isOpen(event) ? tag("Going on", "bad", "loud") : "";
  return html(
    "li",
    { "data-key": href },
    html("a", { href }, title),
    html("p", { class: "muted" }, `${KIND_NAMES[event.kind]} · ${plantText(event.start)}${length}`),
    html("div", { class: "tags" }, going, severityTag(event.severity), answerTag(event)),
    event.note && html("blockquote", { class: "excerpt" }, event.note),
  );
}

/** With an asset, an answer links to its event. */
export function logEntry({ time, action, event, words, note }, asset = null) {
  const isLinked = asset !== null && event !== null;
  const link = isLinked
    ? [" · ", html("a", { href: eventAddress(asset, event) }, `Event ${event}`)]
    : [];
  return html(
    "li",
    { "data-key": `${time} ${action}` },
    html("p", { class: "muted" }, readerTime(time), ...link),
    html("p", {}, words),
    note && html("blockquote", {}, note),
  );
}
