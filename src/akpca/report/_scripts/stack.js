// Charts one above another on one axis, with a cursor. The report and the service both extend it.
import { byId, clamp, html, nearestPlace, svg } from "./dom.js";
import { path } from "./plot.js";

const AXIS_HEIGHT = 34;
export const CLICK_PIXELS = 5;

/**
 * A subclass keeps `axis`, `view`, `frame`, `ticks` and `panels`, of which one is the `index`.
 * It has `zoom(view)`, `click(x)`, and `overlays(height)` for the shapes on top of each chart.
 */
export class ChartStack {
  cursor = null;

  constructor() {
    byId("charts").replaceChildren(
      html("div", { id: "panels" }),
      html("div", { id: "cursor", hidden: "" }),
      html("div", { id: "brush", hidden: "" }),
      html("b", { id: "moment" }),
    );
  }

  /** Move each end of the view by a share of its length. */
  move(fromShare, toShare) {
    const [from, to] = this.view;
    this.zoom([from + fromShare * (to - from), to + toShare * (to - from)]);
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

  figure(panel, ...controls) {
    const { frame } = this;
    const { height, title } = panel;
    const { scale, shapes } = panel.draw(frame);
    const inner = { x: frame.left, width: frame.right - frame.left, height };
    const plot = svg(
      "svg",
      { ...inner, viewBox: `${inner.x} 0 ${inner.width} ${height}` },
      ...shapes,
      this.grid(
        height,
        scale.ticks.map(([value]) => scale.y(value)),
      ),
      ...this.overlays(height),
    );
    const labels = scale.ticks.map(([value, text]) =>
      svg("text", { x: frame.left - 6, y: scale.y(value) + 4, class: "label" }, text),
    );
    panel.output = html("span", { class: "readout" });
    const caption = html("figcaption", {}, html("b", {}, title), panel.output, ...controls);
    const attributes = { role: "img", "aria-label": `Chart of ${title}` };
    return html("figure", {}, caption, this.canvas(height, attributes, plot, ...labels));
  }

  /** The legend names only what is drawn. */
  trimLegend() {
    for (const item of byId("legend").children) {
      item.hidden = !byId("panels").querySelector(`.${item.dataset.kind}:not([d=""])`);
    }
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

  /** Handlers are assigned, and not added, so that another asset's replace them. */
  listen(charts) {
    byId("zoom-in").onclick = () => this.move(0.25, -0.25);
    byId("zoom-out").onclick = () => this.move(-0.5, 0.5);
    byId("earlier").onclick = () => this.move(-0.5, -0.5);
    byId("later").onclick = () => this.move(0.5, 0.5);
    charts.onkeydown = (press) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[press.key];
      if (!direction || press.ctrlKey || press.altKey || press.metaKey) return;
      press.preventDefault();
      this.step(direction, press.shiftKey);
    };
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
      if (Math.abs(x - from) <= CLICK_PIXELS) this.click(x, pointer);
      else if (pointer.pointerType === "mouse") {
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
