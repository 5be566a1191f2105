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

/** What is wrong, by the sensor that moved most at first. */
export function headline(event) {
  const [first, ...others] = event.variables;
  const is = isOpen(event) ? "is" : "was";
  if (!first) return `The pattern of the readings ${is} unusual`;
  const more = (verb) => (others.length ? `, and ${grouped(others.length)} more ${verb}` : "");
  const { name, actual, expected } = first;
  if (event.kind === "sensor") {
    return `${name} ${is} ${actual === null ? "not reading" : "stuck"}${more("failed")}`;
  }
  if (actual === null || expected === null) return `${name} ${is} unusual${more("moved")}`;
  const isHigh = actual > expected;
  if (event.kind === "drift") return `${name} has crept ${isHigh ? "up" : "down"}${more("crept")}`;
  return `${name} ${is} too ${isHigh ? "high" : "low"}${more("moved")}`;
}

/** Empty where its rows had no times, or it has only one so far. */
export function lengthOf(event) {
  const length = timeBetween(event.start, event.last);
  return length > 0 ? duration(length) : "";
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
