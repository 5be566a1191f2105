// There are two clocks. Rows and events go by the plant's, whatever the reader's zone is: such a
// time is kept as milliseconds, as if it were UTC. Answers and snoozes go by the service's.

export const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const UNITS = [
  [DAY, "d"],
  [HOUR, "h"],
  [MINUTE, "min"],
  [SECOND, "s"],
];
const ZONE = /(Z|[+-]\d\d:\d\d)$/;

let serviceLead = 0; // over the reader's clock, which may be wrong

export function setServiceTime(now) {
  serviceLead = Date.parse(now) - Date.now();
}

export const sinceServiceTime = (time) => Date.now() + serviceLead - Date.parse(time);

/** NaN for an event that has a row's number in place of a time. */
export function plantTime(stamp) {
  if (typeof stamp !== "string") return Number.NaN;
  return Date.parse(`${stamp.replace(ZONE, "")}Z`);
}

/** The time that has really passed, even if the clock was set forward in between. */
export function timeBetween(first, last) {
  const areZoned = ZONE.test(first) && ZONE.test(last);
  return areZoned ? Date.parse(last) - Date.parse(first) : plantTime(last) - plantTime(first);
}

export function plantText(stamp) {
  if (typeof stamp !== "string") return `row ${stamp.toLocaleString("en")}`;
  const text = stamp.slice(0, 19).replace("T", " ");
  return text.length === 19 ? text.replace(/:00$/, "") : text;
}

/** As a field for a date and time takes it, to the minute. */
export const fieldText = (time) => new Date(time).toISOString().slice(0, 16);

/** The whole minutes that cover a stretch. */
export const fieldTexts = ([from, to]) => [from, Math.ceil(to / MINUTE) * MINUTE].map(fieldText);

/** With its zone, so that it is not taken for the plant's. */
export function readerTime(time) {
  const date = new Date(time);
  const day = fieldText(date - date.getTimezoneOffset() * MINUTE).slice(0, 10);
  const options = { hour: "2-digit", minute: "2-digit", timeZoneName: "short" };
  return `${day} ${date.toLocaleTimeString("en-GB", options)}`;
}

/** In its two largest units, such as "3 h 20 min". */
export function duration(length) {
  const place = UNITS.findIndex(([size]) => length >= size);
  if (place < 0) return "under a second";
  const [[size, unit], [smallSize, smallUnit] = [Infinity]] = UNITS.slice(place);
  const rest = Math.floor((length % size) / smallSize);
  return `${Math.floor(length / size)} ${unit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
}
