// Events and numbers in plain words.
import { clamp, grouped, level } from "../scripts/dom.js";
import { duration, timeBetween } from "./clock.js";

const LARGEST_LEVEL = 1000; // beyond which a multiple of the limit tells nothing more

export const KIND_NAMES = {
  alarm: "Alarm",
  escalation: "Escalation",
  sensor: "Sensor failure",
  drift: "Sensor drift",
  rebaseline: "New normal",
};

export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

export const isOpen = (event) => event.state === "started";

/** An open event may have been absent for some rows. */
export const isPresent = (event, asset) =>
  isOpen(event) && !(timeBetween(event.last, asset.latest) > 0);

/** Empty if its rows had no times or it has only one, and where a length would mislead. */
export function lengthOf(event) {
  if (event.kind === "escalation" && !isOpen(event)) return "";
  const length = timeBetween(event.start, event.last);
  return length > 0 ? duration(length) : "";
}

export const sensorOf = (asset, name) => asset.sensors.find((sensor) => sensor.name === name);

/** Empty if the name has it already. */
export const unitBeside = ({ name, unit }) => (name.includes(unit) ? "" : unit);

/** The strongest variable, and those others that have failed or left their bands. */
export function movedIn(event, asset) {
  return event.variables.filter(({ name, actual, expected }, place) => {
    if (place === 0 || event.kind === "sensor" || actual === null || expected === null) return true;
    return Math.abs(actual - expected) > (sensorOf(asset, name)?.band ?? 0);
  });
}

export function timesTheLimit(index) {
  const multiple = index > LARGEST_LEVEL ? `over ${grouped(LARGEST_LEVEL)}` : level(index);
  return `${multiple} times the limit`;
}

/** To three digits, or as many more as tell it from the value that it is compared with. */
export function reading(value, other = null) {
  if (value === null) return "none";
  const gap = Math.abs(value - (other ?? value));
  const needed = gap && value ? Math.ceil(Math.log10(Math.abs(value) / gap)) + 1 : 0;
  const whole = Math.floor(Math.log10(Math.abs(value))) + 1;
  const maximumSignificantDigits = clamp(Math.max(needed, whole), 3, 9);
  const isExtreme = value !== 0 && (Math.abs(value) >= 1e9 || Math.abs(value) < 1e-5);
  const notation = isExtreme ? "scientific" : "standard";
  return value.toLocaleString("en", { maximumSignificantDigits, notation });
}
