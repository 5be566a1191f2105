// Ties the parts together. The address says what is shown: #event-4, or #asset-2-event-4.
// After a zoom it ends with the stretch in view, as in #event-4~120~480.
import { Axis } from "./axis.js";
import { showCard } from "./card.js";
import { byId, grouped } from "./dom.js";
import { saveEvents } from "./export.js";
import { Finder } from "./finder.js";
import { unpack } from "./packing.js";
import { scoresChart } from "./panels.js";
import { EventTable } from "./table.js";
import { Timeline } from "./timeline.js";

const ADDRESS = /^#(?:(asset-\d+)-?)?((?:event|incident)-\d+)?(?:~(-?[\d.]+)~(-?[\d.]+))?$/;
const FIRST_SENSORS = 2; // that are charted where there is no event

/** The charts and the table of one chapter. */
class Viewer {
  target = null; // such as "event-4"; "" for the whole run

  constructor(chapter, data) {
    Object.assign(this, { chapter, data });
    chapter.querySelector(".verdict").after(byId("viewer"));
    chapter.querySelector(".scores").replaceChildren(scoresChart(data.scores));
    byId("viewer").hidden = false;
    byId("thinned").hidden = data.stepRows === 1;
    byId("step-rows").textContent = grouped(data.stepRows);
    this.finder = new Finder(data.sensors, () => this.drawCharts());
    this.table = new EventTable(
      data,
      (event) => this.address(`event-${event.id}`),
      () => this.drawCharts(),
    );
    this.timeline = new Timeline(data, new Axis(data.axis), {
      pick: (event, { keepsView }) =>
        go(this.address(`event-${event.id}`, keepsView && this.timeline.view)),
      zoom: (how) => this.noteZoom(how),
      drop: (number) => {
        this.finder.toggle(number);
        byId("charts").focus({ preventScroll: true });
      },
    });
    byId("to-list").onclick = () => this.table.focusPicked();
    byId("save").onclick = () =>
      saveEvents(this.table.sorted, chapter.dataset.asset, (event) => this.table.names(event));
  }

  address(target, view) {
    const place = [this.chapter.id, target].filter(Boolean).join("-");
    return [`#${place}`, ...(view ? view.map((end) => Number(end.toFixed(3))) : [])].join("~");
  }

  /** A date takes many keys to type, and they make one step of the history. */
  noteZoom({ isTyped }) {
    const url = new URL(this.address(this.target, this.timeline.view), location.href);
    if (url.href === location.href) return;
    if (isTyped && history.state?.isTyped) history.replaceState({ isTyped }, "", url);
    else history.pushState({ isTyped }, "", url);
  }

  /** The event or incident that a target names, and the event to open with it. */
  find(target) {
    const [kind, number] = target.split("-");
    const { events, incidents, worst } = this.data;
    const withId = (id) => events.find((event) => event.id === id);
    const named = kind === "incident" ? incidents[number - 1] : withId(Number(number));
    if (!named) return { event: withId(worst)?.isFaint ? undefined : withId(worst) };
    return { named, event: kind === "incident" ? withId(named.event) : named };
  }

  /** Returns whether there is such an event or incident. */
  goTo(target, view) {
    const { named, event } = this.find(target);
    const isNew = target !== this.target;
    this.target = target;
    if (isNew || !view) this.pick(event, (event ?? named)?.sensors);
    this.timeline.show(view ?? (named ? this.timeline.around(named) : this.timeline.axis.whole));
    if (named && (isNew || !view)) {
      byId("timeline").scrollIntoView();
      byId(event ? "card-title" : "charts").focus({ preventScroll: true });
    }
    return Boolean(named);
  }

  pick(event, sensors) {
    this.table.picked = event;
    this.timeline.picked = event;
    if (event) this.table.reveal(event);
    this.finder.ofEvent = sensors ?? [...this.data.sensors.keys()].slice(0, FIRST_SENSORS);
    showCard(event, this.data, event && this.address(`event-${event.id}`));
    this.finder.offer();
    this.table.draw();
    this.fillCharts();
  }

  fillCharts() {
    this.timeline.events = this.table.listed;
    this.timeline.showSensors(this.finder.shown);
  }

  drawCharts() {
    this.fillCharts();
    this.timeline.draw();
  }

  setPrinting(isPrinting) {
    this.table.isPrinting = isPrinting;
    this.timeline.isPrinting = isPrinting;
    this.table.draw();
    this.timeline.draw();
  }
}

const chapters = [...document.querySelectorAll(".chapter")];
let viewer = null;
let opening = Promise.resolve();

async function open(address) {
  const [, id, target = "", from, to] = ADDRESS.exec(address) ?? [];
  const view = Number(from) < Number(to) ? [Number(from), Number(to)] : undefined;
  const chapter = chapters.find((each) => each.id === id) ?? chapters[0];
  if (chapter !== viewer?.chapter) {
    const packed = chapter.querySelector(".data")?.textContent;
    const data = packed && (await unpack(packed));
    for (const each of chapters) each.hidden = each !== chapter;
    byId("viewer").hidden = true;
    viewer = data ? new Viewer(chapter, data) : null;
  }
  if (!viewer?.goTo(target, view) && id && !view) {
    chapter.scrollIntoView();
    chapter.focus({ preventScroll: true });
  }
  document.body.dataset.ready = "true";
}

/** One after another, since unpacking takes a moment. */
function follow() {
  const address = location.hash;
  opening = opening.then(() => open(address));
}

function go(address) {
  if (address === location.hash) follow();
  else location.hash = address;
}

addEventListener("hashchange", follow);
addEventListener("click", (click) => {
  const link = click.target.closest("a[href^='#']");
  if (!link || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  // A link in a chapter's text does not know which asset it is of.
  const asset = !link.hash.startsWith("#asset") && link.closest(".chapter").id;
  go(asset ? `#${asset}-${link.hash.slice(1)}` : link.hash);
});
addEventListener("beforeprint", () => viewer?.setPrinting(true));
addEventListener("afterprint", () => viewer?.setPrinting(false));
// Unlike a window's "resize", this also tells when a hidden frame is shown.
new ResizeObserver(() => {
  if (byId("charts").clientWidth !== viewer?.timeline.frame.width) viewer?.timeline.draw();
}).observe(byId("width-gauge"));
follow();
