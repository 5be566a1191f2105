// One asset: its state, charts, events, training and log.
import { byId, grouped, html } from "../scripts/dom.js";
import { eventAddress } from "./address.js";
import { answer, offerDialog, openerOf } from "./answers.js";
import { assetPath, post, read } from "./api.js";
import { Board } from "./board.js";
import {
  duration,
  fieldText,
  fieldTexts,
  HOUR,
  MINUTE,
  plantText,
  plantTime,
  sinceServiceTime,
} from "./clock.js";
import { Holds } from "./holds.js";
import { EventList, logEntry, showEntries } from "./lists.js";
import { refresh } from "./live.js";
import { morph } from "./morph.js";
import { notice, severityTag, statusTag, trainingBar } from "./tags.js";
import { counted } from "./words.js";

const FIRST_ANSWERS = 5;
const MOST_CALLOUTS = 3;
const USUAL_MAINTENANCE = 4 * HOUR;
const ACCOUNT = {
  read: "Received",
  trained: "Used for training",
  scored: "Scored",
  stopped: "While stopped",
  seen: "Sent twice",
  late: "Too late",
  rejected: "Unreadable",
};

export class AssetView {
  static template = "asset-view";
  nAnswers = FIRST_ANSWERS;

  constructor(name) {
    this.name = name;
    this.events = new EventList(name);
    this.holds = new Holds(name);
    this.board = new Board(name);
    morph(byId("trail"), [html("span", { class: "step" }, name)]);
    byId("whole-log").onclick = () => {
      this.nAnswers = Infinity;
      this.showLog();
    };
    for (const action of ["maintenance", "retrain"]) {
      offerDialog(action, (period) => post(`${assetPath(name)}/${action}`, period));
    }
    byId("retire").onclick = ({ target }) =>
      answer(target, () => post(`${assetPath(name)}/retire`));
    openerOf("maintenance").onclick = () => this.proposeMaintenance();
    openerOf("retrain").onclick = () => this.proposeTraining();
    byId("retrain").onchange = () => this.checkTraining().catch(refresh);
  }

  async update() {
    const path = assetPath(this.name);
    const [asset] = await Promise.all([read(`${path}/summary`), this.events.update()]);
    const pressing = asset.open_events.slice(0, MOST_CALLOUTS);
    const open = await Promise.all(pressing.map((id) => read(`${path}/events/${id}/story`)));
    this.asset = asset;
    const isSaidBelow = asset.status === "alarm" && !asset.is_silent;
    morph(byId("asset-title"), [html("bdi", {}, asset.name), " ", statusTag(asset.status)]);
    morph(byId("asset-words"), [isSaidBelow ? "" : `${asset.words} `, latestOf(asset)]);
    const warnings = asset.warnings.map((warning) => notice("doubtful", [warning]));
    morph(byId("callouts"), [...open.map(callout), ...warnings]);
    morph(byId("training"), trainingOf(asset));
    morph(byId("account"), accountOf(asset));
    this.holds.show(asset);
    this.showLog();
    openerOf("retrain").hidden = asset.first === null;
    byId("retire").hidden = !asset.is_silent;
    byId("view").hidden = false;
    await this.board.update(asset, open[0]);
    return `${asset.name}: ${asset.status}`;
  }

  showLog() {
    const { log } = this.asset;
    const entries = log.slice(0, this.nAnswers).map((entry) => logEntry(entry, this.name));
    showEntries(byId("asset-log"), entries, "Nothing has been answered yet.");
    byId("whole-log").hidden = log.length <= this.nAnswers;
  }

  /** The plant's clock is known only from its rows. */
  proposeMaintenance() {
    const { latest, last_heard: heard } = this.asset;
    if (latest === null) return;
    const now = plantTime(latest) + (heard ? sinceServiceTime(heard) : 0);
    fillPeriod("maintenance", [now, now + USUAL_MAINTENANCE].map(fieldText));
  }

  proposeTraining() {
    fillPeriod("retrain", fieldTexts(this.board.view));
    this.checkTraining().catch(refresh);
  }

  /** Training on a fault would teach the monitor to overlook it. */
  async checkTraining() {
    const { start, end } = byId("retrain").querySelector("form").elements;
    const stretch = [start.valueAsNumber, end.valueAsNumber];
    if (!(stretch[0] < stretch[1])) return;
    const events = await this.board.eventsIn(stretch);
    if (stretch[0] !== start.valueAsNumber || stretch[1] !== end.valueAsNumber) return; // retyped
    const count = events.filter((event) => event.mark !== "normal").length;
    const words = `This stretch holds ${counted(count, "event")} that nobody has marked as normal.
      A fault that is trained on may not be alerted again.`;
    morph(byId("retrain-caution"), [count && notice("doubtful", [words])]);
  }
}

function fillPeriod(dialog, texts) {
  const { start, end } = byId(dialog).querySelector("form").elements;
  [start.value, end.value] = texts;
}

function latestOf({ latest, last_heard: heard }) {
  if (latest === null) return "";
  const age = heard ? Math.floor(sinceServiceTime(heard) / MINUTE) * MINUTE : 0;
  return `Latest row: ${plantText(latest)}${age > 0 ? `, received ${duration(age)} ago` : ""}.`;
}

function callout(event) {
  const since = ` since ${plantText(event.start)} `;
  const href = eventAddress(event.asset, event.id);
  const link = html("a", { href, "data-key": href }, "Open event");
  return notice("bad", [html("b", {}, event.headline), since, severityTag(event.severity)], link);
}

function trainingOf(asset) {
  const { trained_on: stretch, training_report: report, status } = asset;
  const paragraphs = report.map((paragraph) => html("p", {}, paragraph));
  if (stretch) {
    const words = `From ${plantText(stretch.start)} to ${plantText(stretch.end)}`;
    paragraphs.unshift(html("p", { class: "muted" }, words));
  }
  if (status === "training") {
    const words = "The monitor is learning what is normal, and raises no alarm until it knows.";
    paragraphs.unshift(trainingBar(asset), html("p", {}, words));
  }
  return paragraphs.length ? paragraphs : [html("p", { class: "muted" }, "It is not trained.")];
}

function accountOf({ rows, waiting }) {
  const counts = Object.entries(ACCOUNT).map(([key, name]) => [name, rows[key]]);
  return [...counts, ["Waiting", waiting]]
    .filter(([name, count]) => count || name === ACCOUNT.read)
    .flatMap(([name, count]) => [html("dt", {}, name), html("dd", {}, grouped(count))]);
}
