// From numbers to SVG. A series has sorted `positions`, and the `low` and `high` value at each.
import { clamp, level, placeOf, svg } from "./dom.js";

const [LEFT_MARGIN, RIGHT_MARGIN, PADDING] = [58, 8, 7];
const LOWEST_LEVEL = 1e-3; // a logarithmic scale has no zero
const LONGEST_LABEL = 8;

/** The stretch in view, on charts of this width. */
export class Frame {
  constructor(view, width) {
    Object.assign(this, { view, width, left: LEFT_MARGIN, right: width - RIGHT_MARGIN });
    this.scale = (this.right - this.left) / (view[1] - view[0]);
  }

  x(position) {
    return this.left + (position - this.view[0]) * this.scale;
  }

  position(x) {
    return this.view[0] + (clamp(x, this.left, this.right) - this.left) / this.scale;
  }

  /** The pixels of a span, cut to the view; or null if it lies outside. */
  pixels([from, to]) {
    if (to < this.view[0] || from > this.view[1]) return null;
    return [from, to].map((position) => clamp(this.x(position), this.left, this.right));
  }

  /** The first and last place of a series in view, with one more on each side. */
  places({ positions }) {
    const last = Math.min(placeOf(positions, this.view[1]) + 1, positions.length - 1);
    return [placeOf(positions, this.view[0]), last];
  }

  /** The lowest and highest value in view, of any of these series. */
  extent(...allSeries) {
    let [low, high] = [Infinity, -Infinity];
    for (const series of allSeries) {
      const [first, last] = this.places(series);
      for (let i = first; i <= last; i++) {
        if (series.low[i] < low) low = series.low[i];
        if (series.high[i] > high) high = series.high[i];
      }
    }
    return [low, high];
  }

  /** The outline of a series, with the extremes of each column of pixels: no peak is lost. */
  outline(series, y) {
    const [first, last] = this.places(series);
    const pieces = [];
    let [column, isBroken] = [null, true];
    for (let i = first; i <= last; i++) {
      if (Number.isNaN(series.low[i])) {
        isBroken = true;
        continue;
      }
      const x = this.x(series.positions[i]);
      if (!column || x - column.x >= 1) {
        if (isBroken) pieces.push([]);
        column = { x, low: Infinity, high: -Infinity };
        pieces.at(-1).push(column);
      }
      column.low = Math.min(column.low, series.low[i]);
      column.high = Math.max(column.high, series.high[i]);
      isBroken = false;
    }
    const edge = (columns, side) => columns.map((each) => point(each.x, y(each[side]))).join(" ");
    return pieces
      .map((piece) => `M${edge(piece, "high")} ${edge(piece.reverse(), "low")}Z`)
      .join("");
  }

  /** Boxes for spans of positions. Those that would cover the same pixels are drawn once. */
  boxes(spans, top, bottom, leastWidth = 2) {
    const boxes = new Set();
    for (const pixels of spans.map((span) => this.pixels(span)).filter(Boolean)) {
      const width = Math.max(Math.round(pixels[1] - pixels[0]), leastWidth);
      const left = Math.round((pixels[0] + pixels[1] - width) / 2);
      boxes.add(`M${left} ${top}h${width}V${bottom}H${left}Z`);
    }
    return [...boxes].join("");
  }

  /** A shape, in relative steps, at each of these positions. */
  marks(positions, y, shape) {
    const inside = positions.filter((position) => this.pixels([position, position]));
    return [...new Set(inside.map((at) => `M${Math.round(this.x(at))} ${y}${shape}`))].join("");
  }
}

const point = (x, y) => `${x.toFixed(1)} ${y.toFixed(1)}`;

export const path = (kind, d) => svg("path", { class: kind, d });

/** A scale has `y`, from a value to its pixel, and `ticks`, each a value and its label. */
export function linearScale([low, high], height) {
  if (low > high) return { y: () => 0, ticks: [] };
  const span = high - low || 1;
  const power = 10 ** Math.floor(Math.log10(span / 4));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= span / 4);
  const first = Math.ceil(low / step);
  const values = [0, 1, 2, 3, 4].map((i) => Number(((first + i) * step).toPrecision(14)));
  return {
    y: (value) => height - PADDING - ((value - low) / span) * (height - 2 * PADDING),
    ticks: values.filter((value) => value <= high).map((value) => [value, tickLabel(value)]),
  };
}

function tickLabel(value) {
  const [shortest] = [String(value), value.toExponential()].sort((a, b) => a.length - b.length);
  if (String(value).length <= LONGEST_LABEL) return String(value);
  return shortest.length <= LONGEST_LABEL ? shortest : `…${String(value).slice(2 - LONGEST_LABEL)}`;
}

/** Logarithmic, with the limit always in view. */
export function levelScale([low, high], height) {
  const exponent = (value) => Math.log10(Math.max(value, LOWEST_LEVEL));
  const [bottom, top] = [exponent(Math.min(low, 0.5)), exponent(Math.max(high, 2))];
  const { y } = linearScale([bottom, top], height);
  const step = Math.ceil((top - bottom) / 4);
  const powers = [-3, -2, -1, 0, 1, 2, 3, 4].map((i) => i * step);
  const shown = powers.filter((power) => power >= bottom && power <= top);
  return {
    y: (value) => y(exponent(value)),
    ticks: shown.map((power) => [10 ** power, power ? level(10 ** power) : "limit"]),
  };
}
