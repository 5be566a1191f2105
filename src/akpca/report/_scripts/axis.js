// The one axis of all charts. A position is in milliseconds if there is a time, and else in rows.
import { clamp, nearestPlace, placeOf } from "./dom.js";

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const MONTH = 30.44 * DAY;
const SHORT_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 3, 7, 14].map((count) => count * DAY),
].sort((a, b) => a - b);
const MONTH_STEPS = [1, 2, 3, 6, 12, 24, 60, 120, 600];
const TICK_PIXELS = 84;
export const LETTER_PIXELS = 7;
const LONGEST_LINE = 20;

function interpolate(value, from, to) {
  const i = placeOf(from, value);
  if (value <= from[i] || i === from.length - 1) return to[i];
  return to[i] + ((value - from[i]) / (from[i + 1] - from[i])) * (to[i + 1] - to[i]);
}

export class Axis {
  constructor(data) {
    Object.assign(this, data);
    this.whole = [this.positions[0] - this.step / 2, this.positions.at(-1) + this.step / 2];
    this.isDated = Boolean(this.stretches) && !this.isElapsed;
  }

  position(row) {
    return interpolate(row, this.rows, this.positions);
  }

  row(position) {
    return interpolate(position, this.positions, this.rows);
  }

  span(first, last) {
    return [this.position(first) - this.step / 2, this.position(last) + this.step / 2];
  }

  text(position) {
    if (this.texts) return this.texts[nearestPlace(this.positions, position)];
    const [, , shift] = this.stretches.findLast(([from]) => from <= position) ?? this.stretches[0];
    return this.clock(position + shift, this.step < SECOND ? 1 : SECOND);
  }

  /** The position of a local time. A time that the axis skips goes to the next one shown. */
  positionOfTime(time) {
    const stretch = this.stretches.find(([, to, shift]) => time - shift <= to);
    return stretch ? Math.max(time - stretch[2], stretch[0]) : this.whole[1];
  }

  clock(time, unit) {
    const length = unit < SECOND ? 23 : unit < MINUTE || this.isElapsed ? 19 : 16;
    const rounded = Math.round(this.isElapsed ? Math.abs(time) : time);
    const text = new Date(rounded).toISOString().slice(0, length);
    if (!this.isElapsed) return text.replace("T", " ");
    return `${time < 0 ? "-" : ""}${Math.floor(rounded / HOUR)}${text.slice(13)}`;
  }

  /** Each has a position and lines of text. None touches another, or the chart's edge. */
  ticks(frame) {
    if (frame.right <= frame.left) return []; // as in a hidden frame
    const [from, to] = frame.view;
    const least = ((to - from) * TICK_PIXELS) / (frame.right - frame.left);
    const found = this.texts
      ? this.labelTicks(from, to, least / 3)
      : this.enoughTimeTicks(from, to, least);
    const ticks = [];
    let free = 0;
    for (const tick of found) {
      const half = (LETTER_PIXELS * Math.max(...tick.lines.map((line) => line.length))) / 2;
      const x = frame.x(tick.position);
      if (x - half < free || x + half > frame.width) continue;
      ticks.push(tick);
      free = x + half + LETTER_PIXELS * (this.texts ? 5 : 1);
    }
    if (!ticks.length) {
      const position = (from + to) / 2;
      return [{ position, lines: linesOf(this.text(position)) }];
    }
    // A second line, such as the date, stands only where it changes.
    return ticks.map(({ position, lines }, i) => {
      const isRepeated = !this.texts && lines[1] === ticks[i - 1]?.lines[1];
      return { position, lines: isRepeated ? lines.slice(0, 1) : lines };
    });
  }

  labelTicks(from, to, step) {
    const places = new Set();
    for (let position = from + step / 2; position < to; position += step) {
      places.add(nearestPlace(this.positions, position));
    }
    const inside = [...places].filter(
      (i) => clamp(this.positions[i], from, to) === this.positions[i],
    );
    return inside.map((i) => ({ position: this.positions[i], lines: linesOf(this.texts[i]) }));
  }

  /** On a narrow chart, the few round times may all fall in a pause. */
  enoughTimeTicks(from, to, least) {
    const ticks = this.timeTicks(from, to, least);
    return ticks.length > 1 ? ticks : this.timeTicks(from, to, least / 2);
  }

  timeTicks(from, to, least) {
    const step = SHORT_STEPS.find((each) => each >= least);
    const ticks = [];
    for (const [start, end, shift] of this.stretches) {
      const [first, last] = [Math.max(start, from) + shift, Math.min(end, to) + shift];
      if (step || this.isElapsed) {
        const even = step ?? Math.ceil(least / (10 * DAY)) * 10 * DAY;
        for (let time = Math.ceil(first / even) * even; time <= last; time += even) {
          ticks.push({ position: time - shift, lines: this.timeLines(time, even) });
        }
      } else {
        for (const time of monthStarts(first, last, least)) {
          ticks.push({ position: time - shift, lines: [this.clock(time, DAY).slice(0, 7)] });
        }
      }
    }
    return ticks;
  }

  timeLines(time, step) {
    const [date, ...timeOfDay] = this.clock(time, step).split(" ");
    return step < DAY ? [...timeOfDay, date] : [date];
  }
}

function* monthStarts(first, last, least) {
  const step = MONTH_STEPS.find((count) => count * MONTH >= least) ?? MONTH_STEPS.at(-1);
  const year = new Date(first).getUTCFullYear();
  for (let month = 0; Date.UTC(year, month) <= last; month++) {
    const time = Date.UTC(year, month);
    if (time >= first && (12 * year + month) % step === 0) yield time;
  }
}

function linesOf(label) {
  const parts = label.length > LONGEST_LINE / 2 ? /^(\S+) (.+)$/s.exec(label) : null;
  const lines = parts && !label.startsWith("row ") ? parts.slice(1) : [label];
  const shortened = (line) =>
    `${line.slice(0, LONGEST_LINE / 2)}…${line.slice(1 - LONGEST_LINE / 2)}`;
  return lines.map((line) => (line.length > LONGEST_LINE ? shortened(line) : line));
}
