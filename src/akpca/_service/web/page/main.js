// Opens the view that the address names, and keeps it up to date.
import { byId, html } from "../scripts/dom.js";
import { asked } from "./address.js";
import { Refused, read } from "./api.js";
import { setServiceTime } from "./clock.js";
import { keepFresh } from "./live.js";
import { morph } from "./morph.js";
import { notice } from "./tags.js";

const MOST_TROUBLES = 3; // sources that are named one by one

/** Only its own scripts are fetched. */
async function viewOfAddress() {
  if (asked("asset") === null) return (await import("./site.js")).SiteView;
  if (asked("event") === null) return (await import("./asset.js")).AssetView;
  return (await import("./event.js")).EventView;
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

// The browser restores the scroll before there is anything to scroll through. Not every phone
// says when a page is left, but a link is clicked before that.
for (const kind of ["beforeunload", "click"]) {
  addEventListener(kind, () => history.replaceState({ scroll: scrollY }, ""));
}
const View = await viewOfAddress();
mount(View.template);
const view = new View(asked("asset"), asked("event"));
keepFresh(() => update(view));
