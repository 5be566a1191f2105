// Small labels and notices. A colour never stands without its word.
import { html } from "../scripts/dom.js";

export const STATUSES = {
  alarm: { name: "Alarm", tone: "bad" },
  failed: { name: "Failed", tone: "bad" },
  silent: { name: "Silent", tone: "doubtful" },
  training: { name: "Training", tone: "busy" },
  stopped: { name: "Stopped", tone: "plain" },
  normal: { name: "Normal", tone: "good" },
};

export function tag(text, tone, style = "") {
  return html("span", { class: `tag ${style}`, "data-tone": tone }, text);
}

export function statusTag(status) {
  const { name, tone } = STATUSES[status];
  return tag(name, tone, tone === "bad" ? "state loud" : "state");
}

export function severityTag(severity) {
  const tone = { low: "plain", medium: "doubtful", high: "bad" }[severity];
  return tag(`${severity[0].toUpperCase()}${severity.slice(1)} severity`, tone);
}

export function answerTag({ mark, acknowledged }) {
  if (mark === "fault") return tag("Marked as a fault", "plain");
  if (mark === "normal") return tag("Marked as normal", "good");
  return acknowledged ? tag("Acknowledged", "plain") : tag("To answer", "busy");
}

export function notice(tone, words, ...controls) {
  return html(
    "div",
    { class: "notice", "data-tone": tone },
    html("div", {}, ...words),
    ...controls,
  );
}

export function trainingBar({ training }) {
  return html("progress", { value: training ?? 0, "aria-label": "Training rows that have come" });
}
