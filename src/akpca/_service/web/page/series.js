// From a series of the API to the axis and the panels that the report draws with.
import { Axis } from "../scripts/axis.js";
import { LevelPanel, SensorPanel } from "../scripts/panels.js";
import { unitBeside } from "./words.js";

const GAP_STEPS = 6; // without a row, from which on the line is broken
const INDEX_HEIGHT = 96;
const READOUT_DIGITS = 3; // of a sensor's range in view

/** Each bucket counts as a row. A gap gets an empty one, which breaks the lines. */
export function chartsOf({ times, step, index, sensors: curves }, sensors) {
  const [buckets, positions, gaps] = [[], [], []];
  for (const [bucket, time] of times.entries()) {
    const before = times[bucket - 1];
    if (time - before > GAP_STEPS * step) {
      gaps.push([before + step, time - step]);
      buckets.push(null);
      positions.push((before + time) / 2);
    }
    buckets.push(bucket);
    positions.push(time);
  }
  const rows = [...buckets.keys()];
  const spread = (values) => buckets.map((bucket) => values[bucket] ?? Number.NaN);
  const axis = new Axis({ rows, positions, step, stretches: [[-Infinity, Infinity, 0]] });
  const data = {
    first: 0,
    stop: rows.length,
    stepRows: 1,
    excerpts: [],
    sensors: curves.map((curve) => {
      const sensor = sensors.find(({ name }) => name === curve.name);
      return {
        name: curve.name,
        unit: unitBeside(sensor),
        isInput: sensor.is_input,
        band: curve.band ?? 0,
        resolution: resolutionOf(curve),
        actual: [curve.low, curve.high].map(spread),
        expected: [curve.expected_low, curve.expected_high].map(spread),
      };
    }),
  };
  const title = "Index: how unusual the readings are";
  return {
    axis,
    gaps,
    index: new LevelPanel(title, INDEX_HEIGHT, { rows, values: spread(index) }, axis),
    sensorPanels: curves.map((_, number) => new SensorPanel(number, data, axis)),
  };
}

/** The step to which a readout is rounded. */
function resolutionOf({ low, high, band }) {
  const values = [...low, ...high].filter((value) => value !== null);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const range = Math.min(most - least || Math.abs(most) / 100, 10 * band || Infinity);
  return range > 0 ? 10 ** (Math.ceil(Math.log10(range)) - READOUT_DIGITS) : 1;
}
