// Opens the view that the address names, and keeps it up to date.
import { byId, html } from "../scripts/dom.js";
import { asked } from "./address.js";
import { listenToDialogs } from "./answers.js";
import { Refused, read } from "./api.js";
import { AssetView } from "./asset.js";
import { setServiceTime } from "./clock.js";
import { EventView } from "./event.js";
import { keepFresh } from "./live.js";
import { morph } from "./morph.js";
import { SiteView } from "./site.js";
import { notice } from "./tags.js";

const MOST_TROUBLES = 3; // sources that are named one by one

function openView() {
  const [asset, event] = [asked("asset"), asked("event")];
  const View = asset === null ? SiteView : event === null ? AssetView : EventView;
  mount(View.template);
  return new View(asset, event);
}

function mount(template) {
  const copy = (id) => byId(id).content.cloneNode(true);
  byId("view").append(copy(template));
  for (const slot of document.querySelectorAll("[data-part]")) {
    slot.replaceWith(copy(`${slot.dataset.part}-part`));
  }
}

/** What keeps rows from being scored shows in every view. */
function troublesOf(site) {
  const broken = site.sources.filter(({ status }) => status === "down" || status === "silent");
  const troubles = broken.slice(0, MOST_TROUBLES).map(({ name, status, words }) => {
    return notice("bad", [html("b", {}, `The source ${name} is ${status}.`), " ", words]);
  });
  if (broken.length > MOST_TROUBLES) {
    troubles.push(notice("bad", [`In all, ${broken.length} sources are down or silent.`]));
  }
  if (site.trouble) {
    troubles.unshift(notice("bad", [html("b", {}, "Rows cannot be stored."), " ", site.trouble]));
  }
  return troubles;
}

async function update(view) {
  const site = await read("site");
  setServiceTime(site.now);
  byId("home").textContent = site.name;
  const troubles = troublesOf(site);
  try {
    document.title = `${await view.update(site)} · ${site.name}`;
  } catch (error) {
    if (!(error instanceof Refused && error.isAboutAddress)) throw error;
    byId("view").hidden = true;
    const words = html("div", {}, html("h1", {}, "Not found"), html("p", {}, error.message));
    troubles.push(notice("doubtful", [words], html("a", { href: "./" }, "To the site")));
  }
  morph(byId("troubles"), troubles);
  if (!document.body.dataset.ready) scrollTo(0, history.state?.scroll ?? 0);
  document.body.dataset.ready = "true";
}

// The browser restores the scroll before there is anything to scroll through.
addEventListener("beforeunload", () => history.replaceState({ scroll: scrollY }, ""));
const view = openView();
listenToDialogs();
keepFresh(() => update(view));
