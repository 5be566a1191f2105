// The charts, one above another on one axis, and moving about in them.
import { LETTER_PIXELS } from "./axis.js";
import { button, byId, clamp, svg } from "./dom.js";
import { LevelPanel, SensorPanel } from "./panels.js";
import { Frame, path } from "./plot.js";
import { ChartStack, CLICK_PIXELS } from "./stack.js";

const LANE_HEIGHT = 22;
const FEWEST_STEPS = 5; // in view
const LEAST_MARGIN_ROWS = 50; // on each side of an event
const HATCH_PIXELS = 5;
const PAPER_WIDTH = 690; // between the margins of an A4 sheet
const BREAK_NAMES = { pause: "no rows", stop: "stopped", rewind: "clock set back" };
const SHAPES = {
  escalation: "m0-8l7 14h-14z",
  drift: "m0-8l7 8l-7 8l-7-8z",
  false: "m-4-4l8 8m0-8l-8 8",
};

export class Timeline extends ChartStack {
  events = []; // that the table lists
  picked = null;
  isPrinting = false;
  sensors = new Map();

  /** `on` has `pick`, for an event that was clicked, `drop`, for a sensor, and `zoom`. */
  constructor(data, axis, on) {
    super();
    Object.assign(this, { data, axis, on, view: axis.whole });
    this.index = new LevelPanel("Index: how unusual the rows are", 130, data.index, axis);
    this.drift = new LevelPanel(
      "Slow change: the same, against the training rows",
      84,
      data.drift,
      axis,
    );
    this.listen(byId("charts"));
    byId("dates").hidden = !axis.isDated;
    this.fillDates();
  }

  showSensors(numbers) {
    const panel = (i) => this.sensors.get(i) ?? new SensorPanel(i, this.data, this.axis);
    this.sensors = new Map(numbers.map((number) => [number, panel(number)]));
  }

  /** A view of these rows, with some on each side. */
  around({ start, end }) {
    const margin = Math.max(LEAST_MARGIN_ROWS, (end - Math.max(start, this.data.first)) / 2);
    return this.axis.span(start - margin, end + margin);
  }

  /** The reader's own move, which Back undoes. */
  zoom(view) {
    this.show(view);
    this.on.zoom({ isTyped: false });
  }

  show(view) {
    this.setView(view);
    this.fillDates();
  }

  setView([from, to]) {
    const [start, end] = this.axis.whole;
    const length = Math.min(Math.max(to - from, FEWEST_STEPS * this.axis.step), end - start);
    const left = clamp((from + to - length) / 2, start, end - length);
    this.view = length === end - start ? this.axis.whole : [left, left + length];
    this.cursor = null;
    this.draw();
  }

  fillDates() {
    const { axis } = this;
    if (!axis.isDated) return;
    ["from", "to"].forEach((id, i) => {
      const position = clamp(this.view[i], axis.positions[0], axis.positions.at(-1));
      byId(id).value = axis.text(position).slice(0, 16).replace(" ", "T");
    });
    byId("date-problem").textContent = "";
  }

  /** The fields keep what was typed, though the view may have to differ from it. */
  readDates() {
    const times = ["from", "to"].map((id) => Date.parse(`${byId(id).value}Z`));
    byId("date-problem").textContent =
      times[0] >= times[1] ? "The end must be after the start." : "";
    if (!(times[0] < times[1])) return;
    this.setView(times.map((time) => this.axis.positionOfTime(time)));
    this.on.zoom({ isTyped: true });
  }

  draw() {
    const frame = new Frame(this.view, this.isPrinting ? PAPER_WIDTH : byId("charts").clientWidth);
    this.frame = frame;
    if (frame.right <= frame.left) return; // it is hidden, and is drawn when it gets a width
    this.ticks = this.axis.ticks(frame);
    this.panels = [this.index, ...this.sensors.values(), this.drift];
    const lanes = this.lanes();
    const figures = this.panels.map((panel) => this.figure(panel, ...this.controlsOf(panel)));
    byId("panels").replaceChildren(this.ruler(true), ...lanes, ...figures, this.ruler(false));
    this.trimLegend();
    byId("show-all").setAttribute("aria-disabled", this.view === this.axis.whole);
    this.point(this.cursor);
  }

  spans(events) {
    return events.map(({ start, end }) => this.axis.span(start, end));
  }

  lanes() {
    const { frame, axis, data } = this;
    const of = (kind) => this.events.filter((event) => event.isAlerted && event.kind === kind);
    const onsets = (kind) => of(kind).map((event) => axis.position(event.start));
    const faint = this.events.filter((event) => !event.isAlerted);
    const middle = LANE_HEIGHT / 2;
    const lanes = [
      this.lane(
        "events",
        path("faint", frame.boxes(this.spans(faint), 7, 15)),
        path("alarm", frame.boxes(this.spans(of("alarm")), 3, 19, 4)),
        path("escalation", frame.marks(onsets("escalation"), middle, SHAPES.escalation)),
        path("drift", frame.marks(onsets("drift"), middle, SHAPES.drift)),
      ),
    ];
    if (of("sensor").length) {
      lanes.push(
        this.lane("sensors", path("sensor", frame.boxes(this.spans(of("sensor")), 7, 15, 4))),
      );
    }
    if (data.incidents.length || data.falseEvents.length) {
      const boxes = (verdict) => {
        const incidents = data.incidents.filter((incident) => incident.verdict === verdict);
        return frame.boxes(this.spans(incidents), 4, 18, 4);
      };
      const calls = data.falseEvents.map((row) => axis.position(row));
      const crosses = path("false", frame.marks(calls, middle, SHAPES.false));
      lanes.push(
        this.lane(
          "known",
          ...["found", "covered", "missed"].map((verdict) => path(verdict, boxes(verdict))),
          crosses,
        ),
      );
    }
    return lanes;
  }

  lane(name, ...shapes) {
    const label = svg("text", { x: this.frame.left - 6, y: 15, class: "label" }, name);
    const attributes = {
      class: "lane",
      "data-lane": name,
      role: "img",
      "aria-label": `Marks for ${name}`,
    };
    const behind = [this.grid(LANE_HEIGHT), ...this.breaks(LANE_HEIGHT, 0)];
    return this.canvas(LANE_HEIGHT, attributes, label, ...behind, ...shapes);
  }

  /** Breaks are drawn on top of the lines, so a narrow one must not hide a peak. */
  breaks(height, leastPixels) {
    const { frame, axis } = this;
    const [spans, labels] = [{ pause: [], stop: [], rewind: [] }, []];
    for (const [kind, before, after] of axis.breaks) {
      const span = [axis.position(before), axis.position(after)];
      const [left, right] = frame.pixels(span) ?? [0, -1];
      if (right - left < leastPixels) continue;
      const inset = Math.min(2, (right - left) / 2) / frame.scale;
      spans[kind].push([span[0] + inset, span[1] - inset]);
      if (leastPixels && right - left > LETTER_PIXELS * BREAK_NAMES[kind].length) {
        labels.push(svg("text", { x: (left + right) / 2, y: height / 2 + 4 }, BREAK_NAMES[kind]));
      }
    }
    const boxes = Object.keys(spans).map((kind) =>
      path(kind, frame.boxes(spans[kind], 0, height, 1)),
    );
    return [...boxes, ...labels];
  }

  overlays(height) {
    const { frame, axis } = this;
    const alarms = this.events.filter((event) => event.kind === "alarm");
    const rebaselines = this.data.rebaselines.map((row) => axis.position(row));
    return [
      path("shade", frame.boxes(this.spans(alarms), 0, height, 1)),
      path("picked", frame.boxes(this.spans(this.picked ? [this.picked] : []), 0, height)),
      ...this.breaks(height, HATCH_PIXELS),
      path("rebaseline", frame.marks(rebaselines, 0, `v${height}`)),
    ];
  }

  controlsOf(panel) {
    const attributes = { class: "drop", "aria-label": `Hide ${panel.title}` };
    return panel.sensor ? [button("×", () => this.on.drop(panel.number), attributes)] : [];
  }

  /** The nearest, and of those under the pointer the shortest. A failed sensor is in its lane. */
  eventAt(x, y) {
    const lane = byId("panels").querySelector("[data-lane=sensors]")?.getBoundingClientRect();
    const isOnSensors = Boolean(lane) && lane.top <= y && y < lane.bottom;
    const near = [];
    for (const event of this.events) {
      const pixels = this.frame.pixels(this.axis.span(event.start, event.end));
      if (!pixels || (event.kind === "sensor") !== isOnSensors) continue;
      // One that is only a few pixels wide is as easy to hit as its mark.
      const slack = pixels[1] - pixels[0] < CLICK_PIXELS ? CLICK_PIXELS / 2 : 0;
      const distance = Math.max(pixels[0] - slack - x, x - pixels[1] - slack, 0);
      if (distance <= CLICK_PIXELS) near.push({ event, distance, length: event.end - event.start });
    }
    const order = (a, b) =>
      a.distance - b.distance || a.event.isFaint - b.event.isFaint || a.length - b.length;
    return near.sort(order)[0]?.event;
  }

  /** A click zooms in on an event, and never out. */
  click(x, pointer) {
    const event = this.eventAt(x, pointer.clientY);
    const isWhole = this.view === this.axis.whole;
    if (!event || (event === this.picked && !isWhole)) return this.pointAt(this.frame.position(x));
    const [from, to] = this.around(event);
    this.on.pick(event, { keepsView: !isWhole && to - from > this.view[1] - this.view[0] });
  }

  listen(charts) {
    super.listen(charts);
    byId("show-all").onclick = () => this.zoom(this.axis.whole);
    charts.ondblclick = byId("show-all").onclick;
    byId("dates").onchange = () => this.readDates();
  }
}
