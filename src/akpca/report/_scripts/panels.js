// What one chart shows. Each has a `title`, a `height`, `draw` and `readout`.
import { level, nearestPlace, svg } from "./dom.js";
import { levelScale, linearScale, path } from "./plot.js";

const WIDE_STEP_PIXELS = 1.5; // from which on the single rows of an excerpt add something

export class LevelPanel {
  constructor(title, height, { rows, values }, axis) {
    Object.assign(this, { title, height, rows, values });
    this.series = { positions: rows.map((row) => axis.position(row)), low: values, high: values };
  }

  draw(frame) {
    const scale = levelScale(frame.extent(this.series), this.height);
    const limit = path("limit", `M${frame.left} ${scale.y(1)}H${frame.right}`);
    return { scale, shapes: [path("actual", frame.outline(this.series, scale.y)), limit] };
  }

  readout(row) {
    const place = nearestPlace(this.rows, row);
    if (Number.isNaN(this.values[place])) return "not scored";
    return `${this.rows[place] === row ? "" : "about "}${level(this.values[place])} times the limit`;
  }
}

/** Readings in steps of some rows. `actual` and `expected` have the lows, then any highs. */
class Layer {
  constructor({ actual, expected }, first, stop, stepRows, band, axis) {
    Object.assign(this, { actual, expected, first, stop, stepRows });
    // A step of several rows is drawn flat, from its first row to its last.
    const nEnds = Math.min(stepRows, 2);
    const each = (valueAt) =>
      Float64Array.from({ length: nEnds * actual[0].length }, (_, i) =>
        valueAt(Math.floor(i / nEnds), i % nEnds),
      );
    const positions = each((step, end) =>
      axis.position(Math.min(first + (step + end) * stepRows, stop) - end),
    );
    const between = (ends, margin) => ({
      positions,
      low: each((step) => ends[0][step] - margin),
      high: each((step) => ends.at(-1)[step] + margin),
    });
    this.span = [positions[0], positions.at(-1)];
    this.series = {
      band: between(expected, band),
      expected: between(expected, 0),
      actual: between(actual, 0),
    };
  }

  shapes(frame, y, style) {
    const kinds = Object.entries(this.series);
    return kinds.map(([kind, series]) => path(`${kind} ${style}`, frame.outline(series, y)));
  }

  at(row) {
    const step = Math.floor((row - this.first) / this.stepRows);
    return [this.actual, this.expected].map((ends) => ends.map((values) => values[step]));
  }
}

export class SensorPanel {
  height = 116;

  constructor(number, data, axis) {
    const sensor = data.sensors[number];
    Object.assign(this, { number, sensor });
    this.title = sensor.unit ? `${sensor.name} (${sensor.unit})` : sensor.name;
    if (sensor.isInput) this.title = `Input: ${this.title}`;
    this.whole = new Layer(sensor, data.first, data.stop, data.stepRows, sensor.band, axis);
    this.stepLength = data.stepRows > 1 ? data.stepRows * axis.step : 0;
    this.excerpts = data.excerpts
      .filter((excerpt) => excerpt.sensor === number)
      .map(
        (each) =>
          new Layer(each, each.first, each.first + each.actual[0].length, 1, sensor.band, axis),
      );
  }

  draw(frame) {
    const { band, actual } = this.whole.series;
    const scale = linearScale(frame.extent(band, actual), this.height);
    const isCoarse = this.stepLength * frame.scale > WIDE_STEP_PIXELS;
    const shapes = this.whole.shapes(frame, scale.y, isCoarse ? "coarse" : "");
    const excerpts = this.excerpts.filter((excerpt) => isCoarse && frame.pixels(excerpt.span));
    for (const excerpt of excerpts) {
      const backing = path("backing", frame.boxes([excerpt.span], 0, this.height));
      shapes.push(svg("g", {}, backing, ...excerpt.shapes(frame, scale.y, "")));
    }
    return { scale, shapes };
  }

  readout(row) {
    const layer = this.excerpts.find(({ first, stop }) => first <= row && row < stop) ?? this.whole;
    const [actual, expected] = layer.at(row).map((ends) => this.range(ends));
    return [actual || "no value", ...(expected ? [`expected ${expected}`] : [])].join(", ");
  }

  range(ends) {
    const { resolution } = this.sensor;
    const rounded = (value) =>
      Number((Math.round(value / resolution) * resolution).toPrecision(14));
    return [...new Set(ends.filter(Number.isFinite).map(rounded))].join(" to ");
  }
}

/** A sample of rows on the leading components. */
export function scoresChart({ normal, alarmed }) {
  const [width, height, margin] = [480, 300, 10];
  const [x, y] = [0, 1].map((side) => {
    const values = [...normal[side], ...alarmed[side]];
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const length = [width, height][side] - 2 * margin;
    return (value) => margin + (length * (side ? high - value : value - low)) / (high - low || 1);
  });
  const marks = ([xs, ys], from, to, shape) =>
    Array.from(xs.slice(from, to), (value, i) => `M${x(value)} ${y(ys[from + i])}${shape}`).join(
      "",
    );
  const half = Math.floor(normal[0].length / 2);
  return svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": "Rows on the leading components",
    },
    path("early", marks(normal, 0, half, "h0")),
    path("late", marks(normal, half, undefined, "h0")),
    path("false", marks(alarmed, 0, undefined, "m-3-3l6 6m0-6l-6 6")),
  );
}
