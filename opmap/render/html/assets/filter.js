// The search box and the buttons beside it.

const PLACES = [...data.targets, "offloaded", "host"];

/** Words that an operator must all have, and tags of which it must have one. */
const filter = {
  names: ["q", "only", "hide"],
  words: [],
  only: new Set(),
  hides: false, // whether constants and quantise/dequantise pairs are left out
  chips: new Map(),

  isOn: () => filter.words.length > 0 || filter.only.size > 0 || filter.hides,

  /** A test of an operator's tags. It needs one chosen name from each of `families`, and one of any other names. */
  tagTest(...families) {
    const wanted = Map.groupBy(filter.only, (name) => families.findIndex((family) => family.includes(name)));
    const lists = [...wanted.values()];
    return (tags) => lists.every((names) => names.some((name) => tags.includes(name)));
  },

  hasWords: (...texts) => filter.words.every((word) => texts.some((text) => text.includes(word))),

  /** The filter as an address gives it. */
  parameters: () => [
    ...(filter.words.length > 0 ? [["q", $("search").value]] : []),
    ...[...filter.only].map((name) => ["only", name]),
    ...(filter.hides ? [["hide", "constants"]] : []),
  ],

  /** The reverse of `parameters`. A name that the page lacks is returned and not applied. */
  read(parameters) {
    const before = address(filter.parameters());
    $("search").value = parameters.get("q") ?? "";
    const isKnown = (name) => filter.page.filterNames.has(name);
    const names = parameters.getAll("only").flatMap((name) => (isKnown(name) ? name : name.split(",")));
    const hidden = parameters.getAll("hide");
    filter.only = new Set(names.filter(isKnown));
    filter.hides = hidden.includes("constants");
    filter.readWords();
    if (before !== address(filter.parameters())) filter.apply();
    return [
      ...names.filter((name) => !isKnown(name)).map((name) => ["only", name]),
      ...hidden.filter((name) => name !== "constants").map((name) => ["hide", name]),
    ];
  },

  readWords() {
    filter.words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  },

  /** A tag without a button of its own has one while it is on, so that it shows and can be switched off. */
  apply() {
    const { chips, only, page } = filter;
    filter.readWords();
    for (const name of only) if (!chips.has(name)) filter.addChip(name);
    for (const [name, chip] of chips) {
      press(chip, only.has(name));
      chip.hidden = !only.has(name) && !page.tags.has(name);
    }
    press($("hide"), filter.hides);
    page.refilter();
  },

  addChip(name) {
    const number = filter.page.tags.get(name);
    const label = [targetNumbers.has(name) ? targetTag(name) : name, number && el("span.dim", digits(number))];
    const chip = button(label, { "aria-pressed": false }, () => {
      if (!filter.only.delete(name)) filter.only.add(name);
      filter.apply();
      if (chip.hidden) $("search").focus();
    });
    $("hide").before(chip);
    filter.chips.set(name, chip);
  },

  start(page) {
    filter.page = page;
    for (const name of page.tags.keys()) filter.addChip(name);
    $("search").addEventListener("input", filter.apply);
    $("hide").hidden = !page.canHide;
    $("hide").addEventListener("click", () => {
      filter.hides = !filter.hides;
      filter.apply();
    });
    filter.apply();
  },
};

settings.push(filter);

function showMatches(number, whole) {
  $("matches").textContent = filter.isOn() ? `${digits(number)} of ${count(whole, "operator")}` : "";
}

/** The first of the items with the highest score. */
function best(items, score) {
  let [found, highest] = [undefined, -1];
  for (const item of items) {
    const own = score(item);
    if (own > highest) [found, highest] = [item, own];
  }
  return found;
}
