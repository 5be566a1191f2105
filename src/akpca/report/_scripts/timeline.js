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

  /** `on` has `pick`, for an event that was clicked, and `drop`, for a sensor. */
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
  }

  showSensors(numbers) {
    const panel = (i) => this.sensors.get(i) ?? new SensorPanel(i, this.data, this.axis);
    this.sensors = new Map(numbers.map((number) => [number, panel(number)]));
  }

  goToRows(first, last) {
    const margin = Math.max(LEAST_MARGIN_ROWS, (last - Math.max(first, this.data.first)) / 2);
    this.zoom(this.axis.span(first - margin, last + margin));
  }

  zoom([from, to]) {
    const [start, end] = this.axis.whole;
    const length = Math.min(Math.max(to - from, FEWEST_STEPS * this.axis.step), end - start);
    const left = clamp((from + to - length) / 2, start, end - length);
    this.view = length === end - start ? this.axis.whole : [left, left + length];
    this.cursor = null;
    this.draw();
  }

  draw() {
    const frame = new Frame(this.view, this.isPrinting ? PAPER_WIDTH : byId("charts").clientWidth);
    this.frame = frame;
    this.ticks = this.axis.ticks(frame);
    this.panels = [this.index, ...this.sensors.values(), this.drift];
    const lanes = this.lanes();
    const figures = this.panels.map((panel) => this.figure(panel, ...this.controlsOf(panel)));
    byId("panels").replaceChildren(this.ruler(true), ...lanes, ...figures, this.ruler(false));
    this.trimLegend();
    byId("show-all").setAttribute("aria-disabled", this.view === this.axis.whole);
    if (this.axis.isDated) {
      const ends = this.view.map((end) =>
        clamp(end, this.axis.positions[0], this.axis.positions.at(-1)),
      );
      const times = ends.map((end) => this.axis.text(end).slice(0, 16).replace(" ", "T"));
      [byId("from"), byId("to")].forEach((field, i) => {
        if (field !== document.activeElement) field.value = times[i];
      });
    }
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
        const incidents = data.incidents.filter((incident) => incident[2] === verdict);
        return frame.boxes(
          incidents.map(([first, last]) => axis.span(first, last)),
          4,
          18,
          4,
        );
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
    const attributes = { class: "lane", role: "img", "aria-label": `Marks for ${name}` };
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

  eventAt(x) {
    const near = this.events.filter((event) => {
      const pixels = this.frame.pixels(this.axis.span(event.start, event.end));
      return pixels && pixels[0] - CLICK_PIXELS <= x && x <= pixels[1] + CLICK_PIXELS;
    });
    const distance = (event) => Math.abs(this.frame.x(this.axis.position(event.start)) - x);
    return near.sort((a, b) => b.isAlerted - a.isAlerted || distance(a) - distance(b))[0];
  }

  click(x) {
    const event = this.eventAt(x);
    if (event && (event !== this.picked || this.view === this.axis.whole)) this.on.pick(event);
    else this.pointAt(this.frame.position(x));
  }

  listen(charts) {
    super.listen(charts);
    byId("show-all").onclick = () => this.zoom(this.axis.whole);
    charts.ondblclick = byId("show-all").onclick;
    byId("dates").onchange = () => {
      const times = ["from", "to"].map((id) => Date.parse(`${byId(id).value}Z`));
      if (times[0] < times[1]) this.zoom(times.map((time) => this.axis.positionOfTime(time)));
    };
  }
}
