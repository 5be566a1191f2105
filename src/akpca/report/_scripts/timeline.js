// The charts, one above another on one axis, and moving about in them.
import { LETTER_PIXELS } from "./axis.js";
import { button, byId, clamp, html, nearestPlace, svg } from "./dom.js";
import { LevelPanel, SensorPanel } from "./panels.js";
import { Frame, path } from "./plot.js";

const [LANE_HEIGHT, AXIS_HEIGHT] = [22, 34];
const FEWEST_STEPS = 5; // in view
const LEAST_MARGIN_ROWS = 50; // on each side of an event
const [CLICK_PIXELS, HATCH_PIXELS] = [5, 5];
const PAPER_WIDTH = 690; // between the margins of an A4 sheet
const BREAK_NAMES = { pause: "no rows", stop: "stopped", rewind: "clock set back" };
const SHAPES = {
  escalation: "m0-8l7 14h-14z",
  drift: "m0-8l7 8l-7 8l-7-8z",
  false: "m-4-4l8 8m0-8l-8 8",
};

export class Timeline {
  events = []; // that the table lists
  picked = null;
  cursor = null;
  isPrinting = false;
  sensors = new Map();

  /** `on` has `pick`, for an event that was clicked, and `drop`, for a sensor. */
  constructor(data, axis, on) {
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

  /** Move each end of the view by a share of its length. */
  move(fromShare, toShare) {
    const [from, to] = this.view;
    this.zoom([from + fromShare * (to - from), to + toShare * (to - from)]);
  }

  draw() {
    const frame = new Frame(this.view, this.isPrinting ? PAPER_WIDTH : byId("charts").clientWidth);
    this.frame = frame;
    this.ticks = this.axis.ticks(frame);
    this.panels = [this.index, ...this.sensors.values(), this.drift];
    const lanes = this.lanes();
    const figures = this.panels.map((panel) => this.figure(panel));
    byId("panels").replaceChildren(this.ruler(true), ...lanes, ...figures, this.ruler(false));
    for (const item of byId("legend").children) {
      item.hidden = !byId("panels").querySelector(`.${item.dataset.kind}:not([d=""])`);
    }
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

  canvas(height, attributes, ...shapes) {
    return svg("svg", { viewBox: `0 0 ${this.frame.width} ${height}`, ...attributes }, ...shapes);
  }

  ruler(isOnTop) {
    const labels = this.ticks.map(({ position, lines }) => {
      const x = this.frame.x(position);
      const y = (i) => (isOnTop ? AXIS_HEIGHT - 5 - 14 * i : 14 + 14 * i);
      return svg("text", {}, ...lines.map((line, i) => svg("tspan", { x, y: y(i) }, line)));
    });
    return this.canvas(AXIS_HEIGHT, { class: "ruler", "aria-hidden": true }, ...labels);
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

  grid(height, levels = []) {
    const { frame } = this;
    const uprights = frame.marks(
      this.ticks.map((tick) => tick.position),
      0,
      `v${height}`,
    );
    return path(
      "grid",
      uprights + levels.map((y) => `M${frame.left} ${y}H${frame.right}`).join(""),
    );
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

  figure(panel) {
    const { frame, axis } = this;
    const { height, title } = panel;
    const { scale, shapes } = panel.draw(frame);
    const alarms = this.events.filter((event) => event.kind === "alarm");
    const rebaselines = this.data.rebaselines.map((row) => axis.position(row));
    const inner = { x: frame.left, width: frame.right - frame.left, height };
    const plot = svg(
      "svg",
      { ...inner, viewBox: `${inner.x} 0 ${inner.width} ${height}` },
      ...shapes,
      this.grid(
        height,
        scale.ticks.map(([value]) => scale.y(value)),
      ),
      path("shade", frame.boxes(this.spans(alarms), 0, height, 1)),
      path("picked", frame.boxes(this.spans(this.picked ? [this.picked] : []), 0, height)),
      ...this.breaks(height, HATCH_PIXELS),
      path("rebaseline", frame.marks(rebaselines, 0, `v${height}`)),
    );
    const labels = scale.ticks.map(([value, text]) =>
      svg("text", { x: frame.left - 6, y: scale.y(value) + 4, class: "label" }, text),
    );
    panel.output = html("span", { class: "readout" });
    const caption = html("figcaption", {}, html("b", {}, title), panel.output);
    if (panel.sensor) {
      const attributes = { class: "drop", "aria-label": `Hide ${title}` };
      caption.append(button("×", () => this.on.drop(panel.number), attributes));
    }
    const chart = this.canvas(
      height,
      { role: "img", "aria-label": `Chart of ${title}` },
      plot,
      ...labels,
    );
    return html("figure", {}, caption, chart);
  }

  /** Put the cursor on a place of the index's line, or nowhere, and say what is there. */
  point(place) {
    this.cursor = place;
    const [row, position] = [this.index.rows[place], this.index.series.positions[place]];
    byId("cursor").hidden = place === null;
    byId("moment").textContent = place === null ? "" : this.axis.text(position);
    if (place !== null) byId("cursor").style.left = `${this.frame.x(position)}px`;
    for (const panel of this.panels)
      panel.output.textContent = place === null ? "" : panel.readout(row);
  }

  pointAt(position) {
    this.point(nearestPlace(this.index.series.positions, position));
  }

  /** The arrows move the cursor by a row, or with Shift by a twentieth of the view. */
  step(direction, isLong) {
    const { positions } = this.index.series;
    const [from, to] = this.view;
    let place = this.cursor ?? nearestPlace(positions, (from + to) / 2);
    const far = nearestPlace(positions, positions[place] + (direction * (to - from)) / 20);
    place = isLong && far !== place ? far : clamp(place + direction, 0, positions.length - 1);
    const position = positions[place];
    if (position < from || position > to)
      this.zoom([position - (to - from) / 2, position + (to - from) / 2]);
    this.point(place);
    const readouts = this.panels.map((panel) => `${panel.title}: ${panel.output.textContent}`);
    byId("spoken").textContent = [byId("moment").textContent, ...readouts].join(". ");
  }

  eventAt(x) {
    const near = this.events.filter((event) => {
      const pixels = this.frame.pixels(this.axis.span(event.start, event.end));
      return pixels && pixels[0] - CLICK_PIXELS <= x && x <= pixels[1] + CLICK_PIXELS;
    });
    const distance = (event) => Math.abs(this.frame.x(this.axis.position(event.start)) - x);
    return near.sort((a, b) => b.isAlerted - a.isAlerted || distance(a) - distance(b))[0];
  }

  /** Handlers are assigned, and not added, so that another asset's replace them. */
  listen(charts) {
    const actions = {
      "zoom-in": () => this.move(0.25, -0.25),
      "zoom-out": () => this.move(-0.5, 0.5),
      earlier: () => this.move(-0.5, -0.5),
      later: () => this.move(0.5, 0.5),
      "show-all": () => this.zoom(this.axis.whole),
    };
    for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
    byId("dates").onchange = () => {
      const times = ["from", "to"].map((id) => Date.parse(`${byId(id).value}Z`));
      if (times[0] < times[1]) this.zoom(times.map((time) => this.axis.positionOfTime(time)));
    };
    charts.onkeydown = (press) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[press.key];
      if (!direction || press.ctrlKey || press.altKey || press.metaKey) return;
      press.preventDefault();
      this.step(direction, press.shiftKey);
    };
    charts.ondblclick = actions["show-all"];
    this.listenToPointer(charts);
  }

  /** A mouse drags to zoom. A finger only points, so that a swipe scrolls the page. */
  listenToPointer(charts) {
    const xOf = (pointer) => pointer.clientX - charts.getBoundingClientRect().left;
    const brush = byId("brush");
    let start = null;
    charts.onpointerdown = (pointer) => {
      if (pointer.button || pointer.target.closest("button")) return;
      start = xOf(pointer);
      charts.setPointerCapture(pointer.pointerId);
    };
    charts.onpointermove = (pointer) => {
      const x = xOf(pointer);
      this.pointAt(this.frame.position(x));
      if (start === null || pointer.pointerType !== "mouse") return;
      brush.hidden = Math.abs(x - start) <= CLICK_PIXELS;
      Object.assign(brush.style, {
        left: `${Math.min(x, start)}px`,
        width: `${Math.abs(x - start)}px`,
      });
    };
    charts.onpointerup = (pointer) => {
      const [from, x] = [start, xOf(pointer)];
      charts.onpointercancel();
      if (from === null) return;
      if (Math.abs(x - from) <= CLICK_PIXELS) {
        const event = this.eventAt(x);
        if (event && (event !== this.picked || this.view === this.axis.whole)) this.on.pick(event);
        else this.pointAt(this.frame.position(x));
      } else if (pointer.pointerType === "mouse") {
        this.zoom([Math.min(x, from), Math.max(x, from)].map((end) => this.frame.position(end)));
      }
    };
    charts.onpointercancel = () => {
      start = null;
      brush.hidden = true;
    };
    charts.onpointerleave = (pointer) => {
      if (pointer.pointerType === "mouse") this.point(null);
    };
  }
}
