// The three things to know of an event at a glance: since when, how far, and where it is going.
import { html } from "../scripts/dom.js";
import { plantText } from "./clock.js";
import { counted, isOpen, lengthOf, reading, timesTheLimit } from "./words.js";

const TRENDS = {
  rising: ["Getting worse", "bad"],
  steady: ["Holding steady", "doubtful"],
  falling: ["Easing", "good"],
};

/** `last` is the latest reading of the sensor that moved first, or null. */
export function factsOf(event, asset, last) {
  const facts = {
    [event.kind === "drift" ? "Noticed" : "Since"]: since(event),
    "How far": event.kind === "sensor" ? failure(event, asset) : distance(event, asset, last),
    Trend: trend(event, asset),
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
  const unit = asset.sensors.find((sensor) => sensor.name === name)?.unit;
  const measured = (value, other) => `${reading(value, other)}${unit ? ` ${unit}` : ""}`;
  const side = actual > expected ? "above" : "below";
  const verb = last ? "Last read" : event.kind === "drift" ? "It read" : "At first it read";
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

function trend(event, asset) {
  if (event.kind === "drift") {
    return { figure: "A slow change", detail: "It is alerted again if it doubles." };
  }
  const hasPeak = event.kind !== "sensor" && event.peak !== null;
  const peak = hasPeak ? `At its worst, ${timesTheLimit(event.peak)}.` : "";
  if (!isOpen(event)) return { figure: `Ended ${plantText(event.last)}`, detail: peak };
  if (["silent", "stopped", "failed"].includes(asset.status)) {
    return { figure: "Not known", detail: asset.words, tone: "doubtful" };
  }
  if (event.kind === "sensor") return { figure: "Still failing", detail: "", tone: "doubtful" };
  const [figure, tone] = TRENDS[event.trend];
  return { figure, detail: peak, tone };
}
