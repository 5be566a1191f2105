// Which sensors are charted: those of the picked event, and those that the reader has added.
import { button, byId, grouped, matches } from "./dom.js";

const MOST_OFFERED = 12;

export class Finder {
  ofEvent = [];
  added = [];

  constructor(sensors, onChange) {
    Object.assign(this, { sensors, onChange });
    const field = byId("sensor-query");
    field.value = "";
    field.oninput = () => this.offer();
    field.onkeydown = (press) => {
      const [best] = this.found();
      if (press.key === "Enter" && best !== undefined && !this.shown.includes(best))
        this.toggle(best);
    };
  }

  get shown() {
    return [...new Set([...this.ofEvent, ...this.added])];
  }

  toggle(number) {
    const others = (numbers) => numbers.filter((each) => each !== number);
    if (this.shown.includes(number))
      [this.ofEvent, this.added] = [others(this.ofEvent), others(this.added)];
    else this.added.push(number);
    for (const offer of byId("offers").children) {
      offer.setAttribute("aria-pressed", this.shown.includes(Number(offer.value)));
    }
    this.onChange();
  }

  /** With a query, the shortest name comes first: "T1" is not "T10". */
  found() {
    const query = byId("sensor-query").value.trim();
    const nameOf = (number) => this.sensors[number].name;
    const numbers = [...this.sensors.keys()].filter((number) => matches(nameOf(number), query));
    return query ? numbers.sort((a, b) => nameOf(a).length - nameOf(b).length) : numbers;
  }

  offer() {
    const found = this.found();
    const offers = found.slice(0, MOST_OFFERED).map((number) => {
      const attributes = { value: number, "aria-pressed": this.shown.includes(number) };
      const { name, isInput } = this.sensors[number];
      return button(isInput ? `${name} (input)` : name, () => this.toggle(number), attributes);
    });
    byId("offers").replaceChildren(...offers);
    const nMore = found.length - offers.length;
    const more = nMore ? `${grouped(nMore)} more: type a part of the name.` : "";
    byId("more-sensors").textContent = found.length ? more : "No monitored sensor has such a name.";
  }
}
