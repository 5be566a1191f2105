// One event: what is wrong, what to do about it, and what others have found.
import { byId, html } from "../scripts/dom.js";
import { assetAddress, eventAddress } from "./address.js";
import { answer, offerDialog, onSubmit, openerOf } from "./answers.js";
import { assetPath, eventPath, post, read, remove } from "./api.js";
import { Board } from "./board.js";
import { plantText, plantTime } from "./clock.js";
import { factsOf } from "./facts.js";
import { Holds } from "./holds.js";
import { eventEntry, logEntry, showEntries } from "./lists.js";
import { morph } from "./morph.js";
import { answerTag, severityTag, tag } from "./tags.js";
import { isOpen, isPresent, KIND_NAMES, movedIn, reading, sensorOf, unitBeside } from "./words.js";

const MOST_OTHERS = 10; // events of the same time
const ADVICE = {
  alarm: "Check the machine at this sensor. Then mark the event, so that the monitor learns.",
  escalation:
    "Something new began during an alarm, or it grew much worse. Look at the machine now.",
  sensor:
    "Check the sensor, its wiring and its feed. Until it works again, a fault in it goes unseen.",
  drift: "Check the sensor's calibration, and look for wear or fouling.",
  over: "It is over. Mark it as a fault or as normal, so that the monitor knows when it returns.",
  fault: "It is marked as a fault, and is alerted whenever it returns. Note what mended it.",
  normal:
    "It is marked as normal, and is not alerted again. If that was wrong, take the mark back.",
};

export class EventView {
  static template = "event-view";

  constructor(name, id) {
    Object.assign(this, { name, path: eventPath(name, id) });
    this.holds = new Holds(name);
    this.board = new Board(name, { isOfEvent: true });
    morph(byId("trail"), [
      html("span", { class: "step" }, html("a", { href: assetAddress(name) }, name)),
      html("span", { class: "step" }, `Event ${id}`),
    ]);
    onSubmit("remark", ({ note = "" }) => post(`${this.path}/note`, { note }));
    for (const verdict of ["fault", "normal"]) {
      offerDialog(verdict, ({ note }) => post(`${this.path}/mark`, { verdict, note }));
    }
    byId("acknowledge").onclick = ({ target }) =>
      answer(target, () => post(`${this.path}/acknowledge`));
    byId("unmark").onclick = ({ target }) => answer(target, () => remove(`${this.path}/mark`));
  }

  async update() {
    // In this order, so that the event is never older than the asset's latest row.
    const asset = await read(`${assetPath(this.name)}/summary`);
    const event = await read(`${this.path}/story`);
    const title = `${event.asset}: ${event.headline}`;
    const moved = movedIn(event, asset);
    const [last, others] = await Promise.all([
      this.lastReading(event, asset),
      this.eventsDuring(event),
    ]);
    // An escalation ends when it is no longer new, and its cause may last as long as its alarm.
    const isAlarmOn = others.some((other) => other.kind === "alarm" && isOpen(other));
    const isLingering = event.kind === "escalation" && !isPresent(event, asset) && isAlarmOn;
    byId("finding").dataset.tone = isOpen(event) || isLingering ? "bad" : "plain";
    morph(byId("event-title"), [title]);
    morph(byId("event-tags"), tagsOf(event));
    morph(byId("facts"), factsOf(event, asset, { last, isLingering }));
    morph(byId("advice"), adviceOf(event, isLingering));
    morph(
      byId("overlapping"),
      others.map((other) => eventEntry(other)),
    );
    byId("meanwhile").hidden = !others.length;
    morph(
      byId("variables"),
      moved.map((variable) => variableRow(variable, asset)),
    );
    byId("moved").hidden = !moved.length;
    const similar = event.similar.map((each) => eventEntry(each));
    showEntries(byId("similar"), similar, "This asset has had none.");
    morph(
      byId("event-log"),
      event.log.map((entry) => logEntry(entry)),
    );
    offerAnswers(event);
    this.holds.show(asset);
    byId("view").hidden = false;
    await this.board.update(asset, event);
    return title;
  }

  async eventsDuring({ id, start, last }) {
    const stretch = { start: plantTime(start), end: plantTime(last) };
    if (Number.isNaN(stretch.start + stretch.end)) return [];
    const events = await read("events", { asset: this.name, ...stretch, limit: MOST_OTHERS + 1 });
    return events.filter((other) => other.id !== id);
  }

  /** An event's own figures are from its start, and one that goes on may have come far since. */
  async lastReading(event, asset) {
    const [name, time] = [event.variables[0]?.name, plantTime(event.last)];
    if (!isOpen(event) || !sensorOf(asset, name) || Number.isNaN(time)) return null;
    const query = { start: time, end: time + 1, sensor: name };
    const [curve] = (await read(`${assetPath(this.name)}/series`, query)).sensors;
    const [actual, expected] = [curve.high.at(-1) ?? null, curve.expected_high.at(-1) ?? null];
    return actual === null || expected === null ? null : { name, actual, expected };
  }
}

function tagsOf(event) {
  const kind = KIND_NAMES[event.kind];
  const hasEnd = event.kind === "alarm" || event.kind === "sensor"; // the others mark a moment
  const past = hasEnd ? `Past ${kind.toLowerCase()}` : kind;
  return [
    isOpen(event) ? tag(`${kind} now`, "bad", "loud") : tag(past, "plain"),
    severityTag(event.severity),
    answerTag(event),
  ];
}

function adviceOf(event, isLingering) {
  const isOver = !isOpen(event) && !isLingering && event.kind !== "drift";
  const advice = html("p", {}, ADVICE[event.mark ?? (isOver ? "over" : event.kind)]);
  const earlier = event.similar.find(({ note }) => note);
  if (!earlier) return [advice];
  const link = html(
    "a",
    { href: eventAddress(earlier.asset, earlier.id) },
    plantText(earlier.start),
  );
  return [
    advice,
    html("p", {}, "When it happened on ", link, ", someone noted:"),
    html("blockquote", { class: "excerpt" }, earlier.note),
  ];
}

function variableRow({ name, actual, expected }, asset) {
  const unit = unitBeside(sensorOf(asset, name) ?? { name, unit: "" });
  return html(
    "tr",
    {},
    html("th", { scope: "row" }, unit ? `${name} (${unit})` : name),
    html("td", {}, reading(actual, expected)),
    html("td", {}, reading(expected, actual)),
  );
}

/** When the button that was pressed goes, the focus moves to the words that replace it. */
function offerAnswers({ acknowledged, mark }) {
  const focused = document.activeElement;
  byId("acknowledge").hidden = acknowledged;
  byId("unmark").hidden = !mark;
  for (const verdict of ["fault", "normal"]) openerOf(verdict).hidden = Boolean(mark);
  if (focused.hidden) byId("advice").focus({ preventScroll: true });
}
