// Ties the parts together. The address says what is shown: #event-4, or #asset-2-event-4.
import { Axis } from "./axis.js";
import { showCard } from "./card.js";
import { byId, grouped } from "./dom.js";
import { Finder } from "./finder.js";
import { unpack } from "./packing.js";
import { scoresChart } from "./panels.js";
import { EventTable } from "./table.js";
import { Timeline } from "./timeline.js";

const ADDRESS = /^#(?:(asset-\d+)-?)?(?:(event|incident)-(\d+))?$/;
const FIRST_SENSORS = 2; // that are charted where there is no event

/** The charts and the table of one chapter. */
class Viewer {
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
      pick: (event) => go(this.address(`event-${event.id}`)),
      drop: (number) => {
        this.finder.toggle(number);
        byId("charts").focus({ preventScroll: true });
      },
    });
    byId("to-list").onclick = () => this.table.focusPicked();
    this.finder.ofEvent = [...data.sensors.keys()].slice(0, FIRST_SENSORS);
    this.pick(data.events.find((event) => event.id === data.worst && event.isAlerted));
  }

  address(target) {
    return this.chapter.id ? `#${this.chapter.id}-${target}` : `#${target}`;
  }

  pick(event) {
    this.table.picked = event;
    this.timeline.picked = event;
    if (event) {
      this.table.reveal(event);
      this.finder.ofEvent = event.sensors;
    }
    showCard(event, this.data, event && this.address(`event-${event.id}`));
    this.finder.offer();
    this.table.draw();
    this.drawCharts();
  }

  /** Returns whether there is such an event or incident. */
  goTo(kind, number) {
    const event = this.data.events.find(({ id }) => kind === "event" && id === number);
    const incident = kind === "incident" && this.data.incidents[number - 1];
    if (!event && !incident) return false;
    this.pick(event);
    this.timeline.goToRows(...(event ? [event.start, event.end] : incident));
    byId("timeline").scrollIntoView();
    byId(event ? "card-title" : "charts").focus({ preventScroll: true });
    return true;
  }

  drawCharts() {
    this.timeline.events = this.table.listed;
    this.timeline.showSensors(this.finder.shown);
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
  const [, id, kind, number] = ADDRESS.exec(address) ?? [];
  const chapter = chapters.find((each) => each.id === id) ?? viewer?.chapter ?? chapters[0];
  if (chapter !== viewer?.chapter) {
    const packed = chapter.querySelector(".data")?.textContent;
    const data = packed && (await unpack(packed));
    for (const each of chapters) each.hidden = each !== chapter;
    byId("viewer").hidden = true;
    viewer = data ? new Viewer(chapter, data) : null;
  }
  if (!viewer?.goTo(kind, Number(number)) && id) {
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
  const isBare = !link.hash.startsWith("#asset");
  go(isBare && viewer ? viewer.address(link.hash.slice(1)) : link.hash);
});
addEventListener("beforeprint", () => viewer?.setPrinting(true));
addEventListener("afterprint", () => viewer?.setPrinting(false));
addEventListener("resize", () => viewer?.timeline.draw());
follow();
