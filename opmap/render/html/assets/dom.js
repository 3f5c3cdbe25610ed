// Making elements, and wording numbers. Text from a model only ever enters the page as a text node or an attribute.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
$("data").remove();
document.body.classList.remove("unscripted");

const UNSAFE = /[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;
const printable = (text) => text.replace(UNSAFE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** `el("a.big.red", {href}, ...children)`. The attributes are optional; null and false children are left out. */
function el(selector, ...content) {
  const [name, ...classes] = selector.split(".").filter(Boolean);
  const drawn = name === "svg" || name === "path";
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  element.classList.add(...classes);
  if (content[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(content.shift())) element.setAttribute(key, value);
  }
  for (const child of content.flat(Infinity)) {
    if (child) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

function button(label, attributes, action) {
  const made = el("button", attributes, label);
  made.addEventListener("click", action);
  return made;
}

const isPressed = (toggle) => toggle.getAttribute("aria-pressed") === "true";
const press = (toggle, pressed) => toggle.setAttribute("aria-pressed", pressed);

const targetNumbers = new Map(data.targets.map((name, number) => [name, number]));
const targetTag = (name) => el(`span.target.t${targetNumbers.get(name)}`, name);
const gutter = (number) => el(`span.gutter.t${number}`, data.targets[number]);
const longestTarget = data.targets.reduce((most, name) => Math.max(most, name.length), 4);
document.body.style.setProperty("--gutter", `min(${longestTarget}ch, 12ch, 18cqw)`);

// These word numbers as wording.py does, for what only the page can add up, such as the matches of a search.
const digits = (number) => number.toLocaleString("en");
const count = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;
const quantity = (number) => scaled(number, 1000, ["", "k", "M", "G", "T"]);
const size = (number) => scaled(number, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);

/** As Python rounds: an exact half goes to the even digit, where `toFixed` would round it up. */
function fixed(number, places) {
  const isHalf = Math.abs(number * 2 ** (places + 1)) % 2 === 1;
  return (isHalf ? (2 * Math.round((number * 10 ** places) / 2)) / 10 ** places : number).toFixed(places);
}

function scaled(number, base, units) {
  if (number === null) return "unknown";
  let power = 0;
  while (power < units.length - 1 && Number(fixed(Math.abs(number) / base ** power, 1)) >= base) power++;
  return fixed(number / base ** power, power ? 1 : 0) + units[power];
}

function percent(part, whole) {
  const rounded = whole ? Number(fixed((100 * part) / whole, 0)) : 0;
  return rounded === 0 && part > 0 ? "<1%" : rounded === 100 && part < whole ? ">99%" : `${rounded}%`;
}

function duration(microseconds) {
  if (microseconds < 999.95) return `${fixed(microseconds, 1)} us`;
  return microseconds < 999995 ? `${fixed(microseconds / 1e3, 2)} ms` : `${fixed(microseconds / 1e6, 2)} s`;
}

/** A sum that is null, for unknown, if any term is. */
const total = (numbers) => (numbers.includes(null) ? null : numbers.reduce((a, b) => a + b, 0));

/** The items with a separator between them, cut after `most`. */
function listed(items, most, show, separator = ", ") {
  const shown = items.slice(0, most).map((item, place) => [place > 0 && separator, show(item)]);
  return [shown, items.length > most && ` and ${digits(items.length - most)} more`];
}

/** As `listed`, with a button that shows the next items in its own place. */
function expandable(items, most, show, separator = ", ") {
  const [shown, rest] = listed(items, most, show, separator);
  const open = () => {
    const next = el("span", { tabindex: -1 }, separator, expandable(items.slice(most), 500, show, separator));
    more.replaceWith(next);
    next.focus({ preventScroll: true });
  };
  const more = rest && button(rest, { class: "more" }, open);
  return [shown, more];
}

const ascending = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);

/** Of the intervals between ascending `edges`, the one that holds a value, or else the nearest. */
function intervalAt(edges, value) {
  let [low, high] = [0, edges.length - 2];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (edges[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function addTo(map, key, item) {
  if (map.has(key)) map.get(key).push(item);
  else map.set(key, [item]);
}
