// Asks the service again and again, and says so plainly when that fails.
import { byId, clamp, html } from "../scripts/dom.js";
import { SignedOut, Unreachable } from "./api.js";
import { readerTime } from "./clock.js";
import { morph } from "./morph.js";

const [SHORTEST_PAUSE, LONGEST_PAUSE] = [2000, 15_000];
const REST_PER_WORK = 5; // a busy service is asked less often

let isWanted = false;
let wake = () => {};
let freshAt = null;

/** Update at once, or right after the update that is under way. */
export function refresh() {
  isWanted = true;
  wake();
}

/** One update at a time, so that an old reply never overwrites a newer one. */
export async function keepFresh(update) {
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  addEventListener("online", refresh);
  for (;;) {
    isWanted = false;
    const start = performance.now();
    await update().then(showFresh, showStale);
    if (isWanted) continue;
    const rest = document.hidden ? LONGEST_PAUSE : REST_PER_WORK * (performance.now() - start);
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, clamp(rest, SHORTEST_PAUSE, LONGEST_PAUSE));
    });
  }
}

function showFresh() {
  freshAt = new Date();
  showConnection("good", "Live", []);
}

function showStale(error) {
  const age = freshAt ? ` What you see is from ${readerTime(freshAt)}.` : "";
  const banner = (title, ...rest) => [html("p", {}, html("b", {}, title), age, " ", ...rest)];
  if (error instanceof SignedOut) {
    const link = html("a", { href: location.href }, "Sign in again");
    showConnection("bad", "Signed out", banner("You are signed out.", link));
  } else if (error instanceof Unreachable) {
    const outlook = "If it has stopped, nothing is being watched. This page keeps trying.";
    showConnection("bad", "Offline", banner("The service does not answer.", outlook));
  } else {
    showConnection("bad", "Not updating", banner("This page cannot update.", error.message));
    console.error(error);
  }
}

function showConnection(tone, word, banner) {
  byId("pulse").dataset.tone = tone;
  byId("pulse").textContent = word;
  document.body.dataset.stale = banner.length > 0;
  if (banner.length) document.title = word; // a tab in the background shows nothing else
  morph(byId("connection"), banner);
}
