// What holds an asset's alerts back: a snooze, and maintenance windows.
import { button, byId, html } from "../scripts/dom.js";
import { answer, offerDialog } from "./answers.js";
import { assetPath, post, remove } from "./api.js";
import { duration, plantText, plantTime, readerTime, sinceServiceTime } from "./clock.js";
import { morph } from "./morph.js";
import { notice } from "./tags.js";

export class Holds {
  constructor(asset) {
    this.path = assetPath(asset);
    offerDialog("snooze", ({ seconds }) => this.snooze(Number(seconds)));
  }

  snooze(seconds) {
    return post(`${this.path}/snooze`, { seconds });
  }

  show({ snoozed_until: until, maintenance, latest }) {
    const coming = maintenance.filter(({ end }) => !(plantTime(end) <= plantTime(latest)));
    const windows = coming.map((window) => this.windowNotice(window));
    morph(byId("holds"), [until && this.snoozeNotice(until), ...windows]);
  }

  snoozeNotice(until) {
    const left = duration(-sinceServiceTime(until));
    const words = ` No messages are sent for another ${left}, until ${readerTime(until)}.`;
    const end = ({ target }) => answer(target, () => this.snooze(0));
    const control = button("End the snooze", end, { "data-key": "snooze" });
    return notice("plain", [html("b", {}, "Snoozed."), words], control);
  }

  windowNotice({ start, end }) {
    const words = ` from ${plantText(start)} until ${plantText(end)}. Its rows are not scored.`;
    const send = () => remove(`${this.path}/maintenance`, { start, end });
    const cancel = ({ target }) => answer(target, send);
    const control = button("Remove the window", cancel, { "data-key": `${start} ${end}` });
    return notice("plain", [html("b", {}, "Maintenance"), words], control);
  }
}
