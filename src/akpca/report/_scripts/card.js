// The picked event: what happened, and what to do about it.
import { button, byId, html } from "./dom.js";
import { badge, began, peakOf, recurrence, severityTag } from "./table.js";

export function showCard(event, data, address) {
  byId("card").hidden = !event;
  if (!event) return;
  const link = html("a", { href: address }, `Event ${event.id}`);
  byId("card-title").replaceChildren(link, " ", badge(event));
  const terms = Object.entries({ Severity: severityTag(event), ...factsOf(event) }).filter(
    ([, text]) => text,
  );
  byId("facts").replaceChildren(
    ...terms.flatMap(([term, text]) => [html("dt", {}, term), html("dd", {}, text)]),
  );

  for (const advice of byId("card").querySelectorAll("[data-for]")) {
    advice.hidden = !advice.dataset.for.split(" ").includes(event.kind);
  }
  byId("answers").hidden = !event.marks;
  byId("forgotten").hidden = Boolean(event.marks);
  byId("no-command").hidden = data.hasCommand;
  for (const [verdict, line] of Object.entries(event.marks ?? {})) {
    const code = html("code", { id: `line-${verdict}` }, line);
    const attributes = { "aria-describedby": `line-${verdict}` };
    byId(`mark-${verdict}`).replaceChildren(
      code,
      button("Copy", ({ target }) => copy(code, target), attributes),
    );
  }
}

function factsOf(event) {
  if (event.kind === "drift") return { Noticed: began(event), "Has crept": event.first };
  const when = { Began: began(event), [event.isOngoing ? "Going on for" : "Lasted"]: event.length };
  if (event.kind === "sensor") return { ...when, Failed: event.first };
  return {
    ...when,
    Trend: event.trend,
    "Came back": recurrence(event),
    Peak: peakOf(event, " times the limit"),
    "Moved first": event.first,
    "Moved most": event.most || "the same",
  };
}

/** A browser may refuse the clipboard, and the line is then selected for the reader to copy. */
async function copy(code, control) {
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    control.textContent = "Copied";
  } catch {
    control.textContent = "Selected";
  }
}
