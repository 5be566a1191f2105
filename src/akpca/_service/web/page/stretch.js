// Which stretch the charts show. `last` in the address follows the latest row, while `from` and
// `to` hold still. With neither, the view chooses.
import { button, byId, clamp } from "../scripts/dom.js";
import { addressWith, asked } from "./address.js";
import { DAY, fieldTexts, HOUR, plantTime, SECOND } from "./clock.js";
import { morph } from "./morph.js";

const PRESETS = {
  hour: ["Hour", HOUR],
  day: ["Day", DAY],
  week: ["Week", 7 * DAY],
  month: ["Month", 30 * DAY],
  all: ["All", Infinity],
};
const FEWEST_ROWS = 250; // in the preset that an asset opens with
const LEAST_MARGIN_ROWS = 60; // before an event
const FEWEST_STEPS = 5; // in view

const addressText = (time) => new Date(time).toISOString().slice(0, -1).replace(".000", "");

export class Stretch {
  isTyped = false; // into the fields, and not yet shown

  constructor(onChange) {
    this.onChange = onChange;
    addEventListener("popstate", () => this.changed());
    const [from, to] = [byId("from"), byId("to")];
    byId("dates").oninput = () => {
      this.isTyped = true;
      const isBackwards = to.valueAsNumber <= from.valueAsNumber;
      to.setCustomValidity(isBackwards ? "The end must come after the start." : "");
    };
    byId("dates").onsubmit = (submission) => {
      submission.preventDefault();
      this.go({ from: from.value, to: to.value });
    };
  }

  /** `event` is the one to show unless the reader has chosen otherwise, or null. */
  follow({ first, latest, rows }, event) {
    const [start, end] = [plantTime(first), plantTime(latest)];
    const nSteps = rows.trained + rows.scored + rows.stopped - 1;
    this.step = nSteps > 0 && end > start ? (end - start) / nSteps : SECOND;
    this.whole = [start - this.step / 2, end + this.step / 2];
    this.event = event && !Number.isNaN(plantTime(event.start)) ? event : null;
  }

  /** The name of a preset, "event", or null where the ends are fixed. */
  get choice() {
    if (plantTime(asked("from")) < plantTime(asked("to"))) return null;
    if (Object.hasOwn(PRESETS, asked("last"))) return asked("last");
    if (this.event) return "event";
    return Object.keys(PRESETS).find((name) => PRESETS[name][1] >= FEWEST_ROWS * this.step);
  }

  get view() {
    const { choice, whole } = this;
    if (choice === null) return [plantTime(asked("from")), plantTime(asked("to"))];
    if (choice !== "event") return [Math.max(whole[1] - PRESETS[choice][1], whole[0]), whole[1]];
    const [start, last] = [plantTime(this.event.start), plantTime(this.event.last)];
    const margin = Math.max(last - start, LEAST_MARGIN_ROWS * this.step);
    return [start - 2 * margin, Math.min(last + margin, Math.max(whole[1], last))];
  }

  /** For the API. A typed date may lie centuries from any row. */
  queryOf(view) {
    const [start, end] = view.map((time) => clamp(time, ...this.whole));
    return { start: Math.floor(start), end: Math.ceil(end) };
  }

  /** A view that reaches past the kept rows is moved back within them. */
  zoom([from, to]) {
    const [start, end] = this.whole;
    const length = Math.max(to - from, FEWEST_STEPS * this.step, FEWEST_STEPS);
    if (length >= end - start) return this.go({ last: "all" });
    const left = clamp((from + to - length) / 2, start, end - length);
    this.go({ from: addressText(left), to: addressText(left + length) });
  }

  go(choice) {
    const address = addressWith({ last: "", from: "", to: "", ...choice });
    if (address !== location.href) history.pushState(null, "", address);
    this.changed();
  }

  changed() {
    this.isTyped = false;
    byId("to").setCustomValidity("");
    this.onChange();
  }

  show() {
    const { choice } = this;
    const preset = (name, label) =>
      button(label, () => this.go({ last: name === "event" ? "" : name }), {
        "data-key": name,
        "aria-pressed": name === choice,
      });
    const presets = Object.entries(PRESETS).map(([name, [label]]) => preset(name, label));
    morph(byId("presets"), [this.event && preset("event", "Event"), ...presets]);
    if (!this.isTyped && !document.activeElement.matches("#dates input")) {
      [byId("from").value, byId("to").value] = fieldTexts(this.view);
    }
  }
}
