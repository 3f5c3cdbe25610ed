// A diff's page: the changes and what they cost, beside both builds in step.

/** A `choice` has `parameters` for the address and its `pairs`; and a `part` if it is a cost, or a `stage`. */
const state = { choice: null, shown: new Uint8Array(pairs.length) };
const isAuxiliary = (pair) => pair.sides.every((side) => pair[side].auxiliary);
const isShown = (pair) => state.shown[pair.place] === 1;
const isChosen = (pair) => state.choice?.pairs.has(pair) ?? false;
const isHidden = (choice) => choice && choice.pairs.size > 0 && ![...choice.pairs].some(isShown);

const pairChoice = (pair) => {
  const side = pair.sides.at(-1);
  return { parameters: { [side]: pair[side].key }, pairs: new Set([pair]), pair };
};
const costChoice = (part) => ({
  parameters: { cost: part.number },
  pairs: new Set(part.pairs),
  part,
  pair: part.pairs.length === 1 && part.pairs[0],
});
const stageChoice = (stage) => ({ parameters: { layer: stage.path }, pairs: new Set(stage.pairs), stage });

const growth = growthPane(choose);
const byLayer = stagesPane(choose);
const changes = new List($("changes"), {
  draw: drawChange,
  height: (pair) => changeHeight(originOf(pair)),
  choose: (pair) => choose(pairChoice(pair), changes),
  empty: data.changes.length ? "No change passes the search and filters." : "No operator changed.",
});
const both = new List($("both"), {
  draw: drawPair,
  height: (pair) => LINE_HEIGHT * (narrow.matches && pair.change ? pair.sides.length : 1),
  choose: (pair) => choose(pairChoice(pair), both),
  empty: pairs.length ? "No operator passes the search and filters." : "Neither build has operators.",
});
const running = pairs.filter((pair) => pair.sides.some((side) => pair[side].status !== "removed"));
const strips = SIDES.map((side) => {
  const describe = ({ pair }) => `${pair[side].id} ${pair[side].op}`;
  const strip = new Strip({ choose: ({ pair }) => choose(pairChoice(pair)), describe, title: side });
  const regionOf = (operator) => operator && builds[side].placesOf(operator)[0]?.region;
  strip.setSlots(running.map((pair) => ({ pair, target: pair[side]?.target, region: regionOf(pair[side]) })));
  return strip;
});

/** `origin` is the pane that it was made in, which stays where it is. */
function choose(chosen, origin) {
  const needsListing = isHidden(state.choice) || isHidden(chosen);
  state.choice = chosen || null;
  if (needsListing) listPairs();
  showDetails(page, ...(chosen ? describeChoice(chosen) : [null]));
  showState(origin);
}

function describeChoice({ pair, part, stage }) {
  return pair ? describePair(pair) : part ? describeContribution(part) : describeStage(stage);
}

function showState(origin) {
  const chosenPart = state.choice?.part;
  growth.mark((part) => (chosenPart ? part === chosenPart : part.pairs?.some(isChosen)), growth !== origin);
  byLayer.mark((stage) => stage === state.choice?.stage, byLayer !== origin);
  for (const list of [changes, both]) list.mark(isChosen, list !== origin);
  for (const strip of strips)
    strip.show(
      ({ pair }) => isChosen(pair),
      ({ pair }) => isShown(pair),
    );
  page.address.save();
}

/** A choice is listed in spite of the filter, if that would hide all of it. */
function listPairs() {
  const listsChoice = isHidden(state.choice);
  const listed = pairs.filter((pair) => isShown(pair) || (listsChoice && isChosen(pair)));
  both.setItems(listed);
  const rank = ({ change }) => (change.regression ? 0 : change.label === change.kind ? 1 : 2);
  changes.setItems(listed.filter((pair) => pair.change).sort((a, b) => rank(a) - rank(b)));
  for (const list of [changes, both]) list.cursor = list.items.findIndex(isChosen);
}

function refilter() {
  const hasTags = filter.tagTest(["regression"], SPEEDS, data.kinds, ORIGINS, PLACES);
  const passes = (pair) =>
    !(filter.hides && isAuxiliary(pair)) &&
    hasTags(pair.tags) &&
    (filter.words.length === 0 || filter.hasWords(...wordsOf(pair)));
  let matches = 0;
  for (const pair of pairs) matches += state.shown[pair.place] = passes(pair) ? 1 : 0;
  showMatches(matches, pairs.length);
  listPairs();
  growth.refilter();
  byLayer.refilter();
  for (const list of [growth, byLayer, changes, both]) list.element.scrollTop = 0;
  if (changes.items.length) both.centre(both.items.findIndex((pair) => pair.change));
  showState();
}

function seekChange(step) {
  let place = state.choice?.pair?.place ?? (step > 0 ? -1 : pairs.length);
  do place += step;
  while (pairs[place] && !(pairs[place].change && isShown(pairs[place])));
  if (pairs[place]) choose(pairChoice(pairs[place]));
}

/** Two lists that have something to show are open at first. Layers are one of them, if they were asked for. */
function arrangePanes() {
  $("growth").hidden = contributions.length === 0;
  $("stages").hidden = !stages.some(({ name }) => !name.startsWith("("));
  const lists = ["changes", "growth", "stages"];
  const useful = lists.filter((id) => (id === "changes" ? data.changes.length > 0 : !$(id).hidden));
  const wantsLayers = data.isByLayer || parametersIn(location.hash).has("layer");
  const open = [...new Set([...useful.filter((id) => id === "stages" && wantsLayers), ...useful])].slice(0, 2);
  for (const id of open.length > 0 ? lists : []) {
    $(id).classList.toggle("closed", !open.includes(id));
    $(id).classList.toggle("current", id === open[0]);
  }
}

const page = {
  get list() {
    const lists = [changes, growth, byLayer, both];
    return lists.find((list) => list.items.length && list.element.checkVisibility()) ?? both;
  },
  tags: countTags(
    pairs.map((pair) => pair.tags),
    ["regression", ...data.kinds, ...SPEEDS, ...PLACES, ...ORIGINS],
  ),
  filterNames: new Set([
    ...SIDES.flatMap((side) => builds[side].placeNames),
    ...["regression", ...data.kinds, ...SPEEDS, ...PLACES, ...ORIGINS],
    ...data.regressed.map((_, place) => `regression ${place + 1}`),
  ]),
  canHide: pairs.some(isAuxiliary),
  keys: { n: () => seekChange(1), p: () => seekChange(-1) },
  refilter,
  /** Of equally good matches, the new build's goes before the old one's, and a change before an unchanged operator. */
  chooseBestMatch() {
    const score = (pair) =>
      Math.max(...pair.sides.map((side) => 2 * builds[side].score(pair[side]) + (side === "new")));
    const found = best([...changes.items, ...both.items].filter(isShown), score);
    if (found) choose(pairChoice(found));
  },
  choice: () => state.choice?.parameters,
  open(kind, name) {
    const part = kind === "cost" && nth(contributions, name);
    const pair = SIDES.includes(kind) && builds[kind].operatorNamed(name)?.pair;
    const stage = kind === "layer" && stages.find(({ path }) => path === name);
    for (let outer = stage?.parent; outer; outer = outer.parent) outer.open = true;
    if (stage) byLayer.refilter();
    choose(part ? costChoice(part) : stage ? stageChoice(stage) : pair && pairChoice(pair));
    return state.choice !== null;
  },
};
narrow.addEventListener("change", refilter);
arrangePanes();
startControls(page);
