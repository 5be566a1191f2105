// The three things to know of an event at a glance: since when, how far, and where it is going.
import { html } from "../scripts/dom.js";
import { plantText } from "./clock.js";
import { counted, isOpen, isPresent, lengthOf, reading, sensorOf, timesTheLimit } from "./words.js";

const GROWTH = 1.5; // of a sensor's distance from the expected, that is worth telling
const LINGERING = { figure: "The alarm goes on", detail: "Its page has the trend.", tone: "bad" };
const TRENDS = {
  rising: ["Getting worse", "bad"],
  steady: ["Holding steady", "doubtful"],
  falling: ["Easing", "good"],
};

/**
 * `last` is the latest reading of the sensor that moved first, or null.
 * `isLingering` is true of an escalation that has passed, within an alarm that has not.
 */
export function factsOf(event, asset, { last, isLingering }) {
  const facts = {
    [event.kind === "drift" ? "Noticed" : "Since"]: since(event),
    "How far": event.kind === "sensor" ? failure(event, asset) : distance(event, asset, last),
    Trend: isLingering ? LINGERING : trend(event, asset, last),
  };
  return Object.entries(facts).map(([term, { figure, detail, tone }]) =>
    html(
      "div",
      tone ? { "data-tone": tone } : {},
      html("dt", {}, term),
      html("dd", {}, html("b", {}, figure), " ", html("span", {}, detail)),
    ),
  );
}

function since(event) {
  const length = lengthOf(event);
  const sentences = [
    length && (isOpen(event) ? `For ${length} so far.` : `It lasted ${length}.`),
    event.recurrences > 1 ? `It came back ${counted(event.recurrences, "time")}.` : "",
  ];
  return { figure: plantText(event.start), detail: sentences.join(" ") };
}

function distance(event, asset, last) {
  const { name, actual = null, expected = null } = last ?? event.variables[0] ?? {};
  if (actual === null || expected === null) {
    return { figure: event.peak === null ? "Not known" : timesTheLimit(event.peak), detail: "" };
  }
  const measured = (value, other) => withUnit(reading(value, other), sensorOf(asset, name));
  const side = actual > expected ? "above" : "below";
  let verb = "It read";
  if (last && isPresent(event, asset)) verb = "Last read";
  if (!last && event.kind !== "drift") verb = "At first it read";
  return {
    figure: `${measured(Math.abs(actual - expected))} ${side} expected`,
    detail: `${verb} ${measured(actual, expected)}, against ${measured(expected, actual)}.`,
  };
}

function failure({ variables }, asset) {
  const actual = variables[0]?.actual ?? null;
  return {
    figure: `${variables.length} of ${counted(asset.sensors.length, "sensor")}`,
    detail: actual === null ? "No value came." : `The value stayed at ${reading(actual)}.`,
  };
}

function trend(event, asset, last) {
  if (event.kind === "drift") {
    return { figure: "A slow change", detail: "It is alerted again if it doubles." };
  }
  // A sensor that never moved in training has an arbitrary scale, and so has the peak.
  const isScaled = event.kind !== "sensor" && !event.constants.includes(event.variables[0]?.name);
  const peak = isScaled && event.peak ? `Peak: ${timesTheLimit(event.peak)}.` : "";
  if (!isOpen(event)) return { figure: `Ended ${plantText(event.last)}`, detail: peak };
  if (asset.is_silent || asset.status === "failed") {
    const detail = `No row has been scored since ${plantText(asset.latest)}.`;
    return { figure: "Not known", detail, tone: "doubtful" };
  }
  if (event.kind === "sensor") return { figure: "Still failing", detail: "", tone: "doubtful" };
  if (!isPresent(event, asset)) {
    const detail = `Last seen ${plantText(event.last)}. It stays open in case it returns.`;
    return { figure: "Not in the latest rows", detail };
  }
  const [figure, tone] = TRENDS[event.trend];
  const growth = last && growthOf(event.variables[0], last, sensorOf(asset, last.name));
  if (!growth) return { figure, detail: peak, tone };
  // The monitor's trend is of the latest rows, and calls a slow climb steady.
  if (event.trend !== "steady") return { figure, detail: `${growth} ${peak}`, tone };
  return { figure: "Worse than at first", detail: `${growth} ${peak}`, tone: "bad" };
}

/** Empty unless the sensor is clearly further from the expected than when the event began. */
function growthOf(first, last, sensor) {
  if (first.actual === null || first.expected === null) return "";
  const [before, now] = [first, last].map(({ actual, expected }) => Math.abs(actual - expected));
  const hasGrown = now > GROWTH * before && now - before > sensor.band;
  return hasGrown ? `Began ${withUnit(reading(before), sensor)} off.` : "";
}

const withUnit = (number, sensor) => (sensor?.unit ? `${number} ${sensor.unit}` : number);
