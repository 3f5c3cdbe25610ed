// A diff's page: the changes, beside both builds in step.

const state = { chosen: null, shown: new Uint8Array(pairs.length) };
const isAuxiliary = (pair) => pair.sides.every((side) => pair[side].auxiliary);
const isShown = (pair) => state.shown[pair.place] === 1;

const changes = new List($("changes"), {
  draw: drawChange,
  height: () => 2 * LINE_HEIGHT + 6,
  choose: (pair) => choose(pair, changes),
  empty: data.changes.length ? "No change passes the search and filters." : "No operator changed.",
});
const both = new List($("both"), {
  draw: drawPair,
  height: (pair) => LINE_HEIGHT * (narrow.matches && pair.change ? pair.sides.length : 1),
  choose: (pair) => choose(pair, both),
  empty: pairs.length ? "No operator passes the search and filters." : "Neither build has operators.",
});
const strips = SIDES.map((side) => {
  const describe = ({ pair }) => `${pair[side].id} ${pair[side].op}`;
  const strip = new Strip({ choose: ({ pair }) => choose(pair), describe, title: side });
  const regionOf = (operator) => operator && builds[side].placesOf(operator)[0]?.region;
  strip.setSlots(pairs.map((pair) => ({ pair, target: pair[side]?.target, region: regionOf(pair[side]) })));
  return strip;
});

/** `origin` is the pane that it was made in, which stays where it is. A choice is listed in spite of the filter. */
function choose(pair, origin) {
  const needsListing = [state.chosen, pair].some((each) => each && !isShown(each));
  state.chosen = pair ?? null;
  if (needsListing) listPairs();
  showDetails(page, ...(pair ? describe(pair) : [null]));
  showState(origin);
}

function showState(origin) {
  for (const list of [changes, both]) list.mark((pair) => pair === state.chosen, list !== origin);
  for (const strip of strips)
    strip.show(
      ({ pair }) => pair === state.chosen,
      ({ pair }) => isShown(pair),
    );
  page.address.save();
}

function listPairs() {
  const listed = pairs.filter((pair) => isShown(pair) || pair === state.chosen);
  const changed = listed.filter((pair) => pair.change);
  both.setItems(listed);
  changes.setItems(changed.sort((a, b) => b.change.regression - a.change.regression));
  for (const list of [changes, both]) list.cursor = list.items.indexOf(state.chosen);
}

function refilter() {
  const hasTags = filter.tagTest(["regression"], data.kinds, ORIGINS, PLACES);
  const passes = (pair) =>
    !(filter.hides && isAuxiliary(pair)) &&
    hasTags(pair.tags) &&
    (filter.words.length === 0 || filter.hasWords(wordsOf(pair)));
  let matches = 0;
  for (const pair of pairs) matches += state.shown[pair.place] = passes(pair) ? 1 : 0;
  showMatches(matches, pairs.length);
  listPairs();
  for (const list of [changes, both]) list.element.scrollTop = 0;
  if (changes.items.length) both.centre(both.items.findIndex((pair) => pair.change));
  if (state.chosen && !isShown(state.chosen)) choose(null);
  else showState();
}

function seekChange(step) {
  let place = state.chosen?.place ?? (step > 0 ? -1 : pairs.length);
  do place += step;
  while (pairs[place] && !(pairs[place].change && isShown(pairs[place])));
  if (pairs[place]) choose(pairs[place]);
}

const page = {
  get list() {
    return changes.items.length && changes.element.checkVisibility() ? changes : both;
  },
  tags: countTags(
    pairs.map((pair) => pair.tags),
    ["regression", ...data.kinds, ...PLACES, ...ORIGINS],
  ),
  auxiliary: pairs.filter(isAuxiliary).length,
  keys: { n: () => seekChange(1), p: () => seekChange(-1) },
  refilter,
  /** Of equally good matches, the new build's goes before the old one's, and a change before an unchanged operator. */
  chooseBestMatch() {
    const score = (pair) =>
      Math.max(...pair.sides.map((side) => 2 * builds[side].score(pair[side]) + (side === "new")));
    const found = best([...changes.items, ...both.items].filter(isShown), score);
    if (found) choose(found);
  },
  choice() {
    const side = state.chosen?.sides.at(-1);
    return side && { [side]: state.chosen[side].key };
  },
  open(side, key) {
    const build = SIDES.includes(side) ? builds[side] : null;
    choose(build?.operators[build.indexOf.get(key.replace(/^%/, ""))]?.pair);
    return state.chosen !== null;
  },
};
narrow.addEventListener("change", refilter);
startControls(page);
