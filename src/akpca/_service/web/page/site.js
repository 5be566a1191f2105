// The site: every asset in the service's order, which is the most pressing first.
import { button, byId, grouped, html, matches } from "../scripts/dom.js";
import { addressWith, asked, assetAddress, eventAddress } from "./address.js";
import { read } from "./api.js";
import { EventList } from "./lists.js";
import { morph } from "./morph.js";
import { notice, STATUSES, severityTag, statusTag, tag, trainingBar } from "./tags.js";
import { counted } from "./words.js";

const PAGE_ASSETS = 50;
const PRESSING = { alarm: "in alarm", failed: "failed", silent: "silent" };
const SOURCE_TONES = { starting: "busy", up: "good", down: "bad", silent: "doubtful" };

export class SiteView {
  static template = "site-view";
  assets = [];
  status = asked("status") ?? "";
  nShown = Number(asked("shown")) || PAGE_ASSETS;
  events = new EventList();

  constructor() {
    byId("search").value = asked("search") ?? "";
    byId("search").oninput = () => this.narrow(this.status, PAGE_ASSETS);
    byId("search").onkeydown = (press) => {
      if (press.key === "Enter") byId("assets").querySelector("a")?.click();
    };
    byId("more-assets").onclick = () => {
      const place = this.nShown;
      this.narrow(this.status, this.nShown + PAGE_ASSETS);
      byId("assets").children[place].querySelector("a").focus();
    };
    byId("example").textContent = [
      `curl ${new URL("api/assets/pump-1/rows", location)}`,
      '-H "Authorization: Bearer $TOKEN" -H "Content-Type: text/csv"',
      "--data-binary @pump-1.csv",
    ].join(" \\\n  ");
  }

  /** Returns the page's title, as every view does. */
  async update(site) {
    [this.assets] = await Promise.all([read("assets"), this.events.update()]);
    const title = titleOf(this.assets);
    morph(byId("site-title"), [title]);
    morph(byId("site-words"), [summaryOf(this.assets)]);
    morph(
      byId("site-warnings"),
      site.warnings.map((warning) => notice("doubtful", [warning])),
    );
    morph(byId("sources"), site.sources.map(sourceEntry));
    byId("feeds").hidden = !site.sources.length;
    byId("welcome").hidden = this.assets.length > 0;
    byId("fleet").hidden = !this.assets.length;
    byId("history").hidden = !this.assets.length;
    this.showAssets();
    byId("view").hidden = false;
    return title;
  }

  narrow(status, nShown) {
    Object.assign(this, { status, nShown });
    this.showAssets();
    const shown = nShown === PAGE_ASSETS ? "" : nShown;
    history.replaceState(null, "", addressWith({ status, shown, search: byId("search").value }));
  }

  showAssets() {
    const query = byId("search").value.trim();
    const found = this.assets.filter(
      ({ name, status, words }) =>
        [status, ""].includes(this.status) && matches(`${name} ${status} ${words}`, query),
    );
    // Whoever types a whole name means that asset, and not a longer name.
    found.sort((a, b) => (b.name === query) - (a.name === query));
    const shown = found.slice(0, this.nShown);
    morph(byId("assets"), shown.map(assetRow));
    morph(
      byId("statuses"),
      Object.keys(STATUSES).map((status) => this.statusButton(status)),
    );
    const all = counted(found.length, "asset");
    const count =
      shown.length < found.length ? `The first ${grouped(shown.length)} of ${all}` : all;
    morph(byId("asset-count"), [found.length ? count : "No asset matches."]);
    byId("more-assets").hidden = shown.length === found.length;
  }

  statusButton(status) {
    const count = countOf(this.assets, status);
    if (!count && status !== this.status) return null;
    const toggle = () => this.narrow(status === this.status ? "" : status, PAGE_ASSETS);
    const attributes = { "data-key": status, "aria-pressed": status === this.status };
    const control = button(`${STATUSES[status].name} `, toggle, attributes);
    control.append(html("b", {}, grouped(count)));
    return control;
  }
}

const countOf = (assets, status) => assets.filter((asset) => asset.status === status).length;

function titleOf(assets) {
  if (!assets.length) return "No assets yet";
  const pressing = assets.filter((asset) => asset.status in PRESSING || asset.open_events.length);
  if (pressing.length === 1) return "1 asset needs attention";
  if (pressing.length) return `${grouped(pressing.length)} assets need attention`;
  if (countOf(assets, "training") === assets.length) return "Learning what is normal";
  return "No asset is in alarm";
}

function summaryOf(assets) {
  if (!assets.length) return "The service is running, and waits for rows.";
  const parts = Object.keys(STATUSES)
    .filter((status) => countOf(assets, status))
    .map((status) => `${grouped(countOf(assets, status))} ${PRESSING[status] ?? status}`);
  const unanswered = assets.reduce((sum, asset) => sum + asset.unanswered, 0);
  const waiting = unanswered ? ` ${counted(unanswered, "event")} to answer.` : "";
  return `${counted(assets.length, "asset")}: ${parts.join(", ")}.${waiting}`;
}

function assetRow(asset) {
  const { name, status, severity, unanswered } = asset;
  const [event] = asset.open_events;
  const tags = [
    status === "training" && trainingBar(asset),
    asset.snoozed_until && tag("Snoozed", "plain"),
    severity && severityTag(severity),
    unanswered > 0 && tag(`${grouped(unanswered)} to answer`, "busy"),
    event !== undefined && html("a", { href: eventAddress(name, event) }, "Open event"),
  ];
  return html(
    "li",
    { "data-key": name, "data-tone": STATUSES[status].tone },
    statusTag(status),
    html("a", { class: "name", href: assetAddress(name) }, name),
    html("div", { class: "tags" }, ...tags.filter(Boolean)),
    html("p", { class: "words" }, asset.words),
  );
}

function sourceEntry({ name, status, words }) {
  return html(
    "li",
    { "data-key": name },
    html("div", { class: "caption" }, html("b", {}, name), tag(status, SOURCE_TONES[status])),
    html("p", { class: "muted" }, words),
  );
}
