// An asset's charts. Each stretch is fetched anew, in as many buckets as there are pixels.
import { byId, clamp, nearestPlace } from "../scripts/dom.js";
import { Finder } from "../scripts/finder.js";
import { Frame, path } from "../scripts/plot.js";
import { ChartStack, CLICK_PIXELS } from "../scripts/stack.js";
import { eventAddress } from "./address.js";
import { apiAddress, assetPath, read } from "./api.js";
import { plantTime } from "./clock.js";
import { refresh } from "./live.js";
import { morph } from "./morph.js";
import { chartsOf } from "./series.js";
import { Stretch } from "./stretch.js";
import { movedIn } from "./words.js";

const FIRST_SENSORS = 12; // of an asset
const MOST_SENSORS = 50; // that the API gives at once
const [FEWEST_POINTS, MOST_POINTS] = [100, 4000];
const LEADING_HEIGHT = 190;
const MOST_EVENTS = 1000; // that are shaded

export class Board extends ChartStack {
  sensors = [];
  finder = null;
  index = null;
  nLoads = 0;

  /** The charts of an event show its sensors and the inputs, and open at its time. */
  constructor(name, { isOfEvent = false } = {}) {
    super();
    Object.assign(this, { name, isOfEvent });
    this.stretch = new Stretch(() => this.reload());
    this.listen(byId("charts"));
    byId("choose").onclick = () => {
      byId("choices").toggleAttribute("hidden");
      byId("choose").setAttribute("aria-expanded", !byId("choices").hidden);
    };
    addEventListener("resize", () => this.draw());
  }

  get view() {
    return this.stretch.view;
  }

  zoom(view) {
    this.stretch.zoom(view);
  }

  /** A mouse opens the alarm that it clicks on. A finger has no other way to read a value. */
  click(x, pointer) {
    const position = this.frame.position(x);
    const alarm = this.alarms.find((event) => {
      const [left, right] = this.frame.pixels(spanOf(event)) ?? [];
      return left - CLICK_PIXELS <= x && x <= right + CLICK_PIXELS;
    });
    if (alarm && !this.isOfEvent && pointer.pointerType === "mouse") {
      location.assign(eventAddress(this.name, alarm.id));
    } else this.pointAt(position);
  }

  /** `event` is the one whose sensors come first, if any. */
  async update(asset, event) {
    byId("no-rows").hidden = asset.first !== null;
    byId("drawing").hidden = asset.first === null;
    if (asset.first === null) return;
    this.maintenance = asset.maintenance;
    this.stretch.follow(asset, this.isOfEvent ? event : null);
    this.offerSensors(asset.sensors, event);
    const isDragging = !byId("brush").hidden;
    if (!isDragging) await this.load();
  }

  /** After the reader's choice. If it fails, the next update says why. */
  reload() {
    byId("charts").setAttribute("aria-busy", true);
    this.load().catch(refresh);
  }

  async load() {
    const { view, sensors } = this;
    const ticket = ++this.nLoads;
    const names = this.finder.shown.map((number) => sensors[number].name);
    this.stretch.show();
    byId("export-rows").href = apiAddress(
      `${assetPath(this.name)}/export`,
      this.stretch.queryOf(view),
    );
    const [series, events] = await Promise.all([this.seriesOf(view, names), this.eventsIn(view)]);
    if (ticket !== this.nLoads) return; // another stretch has been asked for since
    const pointed = this.index?.series.positions[this.cursor];
    const alarms = events.filter((event) => event.kind === "alarm");
    Object.assign(this, { drawnView: view, alarms }, chartsOf(series, sensors));
    const isPointedAt = series.times.length && view[0] <= pointed && pointed <= view[1];
    this.cursor = isPointedAt ? nearestPlace(this.index.series.positions, pointed) : null;
    morph(byId("chart-note"), [noteOn(series, names)]);
    byId("charts").removeAttribute("aria-busy");
    this.draw();
  }

  async seriesOf(view, names) {
    const points = clamp(byId("drawing").clientWidth, FEWEST_POINTS, MOST_POINTS);
    const wanted = names.slice(0, MOST_SENSORS).map((name) => ["sensor", name]);
    const query = [...Object.entries({ ...this.stretch.queryOf(view), points }), ...wanted];
    const series = await read(`${assetPath(this.name)}/series`, query);
    return names.length ? series : { ...series, sensors: [] };
  }

  eventsIn(view) {
    return read("events", { asset: this.name, ...this.stretch.queryOf(view), limit: MOST_EVENTS });
  }

  /** The reader's choice stays for as long as the asset has the same sensors. */
  offerSensors(sensors, event) {
    const namesOf = (list) => JSON.stringify(list.map(({ name }) => name));
    const isSame = this.finder && namesOf(sensors) === namesOf(this.sensors);
    this.sensors = sensors;
    if (isSame) return;
    const offers = sensors.map(({ name, is_input: isInput }) => ({ name, isInput }));
    const moved = (event ? movedIn(event, { sensors }) : [])
      .map((variable) => sensors.findIndex(({ name }) => name === variable.name))
      .filter((number) => number >= 0);
    // Inputs say what the machine was doing at the time.
    const inputs = [...sensors.keys()].filter((number) => sensors[number].is_input);
    const others = this.isOfEvent && moved.length ? inputs : sensors.keys();
    this.finder = new Finder(offers, () => this.reload());
    this.finder.ofEvent = [...new Set([...moved, ...others])].slice(0, FIRST_SENSORS);
    this.finder.offer();
  }

  draw() {
    if (!this.index) return;
    byId("charts").hidden = !this.index.rows.length;
    const width = byId("charts").clientWidth;
    if (!width) return;
    this.frame = new Frame(this.drawnView, width);
    this.ticks = this.axis.ticks(this.frame);
    this.panels = this.orderPanels();
    const figures = this.panels.map((panel) => this.figure(panel));
    byId("panels").replaceChildren(this.ruler(true), ...figures, this.ruler(false));
    this.trimLegend();
    this.point(this.cursor);
  }

  /** On an event's page, the sensor that it names is the first thing to see. */
  orderPanels() {
    const index = this.index.values.some(Number.isFinite) ? [this.index] : [];
    const [first, ...others] = this.sensorPanels;
    if (!this.isOfEvent || !first) return [...index, ...this.sensorPanels];
    first.height = LEADING_HEIGHT;
    return [first, ...index, ...others];
  }

  overlays(height) {
    const boxes = (kind, spans) => path(kind, this.frame.boxes(spans, 0, height));
    return [
      boxes("stop", this.gaps),
      boxes("maintenance", this.maintenance.map(spanOf)),
      boxes("shade", this.alarms.map(spanOf)),
      boxes("picked", this.stretch.event ? [spanOf(this.stretch.event)] : []),
    ];
  }
}

const spanOf = ({ start, last, end }) => [plantTime(start), plantTime(last ?? end)];

function noteOn(series, names) {
  if (!series.times.length) return "No rows are kept from this stretch.";
  return names.length > MOST_SENSORS ? `Only the first ${MOST_SENSORS} sensors are drawn.` : "";
}
